package library

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/internal/printable"
)

// All is a number of lines that leaves none out.
const All = math.MaxInt32

// Describe says what a plugin or a repository brings, in at most that many lines of each kind.
func Describe(found catalog.Found, allow []string, most int) string {
	return found.Listing("", most) + section("Allow rules", allow, most) +
		section("Keys under bindings: in wilco.yaml, which give these their variables, secrets and hosts", needs(found), most)
}

func section(title string, items []string, most int) string {
	if len(items) == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n%s (%d):", title, len(items))
	for _, item := range items[:min(len(items), most)] {
		text.WriteString("\n• " + printable.Line(item))
	}
	if len(items) > most {
		fmt.Fprintf(&text, "\n• and %d more", len(items)-most)
	}
	return text.String()
}

// needs gives each binding's key, with the variables and hosts that its files name.
func needs(found catalog.Found) (lines []string) {
	wanted := map[string][]string{}
	note := func(g *binding.Grant, address string, texts ...string) {
		names := wanted[g.Key]
		for _, text := range append(texts, address) {
			_, unset := g.Expand(text)
			names = append(names, slices.DeleteFunc(unset, func(name string) bool {
				return slices.Contains([]string{binding.ProjectDir, binding.PluginData, binding.PluginRoot}, name)
			})...)
		}
		if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
			names = append(names, "the host "+parsed.Host)
		}
		wanted[g.Key] = names
	}
	for _, s := range found.Servers {
		texts := slices.Concat([]string{s.Command}, s.Args, slices.Collect(maps.Values(s.Env)), slices.Collect(maps.Values(s.Headers)))
		note(binding.Place{}.Grant(s.Origin, "mcp", s.Name), s.URL, texts...)
	}
	for _, h := range found.Hooks { // whose scripts may use variables that nothing here names
		g := binding.Place{}.Grant(h.Origin, "hooks", h.Plugin)
		wanted[g.Key] = append(wanted[g.Key], h.AllowedEnv...)
		note(g, h.URL, h.Args...)
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if names := slices.Compact(slices.Sorted(slices.Values(wanted[key]))); len(names) > 0 {
			key += " needs " + strings.Join(names, ", ")
		}
		lines = append(lines, key)
	}
	return lines
}
