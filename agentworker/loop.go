package agentworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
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
		case received(r.hold.Nudged):
			err = r.readInbox(ctx)
		case len(r.note.Errands) > 0 && !r.interrupted():
			err = r.runErrand(ctx)
		case received(r.hold.Draining):
			return due, r.park(ctx)
		case r.readyToReport():
			err = r.report(ctx)
		case passed(r.deadline(), now):
			r.timeOut()
		case r.flowIsBehind():
			err = r.advanceFlow(ctx)
		case passed(r.runCardDue(), now):
			r.postRunCard("")
		case t == nil:
			return cmp.Or(r.deadline(), r.runCardDue()), r.park(ctx)
		case t.StoppedBy != nil:
			r.endTurn(wire.Stopped)
		case expired(t, now):
			r.settle(session.Settled{Outcome: wire.Expired})
		case now.Before(r.waitsUntil()):
			return sooner(r.waitsUntil(), r.deadline()), r.park(ctx)
		case t.Card != nil:
			r.remindApprovers()
		case !r.knowsCatalog:
			err = r.learnCatalog(ctx)
		case r.lostGuard() != "":
			r.failUnguarded(r.lostGuard())
		case r.freeSlot == nil && r.hasWork():
			err = r.getSlot(ctx)
		case r.needsCopy():
			err = r.copyWorkspace(ctx)
		case r.dueConsultation() != nil:
			err = r.consult(ctx, *r.dueConsultation())
		case t.Next() >= 0:
			err = r.advanceCalls(ctx)
		case t.Compaction != nil:
			err = r.compact(ctx)
		case t.First.Call != nil:
			r.endInvocation()
		case t.First.IsRun():
			r.endTurn(wire.Done)
		case len(r.state.Messages()) > 0 && t.Steps < r.settings().MaxSteps:
			err = r.tellModel(ctx)
		case t.Answered && r.state.Schema() != nil:
			r.insistOnStructure(ctx)
		case t.Answered:
			r.endTurn(wire.Done)
		case t.Steps >= r.settings().MaxSteps:
			r.fail(fmt.Sprintf("I stopped at the limit of %d steps. Say \"continue\" to go on, or raise max_steps in wilco.yaml.", t.Steps))
		case r.overLimit() != "":
			r.fail(r.overLimit())
		case t.Repeating():
			r.fail("I stopped because I kept repeating the same call without getting further. Tell me what to try instead.")
		default:
			err = r.askModel(ctx)
		}
	}
	return due, err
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

func sooner(due, limit time.Time) time.Time {
	if passed(limit, due) {
		return limit
	}
	return due
}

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
	go func() { done <- guarded(func() { work(working) }) }()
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
	return r.state.Turn != nil && r.state.Turn.StoppedBy != nil || received(r.hold.Draining)
}

// beginTurn starts on the head of the queue, if there is one.
func (r *run) beginTurn() {
	if len(r.state.Queue) == 0 {
		return
	}
	first := r.state.Queue[0]
	began := session.Began{Turn: newID()}
	if command := r.state.Command(); command != nil {
		began.Run = &command.Call
	} else if first.Call != nil {
		began.Run = first.Call
	} else if first.IsRun() && !first.IsCompact() {
		began.Run = &model.Call{ID: "run", Name: bashTool, Input: tools.InputOf("command", first.Request.Command.Args)}
	} else if ref, err := r.modelIn(r.state.Thread); err == nil {
		began.Model = &ref
	}
	r.record(session.Event{Began: &began})
	r.knowsCatalog = false
	if !first.IsRun() {
		r.remindOfPlan()
	} else if first.IsCompact() {
		r.beginCompaction(session.Requested, false)
	}
	r.doing = "Starting"
	r.postProgress()
	r.confirmIfStale(first)
}

// endTurn leaves every call with a result, so that the history stays valid.
func (r *run) endTurn(phase wire.Phase) {
	t := r.state.Turn
	for t.Next() >= 0 {
		switch call := t.Calls[t.Next()]; {
		case call.Ran != nil:
			r.withholdResult(t.Next())
		case call.Wait != nil:
			r.cutWait(t.Next())
		default:
			r.refuseCall(t.Next(), "Not run: the turn was stopped."+r.alreadyRun(t.Next()))
		}
	}
	r.closeExtensions(phase)
	r.endDebugger()
	if r.state.Child != nil {
		r.closeTurn(phase)
	}
	r.doing = ""
	if t.StoppedBy != nil {
		r.doing = "Stopped by " + t.StoppedBy.Name
		r.remind("The last turn was stopped before it was finished.")
	}
	summary := r.progress(phase)
	summary.Tasks = len(r.state.Live)
	r.record(session.Event{Ended: &summary})
	r.post(wire.Post{Progress: &summary})
	r.giveSlotBack()
	r.notBefore, r.handTo = time.Time{}, ""
	r.beginTurn()
}

func (r *run) fail(why string) {
	if r.state.Child != nil {
		r.closing = session.Closing{Status: session.Failed, Text: why + r.soFar()}
	} else {
		r.post(wire.Post{Notice: &wire.Notice{Text: why, Problem: true}})
	}
	r.endTurn(wire.Failed)
}

func received(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

func newID() string { return uuid.Must(uuid.NewV7()).String() }
