package hooks

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/wilco/wilco/gate"
)

const matchTimeout = 100 * time.Millisecond

// Subject is what handlers are matched against.
type Subject struct {
	Event string
	// Name is the tool, agent, source, trigger or kind of notification.
	Name string
	// Call and Where are for the events about a call. Where is called only for an `if`.
	Call  *gate.Call
	Where func() gate.Workspace
}

// Select gives the handlers that are to run, each with its Ref. One that several
// settings files repeat is given once.
func Select(all []Handler, s Subject) (picked []Handler) {
	var ofEvent []Handler
	for _, h := range all {
		if h.Event != s.Event || !s.matches(h.Matcher) {
			continue
		}
		h.Ref = h.identify(ofEvent)
		if ofEvent = append(ofEvent, h); s.meets(h.If) && !slices.ContainsFunc(picked, h.repeats) {
			picked = append(picked, h)
		}
	}
	return picked
}

// repeats is false if the same words name different files.
func (h *Handler) repeats(other Handler) bool {
	return h.Plugin == other.Plugin && h.Owner == other.Owner && h.Type == other.Type && h.Async == other.Async &&
		h.URL == other.URL && maps.Equal(h.Headers, other.Headers) && h.Command == other.Command && slices.Equal(h.Args, other.Args) &&
		(h.Root == other.Root || !strings.Contains(h.Command+strings.Join(h.Args, ""), "/"))
}

// namesOf adds the names that Claude Code has had for a tool, or for the tool that does its work.
func namesOf(tool string) []string {
	switch tool {
	case "Agent":
		return []string{tool, "Task"}
	case "Edit":
		return []string{tool, "MultiEdit"}
	case "debug_print":
		return []string{tool, "Edit", "MultiEdit"}
	case "TaskOutput":
		return []string{tool, "BashOutput"}
	case "TaskStop":
		return []string{tool, "KillShell"}
	}
	return []string{tool}
}

// matches is true when it cannot tell, as are meets and matchesPattern.
func (s Subject) matches(matcher string) bool {
	matcher = strings.TrimSpace(matcher)
	if matcher == "" || matcher == "*" || s.Event == Stop || s.Event == UserPromptSubmit {
		return true
	}
	names := []string{s.Name}
	if s.Call != nil {
		names = namesOf(s.Name)
	}
	if strings.ContainsFunc(matcher, isPatternSyntax) {
		return slices.ContainsFunc(names, func(name string) bool { return matchesPattern(matcher, name) })
	}
	for listed := range strings.FieldsFuncSeq(matcher, func(c rune) bool { return c == '|' || c == ',' }) {
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(listed)) }) {
			return true
		}
	}
	return false
}

func isPatternSyntax(c rune) bool {
	return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune(" _-,|", c)
}

// patterns holds a *regexp2.Regexp for each matcher, or nil for one that is invalid or too slow.
var patterns sync.Map

func matchesPattern(pattern, name string) bool {
	kept, ok := patterns.Load(pattern)
	if !ok {
		if re, err := regexp2.Compile(pattern, regexp2.ECMAScript); err == nil {
			re.MatchTimeout, kept = matchTimeout, re
		}
		patterns.Store(pattern, kept)
	}
	re, ok := kept.(*regexp2.Regexp)
	if !ok {
		return true
	}
	found, err := re.MatchString(name)
	if err != nil { // or it would take as long at every step
		patterns.Store(pattern, nil)
	}
	return found || err != nil
}

// meets reports whether a call may be one that a handler's `if` is for.
func (s Subject) meets(rule string) bool {
	if rule = strings.TrimSpace(rule); rule == "" || s.Call == nil {
		return true
	}
	// Permissions ignore a path in these tools' rules, but here it counts.
	switch tool, spec, hasSpec := strings.Cut(rule, "("); tool {
	case "Write", "MultiEdit", "NotebookEdit", "Glob", "Grep":
		if !slices.Contains(namesOf(s.Name), tool) {
			return false
		} else if !hasSpec || tool == "Glob" || tool == "Grep" {
			return true
		}
		rule = "Edit(" + spec
	}
	return gate.MayMatch([]string{rule}, *s.Call, s.Where())
}
