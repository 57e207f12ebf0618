package subagent

import (
	"fmt"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
)

// maxResultsBytes is shared among the results of one group.
const maxResultsBytes = 60_000

// Kind is an agent's name, "command" or "workflow".
func Kind(order session.Order) string {
	if order.Workflow != nil {
		return "workflow"
	} else if order.Agent == nil {
		return "command"
	}
	return order.Agent.Name
}

var statusWords = map[session.Status]string{
	session.Waiting: "is queued", session.Running: "is running", session.Done: "finished", session.Asking: "ended with a question",
	session.Partial: "finished, but not all of its agents did",
	session.Failed:  "failed", session.Stopped: "was stopped", session.Cancelled: "never started",
	session.Lost: "was lost while it ran, with its outcome unknown, and has not been restarted",
}

// Summary is one line on a task.
func Summary(task *session.Task) string {
	line := fmt.Sprintf("Task #%d (%s: %s) %s", task.ID, Kind(task.Order), task.Title, statusWords[task.Status])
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

// ResultsAfterStop leaves out what a watcher was to see first, and now never will.
func ResultsAfterStop(tasks []*session.Task, watched bool) string {
	if !watched || len(tasks) == 0 {
		return Results(tasks)
	}
	var lines []string
	for _, task := range tasks {
		lines = append(lines, Summary(task))
	}
	return strings.Join(lines, "\n") + "\nNo hook has seen their results, so those are left out."
}

// Results is what a model is told of tasks.
func Results(tasks []*session.Task) string {
	parts := make([]string, len(tasks))
	for i, task := range tasks {
		text := task.Result
		if share := maxResultsBytes / len(tasks); len(text) > share {
			text = prompt.Clip(text, share) + fmt.Sprintf("\n[Clipped; TaskOutput %d has it all.]", task.ID)
		}
		if task.Status == session.Asking {
			text += fmt.Sprintf("\n[Answer with SendMessage {\"to\": \"%d\", \"message\": …}, which resumes it.]", task.ID)
		}
		parts[i] = strings.TrimSpace(Summary(task) + "\n" + text)
	}
	return strings.Join(parts, "\n\n")
}

// List has a line for each of the latest tasks.
func List(tasks []*session.Task) string {
	const shown = 2 * tools.MaxBatch
	if len(tasks) == 0 {
		return "This thread has no runs."
	}
	var lines []string
	if len(tasks) > shown {
		lines, tasks = append(lines, fmt.Sprintf("%d earlier ones are left out.", len(tasks)-shown)), tasks[len(tasks)-shown:]
	}
	for _, task := range tasks {
		if lines = append(lines, Summary(task)); task.Removed {
			lines[len(lines)-1] += " Removed."
		}
	}
	return strings.Join(lines, "\n")
}

// Tally counts a workflow's agents by how they ended.
func Tally(tasks []*session.Task) string {
	var done, reused, failed int
	for _, task := range tasks {
		switch {
		case task.Status == session.Done && task.Step.Reused:
			reused++
			fallthrough
		case task.Status == session.Done:
			done++
		case !task.Live():
			failed++
		}
	}
	text := fmt.Sprintf("%d of %d agents finished", done, len(tasks))
	if reused > 0 {
		text += fmt.Sprintf(" (%d in the earlier run)", reused)
	}
	if failed > 0 {
		text += fmt.Sprintf(", and %d did not", failed)
	}
	return text + "."
}

// InWords completes "The task …".
func InWords(status session.Status) string { return statusWords[status] }
