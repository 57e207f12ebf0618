package agentworker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/judge"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
)

// The judge sees this much of the latest calls, and of each one.
const (
	recordBytes = 10 << 10
	callBytes   = 1500
)

// tickTask changes one task of the running plan.
func (r *run) tickTask(ctx context.Context, p *pending, tick *tools.PlanTask) error {
	switch plan := r.state.Plan; {
	case plan == nil || plan.Status != wire.Underway || r.state.Planning:
		r.refuseCall(p.index, "No plan is running. People start one by pressing Run.")
		return nil
	case tick.ID == 0:
		r.finishCall(p.index, tools.Result{Text: listPlan(&plan.Plan)})
		return nil
	case tick.ID < 0 || tick.ID > len(plan.Tasks):
		r.refuseCall(p.index, fmt.Sprintf("There is no task %d. The plan:\n%s", tick.ID, listPlan(&plan.Plan)))
		return nil
	case tick.Ticks() && r.Judge != nil && !p.call.Judged:
		return r.checkEvidence(ctx, p, plan.Tasks[tick.ID-1].Text, tick.Evidence)
	}
	plan := *r.state.Plan
	plan.Tasks = slices.Clone(plan.Tasks)
	task := &plan.Tasks[tick.ID-1]
	if task.Evidence, task.Checked = "", false; tick.Ticks() {
		task.Evidence, task.Checked = strings.TrimSpace(tick.Evidence), p.call.Judged
	}
	if plan.Done() == len(plan.Tasks) {
		plan.Status = wire.Completed
	}
	r.setPlan(plan)
	r.finishCall(p.index, tools.Result{Text: fmt.Sprintf("%d of %d tasks are done.", plan.Done(), len(plan.Tasks))})
	return nil
}

// checkEvidence refuses the call unless the judge finds that what was really
// done bears the evidence out.
func (r *run) checkEvidence(ctx context.Context, p *pending, task, evidence string) error {
	if ok, err := r.withinBudget(ctx); !ok {
		return err
	}
	record := r.latestCalls()
	r.doing = "Checking the evidence for: " + task
	verdict, err := r.askJudge(ctx, func(ctx context.Context) judge.Verdict {
		return judge.CheckEvidence(ctx, r.Models.Begin, *r.Judge, task, evidence, record)
	})
	if verdict == nil {
		return err
	}
	judged := session.Judged{Call: p.index, Model: *r.Judge, P: verdict.P, Why: verdict.Why, Usage: verdict.Usage}
	if verdict.Safe {
		judged.Cleared = "evidence"
	}
	if r.record(session.Event{Judged: &judged}); !verdict.Safe {
		r.refuseCall(p.index, "Not ticked off, since the judge did not confirm it: "+verdict.Why+". Show that it is done, then try again.")
	}
	return nil
}

// latestCalls gives the newest calls that have results, oldest first.
func (r *run) latestCalls() (record []judge.Step) {
	room := recordBytes
	add := func(call model.Call, result model.Result) {
		step := judge.Step{Call: prompt.Clip(call.Name+" "+string(call.Input), callBytes/2), Result: prompt.Clip(result.Text, callBytes), Failed: result.IsError}
		if call.Name != planTaskTool && call.Name != planWriteTool {
			if room -= len(step.Call) + len(step.Result); room > 0 {
				record = append(record, step)
			}
		}
	}
	for _, call := range slices.Backward(r.state.Turn.OwnCalls()) {
		if call.Result != nil {
			add(call.Call, *call.Result)
		}
	}
	for history, i := r.state.History, len(r.state.History)-1; i > 0 && room > 0; i-- {
		for j, result := range slices.Backward(history[i].Results) {
			if calls := history[i-1].Calls; j < len(calls) {
				add(calls[j], result)
			}
		}
	}
	slices.Reverse(record)
	return record
}
