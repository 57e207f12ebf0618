package agentworker

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
)

const (
	maxLiveCommands = 16
	// A running command's latest output is shared through a record, this much
	// of it and this often.
	tailBytes = 16 << 10
	tailEvery = 500 * time.Millisecond
	tailFor   = 48 * time.Hour
)

// goesToBackground is false in the child that runs the command.
func (r *run) goesToBackground(p *plan) bool {
	return tools.InBackground(p.tool) && r.state.Command() == nil
}

// startCommand hands a call that may run to a session of its own, which keeps
// its lease and the workspace's while this one parks.
func (r *run) startCommand(p *plan) {
	r.recordDecision(p)
	commands := 0
	for _, task := range r.state.Live {
		if task.Command != nil {
			commands++
		}
	}
	if commands >= maxLiveCommands {
		r.refuseCall(p.index, fmt.Sprintf("Not run: %d commands are already in the background. Stop one with TaskStop.", commands))
		return
	}
	command := session.Command{Call: p.call.Call, Approved: p.call.Approved, Cleared: p.call.Cleared, AuditID: r.auditID(p.index)}
	order := session.Order{Title: strings.TrimPrefix(p.title, tools.BackgroundTitle), Command: &command, Private: r.state.Child != nil && r.state.Child.Private}
	r.follow(p.index, r.order(session.Ordered{Orders: []session.Order{order}, Origin: r.origin()}), true)
}

func tailKey(session string) string { return "tail:" + session }

// tail keeps the end of what is written to it.
type tail struct {
	mu    sync.Mutex
	bytes []byte
	grown bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes, t.grown = append(t.bytes, p[max(0, len(p)-tailBytes):]...), true
	if len(t.bytes) > 2*tailBytes {
		t.bytes = append(t.bytes[:0], t.bytes[len(t.bytes)-tailBytes:]...)
	}
	return len(p), nil
}

func (t *tail) take() (text string, grown bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if grown, t.grown = t.grown, false; grown {
		text = strings.ToValidUTF8(string(t.bytes[max(0, len(t.bytes)-tailBytes):]), "")
	}
	return text, grown
}

// shareTail lets other sessions see a command's output until ctx ends. It is a
// preview, so a write that fails is left for the next.
func (w *Worker) shareTail(ctx context.Context, session string) *tail {
	t := new(tail)
	go func() {
		for tick := time.Tick(tailEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			if text, grown := t.take(); grown {
				if record, err := w.Store.Get(ctx, tailKey(session)); err == nil {
					_ = w.Store.Swap(ctx, tailKey(session), record.Version, []byte(text), tailFor)
				}
			}
		}
	}()
	return t
}

// outputSoFar says how a live task is going.
func (r *run) outputSoFar(ctx context.Context, task *session.Task) (string, error) {
	id := session.ChildID(r.hold.Session, task.ID)
	if task.Command != nil {
		record, err := r.Store.Get(ctx, tailKey(id))
		if len(record.Data) == 0 {
			return "It has printed nothing so far.", err
		}
		return "The end of its output so far:\n" + string(record.Data), err
	}
	child, err := r.replay(ctx, id, math.MaxInt64, nil)
	if err == nil && task.Workflow != nil {
		return tally(child.Tasks), nil
	} else if err != nil || child.Turn == nil {
		return "It has not said anything yet.", err
	}
	t := child.Turn
	line := fmt.Sprintf("It has taken %d steps", t.Steps)
	if t.Card != nil {
		line += ", and waits for approval of " + t.Card.Calls[0].Title
	} else if t.Next() >= 0 {
		line += ", and is at " + r.titleOf(t.Calls[t.Next()])
	}
	if text := lastSaid(child.History, t.Steps); text != "" {
		return line + ". Its latest words: " + clipMiddle(text, tailBytes), nil
	}
	return line + ".", nil
}
