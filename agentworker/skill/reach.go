package skill

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/template"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/folder"
)

// Place is where a skill is used. Workspace and Home are empty until there is one.
type Place struct{ Workspace, Home, Session, Effort string }

func variables(s *catalog.Skill, at Place) map[string]string {
	all := map[string]string{"CLAUDE_SESSION_ID": at.Session, "CLAUDE_EFFORT": cmp.Or(at.Effort, "medium")}
	set := func(name, value string) {
		if filepath.IsAbs(value) {
			all[name] = value
		}
	}
	if set("CLAUDE_PROJECT_DIR", at.Workspace); s == nil {
		return all
	}
	if set("CLAUDE_SKILL_DIR", s.Dir); s.Plugin != "" {
		set("CLAUDE_PLUGIN_ROOT", s.Root)
		set("CLAUDE_PLUGIN_DATA", filepath.Join(at.Home, ".claude", "plugins", "data", s.Plugin))
	}
	return all
}

// NeedsWorkspace reports whether a skill's text names folders that a workspace brings.
func NeedsWorkspace(s *catalog.Skill) bool {
	return strings.Contains(s.Body, "${CLAUDE_PROJECT_DIR}") || strings.Contains(s.Body, "${CLAUDE_PLUGIN_DATA}")
}

// Template gives a skill's body with what its placeholders mean.
func Template(s *catalog.Skill, at Place) template.Template {
	return template.Template{Body: s.Body, Command: s.Command, Names: s.Arguments, Variables: variables(s, at)}
}

// Plain gives a skill's body with only its own folders filled in.
func Plain(s *catalog.Skill) string { return fill(s.Body, variables(s, Place{})) }

func fill(text string, values map[string]string) string {
	for name, value := range values {
		text = strings.ReplaceAll(text, "${"+name+"}", value)
	}
	return text
}

// Rules fills in a list's variables, and leaves out what is then no rule. The skill may be nil.
func Rules(list gate.Verdict, entries []string, s *catalog.Skill, at Place) (rules []string) {
	values := variables(s, at)
	for _, entry := range entries {
		if rule := fill(entry, values); gate.CheckRule(list, rule) == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

// neverAsk are tools that a grant makes no difference to.
var neverAsk = []string{"Read", "Grep", "Glob", "TodoWrite", "AskUserQuestion", "Agent", "Skill", "ToolSearch", "TaskOutput", "TaskStop"}

// Grants lists the allowed-tools that can spare a call its card.
func Grants(s *catalog.Skill) []string {
	return slices.DeleteFunc(slices.Clone(s.Allowed), func(entry string) bool {
		tool, _, _ := strings.Cut(entry, "(")
		return slices.Contains(neverAsk, tool)
	})
}

// Folders are those that a loaded skill makes readable.
func Folders(s *catalog.Skill) (folders []string) {
	if s.Plugin != "" && s.Root != "" {
		folders = append(folders, s.Root)
	}
	if s.Dir != "" && (folders == nil || !folder.Within(s.Dir, s.Root)) {
		folders = append(folders, s.Dir)
	}
	return folders
}

// Programs gives the plugins' bin folders, for PATH. The set may be nil.
func Programs(set *catalog.Set) (bins []string) {
	if set == nil {
		return nil
	}
	for _, plugin := range set.Plugins {
		if plugin.Programs != "" && !strings.Contains(plugin.Programs, ":") {
			bins = append(bins, filepath.Join(plugin.Programs, "bin"))
		}
	}
	return bins
}

// ReadIn gives the folder that a call reads in, if it is one of some, and otherwise nothing.
func ReadIn(folders []string, call gate.Call) string {
	if len(folders) == 0 || !slices.Contains([]string{"Read", "Grep", "Glob"}, call.Tool) {
		return ""
	}
	var in struct {
		File          string `json:"file_path"`
		Path, Pattern string
	}
	_ = json.Unmarshal(call.Input, &in) // the tool has parsed it
	path := cmp.Or(in.File, in.Path)
	if call.Tool == "Glob" && filepath.IsAbs(in.Pattern) {
		path = in.Pattern
	}
	if i := slices.IndexFunc(folders, func(dir string) bool { return folder.Within(filepath.Clean(path), dir) }); i >= 0 {
		return folders[i]
	}
	return ""
}
