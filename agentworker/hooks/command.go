package hooks

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/shellword"
)

const (
	// maxStdoutBytes leaves room to hand back a large Write.
	maxStdoutBytes = 8 << 20
	maxStderrBytes = 128 << 10
)

var errTooMuch = fmt.Errorf("its answer is over %d MiB", maxStdoutBytes>>20)

func (h *Handler) timedOut() error {
	if h.Async && h.timeout() == asyncTimeout {
		return fmt.Errorf("it was ended after %v, the most that an async hook gets; without async it would be waited for", asyncTimeout)
	}
	return fmt.Errorf("it timed out after %v", h.timeout())
}

// script gives what bash is to run.
func (h *Handler) script(grant *binding.Grant, workspace string) (string, error) {
	script := h.Command
	if h.Args != nil {
		var unset []string
		if script, unset = grant.Exec(h.Command, h.Args...); len(unset) > 0 {
			return "", unbound(unset, grant)
		}
	} else if shellword.Quote(h.Root) == "'"+h.Root+"'" { // Claude Code fills this in even between single quotes
		script = strings.ReplaceAll(script, "'${"+binding.PluginRoot+"}", "'"+h.Root)
	}
	if h.Plugin != "" || h.Root == "" && h.Source != catalog.Repository {
		return script, nil
	}
	return pin(script, h.Origin, workspace)
}

func unbound(names []string, grant *binding.Grant) error {
	return fmt.Errorf("it needs %s, which an admin can add to bindings.%s in wilco.yaml", strings.Join(names, " and "), grant.Key)
}

func (r *Round) runCommand(ctx context.Context, h *Handler, grant *binding.Grant, stdin []byte) (end ending, err error) {
	stderr := clip.Start{Limit: maxStderrBytes}
	command := sandbox.Command{Timeout: h.timeout(), Output: &stderr, ReadOnly: r.ReadOnly, Read: []string{r.Scratch}}
	if command.Script, err = h.script(grant, r.Place.Dirs.Workspace); err != nil {
		return end, err
	} else if command, err = grant.Furnish(command); err != nil {
		return end, err
	}
	process, err := r.Start(ctx, command)
	if err != nil {
		return end, err
	}
	defer process.Close()
	go func() {
		_, _ = process.Stdin.Write(stdin) // a hook need not read it
		_ = process.Stdin.Close()
	}()
	if end.stdout, err = readAnswer(process.Stdout); err != nil {
		return ending{}, err
	}
	exit, err := process.Wait()
	end.code, end.stderr = exit.Code, stderr.Kept
	switch {
	case err != nil:
	case exit.TimedOut:
		err = h.timedOut()
	case exit.Code == 0, exit.Code == blockingExit:
	case len(exit.Blocked) > 0:
		end.stderr = fmt.Appendf(nil, "the sandbox blocked %s, which an admin can add to bindings.%s.hosts. %s", exit.Blocked[0], grant.Key, stderr.Kept)
	case r.ReadOnly:
		end.stderr = fmt.Appendf(nil, "(for now it can neither write nor use the network) %s", stderr.Kept)
	}
	return end, err
}

func readAnswer(from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxStdoutBytes+1))
	if len(data) > maxStdoutBytes {
		return nil, errTooMuch
	}
	return data, err
}
