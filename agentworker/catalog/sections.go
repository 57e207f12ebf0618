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

// These match folded keys.
var (
	// sectionKey heads a group of limits, among which may be things that limit nothing.
	sectionKey = lazyre.New(`^(capabilit(y|ies)|constraints?|restrictions?|limit(s|ations)|boundaries|guardrails|security|safety|sandbox|polic(y|ies)|behaviou?r)$`)
	// scopeKey limits what tools are used on, which only wilco.yaml and patterns can do.
	scopeKey = lazyre.New(`^(al+ow|d[ie]s+al+ow|den[yi]|exclud|block|forbid|restrict|protect).*(path|dir|directorie|folder|file|type|command|domain|host|operation|action)s?$`)
	// accessKey may have the value read-only.
	accessKey = lazyre.New(`^(sandbox|sandboxmode|mode|access)$`)
	// limitWord finds, within a section, any other key that may be a limit.
	limitWord = lazyre.New(`^(max|cannot|never|mustnot)|al+ow|den[yi]|exclud|block|forbid|restrict|prohibit|only|limit|timeout|confirm|approv|permis`)
	// grantWord finds those whose value false takes something away.
	grantWord = lazyre.New(`^can|writ|edit|modif|delet|creat|exec|shell|command|network|internet|web|file|access|spawn|delegat`)
)

// section is the limits under a key such as capabilities.
type section struct {
	restrictions
	unkept []string // the keys of those that Wilco has no way to keep
}

func (s *section) read(value json.RawMessage) {
	for _, item := range items(value) {
		var pairs object
		_ = json.Unmarshal(item, &pairs) // anything else only describes the agent
		for _, key := range pairs.keys() {
			s.readKey(key, pairs[key])
		}
	}
}

func (s *section) readKey(written string, value json.RawMessage) {
	var word string
	_ = json.Unmarshal(value, &word) // a list or a map has none
	key, isMap := fold(written), value[0] == '{'
	names, _ := listedIn(value, true)
	namesTools := slices.ContainsFunc(names, func(entry string) bool {
		name, _ := split(entry)
		return IsTool(name) || strings.HasPrefix(name, "mcp__")
	})
	switch no := denying.MatchString(fold(word)); {
	case string(value) == "null":
	case toolsKey.MatchString(key) && no:
		s.closed = true
	case disallowedKey.MatchString(key), denying.MatchString(key) && namesTools:
		s.readPair("deny", value)
	case toolsKey.MatchString(key) && isMap:
		s.restrictions.read(value)
	case toolsKey.MatchString(key) && (namesTools || key[0] == 'a'): // tools alone may list what it knows of, such as jest
		s.readPair("allow", value)
	case key == "readonly" && no:
	case key == "readonly", fold(word) == "readonly":
		s.mode = string(gate.Plan)
	case modeKey.MatchString(key) && s.mode == "" && word != "":
		s.mode = word
	case no && IsTool(key):
		s.readPair(key, value)
	case isMap && !scopeKey.MatchString(key):
		s.read(value)
	case string(value) != "[]" && limitWord.MatchString(key) && (!no || strings.HasPrefix(key, "allow")), no && grantWord.MatchString(key):
		s.unkept = append(s.unkept, written)
	}
}

// readSections comes after readTools and readMode. It keeps what it can of the limits
// that are written elsewhere, and has a person approve whatever the rest may be about.
func (a *Agent) readSections(d Document) (notes []string, err error) {
	unkept := slices.DeleteFunc(d.keysLike(scopeKey), func(key string) bool { return d.Field(key).Text == "" && !d.Field(key).Nested })
	for _, key := range d.keysLike(accessKey) {
		if fold(d.Field(key).Text) == "readonly" {
			a.Mode = gate.Plan
		}
	}
	for _, key := range d.keysLike(sectionKey) {
		var s section
		switch f := d.Field(key); {
		case f.Nested && !f.Repeated && f.json() != nil:
			s.read(f.json())
		case f.Nested, f.Repeated, f.node == nil && strings.Contains(f.Text, ":") && f.Items == nil:
			s.unread = []string{"any of it"}
		case len(f.Items) > 0 && !strings.HasPrefix(key, "capabilit"):
			notes = append(notes, key+" is not used; put it in the text below the frontmatter, or use tools, disallowedTools and permissionMode")
		}
		s.closed = s.closed || s.lists
		more, err := a.restrict(key, s.restrictions)
		if err != nil {
			return nil, err
		}
		notes, unkept = append(notes, more...), append(unkept, s.unkept...)
	}
	if len(unkept) > 0 {
		a.Mode = a.Tighten(gate.Manual)
		notes = append(notes, fmt.Sprintf("it works in manual mode at most, as Wilco cannot keep these limits: %s; write them with tools, disallowedTools, timeout and maxTurns, or remove them",
			clip.Fit(strings.Join(unkept, ", "), 300)))
	}
	return notes, nil
}
