package dispatcher

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
)

// stopReaches is how many of a person's latest threads a stop from outside tries.
const stopReaches = 50

// admitOutsideThread handles a slash command. One that only looks or tightens
// goes to the sender's latest thread in the channel; the rest get a new one.
func (d *Dispatcher) admitOutsideThread(ctx context.Context, req wire.Request, role gate.Role) error {
	input, session := Input{Request: &req, Role: role}, deskOf(req.From)
	switch {
	case is(req, wire.Stop):
		return d.stopOwnTurns(ctx, input)
	case is(req, wire.Undo):
		return d.refuse(ctx, req, "Say that in the thread whose changes are to be undone: mention me there, followed by /undo.")
	case is(req, wire.Schedule): // which belongs to the channel, and needs no thread
	case is(req, wire.Usage), is(req, wire.Memory) && !strings.HasPrefix(strings.ToLower(req.Command.Args), "add"): // the channel is to see a new note
	case is(req, wire.Extensions) && len(strings.Fields(req.Command.Args)) < 2: // a switch is for the channel to see
	case is(req, wire.Browser) && strings.EqualFold(req.Command.Args, "forget"):
	case is(req, wire.Why): // judged as in a new thread, where a run command would be
	case aboutEarlierWork(req), is(req, wire.Agent) && strings.EqualFold(req.Command.Args, "list"), is(req, wire.Status, wire.Context, wire.Compact, wire.Grants, wire.Revoke, wire.Diff), is(req, wire.Mode, wire.Model) && req.Command.Args == "":
		latest, err := d.Store.List(ctx, threadsOf(req), 0, 1)
		if err != nil {
			return err
		} else if len(latest) > 0 {
			session = latest[0].Name
		}
	default:
		return d.relay(ctx, req, wire.Post{Open: &req})
	}
	return d.enqueue(ctx, session, req.ID, input)
}

func (d *Dispatcher) stopOwnTurns(ctx context.Context, input Input) error {
	req := *input.Request
	_, version, err := ReadRecord[time.Time](ctx, d.Store, stoppedAt(req))
	if err == nil {
		err = writeRecord(ctx, d.Store, stoppedAt(req), version, req.At, 24*time.Hour)
	}
	if err != nil {
		return err
	}
	for _, index := range []string{threadsOf(req), firingsOf(req)} {
		threads, err := d.Store.List(ctx, index, 0, stopReaches)
		if err != nil {
			return err
		}
		for _, thread := range threads {
			if err := d.enqueue(ctx, thread.Name, req.ID, input); err != nil {
				return err
			}
		}
	}
	return d.tell(ctx, req, wire.Private{Text: "Stopping any turn that you started in this channel; its thread will say so. To stop someone else's, press Stop in its thread."})
}

// enterThread notes where a person is active. It reports whether the request
// is a slash command that they stopped while its thread was being opened.
func (d *Dispatcher) enterThread(ctx context.Context, req wire.Request) (cancelled bool, err error) {
	err = d.noteThread(ctx, threadsOf(req), req)
	if err != nil || req.ReplyTo == "" {
		return false, err
	}
	stopped, _, err := ReadRecord[time.Time](ctx, d.Store, stoppedAt(req))
	return stopped.After(req.At), err
}

func threadsOf(req wire.Request) string {
	return "threads-of:" + req.From.ID + ":" + req.Thread.ChannelKey()
}

// firingsOf is kept apart, so that a schedule's thread is never taken for its creator's latest.
func firingsOf(req wire.Request) string { return "firings-" + threadsOf(req) }

// noteThread lists a request's thread where a stop from outside will look.
func (d *Dispatcher) noteThread(ctx context.Context, index string, req wire.Request) error {
	if req.Thread.Platform == wire.Web { // which has no requests outside a thread
		return nil
	}
	return d.Store.Index(ctx, index, storage.Member{Name: req.Thread.Session(), At: req.At})
}

// LeaveThread undoes noteThread.
func LeaveThread(ctx context.Context, records storage.Records, person string, thread wire.Thread) error {
	req := wire.Request{From: wire.Person{ID: person}, Thread: thread}
	return errors.Join(records.Unindex(ctx, threadsOf(req), thread.Session()), records.Unindex(ctx, firingsOf(req), thread.Session()))
}

func stoppedAt(req wire.Request) string {
	return "stopped-at:" + req.From.ID + ":" + req.Thread.ChannelKey()
}

// aboutEarlierWork is true of the sub, workflows, plan and browser commands that start nothing new.
func aboutEarlierWork(req wire.Request) bool {
	if is(req, wire.Browser) {
		return slices.Contains([]string{"", "status", "off"}, strings.ToLower(req.Command.Args))
	}
	if !is(req, wire.Sub, wire.Workflows, wire.PlanCommand) {
		return false
	}
	words := strings.Fields(strings.ToLower(req.Command.Args))
	if is(req, wire.Sub, wire.Workflows) {
		return len(words) == 0 || !slices.Contains([]string{"run", "batch", "chain"}, words[0])
	}
	return len(words) == 1 && slices.Contains([]string{"run", "status", "discard", "off"}, words[0])
}
