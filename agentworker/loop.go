package agentworker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/wake"
)

// loop does the next thing that the state calls for until the session has to
// wait, and returns when it is next due. It reads nothing but the state, so
// after a crash it goes on from wherever the log ends.
func (r *run) loop(ctx context.Context) (due time.Time, err error) {
	r.noteRestore()
	r.markUnknownOutcomes()
	if r.note.strikes(r.hold) >= maxStrikes {
		r.giveUpTurn()
	}
	if err := r.readInbox(ctx); err != nil {
		return due, err
	}
	for err == nil {
		t, now := r.state.Turn, time.Now()
		switch {
		case wake.Received(r.hold.Nudged):
			err = r.readInbox(ctx)
		case len(r.note.Errands) > 0 && !r.interrupted():
			err = r.runErrand(ctx)
		case wake.Received(r.hold.Draining):
			return due, r.park(ctx)
		case r.readyToReport():
			err = r.reportToParent(ctx)
		case passed(r.deadline(), now):
			r.timeOut()
		case r.flowIsBehind():
			err = r.advanceFlow(ctx)
		case passed(r.flowCardDue(), now):
			r.postFlowCard("")
		case t == nil:
			return wake.Earliest(r.deadline(), r.flowCardDue()), r.park(ctx)
		case t.StoppedBy != nil:
			r.endTurn(wire.Stopped)
		case expired(t, now):
			r.settle(session.Settled{Outcome: wire.Expired})
		case now.Before(r.waitsUntil()):
			return wake.Earliest(r.waitsUntil(), r.deadline()), r.park(ctx)
		case t.Card != nil:
			r.remindApprovers()
		case !r.knowsCatalog:
			err = r.learnCatalog(ctx)
		default:
			err = r.work(ctx)
		}
	}
	return due, err
}

// work does the next thing in a turn that waits for nothing.
func (r *run) work(ctx context.Context) error {
	switch lost := r.lostGuard(); {
	case lost != "":
		r.failUnguarded(lost)
		return nil
	case r.freeSlot == nil && r.hasWork():
		return r.getSlot(ctx)
	case r.needsCopy():
		return r.copyWorkspace(ctx)
	}
	if due := r.dueConsultation(); due != nil {
		return r.consult(ctx, *due)
	}
	switch t, overLimit := r.state.Turn, r.overLimit(); {
	case t.Next() >= 0:
		return r.advanceCalls(ctx)
	case t.Compaction != nil:
		return r.compact(ctx)
	case t.First.Call != nil:
		r.endInvocation()
	case t.First.IsRun():
		r.endTurn(wire.Done)
	case len(r.state.Messages()) > 0 && t.Steps < r.settings().MaxSteps:
		return r.tellModel(ctx)
	case t.Answered && r.state.Schema() != nil:
		r.insistOnStructure(ctx)
	case t.Answered:
		r.endTurn(wire.Done)
	case t.Steps >= r.settings().MaxSteps:
		r.fail(fmt.Sprintf("I stopped at the limit of %d steps. Say \"continue\" to go on, or raise max_steps in wilco.yaml.", t.Steps))
	case overLimit != "":
		r.fail(overLimit)
	case t.Repeating():
		r.fail("I stopped because I kept repeating the same call without getting further. Tell me what to try instead.")
	default:
		return r.askModel(ctx)
	}
	return nil
}

// waitsUntil is when a turn that waits for a person, a task or a retry is next due.
func (r *run) waitsUntil() time.Time {
	switch t, until := r.state.Turn, r.awaitedUntil(); {
	case !until.IsZero():
		return until
	case t.Card != nil:
		if next := t.NextReminder(); !next.IsZero() && next.Before(t.Card.Expires) {
			return next
		}
		return t.Card.Expires
	case t.Question != nil:
		return t.Question.Expires
	case t.Deferred != nil && t.Deferred.Until.After(r.notBefore):
		return t.Deferred.Until
	}
	return r.notBefore
}

// hasWork tells a turn that has more to do from one that has only to end.
func (r *run) hasWork() bool {
	t := r.state.Turn
	return t.Next() >= 0 || t.Compaction != nil || (!t.First.IsRun() && (!t.Answered || len(r.state.Messages()) > 0))
}

func (r *run) park(ctx context.Context) error {
	r.note.Sound = r.hold.Generation
	if err := r.commit(ctx); err != nil {
		return err
	}
	return r.store(ctx) // that the mail has gone
}

func passed(limit, now time.Time) bool { return !limit.IsZero() && !now.Before(limit) }

func expired(t *session.Turn, now time.Time) bool {
	return (t.Card != nil && !now.Before(t.Card.Expires)) || (t.Question != nil && !now.Before(t.Question.Expires))
}

// await commits, then runs slow work while it keeps reading the inbox, so that
// a stop cancels the work at once. The work must not touch the run.
func (r *run) await(ctx context.Context, giveUp <-chan struct{}, work func(context.Context)) error {
	if err := r.commit(ctx); err != nil {
		return err
	}
	if err := r.checkLeases(); err != nil {
		return err
	}
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- recovering(func() { work(working) }) }()
	var overdue <-chan time.Time
	if deadline := r.deadline(); !deadline.IsZero() {
		overdue = time.After(time.Until(deadline))
	}
	for {
		select {
		case <-overdue:
			r.timeOut()
			cancel()
		case err := <-done:
			if err == nil {
				err = context.Cause(ctx)
			}
			return err
		case <-giveUp:
			giveUp = nil
			cancel()
		case <-r.hold.Nudged:
			err := r.readInbox(ctx)
			if err == nil {
				err = r.commit(ctx)
			}
			if err != nil {
				cancel()
				return errors.Join(err, <-done)
			}
			if t := r.state.Turn; t != nil && t.StoppedBy != nil {
				cancel()
			}
		}
	}
}

// interrupted tells work that await cancelled from work that failed.
func (r *run) interrupted() bool {
	return r.state.Turn != nil && r.state.Turn.StoppedBy != nil || wake.Received(r.hold.Draining)
}
