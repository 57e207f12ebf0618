package lsp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/tools"
)

// Name is the tool's.
const Name = "lsp_diagnostics"

const (
	maxFiles     = 200
	maxFileBytes = 2 << 20
	usualTimeout = 60_000
	maxTimeout   = 600_000
)

// Spec describes the tool to a model.
func Spec() model.Tool {
	return model.Tool{
		Name: Name, Deferred: true,
		Description: "Lists the errors and warnings that a language server finds in files as they are now. " +
			"With no files, checks those that this thread has changed. Files that merely use them are checked only if named.",
		Schema: json.RawMessage(`{"type":"object","properties":{"files":{"type":"array","items":{"type":"string"}},` +
			`"timeout":{"type":"integer","description":"Milliseconds; default 60000"}}}`),
	}
}

// Setting is what a call needs of its session.
type Setting struct {
	Pool      *resident.Pool
	Workspace string
	Servers   []Server // beyond the built-in ones; the last that takes a file gets it
	// Guarded says that some Read rule holds, so that files may have to be kept from servers.
	Guarded bool
	// Changed lists the files that differ from those that the workspace started with.
	Changed func(context.Context) ([]string, error)
}

type input struct {
	Files   []string `json:"files"`
	Timeout int      `json:"timeout"`
}

type call struct {
	input
	Setting
}

// Parse validates a call.
func Parse(raw json.RawMessage, setting Setting) (tools.Action, error) {
	in, err := tools.Decode[input](Spec(), raw)
	switch {
	case err != nil:
		return nil, err
	case len(in.Files) > maxFiles:
		return nil, fmt.Errorf("files takes at most %d paths; make several calls", maxFiles)
	case in.Timeout < 0 || in.Timeout > maxTimeout:
		return nil, fmt.Errorf("timeout must be from 1 to %d milliseconds", maxTimeout)
	}
	return &call{in, setting}, nil
}

func (c *call) Title() string {
	switch len(c.Files) {
	case 0:
		return "Diagnostics of the changed files"
	case 1:
		return fmt.Sprintf("Diagnostics of %.100q", c.Files[0])
	}
	return fmt.Sprintf("Diagnostics of %d files", len(c.Files))
}

func (c *call) Preview(*tools.Env) (tools.Preview, error) {
	body, err := json.Marshal(c.input)
	return tools.Preview{Body: string(body), Language: "json"}, err
}

// A batch is one server's share of a call.
type batch struct {
	server Server
	files  []*file
	err    error
}

func (b *batch) hasProblems() bool {
	return slices.ContainsFunc(b.files, func(f *file) bool { return f.problem != nil || f.lines() != nil })
}

func (c *call) Run(ctx context.Context, env *tools.Env) (tools.Result, error) {
	batches, notes, err := c.gather(ctx, env)
	if err != nil {
		return env.Report(ctx, "", err)
	}
	var covered cover
	if c.Guarded && batches != nil {
		if covered, err = findCover(ctx, env.Dir, env.Unreadable); err != nil {
			return env.Report(ctx, "", err)
		}
	}
	timeout := time.Duration(cmp.Or(c.Timeout, usualTimeout)) * time.Millisecond
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var working sync.WaitGroup
	for _, b := range batches {
		working.Go(func() {
			if b.err = b.server.diagnose(limited, c.Pool, c.Workspace, b.files, covered); errors.Is(b.err, context.DeadlineExceeded) {
				b.err = fmt.Errorf("it did not finish within %v. Call again, with a longer timeout", timeout)
			}
		})
	}
	working.Wait()
	text, complete := describe(batches, notes)
	if covered.paths != nil && slices.ContainsFunc(batches, (*batch).hasProblems) {
		text += "\nThe server cannot see the files that Read rules protect, so it takes whatever they define to be missing."
	}
	result, err := env.Report(ctx, text, ctx.Err())
	result.IsError = result.IsError || !complete
	return result, err
}

// gather reads the files and shares them out. A file that was named and cannot
// be checked fails the call; a changed one gets a note.
func (c *call) gather(ctx context.Context, env *tools.Env) (batches []*batch, notes []string, err error) {
	names, named := c.Files, len(c.Files) > 0
	if !named {
		if names, err = c.Changed(ctx); err != nil {
			return nil, nil, err
		}
	}
	var unserved []string
	seen := map[string]bool{}
	for _, name := range names {
		rel, err := env.Inside(name)
		if err != nil && named {
			return nil, nil, err
		} else if err != nil || seen[rel] {
			continue
		}
		server, ok := pick(c.Servers, rel)
		if !ok {
			unserved = append(unserved, rel)
			continue
		}
		if seen[rel] = true; len(seen) > maxFiles {
			return nil, nil, fmt.Errorf("over %d source files have changed; name those to check in files", maxFiles)
		}
		text, err := env.Content(rel, maxFileBytes)
		if err != nil && named {
			return nil, nil, err
		} else if err != nil {
			notes = append(notes, "Not checked: "+err.Error()+".")
			continue
		}
		i := slices.IndexFunc(batches, func(b *batch) bool { return b.server.id() == server.id() })
		if i < 0 {
			i, batches = len(batches), append(batches, &batch{server: server})
		}
		batches[i].files = append(batches[i].files, &file{rel: rel, text: strings.TrimPrefix(string(text), "\ufeff")})
	}
	if unserved != nil {
		note := fmt.Sprintf("Not checked, as no language server takes them: %s.", some(unserved))
		if named && batches == nil {
			return nil, nil, fmt.Errorf("%s Name source files, not folders; an admin can add a server under language_servers in wilco.yaml", note)
		}
		notes = append(notes, note)
	}
	return batches, notes, nil
}
