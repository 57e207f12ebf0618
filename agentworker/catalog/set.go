package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Set is all that a channel can use. It never changes, so goroutines may share it.
type Set struct {
	byName map[string]*Agent
	sorted []*Agent
	// Notes has a line for every file that was skipped or used only in part.
	Notes []Note
	// Workflows are in the order of their names.
	Workflows []Workflow

	// So are these.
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
func (s *Set) Skill(name string) *Skill {
	if i := slices.IndexFunc(s.Skills, func(skill *Skill) bool { return strings.EqualFold(skill.Name, name) }); i >= 0 {
		return s.Skills[i]
	}
	return nil
}

var aliases = map[string]string{"explorer": "explore", "planner": "plan"}

// identity is the same for every way to write an agent's name, aliases included.
func identity(name string) string { return cmp.Or(aliases[fold(name)], fold(name)) }

// All lists the agents by name.
func (s *Set) All() []*Agent { return slices.Clone(s.sorted) }

// maxChoices bounds the names that an error lists.
const maxChoices = 100

// Find gives the agent with a name or alias, whatever its case.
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

// With lays agents over the set. Each replaces any of the same name.
func (s *Set) With(found Found) *Set {
	next := &Set{byName: map[string]*Agent{}, Notes: slices.Concat(s.Notes, found.Notes), Workflows: overlay(s.Workflows, found.Workflows)}
	next.Skills, next.Servers, next.Hooks = slices.Concat(s.Skills, found.Skills), slices.Concat(s.Servers, found.Servers), slices.Concat(s.Hooks, found.Hooks)
	next.Extensions, next.LanguageServers = slices.Concat(s.Extensions, found.Extensions), slices.Concat(s.LanguageServers, found.LanguageServers)
	maps.Copy(next.byName, s.byName)
	for _, entry := range found.Agents {
		next.byName[fold(entry.Agent.Name)] = entry.Agent
	}
	next.sorted = slices.SortedFunc(maps.Values(next.byName), func(a, b *Agent) int {
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	return next
}
