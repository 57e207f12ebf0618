package agentworker

import (
	"time"

	"github.com/google/uuid"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
)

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
		r.closeChildTurn(phase)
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
		r.notifyOfProblem(why)
	}
	r.endTurn(wire.Failed)
}

func newID() string { return uuid.Must(uuid.NewV7()).String() }
