package agentworker

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
)

// conclude gives a call that was started its result, however it ended.
func (r *run) conclude(p *pending, result tools.Result, failure error, paused bool) {
	switch {
	case failure == nil:
		if p.decision.Hint != "" {
			result.Text += "\n" + p.decision.Hint
		}
		r.finishCall(p.index, result)
		r.followUp(p)
	case r.state.Turn.StoppedBy != nil:
		result.IsError = true
		result.Text += "\nStopped before it finished; what it had done by then stands."
		r.finishCall(p.index, result)
	case errors.As(failure, new(tools.NotStartedError)):
		r.refuseCall(p.index, "Not run: "+failure.Error())
	case paused && isHookRound(p.call):
		r.markUnknown(p.index)
	case paused:
		r.postUnlessRun(wire.Notice{Problem: true, Text: fmt.Sprintf("An admin paused Wilco, so I killed \"%s\". What it had done by then stands, and I will ask before I run it again.", p.title)})
		if r.resultIsWatched(p.index, true) {
			result = tools.Result{Text: "No hook has seen its output, so that is left out."}
		}
		result.IsError = true
		result.Text += "\nKilled because an admin paused Wilco; what it had done by then stands. A repeat needs approval."
		r.recordResult(session.Finished{Call: p.index, Unknown: callKey(p.call)}, result)
	case errors.As(failure, new(tools.LostError)):
		r.markUnknown(p.index, r.Redact.String(failure.Error()))
	default:
		r.Log.Error("a call was cut off", "session", r.hold.Session, "tool", p.call.Name, "error", failure)
		r.closeBox() // the next command gets a new one
		if mayRepeat(p) {
			r.refuseCall(p.index, "The call was cut off. It changed nothing, so it can be made again.")
		} else {
			r.markUnknown(p.index)
		}
	}
}

// markUnknownOutcomes deals with an intent that the last holder left without a
// result. It is never replayed.
func (r *run) markUnknownOutcomes() {
	if t := r.state.Turn; t != nil && t.Next() >= 0 && t.Calls[t.Next()].Intended && t.Calls[t.Next()].Ran == nil {
		r.markUnknown(t.Next())
	}
}

func (r *run) markUnknown(index int, details ...string) {
	t := r.state.Turn
	call := t.Calls[index]
	if !isHookRound(call) { // whose watcher says what follows from it
		r.post(wire.Post{Notice: &wire.Notice{
			Problem: true,
			Ping:    []string{t.First.Request.From.ID},
			Text:    fmt.Sprintf("The outcome is unknown: I was interrupted during \"%s\". It may have run fully, partly or not at all. I have not run it again, and will ask before I do.", r.titleOf(call)),
		}})
	}
	if r.resultIsWatched(index, true) {
		details = nil
	}
	r.recordResult(session.Finished{Call: index, Unknown: callKey(call)}, tools.Result{
		IsError: true,
		Text:    strings.Join(append([]string{"The outcome is unknown: the call was interrupted, and may have run fully, partly or not at all. Check before repeating it; a repeat needs approval."}, details...), "\n"),
	})
}

func (r *run) titleOf(call session.Call) string {
	if tool, err := r.parse(call); err == nil {
		return tool.Title()
	}
	return call.Name
}

// recordDecision leaves out what is already on record, as the gate is asked
// again after every wait.
func (r *run) recordDecision(p *pending) {
	last := r.state.Turn.Calls[p.index].Decision
	if p.decision.Verdict != "" && (last == nil || last.Verdict != p.decision.Verdict || last.Reason != p.decision.Reason) {
		r.record(session.Event{Decided: &session.Decided{Call: p.index, Mode: r.mode(), Decision: p.decision}})
	}
}

func (r *run) refuseCall(index int, why string) {
	r.recordResult(session.Finished{Call: index, NotRun: true}, tools.Result{Text: why, IsError: true})
}

// finishCall keeps the result back if a watcher is to see it first. It is on
// record even so, and a crash does not make its outcome unknown.
func (r *run) finishCall(index int, result tools.Result) {
	if result.Share != nil {
		r.post(wire.Post{File: result.Share})
	}
	if r.resultIsWatched(index, result.IsError) {
		r.record(session.Event{Ran: &session.Ran{Call: index, Text: result.Text, Images: result.Images, IsError: result.IsError, Whole: result.Whole}})
		return
	}
	r.recordResult(session.Finished{Call: index}, result)
}

func (r *run) resultIsWatched(index int, isError bool) bool {
	after := r.momentOf(session.AfterTool, index)
	after.call.Ran = &session.Ran{Call: index, IsError: isError}
	return r.firstDue(r.watchers(), after) != nil
}

// releaseResult gives a call the result that its watchers have left it with.
func (r *run) releaseResult(index int) {
	ran := r.state.Turn.Calls[index].Ran
	r.recordResult(session.Finished{Call: index}, tools.Result{Text: ran.Text, Images: ran.Images, IsError: ran.IsError, Whole: ran.Whole})
}

// withholdResult ends a call whose watchers will never see it. One of them may
// be there to keep something from the model.
func (r *run) withholdResult(index int) {
	r.recordResult(session.Finished{Call: index}, tools.Result{
		IsError: r.state.Turn.Calls[index].Ran.IsError,
		Text:    "The call ran, but the turn ended before its hooks had seen the result, so that is left out.",
	})
}

func (r *run) recordResult(finished session.Finished, result tools.Result) {
	t := r.state.Turn
	finished.Result = model.Result{CallID: t.Calls[finished.Call].ID, Text: result.Text, Images: result.Images, IsError: result.IsError}
	r.record(session.Event{Finished: &finished})
	if t.First.IsRun() && t.First.Call == nil && !t.Calls[finished.Call].IsAside() && !r.isChild() {
		req := t.First.Request
		r.post(wire.Post{Output: &wire.Output{Command: req.Command.Args, Text: result.Text, Whole: result.Whole, Failed: result.IsError}})
		r.noteVerbatim(prompt.Quoted("a command that "+req.From.Name+" typed, and its result", prompt.Clip("$ "+req.Command.Args+"\n"+result.Text, runNoteBytes)))
	}
}

// runNoteBytes is how much the model is told of a command that a person ran.
const runNoteBytes = 4 << 10

// callKey is the same for calls that have the same effect, however the model
// labels or times them.
func callKey(call session.Call) string {
	var input map[string]json.RawMessage
	_ = json.Unmarshal(call.Input, &input) // it was parsed before it ran
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", call.Name)
	if call.Name == bashTool {
		var bash struct{ Command string }
		_ = json.Unmarshal(call.Input, &bash)
		fmt.Fprintf(hash, "%q", strings.Fields(bash.Command))
	} else if call.Name != tools.PullRequestName { // a thread has only one
		_ = json.NewEncoder(hash).Encode(input) // sorts the keys
	}
	return hex.EncodeToString(hash.Sum(nil))
}
