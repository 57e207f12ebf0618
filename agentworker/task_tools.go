package agentworker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/subagent"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
)

// awaited gives the live tasks that the next call is waiting for, and until when.
// A message ends the wait, so that it is read at once.
func (r *run) awaited() (live []*session.Task, until time.Time) {
	t := r.state.Turn
	if t.Next() < 0 || t.Calls[t.Next()].Wait == nil || r.state.Steered() {
		return nil, until
	}
	wait := t.Calls[t.Next()].Wait
	if live = slices.DeleteFunc(r.tasksOf(wait.Tasks), func(t *session.Task) bool { return !t.Live() }); len(live) == 0 {
		return nil, until
	} else if wait.Until.IsZero() {
		return live, time.Now().Add(24 * time.Hour) // an outcome wakes it long before
	}
	return live, wait.Until
}

func (r *run) awaitedUntil() time.Time {
	_, until := r.awaited()
	return until
}

// beginWait notes now whether the result is watched, as a stop does not wait for the catalog.
func (r *run) beginWait(wait session.Wait) {
	wait.Watched = r.resultIsWatched(wait.Call, false) || r.resultIsWatched(wait.Call, true)
	r.record(session.Event{Waits: &wait})
}

// endWait gives a call that waited whatever its tasks have come to.
func (r *run) endWait(ctx context.Context, index int) error {
	wait := r.state.Turn.Calls[index].Wait
	tasks := r.tasksOf(wait.Tasks)
	result := tools.Result{Text: subagent.Results(tasks)}
	switch live := slices.ContainsFunc(tasks, (*session.Task).Live); {
	case live && wait.Own:
		result.Text += "\nA new message came, so this goes on in the background. " + inBackground
		r.notify("The work that I handed on continues in the background while I read that. A message is not an approval: any card of its own still waits.")
	case live:
		sofar, err := r.outputSoFar(ctx, tasks[0])
		if err != nil {
			return err
		}
		result.Text += "\n" + sofar
	case wait.Own:
		result.IsError = slices.ContainsFunc(tasks, func(t *session.Task) bool { return t.Status != session.Done && t.Status != session.Asking })
	}
	r.finishCall(index, result)
	return nil
}

// taskFor finds a task that the model may know of.
func (r *run) taskFor(word string) (*session.Task, error) {
	if task := r.state.FindTask(word); task != nil && !r.hiddenFromModel(task) {
		return task, nil
	}
	var known []string
	for _, task := range r.state.Tasks[max(0, len(r.state.Tasks)-20):] {
		if !r.hiddenFromModel(task) {
			known = append(known, subagent.Summary(task))
		}
	}
	return nil, fmt.Errorf("you started no task %q. %s", prompt.Clip(word, 80), strings.Join(known, " "))
}

// runTaskTool acts on a task or on the parent. Its errors are for the model.
func (r *run) runTaskTool(p *pending) error {
	switch tool := p.tool.(type) {
	case *tools.TaskOutput:
		task, err := r.taskFor(tool.Task)
		if err == nil {
			r.beginWait(session.Wait{Call: p.index, Tasks: []int{task.ID}, Until: time.Now().Add(tool.Wait)})
		}
		return err
	case *tools.TaskStop:
		task, err := r.taskFor(tool.Task)
		if err == nil {
			r.beginWait(session.Wait{Call: p.index, Tasks: []int{task.ID}, Until: time.Now().Add(stopPatience)})
			r.stopTasks(wire.Person{Name: "the agent that started it"}, []*session.Task{task})
		}
		return err
	case *tools.SendMessage:
		return r.sendMessage(p.index, tool)
	case *tools.AskMaster:
		r.finishCall(p.index, tools.Result{Text: "Asked. The answer, if any, comes as a message."})
		r.closing = session.Closing{Status: session.Asking, Text: tool.Question}
		r.endTurn(wire.Done)
		return nil
	}
	return errors.New(p.call.Name + " cannot be used here")
}

// stopPatience is how long TaskStop waits to hear that the task has ended.
const stopPatience = 15 * time.Second

func (r *run) sendMessage(index int, message *tools.SendMessage) error {
	switch {
	case message.Task != "":
	case !r.isChild():
		return errors.New("you are main; give the number or name of a task")
	case r.state.Child.Step != nil:
		return errors.New("a script started you, and reads only your answer")
	default:
		r.mailParent(session.Mail{Report: &message.Text})
		r.finishCall(index, tools.Result{Text: "Sent."})
		return nil
	}
	task, err := r.taskFor(message.Task)
	if err != nil {
		return err
	}
	live := task.Live()
	if err := r.steer(task, r.origin(), message.Text, false); err != nil {
		return err
	}
	if live {
		r.finishCall(index, tools.Result{Text: fmt.Sprintf("Task %d will read it before its next step.", task.ID)})
	} else {
		r.follow(index, []int{task.ID}, message.Background || len(task.Group.Tasks) > 1)
	}
	return nil
}
