package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Set is all that a channel can use. It never changes, so goroutines may share it.
type Set struct {
	byName       map[string]*Agent
	sorted       []*Agent
	entries      []Entry
	skillsByName map[string]*Skill
	// Notes has a line for every file that was skipped or used only in part.
	Notes []Note
	// Workflows are in the order of their names.
	Workflows []Workflow

	// So are these.
	Plugins         []Plugin
	Skills          []*Skill
	Servers         []Server
	Extensions      []Extension
	LanguageServers []LanguageServer
	// Hooks add up, and are in the order of their sources.
	Hooks []Hook

	// Switches holds the extensions that an admin turned on or off, by name.
	Switches map[string]bool
	// Generation rises with each reload.
	Generation int64
}

// Skill gives the skill or command with a name, whatever its case, or else nil.
// One also answers to its name without its plugin's, and to that in its
// frontmatter, if nothing else does. So a rule must go by the result's Name.
func (s *Set) Skill(name string) *Skill {
	if s.skillsByName == nil { // a set that was not made by With
		return indexSkills(s.Skills)[strings.ToLower(name)]
	}
	return s.skillsByName[strings.ToLower(name)]
}

var aliases = map[string]string{"explorer": "explore", "planner": "plan"}

// identity is the same for every way to write an agent's name, aliases included.
func identity(name string) string { return cmp.Or(aliases[fold(name)], fold(name)) }

// bare gives a name without its plugin's.
func bare(name string) string { return name[strings.LastIndex(name, ":")+1:] }

// All lists the agents by name.
func (s *Set) All() []*Agent { return slices.Clone(s.sorted) }

// maxChoices bounds the names that an error lists.
const maxChoices = 100

// Find gives the agent with a name or alias, whatever its case. A plugin's
// also answers to its bare name if no other does.
func (s *Set) Find(name string) (*Agent, error) {
	name = strings.TrimSpace(name)
	if a := cmp.Or(s.byName[fold(name)], s.byName[identity(name)]); a != nil {
		return a, nil
	}
	var choices []string
	for _, a := range s.sorted[:min(len(s.sorted), maxChoices)] {
		choices = append(choices, a.Name)
	}
	if more := len(s.sorted) - len(choices); more > 0 {
		choices = append(choices, fmt.Sprintf("and %d more", more))
	}
	if name == "" {
		return nil, errors.New("no agent was named; the agents are " + strings.Join(choices, ", "))
	}
	return nil, fmt.Errorf("there is no agent named %.70q; the agents are %s", name, strings.Join(choices, ", "))
}

// InOrder lists the named agents that exist, and then the rest by name.
func (s *Set) InOrder(first []string) (ordered []*Agent) {
	for _, name := range first {
		if a, err := s.Find(name); err == nil && !slices.Contains(ordered, a) {
			ordered = append(ordered, a)
		}
	}
	return append(ordered, slices.DeleteFunc(s.All(), func(a *Agent) bool { return slices.Contains(ordered, a) })...)
}
