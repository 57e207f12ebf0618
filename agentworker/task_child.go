package agentworker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/subagent"
	"github.com/wilco/wilco/agentworker/workflow"
	"github.com/wilco/wilco/dispatcher/wire"
)

// maxOutcomeBytes is how much of a child's answer its parent gets, which is as
// much as of any tool.
const maxOutcomeBytes = 30_000

const childRole = "Another agent started you for one task. It gets your final message and nothing else, so make that complete. " +
	"You cannot talk to people; a risky call still waits for their approval."

// isPrivate is true within a run that only the person who started it may see.
func (r *run) isPrivate() bool { return r.state.Child != nil && r.state.Child.Private }

func (r *run) isChild() bool { return session.Depth(r.hold.Session) > 0 }

// takeAssignment starts, steers or resumes a child's work.
func (r *run) takeAssignment(ctx context.Context, mail session.Mail) error {
	a := mail.Assign
	assigned, notes := session.Assigned{Round: a.Round, Order: a.Order, ThreadTurn: a.ThreadTurn}, []string(nil)
	if order := a.Order; order != nil && order.Workflow != nil {
		assigned.Origin = new(originOf(a.Heard.Request, a.Heard.With))
	} else if order != nil && order.Agent != nil {
		var seen string
		var err error
		if seen, err = r.inherit(ctx, &assigned); err != nil {
			return err
		}
		notes = []string{prompt.Reminder(childRole), seen}
		if a.Before != "" {
			notes = append(notes, prompt.Quoted("the result of the step before yours", a.Before))
		}
	} else if order == nil && r.state.Child == nil {
		r.mailParent(session.Mail{Outcome: &session.Outcome{Round: a.Round, Status: session.Failed, Text: "Its history is no longer stored. Start a new agent."}})
		return nil
	}
	r.record(session.Event{Assigned: &assigned})
	r.record(session.Event{Bound: mail.Bounds})
	if text := strings.TrimSpace(strings.Join(notes, "\n\n")); text != "" {
		r.noteVerbatim(text)
	}
	if assigned.Origin == nil {
		r.hear(a.Heard)
	}
	return nil
}

// label names a child to people, as in "#2.1 explore".
func (r *run) label() string {
	label := "#" + r.taskPath()
	if c := r.state.Child; c != nil {
		label += " " + subagent.Kind(c.Order)
	}
	return label
}

func (r *run) taskPath() string {
	_, path, _ := strings.Cut(r.hold.Session, "/")
	return strings.ReplaceAll(path, "/", ".")
}

// passUp hands a child's post to the root, so that a thread has one ordered
// stream of them. What a child does and answers is for its parent to tell.
func (r *run) passUp(post wire.Post) {
	switch {
	case post.Progress != nil, post.Answer != nil, post.Output != nil:
		return
	case post.Notice != nil && post.Notice.Problem && r.state.Command() != nil: // its end is announced
		return
	case post.Notice != nil:
		notice := *post.Notice
		notice.Text, post.Notice = "Task "+r.label()+": "+notice.Text, &notice
		if c, t := r.state.Child, r.state.Turn; c != nil && c.Private && (t == nil || t.Card == nil) { // a card is public anyway
			post.Notice, post.Private = nil, &wire.Private{To: c.Requesters[0].Person, Text: notice.Text, Problem: notice.Problem}
		}
	case post.Card != nil:
		card := *post.Card
		card.Task, post.Card = r.label(), &card
	}
	r.mail(session.Root(r.hold.Session), session.Mail{Post: &post})
}

// closeChildTurn keeps how a child's turn ends, unless fail or ask_master has said.
func (r *run) closeChildTurn(phase wire.Phase) {
	t, closing := r.state.Turn, r.closing
	r.closing = session.Closing{}
	r.endRuntime()
	switch {
	case closing.Status != "":
	case t.First.IsRun():
		closing = commandClosing(t.Calls[0], phase)
	case phase == wire.Stopped:
		closing = session.Closing{Status: session.Stopped, Text: "Stopped by " + t.StoppedBy.Name + "." + r.soFar()}
	default:
		closing = session.Closing{Status: session.Done, Text: lastSaid(r.state.History, 2)}
	}
	if closing.Status == session.Done {
		r.record(session.Event{Closed: &closing})
		return
	}
	r.shelveQueued()
	r.record(session.Event{Closed: &closing})
	r.stopTasks(wire.Person{Name: "Wilco"}, r.state.Live)
}

func commandClosing(call session.Call, phase wire.Phase) session.Closing {
	closing := session.Closing{Status: session.Done, Text: call.Result.Text}
	switch {
	case phase == wire.Stopped:
		closing.Status = session.Stopped
	case call.Unseen:
		closing.Status = session.Lost
	case call.Result.IsError:
		closing.Status = session.Failed
	}
	return closing
}

// soFar is what a child that did not finish had to say by then.
func (r *run) soFar() string {
	if text := lastSaid(r.state.History, r.state.Child.Steps); text != "" {
		return "\nIts last words: " + text
	}
	return ""
}

// lastSaid is the newest text among a model's latest replies.
func lastSaid(history []model.Message, replies int) string {
	for _, message := range slices.Backward(history) {
		if message.Role != model.Assistant {
			continue
		}
		if replies--; replies < 0 {
			break
		} else if text := strings.TrimSpace(message.Text); text != "" {
			return text
		}
	}
	return ""
}

// readyToReport is true once a child and all under it have nothing more to do.
func (r *run) readyToReport() bool {
	c := r.state.Child
	return c != nil && c.Owes && c.Last != nil && r.state.Turn == nil && len(r.state.Live) == 0
}

func (r *run) reportToParent(ctx context.Context) error {
	left, done, err := r.leaveWorkspace(ctx)
	if !done || !r.readyToReport() {
		return err
	}
	c := r.state.Child
	text := prompt.Clip(c.Last.Text, maxOutcomeBytes)
	if c.Step != nil { // a script has no context to fill
		text = prompt.Clip(c.Last.Text, workflow.MaxValueBytes)
	} else if c.Workflow != nil {
		r.postFlowCard(subagent.InWords(c.Last.Status))
		r.closeFlow()
	}
	if text == "" {
		text = "It had nothing to say."
	}
	r.mailParent(session.Mail{Outcome: &session.Outcome{
		Round: c.Round, Status: c.Last.Status, Text: text + left, Value: c.Last.Value, Spent: r.state.Spent,
		Requesters: c.Requesters, Unknown: slices.Sorted(maps.Keys(r.state.Unknown)),
	}})
	return nil
}

// haltChild ends all that a child is doing.
func (r *run) haltChild(by wire.Person) {
	if r.state.Turn != nil { // even if it is stopped, since it may have been told more since
		r.stopTurn(by)
	} else if r.state.Child.Owes {
		r.record(session.Event{Closed: &session.Closing{Status: session.Stopped, Text: "Stopped by " + by.Name + "." + r.soFar()}})
	}
	r.stopTasks(by, r.state.Live)
}

// deadline is when a child's time limit will halt it, or else zero.
func (r *run) deadline() time.Time {
	c, t := r.state.Child, r.state.Turn
	if c == nil || !c.Owes || t != nil && t.StoppedBy != nil || t == nil && c.Last != nil && c.Last.Status != session.Done {
		return time.Time{}
	}
	return c.Deadline
}

func (r *run) timeOut() {
	r.haltChild(wire.Person{Name: fmt.Sprintf("its time limit of %v", r.state.Child.Timeout)})
}

// overLimit says why a child may not ask its model again, if it may not.
func (r *run) overLimit() string {
	switch c := r.state.Child; {
	case c == nil:
	case r.state.Unattended > maxUnattended:
		return fmt.Sprintf("Its own tasks woke it %d times in a row. It can be resumed.", maxUnattended)
	case c.MaxTurns > 0 && c.Steps >= c.MaxTurns:
		return fmt.Sprintf("It reached its limit of %d turns. It can be resumed.", c.MaxTurns)
	case c.MaxContext > 0 && r.state.Turn.Steps > 0 && r.state.Turn.Context >= c.MaxContext:
		return fmt.Sprintf("It reached its limit of %d tokens of context.", c.MaxContext)
	}
	return ""
}

// inherit gives a new child its parent's whole history, or a quotation of what
// was said there, as the order asks.
func (r *run) inherit(ctx context.Context, assigned *session.Assigned) (seen string, err error) {
	order := assigned.Order
	if order.Context == "" {
		return "", nil
	}
	var said subagent.Selection
	id, _ := session.ParentOf(r.hold.Session)
	parent, err := r.replay(ctx, id, order.ContextAt, said.See)
	switch {
	case err != nil:
		return "", err
	case order.Context == session.Fork:
		assigned.History, assigned.Words = subagent.Forked(parent), parent.Context.Words
		return prompt.Reminder("You are a fork: the conversation so far was your parent's, which goes on with it. Do only the task below."), nil
	}
	return said.String(), nil
}
