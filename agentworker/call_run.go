package agentworker

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/stream"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/wake"
)

const parallelReads = 8

// endsInWaiting lists the tools that change nothing, but leave a message unread.
var endsInWaiting = []string{questionTool, askMasterTool, planWriteTool}

// advanceCalls takes the next call down the one path that every effect takes:
// validate, gate, record the intent, execute, record the result.
func (r *run) advanceCalls(ctx context.Context) error {
	t := r.state.Turn
	index := t.Next()
	if t.Calls[index].Ran != nil {
		r.releaseResult(index)
		return nil
	} else if t.Calls[index].Wait != nil {
		return r.endWait(ctx, index)
	}
	if r.bench == nil {
		if tool, _ := r.parse(t.Calls[index]); isAction(tool) {
			return r.openBenchFor(ctx, index)
		}
	}
	if err := r.checkTrust(ctx, r.state.Thread); err != nil {
		return err
	}
	p := r.assess(index)
	if call, ok := p.tool.(tools.Unlisted); ok {
		return r.listFiles(ctx, p, call)
	}
	if p.awaitsListing() {
		return r.fetchListing(ctx, p)
	}
	if p.awaitsProposal() {
		return r.propose(ctx, p)
	}
	// Whoever just wrote may be saying "wait", and the model has not read it.
	overtaken := !t.First.IsRun() && r.state.Steered() && len(p.call.Answers) == 0 && !p.call.ByWatcher &&
		len(t.Asides(ownerOfCall(index))) == 0 // a driver that has begun hears of it from its next aside
	switch asks := p.asks(); {
	case p.refusal != "":
		r.recordDecision(p)
		r.refuseCall(index, p.refusal+r.alreadyRun(index))
	case overtaken && (p.decision.Verdict == gate.Ask || !p.decision.ReadOnly || slices.Contains(endsInWaiting, p.call.Name)):
		r.refuseCall(index, "Not run: a new message came first. Read it, then make this call again if it is still right.")
	case asks && r.awaitsJudge(p):
		return r.consultJudge(ctx, p)
	case asks:
		if due := r.dueAt(session.BeforeCard, index); due != nil {
			return r.consult(ctx, *due)
		}
		if p.call.Approved != "" {
			p.decision.Reason = "Something that it depends on changed after it was approved. " + p.decision.Reason
		}
		return r.openCard(ctx, p)
	case slices.Contains(cronTools, p.call.Name):
		return r.runCronTool(ctx, p)
	case !isAction(p.tool):
		return r.runOwnTool(ctx, p)
	case r.goesToBackground(p):
		r.startCommand(p)
	case mayRepeat(p):
		return r.execute(ctx, nil, r.withReadsBehind(p))
	case r.bench.begun != t.ID && !p.decision.ReadOnly:
		return r.beginChanges(ctx, index)
	default:
		if held, err := r.heldByPause(ctx); held {
			return err
		}
		if p.digest != "" && len(p.decision.Scripts) > 0 {
			defer r.pins.Pin(r.workspaceID(), p.decision.Scripts)()
			if r.assess(index).digest != p.digest {
				return nil // it changed before it was pinned, and so asks again
			}
		}
		watching, stop := context.WithCancel(ctx)
		defer stop()
		return r.execute(ctx, r.watchPause(watching), []*pending{p})
	}
	return nil
}

// mayRepeat is true of a read, which is simply run again after a crash. A
// process in the background never is.
func mayRepeat(p *pending) bool { return p.decision.ReadOnly && !tools.InBackground(p.tool) }

func isAction(tool tools.Call) bool {
	_, ok := tool.(tools.Action)
	return ok
}

// runOwnTool runs the tools that act on the session itself.
func (r *run) runOwnTool(ctx context.Context, p *pending) error {
	r.recordDecision(p)
	switch tool := p.tool.(type) {
	case driver:
		return tool.advance(ctx, p)
	case *tools.TodoWrite:
		todos := append([]wire.Todo{}, tool.Todos...) // nil would be stored as no event at all
		r.record(session.Event{Todos: &todos})
		r.finishCall(p.index, tools.Result{Text: "The task list is updated."})
	case *tools.ToolSearch:
		return r.searchTools(ctx, p, tool)
	case *tools.AskUserQuestion:
		r.askNextQuestion(p.index, tool)
	case *tools.Workflow:
		return r.runWorkflowTool(ctx, p, tool)
	case *tools.Structured:
		return r.takeStructured(ctx, p, tool)
	case *tools.Memory:
		return r.runMemoryTool(ctx, p, tool)
	case *tools.PlanWrite:
		r.writePlan(p, tool)
	case *tools.PlanTask:
		return r.tickTask(ctx, p, tool)
	default:
		if err := r.runTaskTool(p); err != nil {
			r.refuseCall(p.index, sentence(err))
		}
	}
	return nil
}

// withReadsBehind gathers the run of allowed reads that starts at a call.
func (r *run) withReadsBehind(first *pending) []*pending {
	calls := []*pending{first}
	for p := r.assessBehind(first); p != nil; p = r.assessBehind(p) {
		if p.refusal != "" || p.decision.Verdict != gate.Allow || !mayRepeat(p) || !isAction(p.tool) {
			break
		}
		calls = append(calls, p)
	}
	return calls
}

// execute runs one effect, or any number of reads side by side.
func (r *run) execute(ctx context.Context, paused <-chan struct{}, calls []*pending) error {
	envs := make([]*tools.Env, len(calls))
	for i, p := range calls {
		if envs[i] = r.toolEnv(p); tools.InBackground(p.tool) {
			envs[i].Watch = stream.ShareTail(ctx, r.Store, r.hold.Session)
		}
		r.recordDecision(p)
		if !mayRepeat(p) {
			r.record(session.Event{Intended: &session.Intended{Call: p.index}})
		}
	}
	if r.doing = calls[0].title; len(calls) > 1 {
		r.doing += fmt.Sprintf(", and %d more", len(calls)-1)
	}
	results, failures := make([]tools.Result, len(calls)), make([]error, len(calls))
	err := r.await(ctx, paused, func(ctx context.Context) {
		var group errgroup.Group
		group.SetLimit(parallelReads)
		for i, p := range calls {
			group.Go(func() error {
				if err := recovering(func() { results[i], failures[i] = p.tool.(tools.Action).Run(ctx, envs[i]) }); err != nil {
					failures[i] = err
				}
				return nil
			})
		}
		_ = group.Wait()
	})
	if err == nil && !calls[0].decision.ReadOnly {
		err = r.checkpoint(ctx)
	}
	if err != nil {
		return err
	}
	for i, p := range calls {
		r.conclude(p, results[i], failures[i], wake.Received(paused))
	}
	return nil
}

// listFiles makes a call name every file that it would touch, so that the gate,
// the card and the audit cover each of them.
func (r *run) listFiles(ctx context.Context, p *pending, call tools.Unlisted) error {
	env := r.toolEnv(p)
	r.doing = "Finding the files for " + p.call.Name
	var input json.RawMessage
	var failure error
	err := r.await(ctx, r.hold.Draining, func(ctx context.Context) { input, failure = call.List(ctx, env) })
	switch {
	case err != nil || r.interrupted():
	case failure != nil:
		r.refuseCall(p.index, "Not run: "+failure.Error())
	default:
		r.record(session.Event{Listed: &session.Listed{Call: p.index, Input: input}})
	}
	return err
}
