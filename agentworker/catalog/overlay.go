package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

// With lays what was found over the set. Each thing replaces any of its kind
// and name, with a note, except that:
//   - a skill beats a command, and a repository's skill or command yields to the team's;
//   - an extension yields to one from a stronger Source;
//   - hooks add up.
//
// Kinds of which nothing was found cost nothing.
func (s *Set) With(found Found) *Set {
	next := *s
	next.Notes = slices.Concat(s.Notes, found.Notes)
	if len(found.Agents) > 0 {
		next.entries = overlay(&next, "agent", s.entries, found.Agents, nil, func(e Entry) (string, string) { return e.Agent.Name, e.Path })
		next.indexAgents()
	}
	if len(found.Skills) > 0 {
		next.Skills = overlay(&next, "skill", s.Skills, found.Skills, skillStays, func(s *Skill) (string, string) { return s.Name, s.Path })
		next.skillsByName = indexSkills(next.Skills)
	}
	next.Plugins = overlay(&next, "plugin", s.Plugins, found.Plugins, nil, func(p Plugin) (string, string) { return p.Name, p.Path })
	next.Workflows = overlay(&next, "workflow", s.Workflows, found.Workflows, nil, func(w Workflow) (string, string) { return w.Name, w.Path })
	next.Servers = overlay(&next, "server", s.Servers, found.Servers, nil, func(s Server) (string, string) { return s.Name, s.Path })
	next.LanguageServers = overlay(&next, "language server", s.LanguageServers, found.LanguageServers, nil, func(s LanguageServer) (string, string) { return s.Name, s.Path })
	next.Extensions = overlay(&next, "extension", s.Extensions, found.Extensions, extensionStays, func(e Extension) (string, string) { return e.Name, e.Path })
	next.Hooks = addHooks(s.Hooks, found)
	return &next
}

func skillStays(old, newer *Skill) bool {
	if (old.Source == Repository) != (newer.Source == Repository) {
		return newer.Source == Repository
	}
	return newer.Command && !old.Command
}

func extensionStays(old, newer Extension) bool {
	return old.Source.Strength() > newer.Source.Strength()
}

// overlay gives the winners in the order of their names, and notes the losers
// in set. Stays, which may be nil, says when the earlier of two wins.
func overlay[T any](set *Set, kind string, under, over []T, stays func(old, newer T) bool, describe func(T) (name, path string)) []T {
	if len(over) == 0 {
		return slices.Clip(under)
	}
	keyOf := strings.ToLower
	if kind == "agent" || kind == "workflow" {
		keyOf = fold
	}
	type keyed struct {
		order string
		item  T
	}
	all, places := make([]keyed, 0, len(under)+len(over)), make(map[string]int, len(under)+len(over))
	for _, item := range slices.Concat(under, over) {
		name, path := describe(item)
		i, clashes := places[keyOf(name)]
		if !clashes {
			places[keyOf(name)], all = len(all), append(all, keyed{strings.ToLower(name), item})
			continue
		}
		_, lost := describe(all[i].item)
		if stays != nil && stays(all[i].item, item) {
			lost, path = path, lost
		} else {
			all[i] = keyed{strings.ToLower(name), item}
		}
		if text := fmt.Sprintf("it is replaced by %s, which has the same name", path); lost != path && !strings.HasPrefix(lost, "bundled/") {
			if strings.HasSuffix(kind, "server") {
				text = fmt.Sprintf("the %s %s is replaced by that of %s", kind, name, path)
			}
			set.Notes = append(set.Notes, Note{Path: lost, Text: text})
		}
	}
	slices.SortFunc(all, func(a, b keyed) int { return cmp.Compare(a.order, b.order) })
	winners := make([]T, len(all))
	for i := range all {
		winners[i] = all[i].item
	}
	return winners
}

// index maps the names of things, and then each alias that only one of them has.
func index[T comparable](all []T, keyOf func(string) string, names func(T) (own string, aliases []string)) map[string]T {
	var nobody T
	byName := make(map[string]T, len(all))
	for _, item := range all {
		_, aliases := names(item)
		for _, alias := range aliases {
			if other, taken := byName[keyOf(alias)]; taken && other != item {
				byName[keyOf(alias)] = nobody
			} else if alias != "" {
				byName[keyOf(alias)] = item
			}
		}
	}
	for _, item := range all {
		own, _ := names(item)
		byName[keyOf(own)] = item
	}
	return byName
}

func indexSkills(skills []*Skill) map[string]*Skill {
	return index(skills, strings.ToLower, func(s *Skill) (string, []string) {
		if s.Plugin != "" {
			return s.Name, []string{strings.TrimPrefix(s.Name, s.Plugin+":")}
		} else if s.Label != s.Name {
			return s.Name, []string{slug(s.Label)}
		}
		return s.Name, nil
	})
}

func (s *Set) indexAgents() {
	s.sorted = make([]*Agent, len(s.entries))
	for i, e := range s.entries {
		s.sorted[i] = e.Agent
	}
	s.byName = index(s.sorted, fold, func(a *Agent) (string, []string) {
		if short := bare(a.Name); short != a.Name && aliases[fold(short)] == "" {
			return a.Name, []string{short}
		}
		return a.Name, nil
	})
}

// addHooks keeps one of each that is repeated. A plugin that comes again brings its hooks anew.
func addHooks(under []Hook, found Found) (all []Hook) {
	if len(found.Hooks)+len(found.Plugins) == 0 {
		return slices.Clip(under)
	}
	again, seen := map[string]bool{}, map[string]bool{}
	for _, plugin := range found.Plugins {
		again[strings.ToLower(plugin.Name)] = true
	}
	for i, hook := range slices.Concat(under, found.Hooks) {
		if key := hook.identity(); !seen[key] && (i >= len(under) || !again[strings.ToLower(hook.Plugin)]) {
			all, seen[key] = append(all, hook), true
		}
	}
	return all
}

// ownFile finds the ways in which a hook names a file that lies beside it.
var ownFile = lazyre.New(`CLAUDE_P|\./|hooks/|\.claude/`)

// identity is the same for two hooks that do the same.
func (h Hook) identity() string {
	h.Path, h.Source, h.Status = "", "", ""
	if !ownFile.MatchString(h.Command + " " + strings.Join(h.Args, " ")) {
		h.Root = ""
	}
	if h.Matcher == "*" {
		h.Matcher = ""
	}
	data, _ := json.Marshal(h) // it holds only text and numbers
	return string(data)
}
