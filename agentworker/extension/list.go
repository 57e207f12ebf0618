package extension

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/internal/clip"
)

var bundled = []struct{ name, gives string }{
	{Web, "tools WebFetch, WebSearch"},
	{Browser, "tools browser_*; command browser; subagent browser"},
}

// Names lists the extensions of a set, with the bundled ones that no file replaces.
func Names(set *catalog.Set) (names []string) {
	for _, e := range set.Extensions {
		names = append(names, e.Name)
	}
	for _, b := range bundled {
		if Find(set, b.name) == nil {
			names = append(names, b.name)
		}
	}
	return names
}

// Describe says where an extension of a loaded set is from, and what it gives or why it does not.
func Describe(set *catalog.Set, name string) string {
	from, state := string(catalog.Bundled), "on: "
	e := Find(set, name)
	for _, b := range bundled {
		if e == nil && strings.EqualFold(b.name, name) {
			state += b.gives
		}
	}
	if e != nil {
		name, from, state = e.Name, fmt.Sprintf("%s, %s", e.Source, e.Path), describeGifts(e.Gives)
	}
	if SwitchedOff(set, name) {
		state = "off"
	}
	return fmt.Sprintf("%s (%s) is %s", name, from, state)
}

func describeGifts(gives catalog.Contribution) string {
	if gives.Problem != "" {
		return "broken, and gives nothing: " + strings.Join(strings.Fields(gives.Problem), " ")
	} else if gives.Off {
		return "off, as it ships"
	}
	parts := slices.Concat(
		list("tool", gives.Tools, func(t catalog.ExtensionTool) string { return t.Name }),
		list("hook", gives.Hooks, func(h catalog.ExtensionHook) string { return h.Point }),
		list("command", gives.Commands, func(c catalog.ExtensionCommand) string {
			return strings.TrimSuffix(fmt.Sprintf("%s (%s)", c.Name, clip.Bytes(strings.Join(strings.Fields(c.Description), " "), 100)), " ()")
		}),
		list("subagent", gives.Agents, func(a *catalog.Agent) string { return a.Name }),
	)
	if gives.Instructions != nil {
		parts = append(parts, "instructions")
	}
	if parts = append(parts, gives.Skipped...); len(parts) == 0 {
		return "on, and gives nothing"
	}
	return "on: " + strings.Join(parts, "; ")
}

func list[T any](kind string, things []T, name func(T) string) []string {
	var names []string
	for _, thing := range things {
		if !slices.Contains(names, name(thing)) {
			names = append(names, name(thing))
		}
	}
	if len(names) == 0 {
		return nil
	} else if len(names) > 1 {
		kind += "s"
	}
	return []string{kind + " " + strings.Join(names, ", ")}
}
