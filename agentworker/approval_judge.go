package agentworker

import (
	"context"

	"github.com/wilco/wilco/agentworker/judge"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
)

// awaitsJudge reports whether the judge has yet to see a call that it may clear.
// The run command uses no model, the judge included.
func (r *run) awaitsJudge(p *plan) bool {
	return r.Judge != nil && p.decision.Unmatched && !p.doubted && !p.call.Judged && !r.state.Turn.First.IsRun()
}

func (r *run) consultJudge(ctx context.Context, p *plan) error {
	if ok, err := r.withinBudget(ctx); !ok {
		return err
	}
	judged := session.Judged{Call: p.index, Model: *r.Judge, Why: "a script could not be read whole"}
	r.recordDecision(p)
	if scripts, ok := wholeScripts(p.scripts); ok {
		r.doing = "Checking: " + p.title
		var verdict judge.Verdict
		err := r.await(ctx, r.hold.Draining, func(ctx context.Context) {
			verdict = judge.Assess(ctx, r.Models.Begin, *r.Judge, p.preview.Body, scripts)
		})
		if r.charge(ctx, *r.Judge, verdict.Usage); err != nil || r.interrupted() {
			return err
		}
		judged.P, judged.Why, judged.Usage = verdict.P, verdict.Why, verdict.Usage
		if verdict.Safe {
			judged.Cleared = p.digest
		}
	}
	r.record(session.Event{Judged: &judged})
	return nil
}

// wholeScripts is not ok if the judge could not see one, which leaves it to a person.
func wholeScripts(scripts []wire.Script) (texts map[string]string, ok bool) {
	texts = map[string]string{}
	for _, script := range scripts {
		if script.Unseen != "" {
			return nil, false
		}
		texts[script.Name] = script.Text
	}
	return texts, true
}
