package agentworker

import (
	"context"

	"github.com/wilco/wilco/agentworker/judge"
	"github.com/wilco/wilco/agentworker/scripts"
	"github.com/wilco/wilco/agentworker/session"
)

// awaitsJudge reports whether the judge has yet to see a call that it may clear.
// The run command uses no model, the judge included.
func (r *run) awaitsJudge(p *pending) bool {
	return r.Judge != nil && p.decision.Unmatched && !p.doubted && !p.call.Judged && !r.state.Turn.First.IsRun()
}

func (r *run) consultJudge(ctx context.Context, p *pending) error {
	if ok, err := r.withinBudget(ctx); !ok {
		return err
	}
	judged := session.Judged{Call: p.index, Model: *r.Judge, Why: "a script could not be read whole"}
	r.recordDecision(p)
	if texts, ok := scripts.Texts(p.scripts); ok { // or else it is left to a person
		r.doing = "Checking: " + p.title
		verdict, err := r.askJudge(ctx, func(ctx context.Context) judge.Verdict {
			return judge.Assess(ctx, r.Models.Begin, *r.Judge, p.preview.Body, texts)
		})
		if verdict == nil {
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

// askJudge charges for the request, and gives nil if it was interrupted.
func (r *run) askJudge(ctx context.Context, ask func(context.Context) judge.Verdict) (*judge.Verdict, error) {
	var verdict judge.Verdict
	err := r.await(ctx, r.hold.Draining, func(ctx context.Context) { verdict = ask(ctx) })
	if r.charge(ctx, *r.Judge, verdict.Usage, 0); err != nil || r.interrupted() {
		return nil, err
	}
	return &verdict, nil
}
