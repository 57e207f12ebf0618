package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/lazyre"
)

const (
	maxDescription = 1536 // characters
	maxName        = 200  // bytes
)

var (
	// skillLimit finds the keys that may not be lost with a broken frontmatter.
	skillLimit  = lazyre.New(`(?mi)^\s*(disallowed|disable.?model|hooks\s*:)`)
	placeholder = lazyre.New(`\$(ARGUMENTS|@|1\b|\{@)`)
)

// slug makes a name that can be typed as one word.
func slug(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.N, unicode.M) && !strings.ContainsRune("_.:-", r)
	})
	return strings.TrimLeft(strings.Join(words, "-"), ".:-")
}

// parseSkill takes the name that the file's path gives, and says what it had to leave out.
func parseSkill(d Document, name string, command bool, origin Origin) (s *Skill, remarks []string, err error) {
	s = &Skill{
		Origin: origin, Label: name, Command: command, Body: d.Body, Description: describe(d),
		ArgumentHint: d.verbatim("argument-hint"), Arguments: d.Field("arguments").Words(), Written: d.Field("allowed-tools").Words(),
		Fork: strings.EqualFold(d.Field("context").Text, "fork"), Agent: d.Field("agent").Text,
		Model: d.Field("model").Text, Thinking: d.Field("thinking", "effort").Text,
	}
	if written := d.Field("name").Text; !command && written != "" {
		if s.Label = written; origin.Plugin != "" {
			name = cmp.Or(slug(strings.TrimPrefix(written, origin.qualified(""))), name)
		}
	}
	if s.Name = origin.qualified(slug(name)); slug(name) == "" || len(name) > maxName {
		return nil, nil, fmt.Errorf("%.70q cannot be a name; use up to %d letters, digits, dots and dashes", name, maxName)
	}
	flag := func(key string, absent, unclear bool) bool {
		value, ok := d.Field(key).Bool(absent)
		if !ok {
			value, remarks = unclear, append(remarks, fmt.Sprintf("%s is neither true nor false, so it counts as %t", key, unclear))
		}
		return value
	}
	s.OnlyPeople, s.OnlyModel = flag("disable-model-invocation", false, true), !flag("user-invocable", true, true)
	s.Background = s.Fork && flag("background", true, true)
	if s.Disallowed, err = disallowedBySkill(d); err != nil {
		return nil, nil, err
	}
	hooks, unused, err := frontmatterHooks(d, origin)
	if err != nil {
		return nil, nil, err
	}
	s.Hooks = hooks
	return s, slices.Concat(remarks, s.readAllowed(d), unused, s.unusedKeys(d)), nil
}

func describe(d Document) string {
	text := d.Field("description").Text
	if text == "" {
		text, _, _ = strings.Cut(d.Body, "\n\n")
		text = strings.TrimLeft(text, "# ")
	}
	return clip.Fit(strings.TrimSpace(text+" "+d.Field("when_to_use").Text), maxDescription)
}

func disallowedBySkill(d Document) ([]string, error) {
	entries, err := disallowedIn(d)
	for _, entry := range entries {
		if err := gate.CheckRule(gate.Deny, entry); err != nil {
			return nil, fmt.Errorf("disallowed-tools: %w", err)
		}
	}
	return entries, err
}

// readAllowed drops the entries that are not rules, which only grants less.
func (s *Skill) readAllowed(d Document) (remarks []string) {
	if _, err := single(d, "allowed-tools"); err != nil {
		return []string{"it grants nothing, as " + err.Error()}
	} else if len(s.Written) > maxTools {
		return []string{fmt.Sprintf("it grants nothing, as allowed-tools has over %d entries", maxTools)}
	}
	for _, word := range s.Written {
		entry := ownSpelling(word)
		if err := gate.CheckRule(gate.Allow, entry); err != nil {
			remarks = append(remarks, "allowed-tools grants nothing by "+clip.Fit(err.Error(), 300))
		} else if !slices.Contains(s.Allowed, entry) {
			s.Allowed = append(s.Allowed, entry)
		}
	}
	return append(remarks, unknownTools(s.Allowed, s.Disallowed)...)
}

func (s *Skill) unusedKeys(d Document) (remarks []string) {
	if d.Field("tools").given() && s.Written == nil {
		remarks = append(remarks, "tools is an agent's key and does nothing here; allowed-tools grants, and disallowed-tools takes away")
	}
	if d.Field("paths").given() && !s.Command {
		remarks = append(remarks, "paths is not used, so the skill is offered whatever files are in play")
	}
	if shell := d.Field("shell").Text; shell != "" && !strings.EqualFold(shell, "bash") {
		remarks = append(remarks, "shell is not used; its commands run in bash")
	}
	if context := d.Field("context").Text; context != "" && !s.Fork {
		remarks = append(remarks, "context is not fork, so it is not used")
	}
	if s.Body == "" {
		remarks = append(remarks, "it has no instructions")
	}
	if s.OnlyPeople && s.OnlyModel {
		remarks = append(remarks, "neither people nor the model may invoke it")
	}
	return remarks
}
