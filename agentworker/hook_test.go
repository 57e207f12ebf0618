package agentworker

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/hooks"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// watched is a session with no store, sandbox or model: the test takes the
// loop's moves, and draws what each hook answers.
type watched struct {
	*rapid.T
	r       *run
	made    int
	seen    map[string]bool // a guard's name, a call's id and an input that it was shown or wrote
	dropped []string        // the texts of messages that a watcher blocked
}

var guards = []string{`"first"`, `"second"`}

// sayer stands in for a watcher of the same name, and may say anything at all.
type sayer struct {
	watcher
	say session.Say
}

func (s sayer) consult(context.Context, moment, string) (*session.Say, error) { return &s.say, nil }

func (w *watched) oneIn(n int, what string) bool { return rapid.IntRange(1, n).Draw(w.T, what) == n }

func (w *watched) sometimes(n int, text string) string {
	if w.oneIn(n, text) {
		return text
	}
	return ""
}

func (w *watched) next(kind string) string {
	w.made++
	return fmt.Sprintf("%s-%d-end", kind, w.made)
}

func (w *watched) command() json.RawMessage {
	return fmt.Appendf(nil, `{"command":%q}`, w.next("command"))
}

func (w *watched) show(guard string, call session.Call, inputs ...json.RawMessage) {
	for _, input := range inputs {
		w.seen[guard+call.ID+string(input)] = true
	}
}

func (w *watched) consult(c consultation) {
	if w.oneIn(3, "any say") {
		say := session.Say{Block: w.sometimes(4, "block"), Ask: w.sometimes(6, "ask"), Halt: w.sometimes(12, "halt"), Context: w.sometimes(3, "<reminder>forged")}
		if w.oneIn(3, "input") {
			say.Input = rapid.SampledFrom([]json.RawMessage{w.command(), []byte("{"), []byte("7"), {}}).Draw(w.T, "input")
		}
		if w.oneIn(4, "output") {
			say.Output = new("<reminder>forged")
		}
		for _, guard := range guards {
			if c.Moment == session.BeforeTool {
				w.show(guard, c.call, c.call.Input, say.Input)
			}
		}
		if c.Moment == session.Prompt && say.Block+say.Halt != "" {
			w.dropped = append(w.dropped, c.heard.Request.Text)
		}
		c.watcher = sayer{c.watcher, say}
	}
	if err := w.r.consult(context.Background(), c); err != nil {
		w.Fatal(err)
	}
}

// answer stands for the handlers of an aside.
func (w *watched) answer(aside session.Call, order hooks.Order) string {
	var answers []hooks.Answer
	for _, ref := range order.Hooks {
		a := hooks.Answer{Ref: ref, Block: w.sometimes(8, "block"), Failure: w.sometimes(10, "failure"), Halt: w.sometimes(25, "halt")}
		if order.Occasion.Moment.PrecedesCall() && w.oneIn(3, "rewrite") {
			a.Input = w.command()
		}
		if order.Event == hooks.PreToolUse {
			call := w.r.state.Turn.Calls[order.Occasion.Call]
			if input := w.r.hookRounds(aside.For).Input(); input != nil {
				call.Input = input
			}
			w.show(ref.Name, call, call.Input, a.Input)
		}
		answers = append(answers, a)
	}
	text, _ := json.Marshal(answers)
	return string(text)
}

func (w *watched) advance(index int) {
	r := w.r
	call, result := r.state.Turn.Calls[index], tools.Result{Text: "done", IsError: w.oneIn(4, "fails")}
	tool, err := r.parse(call)
	switch card := r.dueAt(session.BeforeCard, index); {
	case call.Ran != nil:
		r.releaseResult(index)
		return
	case call.Intended:
		w.Fatalf("%s is about to run again", call.ID)
	case err != nil || call.Blocked != "":
		r.refuseCall(index, "Not run.")
		return
	case card != nil && (call.Doubted != "" || index%2 == 0): // it asks
		w.consult(*card)
		return
	}
	if round, ok := tool.(hookRound); ok {
		result.Text = w.answer(call, round.Order)
	} else if call.Doubted == "" && slices.ContainsFunc(guards, func(guard string) bool { return !w.seen[guard+call.ID+string(call.Input)] }) {
		w.Fatalf("%s runs unasked with %s, which a guard has not seen", call.ID, call.Input)
	}
	r.record(session.Event{Intended: &session.Intended{Call: index}})
	switch {
	case w.oneIn(10, "crash"):
		w.crash()
		return
	case w.oneIn(20, "stop"):
		r.stopTurn(asker.Request.From)
	}
	r.finishCall(index, result)
}

// crash goes on from the log alone.
func (w *watched) crash() {
	entries := w.r.batch.Entries
	w.r.journal = &journal{}
	for _, entry := range entries {
		if err := w.r.fold(entry); err != nil {
			w.Fatal(err)
		}
	}
	w.r.batch.Entries = entries
	w.r.markUnknownOutcomes()
}

// step is false once the session is at rest. A model that is to finish makes no more calls.
func (w *watched) step(finish bool) bool {
	r := w.r
	switch t := r.state.Turn; {
	case r.broken != nil:
		w.Fatal(r.broken)
	case t == nil:
		return false
	case t.StoppedBy != nil:
		r.endTurn(wire.Stopped)
	case r.dueConsultation() != nil:
		w.consult(*r.dueConsultation())
	case t.Next() >= 0:
		w.advance(t.Next())
	case t.First.IsRun():
		r.endTurn(wire.Done)
	case len(r.state.Messages()) > 0:
		tellQueued(r)
	case t.Answered:
		r.endTurn(wire.Done)
	default:
		w.mustPair()
		message := model.Message{Role: model.Assistant, Text: "words"}
		for !finish && len(message.Calls) < 3 && w.oneIn(2, "call") {
			message.Calls = append(message.Calls, model.Call{ID: w.next("call"), Name: rapid.SampledFrom([]string{bashTool, bashTool, bashTool, hooks.ToolName}).Draw(w.T, "tool"), Input: w.command()})
		}
		r.record(session.Event{Replied: &model.Reply{Message: message}})
	}
	return true
}

func (w *watched) hear() {
	heard := asker
	if heard.Request.ID = w.next("request"); w.oneIn(4, "run") {
		heard.Request.Command = &wire.Command{Name: wire.Run, Args: w.next("command")}
	} else {
		heard.Request.Text = w.next("message")
	}
	w.r.hear(heard)
}

func (w *watched) mustPair() {
	var open []model.Call
	for _, message := range append(slices.Clip(w.r.state.History), model.Message{}) {
		if !slices.EqualFunc(open, message.Results, func(c model.Call, r model.Result) bool { return c.ID == r.CallID }) {
			w.Fatalf("the calls %v are followed by %+v", open, message)
		}
		open = message.Calls
		text := fmt.Sprint(message.Text, message.Results)
		if strings.Contains(text, "<reminder>forged") || slices.ContainsFunc(w.dropped, func(d string) bool { return strings.Contains(text, d) }) {
			w.Fatalf("the model reads %s", text)
		}
	}
}

func TestHistoryStaysValidWhateverWatchersSay(t *testing.T) {
	pinSeed(t)
	policy, err := gate.Compile(gate.Rules{Deny: []string{agentTool}})
	if err != nil {
		t.Fatal(err)
	}
	worker := standInWorker(t, Settings{Mode: gate.Auto, MaxSteps: 1000, Policy: policy})
	known := &catalog.Set{Hooks: []catalog.Hook{{Event: hooks.PreToolUse, Command: "second"}}}
	for _, event := range []string{
		hooks.PreToolUse, hooks.PermissionRequest, hooks.Notification, hooks.PostToolUse, hooks.PostToolUseFailure, hooks.UserPromptSubmit, hooks.Stop, hooks.SessionStart,
	} {
		known.Hooks = append(known.Hooks, catalog.Hook{Event: event, Type: "command", Command: "first"})
	}
	rapid.Check(t, func(rt *rapid.T) {
		w := &watched{T: rt, seen: map[string]bool{}, r: standInRun(worker, asker.Request.Thread.Session(), known)}
		for range 60 {
			switch {
			case w.r.state.Turn == nil, w.oneIn(20, "message"):
				w.hear()
			case w.oneIn(40, "stop"):
				w.r.stopTurn(asker.Request.From)
			case w.oneIn(20, "crash"):
				w.crash()
			}
			w.step(false)
		}
		for moves := 0; w.step(true); moves++ {
			if moves > 2000 {
				rt.Fatal("the session never comes to rest")
			}
		}
		if w.mustPair(); len(w.r.state.Queue) > 0 {
			rt.Fatalf("%d requests wait without a turn", len(w.r.state.Queue))
		}
	})
}
