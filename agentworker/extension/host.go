package extension

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/internal/apart"
	"github.com/wilco/wilco/internal/clip"
)

const (
	processName = "wilco-extension"
	// maxCPU is processor time, so that a busy machine does not break a sound extension.
	maxCPU       = 2 * time.Second
	maxCallDepth = 2000
	maxWhyBytes  = 4000
)

//go:embed prelude.js
var preludeText string

var prelude = sync.OnceValue(func() *goja.Program { return goja.MustCompile("wilco", preludeText, true) })

func init() { apart.Serve(processName, new(host).serve) }

// host is the scripts' side of the pipe. It keeps only compiled code.
type host struct {
	programs map[string]compiled
}

type compiled struct {
	program *goja.Program
	err     error
}

func (h *host) serve(q question) answer {
	if q.Script != nil {
		if h.programs == nil {
			h.programs = map[string]compiled{}
			debug.SetGCPercent(300) // interpreters are all garbage, and the heap is small
		}
		program, err := compile(q.File, *q.Script)
		h.programs[q.Digest] = compiled{program, err}
	}
	m := &machine{question: q, vm: goja.New()}
	defer limitCPU(m.vm)()
	failure := m.setUp(h.programs[q.Digest])
	switch {
	case q.Input == nil && failure != nil:
		return answer{Setup: &catalog.Contribution{Problem: failure.Text}}
	case q.Input == nil:
		return answer{Setup: &m.gives}
	case failure != nil:
		return answer{Step: Step{Failure: &Failure{Aborted, failure.Text}}}
	}
	return answer{Step: m.handle()}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// limitCPU interrupts an interpreter that has used its time.
func limitCPU(vm *goja.Runtime) (stop func()) {
	began, done := cpuTime(), make(chan struct{})
	const tick = 100 * time.Millisecond
	watch := time.AfterFunc(tick, func() {
		for cpuTime()-began < maxCPU {
			select {
			case <-done:
				return
			case <-time.After(tick):
			}
		}
		vm.Interrupt(nil)
	})
	return func() {
		watch.Stop()
		close(done)
	}
}

// machine is one interpreter, which answers one question.
type machine struct {
	question
	vm       *goja.Runtime
	controls *goja.Object // what the prelude lets the host do
	gives    catalog.Contribution
	handlers []handler

	now   time.Time
	calls []Call
	state map[string]json.RawMessage
	step  Step
	ended bool
}

// setUp runs the file and then its setup. Both see a clock and random numbers
// that never change, so they register the same handlers every time.
func (m *machine) setUp(file compiled) *Failure {
	if file.err != nil {
		return &Failure{Bug, clip.Bytes(file.err.Error(), maxWhyBytes)}
	}
	m.now = time.Unix(0, 0)
	m.seed("")
	m.vm.SetTimeSource(func() time.Time { return m.now })
	m.vm.SetParserOptions(parser.WithDisableSourceMaps)
	m.vm.SetMaxCallStackSize(maxCallDepth)
	install, err := m.vm.RunProgram(prelude())
	if err == nil {
		installer, _ := goja.AssertFunction(install)
		install, err = installer(nil, m.vm.ToValue(m.service), m.vm.ToValue(m.Name))
	}
	if err == nil {
		m.controls = install.ToObject(m.vm)
		_, err = m.vm.RunProgram(file.program)
	}
	if err == nil {
		err = m.control("setUp", m.vm.Get("setup"), m.vm.Get("enabled"), m.vm.Get(defaultExport), m.vm.ToValue(m.SwitchedOn))
	}
	switch {
	case err != nil:
		return m.explain(err)
	case !m.ended:
		return &Failure{Bug, m.File + ": setup waits for a promise that nothing will settle"}
	}
	return m.step.Failure
}

func (m *machine) seed(text string) {
	m.vm.SetRandSource(rand.New(rand.NewChaCha8(sha256.Sum256([]byte(text)))).Float64)
}

func (m *machine) control(name string, args ...goja.Value) error {
	for i, arg := range args {
		if arg == nil {
			args[i] = goja.Undefined()
		}
	}
	function, _ := goja.AssertFunction(m.controls.Get(name))
	_, err := function(nil, args...)
	return err
}

// service is the prelude's one way out. An error is thrown in the script.
func (m *machine) service(call goja.FunctionCall) goja.Value {
	what, text := call.Argument(0).String(), call.Argument(1).String()
	var result string
	var err error
	switch {
	case len(text) > maxValueBytes:
		err = fmt.Errorf("it is over %d MiB", maxValueBytes>>20)
	case what == "fail":
		m.fail(text, call.Argument(2).String(), call.Argument(3).ToBoolean())
	case what == "ready":
		m.ended, m.gives.Off = true, text == "off"
	case strings.HasPrefix(what, "wilco."):
		err = m.register(what, text)
	default:
		result, err = m.act(what, text)
	}
	if err != nil {
		panic(m.vm.NewTypeError("%s: %s", what, err))
	}
	return m.vm.ToValue(result)
}

// fail takes what a script threw, with its stack as text.
func (m *machine) fail(message, stack string, onPurpose bool) {
	m.ended, m.step.Failure = true, &Failure{Thrown, clip.Bytes(cmp.Or(strings.TrimSpace(message), "It gave no reason."), maxWhyBytes)}
	if !onPurpose || m.state == nil {
		place := regexp.MustCompile(regexp.QuoteMeta(m.File) + `:\d+`).FindString(stack)
		m.step.Failure = &Failure{Bug, cmp.Or(place, m.File) + ": " + m.step.Failure.Text}
	}
}

// explain describes an error that the script did not catch, or could not.
func (m *machine) explain(err error) *Failure {
	if interrupted, ok := errors.AsType[*goja.InterruptedError](err); ok {
		return &Failure{Aborted, fmt.Sprintf("%s: it computed for over %v", placeIn(m.File, interrupted.Stack()), maxCPU)}
	} else if overflow, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		return &Failure{Aborted, fmt.Sprintf("%s: its calls nest over %d deep", placeIn(m.File, overflow.Stack()), maxCallDepth)}
	} else if thrown, ok := errors.AsType[*goja.Exception](err); ok {
		why := "it threw something that is no error"
		_ = m.vm.Try(func() { why = thrown.Value().String() }) // which runs the script's own toString
		return &Failure{Bug, placeIn(m.File, thrown.Stack()) + ": " + clip.Bytes(why, maxWhyBytes)}
	}
	return &Failure{Aborted, m.File + ": " + err.Error()}
}

// decode refuses a key that would be ignored.
func decode[T any](text, shape string) (value T, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&value); err != nil {
		problem := strings.TrimPrefix(err.Error(), "json: ")
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			problem = cmp.Or(mismatch.Field, "it") + " cannot be of the type " + mismatch.Value
		}
		err = fmt.Errorf("%s; give %s", problem, shape)
	}
	return value, err
}
