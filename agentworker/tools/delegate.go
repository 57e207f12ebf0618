package tools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// MaxBatch is how many agents one call or command may start.
	MaxBatch       = 32
	maxPromptChars = 100_000
	maxNameChars   = 40
	maxTaskTimeout = 7 * 24 * time.Hour
)

// Delegate starts agents: one, a batch side by side, or a chain in order.
type Delegate struct {
	Briefs     []Brief
	Chain      bool
	Background bool
}

// Brief is one agent's work, as it was asked for.
type Brief struct {
	Agent       string `json:"subagent_type"`
	Description string `json:"description"`
	Prompt      string `json:"prompt"`
	Name        string `json:"name"`
	Model       string `json:"model"`
	Thinking    string `json:"thinking"`
	Context     string `json:"context"`   // empty, selected or fork
	Isolation   string `json:"isolation"` // empty, worktree or remote
	Timeout     int64  `json:"timeout"`   // milliseconds
	MaxTurns    int    `json:"max_turns"`
	MaxContext  int64  `json:"max_context"`
}

// Title is the description, or else the start of the prompt.
func (b Brief) Title() string { return oneLine(cmp.Or(strings.TrimSpace(b.Description), b.Prompt)) }

// Title names the first agent's work.
func (d *Delegate) Title() string {
	title := "Agent " + d.Briefs[0].Title()
	if len(d.Briefs) > 1 {
		title += fmt.Sprintf(", and %d more", len(d.Briefs)-1)
	}
	return title
}

// Check validates a delegation, and tidies its words.
func (d *Delegate) Check() error {
	if len(d.Briefs) < 1 || len(d.Briefs) > MaxBatch {
		return fmt.Errorf("give 1 to %d tasks, not %d", MaxBatch, len(d.Briefs))
	}
	for i := range d.Briefs {
		if err := d.Briefs[i].tidy(); err != nil && len(d.Briefs) > 1 {
			return fmt.Errorf("task %d: %w", i+1, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (b *Brief) tidy() error {
	word := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	b.Agent, b.Name, b.Context, b.Isolation = strings.TrimSpace(b.Agent), strings.TrimSpace(b.Name), word(b.Context), word(b.Isolation)
	if word(b.Agent) == "fork" {
		b.Agent, b.Context = "general-purpose", "fork"
	}
	if b.Context == "isolated" {
		b.Context = ""
	}
	switch {
	case !slices.Contains([]string{"", "selected", "fork"}, b.Context):
		return errors.New("context must be isolated, selected or fork")
	case !slices.Contains([]string{"", "worktree", "remote"}, b.Isolation):
		return errors.New("isolation must be worktree or remote, or be left out")
	case b.Timeout < 0 || b.Timeout > maxTaskTimeout.Milliseconds() || b.MaxTurns < 0 || b.MaxContext < 0:
		return errors.New("timeout, max_turns and max_context must be positive, and timeout at most a week in milliseconds")
	case isParent(b.Name) || b.Name != "" && strings.Trim(b.Name, "#0123456789") == "":
		return fmt.Errorf("the name %q would be taken for another task; choose a word", b.Name)
	}
	return errors.Join(checkText("prompt", b.Prompt, 1, maxPromptChars), checkText("name", b.Name, 0, maxNameChars))
}

// briefInput also takes the keys of pi's subagent tool.
type briefInput struct {
	Brief
	PiAgent string `json:"agent"`
	PiTask  string `json:"task"`
}

// over fills what a brief leaves out from the call's own keys.
func (in briefInput) over(shared Brief) Brief {
	b := in.Brief
	b.Agent, b.Prompt = cmp.Or(b.Agent, in.PiAgent, shared.Agent), cmp.Or(b.Prompt, in.PiTask)
	b.Model, b.Thinking = cmp.Or(b.Model, shared.Model), cmp.Or(b.Thinking, shared.Thinking)
	b.Context, b.Isolation = cmp.Or(b.Context, shared.Context), cmp.Or(b.Isolation, shared.Isolation)
	b.Timeout, b.MaxTurns, b.MaxContext = cmp.Or(b.Timeout, shared.Timeout), cmp.Or(b.MaxTurns, shared.MaxTurns), cmp.Or(b.MaxContext, shared.MaxContext)
	return b
}

type delegateInput struct {
	briefInput
	Tasks      []briefInput `json:"tasks"`
	Chain      []briefInput `json:"chain"`
	Background bool         `json:"run_in_background"`
}

func (in *delegateInput) check() (Call, error) {
	call, shared := &Delegate{Chain: len(in.Chain) > 0, Background: in.Background}, in.over(Brief{})
	listed := slices.Concat(in.Tasks, in.Chain)
	if len(listed) == 0 {
		call.Briefs = []Brief{shared}
	} else if shared.Prompt != "" || len(in.Tasks) > 0 && call.Chain {
		return nil, errors.New("give only one of prompt, tasks and chain")
	}
	for _, item := range listed {
		call.Briefs = append(call.Briefs, item.over(shared))
	}
	return call, call.Check()
}

// Canonical has none of pi's keys, and gives each agent of a list what it
// inherits. What the whole list agrees on also stands at the top.
func (d *Delegate) Canonical() json.RawMessage {
	briefs := make([]map[string]any, len(d.Briefs))
	for i, brief := range d.Briefs {
		briefs[i] = brief.given()
	}
	top := maps.Clone(briefs[0])
	if len(briefs) > 1 {
		maps.DeleteFunc(top, func(key string, value any) bool {
			return key == "prompt" || slices.ContainsFunc(briefs, func(other map[string]any) bool { return other[key] != value })
		})
		top[map[bool]string{true: "chain", false: "tasks"}[d.Chain]] = briefs
	}
	if d.Background {
		top["run_in_background"] = true
	}
	input, _ := json.Marshal(top) // strings and numbers always encode
	return input
}

// given leaves out the keys that have no value.
func (b Brief) given() (keys map[string]any) {
	whole, _ := json.Marshal(b) // strings and numbers always encode
	decoder := json.NewDecoder(bytes.NewReader(whole))
	decoder.UseNumber()
	_ = decoder.Decode(&keys)
	maps.DeleteFunc(keys, func(_ string, value any) bool { return value == "" || value == json.Number("0") })
	return keys
}
