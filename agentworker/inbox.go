package agentworker

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

// maxQueued bounds the requests that wait behind one turn.
const maxQueued = 100

// readInbox turns everything that has arrived into events and posts.
func (r *run) readInbox(ctx context.Context) (err error) {
	items := r.hold.Inbox
	r.hold.Inbox = nil
	for fetch := len(items) == 0; ; fetch = true {
		if fetch {
			if items, err = r.Store.Inbox(ctx, r.hold.Session, r.note.Seen); err != nil {
				return err
			}
		}
		for _, item := range items {
			var input dispatcher.Input
			if err := json.Unmarshal(item.Data, &input); err != nil {
				return fmt.Errorf("inbox item %d: %w", item.Seq, err)
			}
			if err := r.receive(ctx, input); err != nil {
				return err
			}
			r.note.Seen, r.batch.Consumed = item.Seq, item.Seq
		}
		if len(items) < storage.Page {
			return nil
		}
	}
}

// receive fails only if a server is away. The input is then read again.
func (r *run) receive(ctx context.Context, input dispatcher.Input) error {
	if input.Relay != nil {
		r.post(*input.Relay)
		return nil
	} else if input.Mail != nil {
		return r.openMail(ctx, input.Mail)
	}
	heard := session.Heard{Request: *input.Request, Role: input.Role, Stale: isStale(*input.Request)}
	req := heard.Request
	if req.Thread.Platform == wire.Web && req.Press == nil && req.ReplyTo != wire.ViaConsole {
		r.post(wire.Post{Thread: req.Thread, Echo: &wire.Echo{Request: req.ID, From: req.From, Text: asTyped(req)}})
	}
	switch {
	case req.Trigger != nil:
		return r.hearTriggered(ctx, heard)
	case r.picksAgent(heard):
		return r.pickAgent(ctx, req)
	case req.Press != nil:
		return r.press(ctx, heard)
	case req.Command != nil:
		return r.command(ctx, heard)
	}
	return r.hearOrShortcut(ctx, heard)
}

func asTyped(req wire.Request) string {
	if req.Command == nil {
		return req.Text
	}
	return strings.TrimSpace("/" + string(req.Command.Name) + " " + req.Command.Args)
}

// hear queues a message or a run command. A message to a turn that waits for a
// person ends the wait: it answers a question, and is never consent to a card.
func (r *run) hear(heard session.Heard) {
	req := heard.Request
	if len(r.state.Queue) >= maxQueued && !r.isChild() { // which owes an outcome for each
		r.whisper(req, fmt.Sprintf("%d requests are already waiting in this thread. Send this one again when I have caught up.", maxQueued))
		return
	}
	r.noteExpiry(req.Thread)
	r.record(session.Event{Heard: &heard})
	r.remindOfWorkflows(heard)
	switch t := r.state.Turn; {
	case t == nil:
		r.beginTurn()
	case heard.IsRun():
		r.notify("That command will have its turn when the current one ends.")
	case t.Card != nil:
		r.settle(session.Settled{Outcome: wire.Withdrawn, By: &req.From, Text: "a new message came, so it was not run"})
	case t.Question != nil && t.Question.Call != session.Confirmation:
		r.settle(session.Settled{Outcome: wire.Answered, By: &req.From, Text: req.Text})
	case t.Question != nil && !heard.Stale:
		r.settle(session.Settled{Outcome: wire.Withdrawn, By: &req.From, Text: "a new message came"})
	}
}

// asRead is a queued message as the model reads it.
func asRead(heard session.Heard) string {
	switch req := heard.Request; {
	case heard.News != "":
		return prompt.Quoted(heard.News, req.Text)
	case heard.FromParent:
		return prompt.Message(wire.Person{ID: "parent", Name: "the agent that started you"}, req.Text)
	case heard.Expansion != "":
		return prompt.Message(req.From, req.Text) + "\n\n" + heard.Expansion
	default:
		return prompt.Message(req.From, req.Text)
	}
}
