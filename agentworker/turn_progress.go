package agentworker

import (
	"fmt"
	"slices"
	"time"

	"github.com/wilco/wilco/agentworker/subagent"
	"github.com/wilco/wilco/dispatcher/wire"
)

func (r *run) progress(phase wire.Phase) wire.Progress {
	t := r.state.Turn
	p := wire.Progress{
		ID: t.ID, Requests: t.Requests, By: t.First.Request.From, Phase: phase, Step: r.doing,
		Started: t.Started, Steps: t.Steps, Tokens: t.Spent.Tokens, CostUSD: t.Spent.Cost(),
	}
	if t.Model != nil {
		p.Model = t.Model.String()
	}
	if t.HasTodos {
		p.Todos = r.state.Todos
	}
	return p
}

func (r *run) liveProgress() wire.Progress {
	t := r.state.Turn
	p := r.progress(wire.Waiting)
	switch tasks, _ := r.awaited(); {
	case len(tasks) > 0:
		p.Step = fmt.Sprintf("Task #%d (%s): %s", tasks[0].ID, subagent.Kind(tasks[0].Order), tasks[0].Title)
		if len(tasks) > 1 {
			p.Step += fmt.Sprintf(", and %d more", len(tasks)-1)
		}
	case t.Card != nil:
		p.Step = "Waiting for approval"
	case t.Question != nil:
		p.Step = "Waiting for an answer"
	case t.Queued != nil:
		p.Step = fmt.Sprintf("Queued: place %d in line for a worker", t.Queued.Place)
	case t.Paused:
		p.Step = "Paused by an admin, until /wilco resume"
	case t.Deferred != nil && time.Now().Before(t.Deferred.Until):
		p.Step = fmt.Sprintf("Waiting to try the model again (attempt %d): %s", t.Retries+1, t.Deferred.Why)
	default:
		p.Phase = wire.Working
	}
	return p
}

// postProgress posts the turn's progress if a person would see a difference.
func (r *run) postProgress() {
	if r.state.Turn == nil || r.isChild() {
		return
	}
	p, was := r.liveProgress(), r.shown
	if p.ID != was.ID || p.Phase != was.Phase || p.Step != was.Step || len(p.Requests) != len(was.Requests) || !slices.Equal(p.Todos, was.Todos) {
		r.shown = p
		r.post(wire.Post{Progress: &p})
	}
}
