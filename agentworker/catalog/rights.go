package catalog

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/gate"
)

// names reports whether an entry's name takes in a tool.
func names(name, tool string) bool {
	matched, _ := path.Match(name, tool)
	return matched || name == tool || strings.HasPrefix(name, "mcp__") && strings.HasPrefix(tool, name+"__")
}

// about picks a list's entries for a tool: whether one takes in all of it, and
// otherwise those with a pattern.
func about(list []string, tool string) (whole bool, narrowed []string) {
	for _, entry := range list {
		if name, pattern := split(entry); names(name, tool) {
			if pattern == "" {
				return true, nil
			}
			narrowed = append(narrowed, entry)
		}
	}
	return false, narrowed
}

// Allows reports whether the agent may make any use of a tool. A nil agent is
// Wilco itself, which has them all.
func (a *Agent) Allows(tool string) bool {
	if a == nil || tool == "ToolSearch" || tool == "ask_master" {
		return true
	}
	if removed, _ := about(a.Disallowed, tool); removed {
		return false
	}
	whole, narrowed := about(a.Tools, tool)
	return a.Tools == nil || whole || narrowed != nil || slices.ContainsFunc(companions[tool], a.Allows)
}

// Lists reports whether the agent allows a tool by its very name.
func (a *Agent) Lists(tool string) bool {
	return a != nil && a.Allows(tool) && slices.ContainsFunc(a.Tools, func(entry string) bool {
		name, _ := split(entry)
		return name == tool
	})
}

// MaySpawn reports whether the agent's entries for the Agent tool, such as
// Agent(a, b), let it start the named agent.
func (a *Agent) MaySpawn(name string) bool {
	if a == nil || !a.Allows(agentTool) {
		return a == nil
	}
	mentions := func(entry string) bool {
		_, pattern := split(entry)
		return slices.ContainsFunc(Field{Text: pattern}.Words(), func(word string) bool {
			return names(identity(word), identity(name)) || names(fold(word), fold(bare(name)))
		})
	}
	_, barred := about(a.Disallowed, agentTool)
	_, only := about(a.Tools, agentTool)
	return !slices.ContainsFunc(barred, mentions) && (only == nil || slices.ContainsFunc(only, mentions))
}

// Refuses says why a call is outside the agent's tools, if it is. Which agents
// it may start is left to MaySpawn.
func (a *Agent) Refuses(call gate.Call, where gate.Workspace) error {
	switch {
	case !a.Allows(call.Tool):
		return fmt.Errorf("the agent %s does not have the tool %s", a.Name, call.Tool)
	case a == nil || call.Tool == agentTool:
		return nil
	}
	if _, only := about(a.Tools, call.Tool); only != nil && !gate.Within(only, call, where) {
		return fmt.Errorf("the agent %s may use %s only as in %s", a.Name, call.Tool, strings.Join(only, ", "))
	}
	if barred := a.barred(); barred != nil && gate.MayMatch(barred, call, where) {
		return fmt.Errorf("the agent %s may not use %s", a.Name, strings.Join(barred, " or "))
	}
	return nil
}

// barred gives the disallowed entries that have a pattern, bar those for Agent.
func (a *Agent) barred() (rules []string) {
	for _, entry := range a.Disallowed {
		if name, pattern := split(entry); pattern != "" && name != agentTool {
			rules = append(rules, entry)
		}
	}
	return rules
}

// GuardsFiles is false if the agent keeps no file out of searches.
func (a *Agent) GuardsFiles() bool { return a != nil && a.barred() != nil }

// Unreadable tells which files the agents' searches must leave out.
func Unreadable(agents ...*Agent) func(rel string) bool {
	var rules []string
	for _, a := range agents {
		if a != nil {
			rules = append(rules, a.barred()...)
		}
	}
	if rules == nil {
		return func(string) bool { return false }
	}
	policy, err := gate.Compile(gate.Rules{Deny: rules})
	if err != nil {
		return func(string) bool { return true }
	}
	return policy.Unreadable
}
