package extension

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
)

// The bundled extensions, which are written in Go.
const (
	Web     = "web"
	Browser = "browser"
)

// CommandTool names the call that a chat command's turn consists of. No model has it.
const CommandTool = "ExtensionCommand"

// BundledOf names the bundled extension that has a tool, if one does.
func BundledOf(tool string) string {
	if tool == "WebFetch" || tool == "WebSearch" {
		return Web
	} else if strings.HasPrefix(tool, "browser_") {
		return Browser
	}
	return ""
}

// SwitchName is a name as the fleet's switches have it.
func SwitchName(name string) string { return strings.ToLower(name) }

// SwitchedOff reports whether an admin turned an extension off.
func SwitchedOff(set *catalog.Set, name string) bool {
	on, switched := set.Switches[SwitchName(name)]
	return switched && !on
}

// Find gives the extension that a file of some name holds, or nil.
func Find(set *catalog.Set, name string) *catalog.Extension {
	if i := slices.IndexFunc(set.Extensions, func(e catalog.Extension) bool { return strings.EqualFold(e.Name, name) }); i >= 0 {
		return &set.Extensions[i]
	}
	return nil
}

// Load gives a set whose extensions are set up: each has what it gives, their
// subagents are among the agents, and their problems among the notes. The
// commands are Wilco's own. The same set gives the same pointer. Its error is the machine's.
func (p *Pool) Load(ctx context.Context, set *catalog.Set, commands []string) (*catalog.Set, error) {
	if len(set.Extensions) == 0 {
		return set, nil
	}
	p.mu.Lock()
	loaded := p.loaded[set]
	p.mu.Unlock()
	if loaded != nil {
		return loaded, nil
	}
	loaded, err := p.load(ctx, set, commands)
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.loaded == nil || len(p.loaded) == maxSets {
			p.loaded = map[*catalog.Set]*catalog.Set{}
		}
		p.loaded[set] = loaded
	}
	return loaded, err
}

func (p *Pool) load(ctx context.Context, set *catalog.Set, commands []string) (*catalog.Set, error) {
	next, names := *set, claims{set: set, commands: commands, owners: map[string]string{}}
	next.Extensions = slices.Clone(set.Extensions)
	// The strongest source has the first claim to a name, and its hooks the first say.
	slices.SortStableFunc(next.Extensions, func(a, b catalog.Extension) int { return b.Source.Strength() - a.Source.Strength() })
	var found catalog.Found
	for i, e := range next.Extensions {
		var err error
		if SwitchedOff(set, e.Name) {
			e.Gives = catalog.Contribution{Off: true}
		} else if e, err = p.setUp(ctx, e, set.Switches[SwitchName(e.Name)], set.Generation); err != nil {
			return set, err
		}
		names.settle(&e)
		for _, agent := range e.Gives.Agents {
			own := *agent
			own.Source = e.Source
			found.Agents = append(found.Agents, catalog.Entry{Path: e.Path, Agent: &own})
		}
		next.Extensions[i] = e
	}
	found.Notes = Notes(&next)
	return next.With(found), nil
}

// Notes says which extensions of a loaded set are broken, and what was left out of the others.
func Notes(set *catalog.Set) (notes []catalog.Note) {
	for _, e := range set.Extensions {
		if e.Gives.Problem != "" {
			notes = append(notes, catalog.Note{Path: e.Path, Text: e.Gives.Problem, Skipped: true})
		}
		for _, text := range e.Gives.Skipped {
			notes = append(notes, catalog.Note{Path: e.Path, Text: text})
		}
	}
	return notes
}

// claims gives each name of a tool, command or subagent to one owner.
type claims struct {
	set      *catalog.Set
	commands []string
	owners   map[string]string
}

func (c claims) settle(e *catalog.Extension) {
	gives := &e.Gives
	taken := func(kind, name, owner string) bool {
		key := kind + " " + strings.ToLower(name)
		if owner == "" && c.owners[key] == "" {
			c.owners[key] = e.Name
			return false
		} else if owner == "" {
			owner = "the extension " + c.owners[key]
		}
		gives.Skipped = append(gives.Skipped, fmt.Sprintf("its %s %s is left out, because %s has that name", kind, name, owner))
		return true
	}
	gives.Tools = slices.DeleteFunc(slices.Clone(gives.Tools), func(t catalog.ExtensionTool) bool { return taken("tool", t.Name, "") })
	gives.Commands = slices.DeleteFunc(slices.Clone(gives.Commands), func(command catalog.ExtensionCommand) bool {
		owner := ""
		if slices.Contains(c.commands, command.Name) && (command.Name != Browser || SwitchName(e.Name) != Browser) || command.Name == "on" || command.Name == "off" {
			owner = "one of Wilco's own"
		} else if c.set.Skill(command.Name) != nil {
			owner = "a skill"
		}
		return taken("command", command.Name, owner)
	})
	gives.Agents = slices.DeleteFunc(slices.Clone(gives.Agents), func(agent *catalog.Agent) bool {
		owner := ""
		if other, err := c.set.Find(agent.Name); err == nil && other.Source != catalog.Bundled {
			owner = "an agent's file"
		}
		return taken("subagent", agent.Name, owner)
	})
}

// Covers reports whether a hook is for a tool.
func Covers(hook catalog.ExtensionHook, tool string) bool {
	return hook.Tools == nil || slices.ContainsFunc(hook.Tools, func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(tool)) // it was checked in setup
		return matched
	})
}

// Guards reports whether an extension can keep something from happening, or from the model.
func Guards(e catalog.Extension) bool {
	return slices.ContainsFunc(e.Gives.Hooks, func(hook catalog.ExtensionHook) bool {
		return hook.Point == BeforeRun || hook.Point == FilterTools || slices.Contains(toolPoints, hook.Point)
	})
}

// Lost says why a guard that a parent had is not in a set, unless it is or an admin lifted it.
func Lost(set *catalog.Set, name string) string {
	switch e := Find(set, name); {
	case SwitchedOff(set, name):
		return ""
	case e == nil:
		return "it is missing"
	case e.Gives.Problem != "":
		return "it is broken: " + e.Gives.Problem
	case !Guards(*e):
		return "it no longer guards anything"
	}
	return ""
}
