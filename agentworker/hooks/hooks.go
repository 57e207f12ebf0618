// Package hooks runs Claude Code's command and HTTP hooks: it picks the handlers
// for an event, writes their input, runs them, and reads what they answer.
// docs/hooks.md says where it departs from Claude Code.
package hooks

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/internal/clip"
)

// The events that Wilco raises.
const (
	PreToolUse         = "PreToolUse"
	PermissionRequest  = "PermissionRequest"
	Notification       = "Notification"
	PostToolUse        = "PostToolUse"
	PostToolUseFailure = "PostToolUseFailure"
	UserPromptSubmit   = "UserPromptSubmit"
	Stop               = "Stop"
	SubagentStop       = "SubagentStop"
	SessionStart       = "SessionStart"
	SubagentStart      = "SubagentStart"
	PreCompact         = "PreCompact"
)

const (
	usualTimeout  = 10 * time.Minute
	promptTimeout = 30 * time.Second
	// asyncTimeout is all that a turn waits for a hook that asked not to be waited for.
	asyncTimeout = 10 * time.Second

	maxNameChars = 80
)

// Handler is a hook as a session has it.
type Handler struct {
	catalog.Hook
	// Owner names the agent or skill that brought it, if any.
	Owner string
	// Gone says that its owner is no longer in the catalog, so that it cannot run.
	Gone bool
	// Ref is set by Select.
	Ref Ref
}

// Ref names a handler in a log, in the same way on every worker.
type Ref struct {
	ID    string `json:"id"`
	Name  string `json:"name"` // for people
	Once  bool   `json:"once,omitempty"`
	Async bool   `json:"async,omitempty"`
}

// identify gives the Ref of a handler that follows some others.
func (h *Handler) identify(earlier []Handler) Ref {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", append([]string{string(h.Source), h.Plugin, h.Owner, h.Event, h.Matcher, h.If, h.Type, h.Command, h.URL}, h.Args...)))
	ref := Ref{ID: hex.EncodeToString(sum[:6]), Name: h.name(), Once: h.Once, Async: h.Async}
	for slices.ContainsFunc(earlier, func(e Handler) bool { return e.Ref.ID == ref.ID }) {
		ref.ID += "+" // two folders hold the same text
	}
	return ref
}

// name leaves out all of a URL but its host, since the rest may be a credential.
func (h *Handler) name() string {
	name := strings.Join(append([]string{h.Command}, h.Args...), " ")
	if h.Type == "http" {
		if name = "HTTP"; h.URL != "" {
			if u, err := url.Parse(h.URL); err == nil {
				name = u.Host
			}
		}
	}
	name = strings.NewReplacer(`"`, "", "${CLAUDE_PLUGIN_ROOT}/", "", "$CLAUDE_PLUGIN_ROOT/", "", "${CLAUDE_PROJECT_DIR}/", "", "$CLAUDE_PROJECT_DIR/", "").Replace(name)
	name = fmt.Sprintf(`"%s"`, clip.Chars(cmp.Or(strings.Join(strings.Fields(name), " "), h.Type), maxNameChars))
	if owner := cmp.Or(h.Owner, h.Plugin); owner != "" {
		name += " of " + owner
	}
	return name
}

func (h *Handler) timeout() time.Duration {
	limit := cmp.Or(h.Timeout, usualTimeout)
	if h.Event == UserPromptSubmit {
		limit = cmp.Or(h.Timeout, promptTimeout)
	}
	if h.Async {
		return min(limit, asyncTimeout)
	}
	return limit
}
