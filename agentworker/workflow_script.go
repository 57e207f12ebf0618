package agentworker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/subagent"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/agentworker/workflow"
	"github.com/wilco/wilco/dispatcher/wire"
)

// flow is a workflow's running script. It is only a cache: a new one catches up
// by being given the same results in the same order.
type flow struct {
	script  *workflow.Script
	calls   int // that the script has made
	settled int // of the session's Endings, that it has been given
	log     []string
	dropped int
	why     string // the first exception was dropped
	end     *workflow.Step

	old *session.State // the run that this one resumes
	// reusable counts the old run's Endings that still hold. A call that was made
	// after any later one may depend on it.
	reusable int
}

func (j *journal) closeFlow() {
	if j != nil && j.flow != nil {
		j.flow.script.Close()
		j.flow = nil
	}
}

// flowIsBehind is true of a workflow's session while its script can go further.
func (r *run) flowIsBehind() bool {
	return r.state.Workflow() != nil && r.state.Child.Owes && r.state.Child.Last == nil && (r.flow == nil || r.flow.settled < len(r.state.Endings))
}

func (r *run) advanceFlow(ctx context.Context) (err error) {
	if r.known, err = r.ownCatalog(ctx); err == nil && r.flow == nil {
		err = r.startFlow(ctx)
	}
	for f := r.flow; err == nil && f.end == nil && (f.settled < len(r.state.Endings) || r.reuseNext()); f.settled++ {
		task := r.state.Task(r.state.Endings[f.settled])
		var step workflow.Step
		if step, err = f.script.Settle(ctx, workflow.Result{Call: task.ID, Value: valueOf(task), Spent: task.Spent.Output}); err == nil {
			r.absorbStep(step)
		}
	}
	if err != nil || r.flow.end == nil {
		return err
	}
	return r.endFlow(ctx)
}

func (r *run) startFlow(ctx context.Context) (err error) {
	w, f := r.state.Workflow(), &flow{reusable: math.MaxInt}
	parent, _ := session.ParentOf(r.hold.Session)
	// A run that ended before its first call has nothing to reuse, but the one that it resumed may.
	for from := w; from != nil && from.Resume > 0 && (f.old == nil || len(f.old.Tasks) == 0); from = f.old.Workflow() {
		if f.old, err = r.replay(ctx, session.ChildID(parent, from.Resume), wholeLog, nil); err != nil {
			return err
		}
	}
	if f.script, err = workflow.Open(); err != nil {
		return err
	}
	r.flow = f
	step, err := f.script.Start(ctx, workflow.Input{Script: w.Script, Args: w.Args, Budget: w.Budget})
	if err == nil {
		r.absorbStep(step)
	}
	return err
}

// valueOf is what agent() gives: null unless the agent finished.
func valueOf(task *session.Task) json.RawMessage {
	if task.Status != session.Done {
		return nil
	} else if task.Value != nil {
		return task.Value
	}
	text, _ := json.Marshal(task.Result) // a string always encodes
	return text
}

// absorbStep orders the calls of a step that are not yet in the log.
func (r *run) absorbStep(step workflow.Step) {
	f := r.flow
	f.note(step.Log...)
	f.dropped, f.why = f.dropped+step.Dropped, cmp.Or(f.why, step.DroppedWhy)
	ordered := session.Ordered{Origin: r.state.Child.Origin}
	for _, call := range step.Calls {
		f.calls++
		key := call.Key()
		reused := f.mayReuse(f.calls, key)
		if known := r.state.Task(f.calls); known == nil {
			order := r.orderFor(call)
			order.Step.Key, order.Step.Reused = key, reused && order.Step.Refused == ""
			ordered.Orders = append(ordered.Orders, order)
		} else if known.Step.Key != key {
			step.Ended, step.Problem = true, fmt.Sprintf("Its call %d was not the same when it was replayed, so it cannot go on.", f.calls)
			break
		}
	}
	if step.Ended {
		f.end = &step
	} else if len(ordered.Orders) > 0 {
		r.orderTasks(ordered)
	}
}

func (f *flow) note(lines ...string) {
	const kept = 5
	for _, line := range lines {
		if !slices.Contains(f.log, line) {
			f.log = append(f.log[max(0, len(f.log)+1-kept):], line)
		}
	}
}

// mayReuse must see every call, in order. A call that differs ends all reuse. One
// that did not finish is made again, along with all that came after its end.
func (f *flow) mayReuse(number int, key string) bool {
	if f.old == nil {
		return false
	}
	switch old := f.old.Task(number); {
	case old == nil || old.Step.Key != key || old.OrderedAfter > f.reusable:
		f.reusable = -1
	case old.Status == session.Done:
		return true
	case !old.Live():
		f.reusable = min(f.reusable, slices.Index(f.old.Endings, number))
	}
	return false
}

// reuseNext ends the reused task that ended first in the old run, so that the
// script goes the same way again.
func (r *run) reuseNext() bool {
	if f := r.flow; f.old != nil {
		for _, number := range f.old.Endings {
			if task, old := r.state.Task(number), f.old.Task(number); task != nil && task.Live() && task.Step.Reused {
				r.endTask(task, session.Outcome{Status: session.Done, Text: old.Result, Value: old.Value})
				return true
			}
		}
	}
	return false
}

// orderFor resolves a call as the Agent tool would, and under the same rules.
func (r *run) orderFor(call workflow.Call) session.Order {
	brief := tools.Brief{
		Agent: cmp.Or(call.Agent, "general-purpose"), Description: call.Label, Prompt: prompt.Clip(call.Prompt, 1000),
		Model: call.Model, Thinking: call.Effort, Isolation: call.Isolation,
	}
	for _, phase := range r.state.Workflow().Phases {
		if phase.Title == call.Phase {
			brief.Model = cmp.Or(brief.Model, phase.Model)
		}
	}
	order := session.Order{Title: brief.Title(), Agent: &catalog.Agent{Name: prompt.Clip(brief.Agent, 80)}}
	step := &session.Step{Phase: prompt.Clip(call.Phase, 200), Schema: call.Schema}
	d := &tools.Delegate{Briefs: []tools.Brief{brief}}
	err := d.Check()
	if err == nil {
		err = r.allowedUnasked(r.delegating(d), r.state.Thread)
	}
	if err == nil {
		ordered, notices, problem := r.resolveOrders(d, r.state.Child.Origin)
		if err = problem; err == nil {
			order = ordered.Orders[0]
			r.flow.note(notices...)
		}
	}
	if order.Prompt, order.Step = call.Prompt, step; err != nil {
		step.Refused = sentence(err)
	}
	return order
}

// whyNotStep says why one of a workflow's agents will never start, if it will not.
func (r *run) whyNotStep(task *session.Task) string {
	if w := r.state.Workflow(); task.Step.Refused == "" && w.Budget > 0 && r.state.Spent.Output >= w.Budget {
		return fmt.Sprintf("The run's budget of %d output tokens was used up.", w.Budget)
	}
	return task.Step.Refused
}

// endFlow never reports plain success if any agent failed.
func (r *run) endFlow(ctx context.Context) error {
	f := r.flow
	closing := session.Closing{Status: session.Done, Text: "It returned: " + string(f.end.Value)}
	if len(closing.Text) > maxOutcomeBytes/2 {
		name, err := r.keepOutput(ctx, string(f.end.Value))
		if err != nil {
			return err
		}
		closing.Text = prompt.Clip(closing.Text, maxOutcomeBytes/2) + "\n[Clipped; " + name + " has it all.]"
	}
	lines := []string{subagent.Tally(r.state.Tasks)}
	for _, task := range r.state.Tasks {
		if !task.Live() && task.Status != session.Done {
			if closing.Status = session.Partial; len(lines) <= 10 {
				lines = append(lines, fmt.Sprintf("Agent %d (%s) %s: %s", task.ID, task.Title, subagent.InWords(task.Status), prompt.Clip(task.Result, 400)))
			}
		}
	}
	if live := len(r.state.Live); live > 0 {
		lines = append(lines, fmt.Sprintf("The script did not wait for %d, so they were stopped.", live))
	}
	if f.dropped > 0 {
		closing.Status, lines = session.Partial, append(lines, fmt.Sprintf("%d exceptions left null in a result. The first: %s", f.dropped, f.why))
	}
	if f.end.Problem != "" {
		closing = session.Closing{Status: session.Failed, Text: "The script failed: " + f.end.Problem}
		f.note(f.end.Problem)
	}
	closing.Text = strings.Join(append(lines, closing.Text), "\n")
	r.record(session.Event{Closed: &closing})
	r.stopTasks(wire.Person{Name: "the end of its workflow"}, r.state.Live)
	return nil
}
