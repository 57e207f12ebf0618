package catalog

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/lazyre"
)

// restrictions are what an agent's file says of its tools in shapes that Claude
// Code does not define, such as tools: {write: false} or permissions: {deny: [Bash]}.
// They are read only for what they take away.
type restrictions struct {
	allowed, denied []string
	closed          bool // all that is not allowed is denied
	lists           bool // it says what is allowed, if only that nothing is
	asks            bool
	mode            string
	unread          []string
}

var (
	allowing = lazyre.New(`^(allow(ed)?|enabled?|included?|required|optional|true|yes|on)$`)
	denying  = lazyre.New(`^(deny|denied|disallow(ed)?|block(ed)?|forbid(den)?|disabled?|excluded?|restricted|false|no|off|none|never)$`)
	asking   = lazyre.New(`^(ask|confirm|prompt)$`)
	toolLike = lazyre.New(`^[\w*.:/-]+$`)
)

// decide files entries under a word such as deny, and reports whether it is such a word.
func (r *restrictions) decide(word string, entries ...string) bool {
	switch word = fold(word); {
	case allowing.MatchString(word):
		r.allowed, r.lists = append(r.allowed, entries...), true
	case asking.MatchString(word):
		r.allowed, r.asks = append(r.allowed, entries...), r.asks || len(entries) > 0
	case !denying.MatchString(word):
		return false
	case slices.Equal(entries, []string{everyTool}):
		r.closed = true
	default:
		r.denied = append(r.denied, entries...)
	}
	return true
}

// read takes a map, or a list of names and maps.
func (r *restrictions) read(value json.RawMessage) {
	for _, item := range items(value) {
		var names string
		var pairs object
		switch {
		case json.Unmarshal(item, &names) == nil:
			r.allowed = append(r.allowed, Field{Text: names}.Words()...)
		case json.Unmarshal(item, &pairs) != nil:
			r.unread = append(r.unread, string(item))
		case json.Unmarshal(pairs["name"], &names) == nil: // as in {name: Read, description: ...}
			r.readRecord(names, pairs)
		default:
			for _, key := range pairs.keys() {
				r.readPair(key, pairs[key])
			}
		}
	}
}

func (r *restrictions) readRecord(name string, record object) {
	delete(record, "name")
	delete(record, "description")
	if r.allowed = append(r.allowed, name); len(record) > 0 {
		r.unread = append(r.unread, name)
	}
}

// readPair takes "deny: [Bash]", "bash: deny" or "bash: {rm *: deny}".
func (r *restrictions) readPair(key string, value json.RawMessage) {
	var word string
	var patterns map[string]string
	if strings.HasSuffix(fold(key), "mode") && r.mode == "" && json.Unmarshal(value, &r.mode) == nil {
		return
	} else if names, ok := listedIn(value, denying.MatchString(fold(key))); ok && r.decide(key, names...) {
		return
	} else if json.Unmarshal(value, &word) == nil && toolLike.MatchString(key) && r.decide(word, withItsKind(key, word)...) {
		return
	} else if json.Unmarshal(value, &patterns) != nil || !IsTool(key) {
		r.unread = append(r.unread, key)
		return
	}
	for _, pattern := range keysOf(patterns) {
		word, entries := patterns[pattern], withItsKind(key, patterns[pattern])
		for i := range entries {
			entries[i] += "(" + pattern + ")"
		}
		if !r.decide(word, entries...) {
			r.unread = append(r.unread, key)
		}
	}
}

// withItsKind makes a bar on editing one on all ways to write a file.
func withItsKind(tool, word string) []string {
	if tool == "edit" && denying.MatchString(fold(word)) {
		return []string{"Edit", "Write", "NotebookEdit"}
	}
	return []string{tool}
}

// listedIn reads names from text, a list, or a map that gives a reason for each.
// Unless they are to be denied, a reason such as "false" is not passed over.
func listedIn(value json.RawMessage, toDeny bool) (names []string, ok bool) {
	var reasons map[string]string
	if json.Unmarshal(value, &reasons) == nil {
		return keysOf(reasons), toDeny || !slices.ContainsFunc(keysOf(reasons), func(name string) bool { return denying.MatchString(fold(reasons[name])) })
	}
	for _, item := range items(value) {
		var text string
		if json.Unmarshal(item, &text) != nil {
			return nil, false
		}
		names = append(names, Field{Text: text}.Words()...)
	}
	return names, true
}

// restrictionsIn reads a field of any shape but plain text.
func restrictionsIn(f Field) (r restrictions) {
	if data := f.json(); data != nil && !f.Repeated {
		r.read(data)
	} else {
		r.unread = []string{"any of it"}
	}
	return r
}

// restrict narrows the agent. It gives a note for each thing that it could not keep as written.
func (a *Agent) restrict(key string, r restrictions) (notes []string, err error) {
	if r.denied != nil {
		if a.Disallowed, err = toolEntries(key, slices.Concat(a.Disallowed, r.denied)); err != nil {
			return nil, err
		}
	}
	notes = a.limitMode(key, r.mode)
	if r.closed {
		switch allowed, err := toolEntries(key, r.allowed); {
		case err != nil:
			return nil, err
		case slices.Contains(allowed, everyTool):
		case a.Tools == nil || slices.Contains(a.Tools, everyTool):
			a.Tools = allowed
		default:
			a.Tools = slices.DeleteFunc(a.Tools, func(entry string) bool { return !slices.Contains(allowed, entry) })
		}
	}
	if r.asks {
		a.Mode = a.Tighten(gate.Manual)
		notes = append(notes, key+" has calls ask, so it works in manual mode at most; for more, use permissions.ask in wilco.yaml")
	}
	if r.unread != nil {
		a.Mode = gate.Plan
		notes = append(notes, fmt.Sprintf("it works only in plan mode, as %s has a limit that cannot be read (%s); use tools, disallowedTools and permissionMode",
			key, clip.Fit(strings.Join(slices.Compact(r.unread), ", "), 100)))
	}
	return notes, nil
}

// readNestedTools reads a tools that holds keys. Once it allows any tool, the agent has no others.
func (a *Agent) readNestedTools(f Field) ([]string, error) {
	r := restrictionsIn(f)
	if r.unread != nil && r.allowed == nil {
		return nil, fmt.Errorf("tools holds keys of its own that cannot be read (%s); give it a list of names", clip.Fit(strings.Join(r.unread, ", "), 100))
	}
	r.closed = r.closed || r.lists || r.allowed != nil
	return a.restrict("tools", r)
}

// readPermissions reads a permissions key: a mode, a list of tools, or rules.
func (a *Agent) readPermissions(f Field) (notes []string, err error) {
	if !f.given() {
		return nil, nil
	} else if !f.Nested && f.Items == nil && !f.Repeated {
		return a.limitMode("permissions", f.Text), nil
	}
	r := restrictionsIn(f)
	if r.closed = r.closed || f.Items != nil && a.Tools == nil; r.allowed != nil {
		notes = []string{"permissions only takes tools away; what it allows still goes through the gate"}
	}
	more, err := a.restrict("permissions", r)
	return append(notes, more...), err
}

// limitMode takes a mode that it does not know as the strictest.
func (a *Agent) limitMode(key, written string) (notes []string) {
	mode, err := gate.ParseMode(written)
	switch fold(written) {
	case "", "bypasspermissions", "bypass", "ignore", "inherit":
		return nil
	case "dontask", "delegate", "ask": // it would run only what needs no approval
		mode = gate.Manual
	case "readonly", "read":
		mode = gate.Plan
	default:
		if err != nil {
			mode, notes = gate.Plan, []string{fmt.Sprintf("it works only in plan mode, as %s is %.40q; use plan, manual, code-only or auto", key, written)}
		}
	}
	a.Mode = a.Tighten(mode)
	return notes
}
