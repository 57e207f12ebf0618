package agentworker

import (
	"fmt"
	"slices"

	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
)

// stop ends the turn and every task. From outside any thread, where the sender
// cannot see whose work it is, it ends only what they started.
func (r *run) stop(req wire.Request) {
	t, outside := r.state.Turn, req.Thread.ID == "" && req.Press == nil
	others := func(by wire.Request) bool { return outside && by.From.ID != req.From.ID }
	tasks := slices.DeleteFunc(slices.Clone(r.state.Live), func(task *session.Task) bool { return task.Stopping || others(task.Group.Request) })
	switch {
	case t != nil && !others(t.First.Request):
		r.post(wire.Post{Notice: &wire.Notice{Request: req.ID, Text: req.From.Name + " stopped this turn" + andTasks(tasks) + "."}})
		r.stopTurn(req.From)
	case len(tasks) > 0:
		r.post(wire.Post{Notice: &wire.Notice{Request: req.ID, Text: req.From.Name + " stopped the work in the background."}})
	case !outside:
		r.answer(req, "Nothing is running in this thread.")
	default:
		return
	}
	r.stopBrowser(req.From)
	r.stopTasks(req.From, tasks)
}

func andTasks(tasks []*session.Task) string {
	if len(tasks) == 0 {
		return ""
	}
	return ", and all of the thread's tasks"
}

// stopTurn ends the turn, what is queued behind it, and the tasks that it started.
func (r *run) stopTurn(by wire.Person) {
	t := r.state.Turn
	dropped := wire.Notice{Problem: true, Text: "Dropped with it, so send again what is still wanted:"}
	for _, heard := range r.state.Queue {
		if req := heard.Request; req.ID != t.First.Request.ID && !heard.FromParent && heard.News == "" {
			dropped.Text += fmt.Sprintf("\n%s: %s", req.From.Name, prompt.Clip(asTyped(req), 120))
			if !slices.Contains(dropped.Ping, req.From.ID) {
				dropped.Ping = append(dropped.Ping, req.From.ID)
			}
		}
	}
	if dropped.Ping != nil {
		r.post(wire.Post{Notice: &dropped})
	}
	r.shelveQueued() // nobody could send that again
	r.record(session.Event{Stopped: &by})
	if t.Card != nil || t.Question != nil { // so that no later press in this batch finds it open
		r.settle(session.Settled{Outcome: wire.Withdrawn, By: &by, Text: "the turn was stopped"})
	}
	r.stopTasks(by, slices.DeleteFunc(slices.Clone(r.state.Live), func(task *session.Task) bool { return task.Group.Turn != t.ID }))
}
