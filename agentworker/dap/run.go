package dap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/internal/framing"
)

var errNoSession = errors.New("there is no debug session. If you launched one and it did not end, it is lost: " +
	"its turn ended, its debugger crashed, its worker went away, or it lay idle for 30 minutes. It was not restarted; launch again to run the program from its start")

func (c *call) Run(ctx context.Context, env *tools.Env) (tools.Result, error) {
	s, done, err := c.reach(ctx, env)
	if err != nil {
		return env.Report(ctx, "", err)
	}
	defer done()
	s.mu.Lock()
	defer s.mu.Unlock()
	text, err := c.act(ctx, env, s)
	s.lastWords(err)
	// A request that was given up on may still be running the program.
	broken := ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, framing.ErrEnded) || errors.Is(err, errUnpausable)
	switch {
	case s.now().ended:
		s.part(ctx)
		text += "The program has ended, and so has the debug session.\n"
		c.end()
	case broken || err != nil && c.Action == "launch":
		err = fmt.Errorf("%w\nThe debug session is over, and nothing of it is left running", cmp.Or(err, ctx.Err()))
		c.end()
		if _, lost := s.process.Wait(); errors.Is(lost, sandbox.ErrLost) {
			err = errors.Join(err, lost)
		}
	case c.Action == "stop":
		c.end()
	}
	if output := s.output.take(); output != "" {
		text += "Output:\n" + output
	}
	if text = strings.TrimRight(text, "\n"); text == "" && err == nil {
		text = "(nothing)"
	}
	return env.Report(ctx, text, err)
}

func (c *call) end() { c.Pool.End(func(key resident.Key) bool { return key == c.Key }) }

// reach starts a session only for a launch, which replaces any earlier one.
func (c *call) reach(ctx context.Context, env *tools.Env) (*session, func(), error) {
	if c.Action == "launch" {
		if err := c.checkProgram(env); err != nil {
			return nil, nil, err
		}
		c.end()
		return c.use(ctx, func(_ context.Context, site *resident.Site) (*session, error) { return c.start(env, site) })
	}
	s, done, err := c.use(ctx, nil)
	if err == nil && s != c.judged {
		done()
		return nil, nil, errNoSession
	} else if errors.Is(err, resident.ErrAbsent) {
		err = errNoSession
	}
	return s, done, err
}

func (c *call) act(ctx context.Context, env *tools.Env, s *session) (string, error) {
	if c.Action == "launch" {
		return s.launch(ctx, env, c)
	} else if request := resumes[c.Action]; request != "" {
		return s.resume(ctx, env, request, c.Thread, c.timeout())
	}
	ctx, cancel := context.WithTimeout(ctx, max(answerPatience, c.timeout()))
	defer cancel()
	switch c.Action {
	case "break", "clear":
		return s.changeBreakpoints(ctx, env, c.Breakpoints, c.Action == "break")
	case "pause":
		return s.where(ctx, env), nil
	case "threads":
		return s.threads(ctx, c.input)
	case "stack":
		return s.stack(ctx, c.input)
	case "variables":
		return s.variables(ctx, env, c.input)
	case "evaluate":
		return s.evaluate(ctx, env, c.input)
	case "stop":
		return "The program is killed, and the debug session is over.\n", nil
	}
	return "", nil // output, which every action gives
}
