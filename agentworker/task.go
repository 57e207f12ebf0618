package agentworker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/subagent"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

const (
	// maxUnattended is how many turns in a row tasks may start, with no word from
	// a person. It ends a parent and a child that keep waking each other.
	maxUnattended = 20
	// maxPrivateBytes of a private result are sent; chat has no private files.
	maxPrivateBytes = 8000
)

// orderTasks records new tasks, starts those that have room, and gives their numbers.
func (r *run) orderTasks(ordered session.Ordered) (ids []int) {
	r.noteGuards()
	for i := range ordered.Orders {
		order := &ordered.Orders[i]
		if order.Skills = r.state.Skills; ordered.Origin.Turn != "" || r.state.Workflow() != nil { // not for a person's own command
			order.InForce = r.state.SkillsInForce()
		}
		order.Workspace, order.ContextAt = r.workspaceID(), r.length+int64(len(r.batch.Entries))
		if r.state.Workflow() != nil {
			order.Run = r.hold.Session
		} else if r.state.Child != nil {
			order.Run = r.state.Child.Run
		}
		ids = append(ids, len(r.state.Tasks)+i+1)
	}
	r.record(session.Event{Ordered: &ordered})
	r.startQueued()
	return ids
}

// origin is that of work which the current turn starts.
func (r *run) origin() session.Origin {
	t := r.state.Turn
	origin := originOf(t.First.Request, t.Requesters)
	origin.Turn = t.ID
	return origin
}

func originOf(req wire.Request, requesters []session.Requester) session.Origin {
	return session.Origin{Requesters: requesters, Request: wire.Request{ID: req.ID, Thread: req.Thread, From: req.From, ReplyTo: req.ReplyTo}}
}

// onBehalfOf is a message that no person typed here, with the rights of those
// whose work it is.
func onBehalfOf(origin session.Origin, text string) session.Heard {
	return session.Heard{
		Request: wire.Request{ID: newID(), At: time.Now(), Thread: origin.Request.Thread, From: origin.Request.From, Text: text},
		Role:    origin.Requesters[0].Role, With: origin.Requesters,
	}
}

func (r *run) roomForAgents() int {
	room := r.settings().MaxParallelAgents
	if r.state.Workflow() != nil {
		room = workflowAgents
	}
	for _, task := range r.state.Live {
		if task.Status == session.Running && task.Agent != nil {
			room--
		}
	}
	return room
}

// startQueued starts tasks in order, as far as there is room and their chains allow.
func (r *run) startQueued() {
	room := r.roomForAgents()
	for _, task := range slices.Clone(r.state.Live) {
		switch before := r.state.Task(task.After); {
		case task.Status != session.Waiting, before != nil && before.Live(), task.Step != nil && task.Step.Reused:
		case task.Step != nil && r.whyNotStep(task) != "":
			r.endTask(task, session.Outcome{Status: session.Cancelled, Text: r.whyNotStep(task)})
		case before != nil && before.Status != session.Done:
			r.endTask(task, session.Outcome{Status: session.Cancelled, Text: fmt.Sprintf("Task %d, before it in the chain, did not finish.", before.ID)})
		case task.Agent == nil:
			r.startTask(task, nil)
		case room > 0:
			room--
			r.startTask(task, before)
		}
	}
}

func (r *run) startTask(task, before *session.Task) {
	order, heard := task.Order, onBehalfOf(task.Group.Origin, task.Prompt)
	order.Prompt, heard.FromParent = "", !order.Typed
	if order.Command != nil {
		heard.Request.Command = &wire.Command{Name: wire.Run, Args: order.Title}
	}
	assignment := session.Assignment{Round: 1, Order: &order, Heard: heard, ThreadTurn: r.threadTurn(task.Group.Turn)}
	if before != nil {
		assignment.Before = before.Result
	}
	r.mailChild(task, session.Mail{Bounds: r.bounds(), Assign: &assignment})
}

// steer gives a running agent a message, or resumes one that has ended.
func (r *run) steer(task *session.Task, origin session.Origin, text string, typed bool) error {
	switch {
	case task.Agent == nil:
		return fmt.Errorf("task %d is a %s, which takes no messages", task.ID, subagent.Kind(task.Order))
	case task.Round == 0:
		return fmt.Errorf("task %d has not started, so it takes no messages; start a new one with the whole task", task.ID)
	case !task.Live():
		if err := r.mayResume(task); err != nil {
			return fmt.Errorf("task %d cannot be resumed: %w", task.ID, err)
		}
		r.record(session.Event{Ordered: &session.Ordered{Resume: task.ID, Origin: origin}})
	}
	heard := onBehalfOf(origin, text)
	heard.FromParent = !typed
	assignment := session.Assignment{Round: task.Round + 1, Heard: heard, ThreadTurn: r.threadTurn(origin.Turn)}
	r.mailChild(task, session.Mail{Bounds: r.bounds(), Assign: &assignment})
	return nil
}

// mayResume applies what has changed since an agent was started.
func (r *run) mayResume(task *session.Task) error {
	agent := r.definitionOf(task.Agent)
	if agent == nil {
		return errors.New("its definition is gone or no longer trusted; start a new agent")
	}
	p := r.delegating(&tools.Delegate{Briefs: []tools.Brief{{Agent: agent.Name}}})
	// Whatever asked was approved when it started.
	if err := r.allowedUnasked(p, r.state.Thread); err != nil && p.decision.Verdict != gate.Ask {
		return err
	} else if r.roomForAgents() < 1 {
		return errors.New("as many agents are running as max_parallel_agents allows; wait for one to end")
	}
	return nil
}

// stopTasks reports how many of the tasks it has begun to stop.
func (r *run) stopTasks(by wire.Person, tasks []*session.Task) (stopped int) {
	tasks = slices.Clone(tasks)
	for _, task := range tasks {
		if task.Status == session.Running && !task.Stopping {
			r.mailChild(task, session.Mail{Stop: &by})
			stopped++
		}
	}
	for _, task := range tasks {
		if task.Status == session.Waiting {
			r.endTask(task, session.Outcome{Status: session.Stopped, Text: "Stopped by " + by.Name + " before it started."})
			stopped++
		}
	}
	r.startQueued()
	return stopped
}

// bounds are this session's rights, as its children get them.
func (r *run) bounds() *session.Bounds {
	b := &session.Bounds{Mode: r.state.Mode, AtMost: r.mode(), Grants: r.state.Grants, Unknown: slices.Sorted(maps.Keys(r.state.Unknown))}
	b.Grants, b.Wary = slices.Clone(b.Grants), r.state.Wary
	b.Guards, b.Values = r.state.Extensions.Guards, r.state.Extensions.Values
	b.Browser, b.Triggered, b.Spoken = r.state.Browser, r.state.Triggered, r.state.Spoken
	if c := r.state.Child; c != nil {
		b.Agents = slices.Clone(c.Ancestors)
	}
	if r.state.Agent != nil {
		own := *r.state.Agent
		own.Prompt, own.Description = "", ""
		b.Agents = append(b.Agents, &own)
	}
	return b
}

// shareBounds passes on any change of rights, in the commit that makes it.
func (r *run) shareBounds() {
	if len(r.state.Live) == 0 {
		return
	}
	bounds := r.bounds()
	now, _ := json.Marshal(bounds) // strings and numbers always encode
	for _, task := range r.state.Live {
		if task.Status != session.Running {
			continue
		} else if sent, _ := json.Marshal(task.Bounds); !bytes.Equal(sent, now) {
			r.mailChild(task, session.Mail{Bounds: bounds})
		}
	}
}

// hiddenFromModel is true of a task that this session's model is never to hear of. The
// tasks of a private run are private too, but not from it.
func (r *run) hiddenFromModel(task *session.Task) bool { return task.Private && !r.isChild() }

// shelveQueued comes before an event that empties the queue of news.
func (r *run) shelveQueued() {
	for _, heard := range r.state.Queue {
		if heard.News != "" {
			r.shelve(asRead(heard))
		}
	}
}
