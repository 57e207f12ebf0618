package agentworker

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher"
)

// mail is sent once it is committed.
func (r *run) mail(to string, mail session.Mail) {
	mail.ID, mail.To = newID(), to
	r.record(session.Event{Sent: &mail})
}

func (r *run) mailChild(task *session.Task, mail session.Mail) {
	mail.Task = task.ID
	r.mail(session.ChildID(r.hold.Session, task.ID), mail)
}

func (r *run) mailParent(mail session.Mail) {
	var parent string
	parent, mail.Task = session.ParentOf(r.hold.Session)
	r.mail(parent, mail)
}

// emptyOutbox follows a commit. If the worker dies first, the next holder sends
// the mail again, and each inbox drops what it has had.
func (r *run) emptyOutbox(ctx context.Context) error {
	for _, mail := range r.state.Outbox {
		data, err := json.Marshal(mail)
		if err == nil {
			err = dispatcher.Enqueue(ctx, r.Store, r.Bus, mail.To, mail.ID, dispatcher.Input{Mail: data})
		}
		if err != nil {
			return err
		}
	}
	if n := len(r.state.Outbox); n > 0 {
		r.record(session.Event{Mailed: &n})
	}
	return nil
}

func (r *run) openMail(ctx context.Context, data json.RawMessage) error {
	var mail session.Mail
	if err := json.Unmarshal(data, &mail); err != nil {
		return fmt.Errorf("mail: %w", err)
	}
	task := r.state.Task(mail.Task)
	switch {
	case mail.Post != nil:
		r.post(*mail.Post)
	case mail.Granted != nil:
		r.record(session.Event{Granted: mail.Granted})
		r.closeCoveredCard()
	case mail.StopRun != nil:
		r.stopFlow(mail.Task, *mail.StopRun)
	case mail.Assign != nil:
		return r.takeAssignment(ctx, mail)
	case mail.Bounds != nil && r.state.Child != nil:
		r.record(session.Event{Bound: mail.Bounds})
		r.closeCoveredCard()
	case mail.Stop != nil && r.state.Child != nil:
		r.haltChild(*mail.Stop)
	case mail.Report != nil && task != nil:
		r.takeReport(task, *mail.Report)
	case mail.Outcome != nil && task != nil && task.Live():
		r.endTask(task, *mail.Outcome)
		r.startQueued()
	}
	return nil
}
