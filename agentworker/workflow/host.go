package workflow

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/schema"
)

//go:embed prelude.js
var prelude string

const (
	maxLogLines  = 5
	maxLineBytes = 500
	maxCallDepth = 2000
)

// host is the script's side of the pipe.
type host struct {
	vm     *goja.Runtime
	settle goja.Callable
	step   Step
	calls  int
	open   int // calls with no result yet
}

func (h *host) serve(q question) Step {
	h.step = Step{}
	var err error
	switch {
	case q.Inspect != nil:
		_, h.step.Meta, err = compile(*q.Inspect)
	case q.Check != nil:
		err = schema.Check(q.Check.Schema, q.Check.Value)
	case q.Start != nil:
		err = h.start(*q.Start)
	default:
		h.open--
		_, err = h.settle(nil, h.vm.ToValue(q.Settle.Call), h.vm.ToValue(cmp.Or(string(q.Settle.Value), "null")), h.vm.ToValue(q.Settle.Spent))
	}
	if _, overflowed := errors.AsType[*goja.StackOverflowError](err); overflowed {
		err = fmt.Errorf("its calls nest more than %d deep", maxCallDepth)
	}
	if err != nil {
		h.fail(err.Error())
	} else if h.vm != nil && h.open == 0 && !h.step.Ended {
		h.fail("It waits for a promise that no agent will settle.")
	}
	return h.step
}

func (h *host) start(input Input) error {
	program, meta, err := compile(input.Script)
	if err != nil {
		return err
	}
	h.vm, h.step.Meta = goja.New(), meta
	h.vm.SetParserOptions(parser.WithDisableSourceMaps)
	h.vm.SetMaxCallStackSize(maxCallDepth)
	h.vm.SetTimeSource(func() time.Time { panic(h.vm.NewTypeError("a workflow has no clock; pass the time in args")) })
	h.vm.SetRandSource(func() float64 { panic(h.vm.NewTypeError("a workflow has no randomness; vary agents by their index")) })
	services := h.vm.NewObject()
	err = errors.Join(services.Set("call", h.call), services.Set("log", h.log), services.Set("dropped", h.dropped),
		services.Set("end", h.end), services.Set("fail", h.fail))
	setUp, preludeErr := h.vm.RunScript("wilco", prelude)
	body, bodyErr := h.vm.RunProgram(program)
	if err = errors.Join(err, preludeErr, bodyErr); err != nil {
		return err
	}
	install, _ := goja.AssertFunction(setUp)
	controls, err := install(nil, services, h.vm.ToValue(string(input.Args)), h.vm.ToValue(input.Budget))
	if err != nil {
		return err
	}
	h.settle, _ = goja.AssertFunction(controls.ToObject(h.vm).Get("settle"))
	start, _ := goja.AssertFunction(controls.ToObject(h.vm).Get("start"))
	_, err = start(nil, body)
	return err
}

// call numbers a use of agent(). The script gets a mistake as an exception.
func (h *host) call(text string) int {
	var call Call
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&call)
	switch {
	case len(text) > MaxValueBytes:
		err = fmt.Errorf("its prompt and options are over %d KiB", MaxValueBytes>>10)
	case err != nil || strings.TrimSpace(call.Prompt) == "":
		err = errors.New("it takes a prompt, and the options label, phase, agentType, model, effort and isolation, which are strings, and schema")
	case h.calls == MaxAgents:
		err = fmt.Errorf("a run may start at most %d agents", MaxAgents)
	case call.Schema != nil:
		_, err = schema.Resolve(call.Schema)
	}
	if err != nil {
		panic(h.vm.NewTypeError("agent(): %s", err))
	}
	h.calls, h.open, h.step.Calls = h.calls+1, h.open+1, append(h.step.Calls, call)
	return h.calls
}

func (h *host) log(line string) {
	h.step.Log = append(h.step.Log[max(0, len(h.step.Log)+1-maxLogLines):], clip.Head(line, maxLineBytes))
}

func (h *host) dropped(why string) {
	h.step.Dropped++
	h.step.DroppedWhy = cmp.Or(h.step.DroppedWhy, clip.Head(why, maxLineBytes))
}

func (h *host) end(value string) {
	if len(value) > MaxValueBytes {
		h.fail(fmt.Sprintf("Its result is over %d KiB.", MaxValueBytes>>10))
	} else if !h.step.Ended {
		h.step.Ended, h.step.Value = true, json.RawMessage(value)
	}
}

func (h *host) fail(why string) {
	h.step.Ended, h.step.Value, h.step.Problem = true, nil, cmp.Or(clip.Head(strings.TrimSpace(why), 4*maxLineBytes), "It failed.")
}
