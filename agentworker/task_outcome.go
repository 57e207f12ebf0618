package agentworker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
)

func (r *run) takeReport(task *session.Task, text string) {
	if !r.hidden(task) && !task.Stopping && len(r.state.Queue) < maxQueued {
		r.wake(task.Group, fmt.Sprintf("a report from task %d (%s), which is still running", task.ID, kindOf(task.Order)), clipMiddle(text, maxOutcomeBytes))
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
	case r.hidden(task):
		r.post(wire.Post{Private: wire.Private{Text: clipMiddle(results(group.Tasks), maxPrivateBytes)}.Answering(group.Request)})
	case news:
		r.announce(group)
	}
	switch {
	case awaited || r.hidden(task):
	case calledOff: // so no more work is wanted
		r.shelve(prompt.Quoted("work in the background that was stopped", resultsAfterStop(group.Tasks, group.Watched)))
	default:
		r.wake(group, "the end of work in the background", results(group.Tasks))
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
		lines = append(lines, summarise(task))
		notice.Problem = notice.Problem || task.Status == session.Failed || task.Status == session.Lost || task.Status == session.Partial
	}
	notice.Text = strings.Join(lines, "\n")
	r.post(wire.Post{Notice: &notice})
}

// wake gives the model news from a task, in this turn or in a new one.
func (r *run) wake(group *session.Group, source, text string) {
	t := r.state.Turn
	if r.state.Unattended >= maxUnattended && !r.isChild() { // which fails instead
		if len(r.state.Shelved) == 0 {
			r.post(wire.Post{Notice: &wire.Notice{Text: fmt.Sprintf("Tasks have started %d turns in a row here, so they will start no more until one of you writes.", maxUnattended)}})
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

var statusWords = map[session.Status]string{
	session.Waiting: "is queued", session.Running: "is running", session.Done: "finished", session.Asking: "ended with a question",
	session.Partial: "finished, but not all of its agents did",
	session.Failed:  "failed", session.Stopped: "was stopped", session.Cancelled: "never started",
	session.Lost: "was lost while it ran, with its outcome unknown, and has not been restarted",
}

// summarise is one line on a task.
func summarise(task *session.Task) string {
	line := fmt.Sprintf("Task #%d (%s: %s) %s", task.ID, kindOf(task.Order), task.Title, statusWords[task.Status])
	switch {
	case task.Status == session.Running && task.Stopping:
		line += ", and stopping"
	case task.Status == session.Running:
		line += fmt.Sprintf(", %v so far", time.Since(task.Started).Round(time.Second))
	case task.Status == session.Done || task.Status == session.Failed:
		line += fmt.Sprintf(" after %v", task.Ended.Sub(task.Started).Round(time.Second))
	}
	return line + "."
}

// resultsAfterStop leaves out what a watcher was to see first, and now never will.
func resultsAfterStop(tasks []*session.Task, watched bool) string {
	if !watched || len(tasks) == 0 {
		return results(tasks)
	}
	var lines []string
	for _, task := range tasks {
		lines = append(lines, summarise(task))
	}
	return strings.Join(lines, "\n") + "\nNo hook has seen their results, so those are left out."
}

// results is what a model is told of tasks.
func results(tasks []*session.Task) string {
	parts := make([]string, len(tasks))
	for i, task := range tasks {
		text := task.Result
		if share := maxResultsBytes / len(tasks); len(text) > share {
			text = clipMiddle(text, share) + fmt.Sprintf("\n[Clipped; TaskOutput %d has it all.]", task.ID)
		}
		if task.Status == session.Asking {
			text += fmt.Sprintf("\n[Answer with SendMessage {\"to\": \"%d\", \"message\": …}, which resumes it.]", task.ID)
		}
		parts[i] = strings.TrimSpace(summarise(task) + "\n" + text)
	}
	return strings.Join(parts, "\n\n")
}
