package dap

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/internal/framing"
)

const (
	idle = 30 * time.Minute
	// buildPatience bounds a launch up to the program's start.
	buildPatience = 10 * time.Minute
	// answerPatience bounds a request that runs nothing.
	answerPatience = 30 * time.Second
	partingGrace   = time.Second
)

// errUnpausable ends a session, as its program must not run between calls.
var errUnpausable = errors.New("the program could not be paused")

// A session is one launch of one program.
type session struct {
	client
	adapter Adapter
	command string // what the launch was judged as
	dir     string
	binary  string
	site    *resident.Site
	process *sandbox.Process

	mu          sync.Mutex // held by a call
	conditions  bool       // the adapter has them
	breakpoints map[string]map[int]string
}

func (c *call) start(env *tools.Env, site *resident.Site) (*session, error) {
	script, err := c.adapter.script()
	if err != nil {
		return nil, err
	}
	s := &session{
		adapter: c.adapter, command: c.command, dir: site.Dirs.Workspace, site: site,
		binary: path.Join(site.Dirs.Temp, "debug-"+rand.Text()), breakpoints: map[string]map[int]string{},
	}
	s.output = newPrinted(env.Redact)
	if s.process, err = site.Start(site.Dirs, sandbox.Command{Script: script, Output: s.output, AllowHost: c.AllowHost}); err != nil {
		return nil, err
	}
	s.connect(s.process.Stdout, s.process.Stdin)
	go c.Tend(site)
	return s, nil
}

// Close leaves the killing to the sandbox, since a program that its debugger lets go of runs on.
func (s *session) Close() error {
	_ = s.process.Close()
	return os.Remove(s.binary)
}

func (s *session) launch(ctx context.Context, env *tools.Env, c *call) (string, error) {
	building, cancel := context.WithTimeout(ctx, buildPatience)
	defer cancel()
	var can struct{ SupportsConfigurationDoneRequest, SupportsConditionalBreakpoints bool }
	err := s.call(building, "initialize", &can, object{
		"clientID": "wilco", "adapterID": s.adapter.Name, "pathFormat": "path",
		"linesStartAt1": true, "columnsStartAt1": true, "supportsVariableType": true,
	})
	if err != nil {
		how := "Install it"
		if s.adapter.isDelve {
			how += " (go install github.com/go-delve/delve/cmd/dlv@latest)"
		}
		return "", fmt.Errorf("%s did not start (%w). %s in a folder on Wilco's PATH, on every worker", s.adapter.Command[0], err, how)
	}
	s.conditions = can.SupportsConditionalBreakpoints
	// Some adapters answer the launch before they can be configured, and some after.
	configuring, fail := context.WithCancelCause(building)
	defer fail(nil)
	launched := make(chan error, 1)
	go func() {
		err := s.call(building, "launch", nil, s.adapter.launchArguments(c.Program, c.Args, s.dir, s.binary))
		if launched <- err; err != nil {
			fail(err)
		}
	}()
	var set string
	if err = s.state.Until(configuring, s.conn, func(s *state) bool { return s.initialized }); err == nil {
		set, err = s.changeBreakpoints(configuring, env, c.Breakpoints, true)
	}
	if err == nil && can.SupportsConfigurationDoneRequest {
		err = s.call(configuring, "configurationDone", nil, object{})
	}
	if err == nil {
		err = <-launched
	}
	if err != nil {
		return set, cmp.Or(context.Cause(configuring), err)
	}
	where, err := s.runFor(ctx, env, c.timeout())
	return set + where, err
}

// resume continues or steps.
func (s *session) resume(ctx context.Context, env *tools.Env, request string, thread int, timeout time.Duration) (string, error) {
	asking, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	thread, err := s.thread(asking, thread)
	if err != nil {
		return "", err
	}
	var before *stop
	s.state.With(func(s *state) { before, s.stopped = s.stopped, nil })
	if err := s.call(asking, request, nil, object{"threadId": thread}); err != nil && !s.now().ended {
		s.state.With(func(s *state) { s.stopped = cmp.Or(s.stopped, before) })
		return "", err
	}
	return s.runFor(ctx, env, timeout)
}

// runFor returns once the program has stopped, by itself or because its time is up.
func (s *session) runFor(ctx context.Context, env *tools.Env, timeout time.Duration) (string, error) {
	running, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var note string
	err := s.awaitStop(running)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		note, err = fmt.Sprintf("It was still running after %v, so it is paused.\n", timeout), s.pause(ctx)
	}
	if err != nil {
		return "", err
	}
	asking, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	if s.now().ended {
		return "", nil
	}
	return note + s.where(asking, env), nil
}

func (s *session) pause(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	thread, _ := s.thread(ctx, 0) // an adapter may not list them while it runs
	_ = s.call(ctx, "pause", nil, object{"threadId": thread})
	if err := s.awaitStop(ctx); err != nil {
		return fmt.Errorf("%w: %w", errUnpausable, err)
	}
	return nil
}

// part has the adapter say how the program ended, which Delve does only now.
func (s *session) part(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, partingGrace)
	defer cancel()
	_ = s.call(ctx, "disconnect", nil, object{"terminateDebuggee": true})
}

// lastWords lets an adapter that has gone finish what it was printing.
func (s *session) lastWords(err error) {
	if errors.Is(err, framing.ErrEnded) {
		select {
		case <-s.process.Done():
		case <-time.After(partingGrace):
		}
	}
}

// changeBreakpoints sets or clears some. With none given, it clears all.
func (s *session) changeBreakpoints(ctx context.Context, env *tools.Env, points []breakpoint, set bool) (string, error) {
	wanted := map[string]map[int]string{}
	if !set && len(points) == 0 {
		for file := range s.breakpoints {
			wanted[file] = nil
		}
	}
	for _, p := range points {
		file, err := env.Inside(p.File)
		if err != nil {
			return "", err
		} else if p.Condition != "" && !s.conditions {
			return "", fmt.Errorf("the adapter %s has no conditions; leave them out", s.adapter.Name)
		}
		if wanted[file] == nil {
			wanted[file] = map[int]string{}
			maps.Copy(wanted[file], s.breakpoints[file])
		}
		if _, exists := wanted[file][p.Line]; set {
			wanted[file][p.Line] = p.Condition
		} else if !exists {
			return "", fmt.Errorf("there is no breakpoint at %s:%d", file, p.Line)
		} else {
			delete(wanted[file], p.Line)
		}
	}
	var text strings.Builder
	for _, file := range slices.Sorted(maps.Keys(wanted)) {
		if err := s.replaceBreakpoints(ctx, &text, file, wanted[file]); err != nil {
			return text.String(), err
		}
	}
	return text.String(), nil
}

// replaceBreakpoints sends all of a file's, as the protocol has it.
func (s *session) replaceBreakpoints(ctx context.Context, text *strings.Builder, file string, conditions map[int]string) error {
	lines, list := slices.Sorted(maps.Keys(conditions)), []object{}
	for _, line := range lines {
		point := object{"line": line}
		if conditions[line] != "" {
			point["condition"] = conditions[line]
		}
		list = append(list, point)
	}
	var result struct {
		Breakpoints []struct {
			Verified bool
			Line     int
			Message  string
		}
	}
	if err := s.call(ctx, "setBreakpoints", &result, object{"source": object{"path": path.Join(s.dir, file)}, "breakpoints": list}); err != nil {
		return err
	}
	if s.breakpoints[file] = conditions; len(lines) == 0 {
		delete(s.breakpoints, file)
		fmt.Fprintf(text, "No breakpoints are left in %s.\n", file)
	}
	for i, got := range result.Breakpoints[:min(len(lines), len(result.Breakpoints))] {
		fmt.Fprintf(text, "Breakpoint at %s:%d", file, lines[i])
		if condition := conditions[lines[i]]; condition != "" {
			text.WriteString(" if " + condition)
		}
		if !got.Verified {
			text.WriteString(" is NOT set: " + cmp.Or(got.Message, "the debugger has no code there yet"))
		} else if got.Line != 0 && got.Line != lines[i] {
			fmt.Fprintf(text, ", moved to line %d", got.Line)
		}
		text.WriteString("\n")
	}
	return nil
}
