package agentworker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/subagent"
	"github.com/wilco/wilco/dispatcher/wire"
)

func (r *run) takeReport(task *session.Task, text string) {
	if !r.hiddenFromModel(task) && !task.Stopping && len(r.state.Queue) < maxQueued {
		r.wakeWithNews(task.Group, fmt.Sprintf("a report from task %d (%s), which is still running", task.ID, subagent.Kind(task.Order)), prompt.Clip(text, maxOutcomeBytes))
	}
}

// endTask records an outcome. The end of a group is announced in the same
// commit, and so exactly once.
func (r *run) endTask(task *session.Task, outcome session.Outcome) {
	r.record(session.Event{Returned: &session.Returned{Task: task.ID, Outcome: outcome}})
	group := task.Group
	if r.state.Workflow() != nil || group.Live() {
		return
	}
	awaited, own := r.waitsFor(group)
	calledOff := task.Stopping || task.Round == 0 && task.Status == session.Stopped
	// Whoever stopped a task has been told of that, but not of what ended otherwise.
	news := !calledOff || slices.ContainsFunc(group.Tasks, func(t *session.Task) bool { return t.Status != session.Stopped && t.Status != session.Cancelled })
	switch {
	case own:
	case r.hiddenFromModel(task):
		r.post(wire.Post{Private: wire.Private{Text: prompt.Clip(subagent.Results(group.Tasks), maxPrivateBytes)}.Answering(group.Request)})
	case news:
		r.announce(group)
	}
	switch {
	case awaited || r.hiddenFromModel(task):
	case calledOff: // so no more work is wanted
		r.shelve(prompt.Quoted("work in the background that was stopped", subagent.ResultsAfterStop(group.Tasks, group.Watched)))
	default:
		r.wakeWithNews(group, "the end of work in the background", subagent.Results(group.Tasks))
	}
}

// waitsFor reports whether a call will get all of a group's results, and whether
// it is the call that started the group.
func (r *run) waitsFor(group *session.Group) (awaited, own bool) {
	if t := r.state.Turn; t != nil && t.StoppedBy == nil {
		for _, call := range t.Calls {
			if !slices.ContainsFunc(group.Tasks, func(t *session.Task) bool { return !call.Awaits(t) }) {
				awaited, own = true, own || call.Wait.Own
			}
		}
	}
	return awaited, own
}

func (r *run) announce(group *session.Group) {
	if r.isChild() && !slices.ContainsFunc(group.Tasks, func(t *session.Task) bool { return t.Status == session.Lost }) {
		return // the thread hears of it when this session's own task ends
	}
	notice := wire.Notice{Ping: []string{group.Request.From.ID}}
	var lines []string
	for _, task := range group.Tasks {
		lines = append(lines, subagent.Summary(task))
		notice.Problem = notice.Problem || task.Status == session.Failed || task.Status == session.Lost || task.Status == session.Partial
	}
	notice.Text = strings.Join(lines, "\n")
	r.post(wire.Post{Notice: &notice})
}

// wakeWithNews gives the model news from a task, in this turn or in a new one.
func (r *run) wakeWithNews(group *session.Group, source, text string) {
	t := r.state.Turn
	if r.state.Unattended >= maxUnattended && !r.isChild() { // which fails instead
		if len(r.state.Shelved) == 0 {
			r.notify(fmt.Sprintf("Tasks have started %d turns in a row here, so they will start no more until one of you writes.", maxUnattended))
		}
		r.shelve(prompt.Quoted(source, text))
		return
	}
	heard := onBehalfOf(group.Origin, text)
	heard.News = source
	r.record(session.Event{Heard: &heard})
	if t == nil {
		r.beginTurn()
	}
}
