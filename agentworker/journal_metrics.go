package agentworker

import (
	"github.com/wilco/wilco/agentworker/auditing"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/internal/metrics"
)

// observe counts, logs and lists an event, from the state as it is before it.
func (r *run) observe(e session.Event) {
	r.Indexer.Note(r.hold.Session, &r.state, e)
	switch t := r.state.Turn; {
	case e.Replied != nil:
		countUsage(r.state.Prefix.Model, e.Replied.Usage)
	case e.BrokeOff != nil:
		countUsage(r.state.Prefix.Model, *e.BrokeOff)
	case e.Summarised != nil:
		countUsage(e.Summarised.Model, e.Summarised.Usage)
	case e.Judged != nil:
		countUsage(e.Judged.Model, e.Judged.Usage)
	case e.Settled != nil && t.Card != nil:
		metrics.ApprovalSeconds.WithLabelValues(string(e.Settled.Outcome)).Observe(e.At.Sub(t.Carded).Seconds())
	case e.Finished != nil:
		metrics.Calls.WithLabelValues(auditing.OutcomeOf(e.Finished)).Inc()
	case e.Ended != nil:
		took := e.At.Sub(t.Started)
		metrics.TurnSeconds.WithLabelValues(string(e.Ended.Phase)).Observe(took.Seconds())
		r.Log.Info("a turn ended", "session", r.hold.Session, "turn", t.ID, "outcome", e.Ended.Phase, "steps", t.Steps, "tokens", t.Spent.Tokens, "seconds", took.Seconds())
	}
}

func countUsage(ref model.Ref, usage model.Usage) {
	name := ref.Provider + "/" + ref.ID
	for kind, tokens := range map[string]int64{"input": usage.Input, "output": usage.Output, "cache_read": usage.CacheRead, "cache_write": usage.CacheWrite} {
		if tokens > 0 {
			metrics.Tokens.WithLabelValues(name, kind).Add(float64(tokens))
		}
	}
	if usage.CostUSD != nil && *usage.CostUSD > 0 {
		metrics.CostUSD.WithLabelValues(name).Add(*usage.CostUSD)
	}
}
