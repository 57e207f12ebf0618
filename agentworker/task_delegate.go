package agentworker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/subagent"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
)

const (
	agentTool     = "Agent"
	messageTool   = "SendMessage"
	askMasterTool = "ask_master"
	maxDepth      = 3
	// maxLiveTasks bounds one session's children that are queued or running.
	maxLiveTasks = 100
)

// agentTools has the Agent tool, whose spec is among the built-in ones.
type agentTools struct{ *run }

func (agentTools) specs() []model.Tool { return nil }

func (a agentTools) parse(call session.Call) (tools.Call, error) {
	if call.Name != agentTool {
		return nil, nil
	}
	parsed, err := tools.Parse(call.Name, call.Input)
	d, _ := parsed.(*tools.Delegate)
	return delegation{d, a.run}, err
}

// delegation is the driver that starts agents.
type delegation struct {
	*tools.Delegate
	run *run
}

// Canonical also gives each agent under its own name.
func (d delegation) Canonical() json.RawMessage {
	named := *d.Delegate
	named.Briefs = slices.Clone(named.Briefs)
	for i, brief := range named.Briefs {
		if agent, err := d.run.known.Find(brief.Agent); err == nil {
			named.Briefs[i].Agent = agent.Name
		}
	}
	return named.Canonical()
}

// gatedAs gives one call for each agent, under its own name, so that neither a
// batch nor an alias gets past a rule.
func (d delegation) gatedAs(plain gate.Call) ([]gate.Call, error) {
	r := d.run
	if r.misplaced(agentTool) != nil {
		return []gate.Call{plain}, nil
	}
	calls := make([]gate.Call, len(d.Briefs))
	for i, brief := range d.Briefs {
		agent, err := r.known.Find(brief.Agent)
		if err != nil {
			return nil, err
		}
		starter := r.state.Agent
		if c := r.state.Child; r.state.Workflow() != nil && len(c.Ancestors) > 0 {
			starter = c.Ancestors[0]
		}
		if !starter.MaySpawn(agent.Name) {
			return nil, fmt.Errorf("the agent %s may not start %s", starter.Name, agent.Name)
		}
		brief.Agent, brief.Isolation = agent.Name, cmp.Or(brief.Isolation, agent.Isolation)
		input, _ := json.Marshal(struct { // strings and numbers always encode
			tools.Brief
			Background bool `json:"run_in_background"`
		}{brief, d.Background})
		calls[i] = gate.Call{Tool: agentTool, Input: input}
	}
	return calls, nil
}

// delegating is the Agent call that starting agents in any other way amounts to.
func (r *run) delegating(d *tools.Delegate) *pending {
	p := supposed(agentTool, nil)
	p.tool = delegation{d, r}
	return p
}

// prepareOrders resolves a delegation here in the parent, so that a bad name or model
// is an error now. Its notices are for the thread.
func (r *run) prepareOrders(d *tools.Delegate, origin session.Origin) (ordered session.Ordered, notices []string, err error) {
	if len(r.state.Live)+len(d.Briefs) > maxLiveTasks {
		return ordered, nil, fmt.Errorf("at most %d tasks can be queued or running; wait for some, or stop them", maxLiveTasks)
	}
	return r.resolveOrders(d, origin)
}

func (r *run) resolveOrders(d *tools.Delegate, origin session.Origin) (ordered session.Ordered, notices []string, err error) {
	ordered = session.Ordered{Chain: d.Chain, Origin: origin}
	for _, brief := range d.Briefs {
		agent, err := r.known.Find(brief.Agent)
		if err != nil {
			return ordered, nil, err
		}
		ref, more, err := r.childModel(brief.Model, brief.Thinking, agent)
		if err == nil {
			err = r.checkRuntime(agent, ref)
		}
		if err != nil {
			return ordered, nil, err
		}
		notices = append(notices, more...)
		ordered.Orders = append(ordered.Orders, session.Order{
			Title: brief.Title(), Name: brief.Name, Prompt: brief.Prompt, Agent: agent, Model: &ref,
			Context: session.Context(brief.Context), Isolation: session.Isolation(cmp.Or(brief.Isolation, agent.Isolation)),
			Timeout:  tighter(time.Duration(brief.Timeout)*time.Millisecond, agent.Timeout),
			MaxTurns: tighter(brief.MaxTurns, agent.MaxTurns), MaxContext: tighter(brief.MaxContext, agent.MaxContext),
			Private: r.isPrivate(),
		})
	}
	slices.Sort(notices)
	return ordered, slices.Compact(notices), nil
}

// tighter takes zero to mean no limit.
func tighter[N ~int | ~int64](a, b N) N {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// advance starts the agents of a call, and of the allowed ones right behind it.
func (d delegation) advance(_ context.Context, first *pending) error {
	r := d.run
	for p := first; p != nil; p = r.assessBehind(p) {
		d, ok := p.tool.(delegation)
		if !ok || p.refusal != "" || p.asks() {
			break
		}
		r.recordDecision(p)
		if ordered, notices, err := r.prepareOrders(d.Delegate, r.origin()); err != nil {
			r.refuseCall(p.index, sentence(err))
		} else {
			for _, notice := range notices {
				r.notify(notice)
			}
			background := d.Background || slices.ContainsFunc(ordered.Orders, func(o session.Order) bool { return o.Agent.Background })
			r.follow(p.index, r.orderTasks(ordered), background)
		}
	}
	return nil
}

// follow has a call wait for the tasks that it started, or return at once.
func (r *run) follow(index int, ids []int, background bool) {
	if !background {
		r.beginWait(session.Wait{Call: index, Tasks: ids, Own: true})
		return
	}
	text := subagent.Results(r.tasksOf(ids)) + "\n" + inBackground
	if r.isChild() {
		text += " Your own task lasts until this has ended, so stop a server before your final message."
	}
	r.finishCall(index, tools.Result{Text: text})
}

const inBackground = "You will be told when it ends, so do not poll: go on with other work, or end your turn. " +
	`TaskOutput {"task_id"} shows how it is going, and TaskStop {"task_id"} stops it.`

func (r *run) tasksOf(ids []int) []*session.Task {
	tasks := make([]*session.Task, len(ids))
	for i, id := range ids {
		tasks[i] = r.state.Task(id)
	}
	return tasks
}

// cutWait gives a call of a stopped turn the results that only it would have told.
func (r *run) cutWait(index int) {
	wait := r.state.Turn.Calls[index].Wait
	ended := slices.DeleteFunc(r.tasksOf(wait.Tasks), func(t *session.Task) bool { return t.Group.Live() })
	text := "The turn was stopped; what its tasks had done by then stands.\n" + subagent.ResultsAfterStop(ended, wait.Watched)
	r.recordResult(session.Finished{Call: index}, tools.Result{Text: strings.TrimSpace(text), IsError: true})
}
