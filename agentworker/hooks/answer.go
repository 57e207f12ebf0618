package hooks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/redact"
)

const (
	blockingExit = 2

	maxTextChars    = 10_000
	maxFailureChars = 300
	// maxOutputChars bounds what replaces a tool's result.
	maxOutputChars = 100_000
	noReason       = "it gave no reason."
)

// Answer is what one handler wants. It is stored in logs.
type Answer struct {
	Ref
	Block   string          `json:"block,omitempty"`
	Ask     string          `json:"ask,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	Output  *string         `json:"output,omitempty"`
	Context string          `json:"context,omitempty"`
	Notice  string          `json:"notice,omitempty"`
	Halt    string          `json:"halt,omitempty"`
	// Failure says why the handler gave no proper answer.
	Failure string `json:"failure,omitempty"`
	CutOff  bool   `json:"cut_off,omitempty"` // it began, and nobody saw how it ended
}

// ending is what a handler left behind. An HTTP hook's body is its stdout.
type ending struct {
	code           int
	stdout, stderr []byte
}

// printed is the JSON that a handler may print.
type printed struct {
	Continue      *bool  `json:"continue"`
	StopReason    string `json:"stopReason"`
	SystemMessage string `json:"systemMessage"`
	Decision      string `json:"decision"`
	Reason        string `json:"reason"`
	// Guards often leave these outside hookSpecificOutput, and mean them all the same.
	Permission       string `json:"permissionDecision"`
	PermissionReason string `json:"permissionDecisionReason"`
	Specific         struct {
		Context    string          `json:"additionalContext"`
		Permission string          `json:"permissionDecision"`
		Reason     string          `json:"permissionDecisionReason"`
		Input      json.RawMessage `json:"updatedInput"`
		Output     json.RawMessage `json:"updatedToolOutput"`
		MCPOutput  json.RawMessage `json:"updatedMCPToolOutput"`
		Decision   struct {
			Behavior  string          `json:"behavior"`
			Message   string          `json:"message"`
			Interrupt bool            `json:"interrupt"`
			Input     json.RawMessage `json:"updatedInput"`
		} `json:"decision"`
	} `json:"hookSpecificOutput"`
}

// read gives what a handler's ending means for an event.
func (e ending) read(event string) (a Answer) {
	stdout, stderr := bytes.TrimSpace(bytes.TrimPrefix(e.stdout, []byte("\uFEFF"))), strings.TrimSpace(string(e.stderr))
	var out printed
	if bytes.HasPrefix(stdout, []byte("{")) {
		if err := json.Unmarshal(stdout, &out); err != nil { // a field of the wrong type leaves the others read
			a.Failure = "it printed broken JSON (" + strings.TrimPrefix(err.Error(), "json: ") + ")."
		}
	} else if e.code == 0 && (event == SessionStart || event == UserPromptSubmit) {
		out.Specific.Context = string(stdout)
	}
	a.Context, a.Notice = out.Specific.Context, out.SystemMessage
	if out.Continue != nil && !*out.Continue {
		a.Halt = reason(out.StopReason)
	}
	blocks := e.code == blockingExit || word(out.Decision) == "block"
	switch event {
	case PreToolUse:
		a.readPermission(&out, blocks, stderr)
	case PermissionRequest:
		decision := out.Specific.Decision
		if a.takeInput(decision.Input); word(decision.Behavior) == "deny" {
			if a.Block = reason(decision.Message); decision.Interrupt {
				a.Halt = a.Block
			}
		}
	case SessionStart, SubagentStart:
		if e.code == blockingExit {
			a.Notice = reason(a.Notice, stderr)
		}
	case PostToolUse:
		a.Output = cmp.Or(resultText(out.Specific.Output), resultText(out.Specific.MCPOutput))
		fallthrough
	case PostToolUseFailure, UserPromptSubmit, Stop, SubagentStop, PreCompact:
		if blocks {
			a.Block = reason(out.Reason, stderr)
		}
	}
	if e.code != 0 && e.code != blockingExit {
		a.Failure = fmt.Sprintf("it exited with code %d.", e.code)
		if stderr != "" {
			a.Failure = fmt.Sprintf("it exited with code %d: %s", e.code, stderr)
		}
	}
	return a
}

func (a *Answer) readPermission(out *printed, blocks bool, stderr string) {
	a.takeInput(out.Specific.Input)
	why := cmp.Or(out.Specific.Reason, out.PermissionReason, out.Reason)
	for _, decision := range []string{out.Specific.Permission, out.Permission, out.Decision} {
		switch word(decision) {
		case "deny", "block":
			blocks = true
		case "ask", "defer":
			a.Ask = reason(why)
		case "", "allow", "approve":
		default:
			a.Failure = fmt.Sprintf("its decision, %q, is not allow, ask or deny.", decision)
		}
	}
	if blocks {
		a.Block = reason(why, stderr)
	}
}

func (a *Answer) takeInput(input json.RawMessage) {
	if bytes.HasPrefix(input, []byte("{")) {
		a.Input = input
	} else if input != nil && string(input) != "null" {
		a.Failure = "its updatedInput is not an object."
	}
}

func word(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func reason(texts ...string) string {
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" {
			return text
		}
	}
	return noReason
}

// resultText reads a tool's result from any shape that toolResponse gives it, or else keeps the JSON.
func resultText(raw json.RawMessage) *string {
	if raw == nil || string(raw) == "null" {
		return nil
	}
	var text string
	var blocks []textBlock
	var object struct {
		Stdout, Result *string
		Stderr         string
		File           struct{ Content *string }
		Content        json.RawMessage
	}
	switch {
	case json.Unmarshal(raw, &text) == nil:
		return &text
	case json.Unmarshal(raw, &blocks) == nil:
		var parts []string
		for _, block := range blocks {
			parts = append(parts, block.Text)
		}
		return new(strings.Join(parts, "\n"))
	case json.Unmarshal(raw, &object) != nil:
	case object.Stdout != nil:
		return new(*object.Stdout + object.Stderr)
	case object.Content != nil && object.Content[0] != '{':
		return cmp.Or(resultText(object.Content), new(string(raw)))
	}
	return cmp.Or(object.Result, object.File.Content, new(string(raw)))
}

// tidy redacts an answer before it cuts it, which could leave half a secret.
// A hook that asked not to be waited for decides nothing.
func (a Answer) tidy(secrets *redact.Redactor) Answer {
	if a.Async {
		a = Answer{Ref: a.Ref, Context: strings.TrimSpace(a.Context + "\n" + a.Block), Notice: a.Notice, Failure: a.Failure}
	}
	shown := func(text string) string { return strings.ToValidUTF8(secrets.String(text), "\uFFFD") }
	for _, text := range []*string{&a.Block, &a.Ask, &a.Context, &a.Notice, &a.Halt} {
		*text = clip.Chars(shown(strings.TrimSpace(*text)), maxTextChars)
	}
	a.Failure = clip.Line(shown(a.Failure), maxFailureChars)
	if a.Output != nil {
		a.Output = new(clip.Chars(shown(cmp.Or(*a.Output, "(no output)")), maxOutputChars))
	}
	return a
}
