package catalog

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/folder"
)

var errUnknownFile = errors.New("it is not a Markdown file, nor any other that Wilco reads by its name and place")

// Survey reads everything at or below a path, wherever it lies, and tells each
// file's kind by the folders above it. Unlike ReadPath, it also goes into
// examples, fixtures and plugins that are turned off, so it is only for listing.
func Survey(name string) Found {
	s := newSearch(name, name, Folder)
	s.survey = true
	if dir := enclosingPlugin(s.top); dir != "" {
		s.readPlugin(dir, nil, false)
	}
	s.readTop(func(r *reader, start string) {
		var skills []string // the folders of those that the walk is in
		r.walk(start, func(dir string, contents listing) bool {
			if absolute := r.absolute(dir); !r.readPackage(dir, contents) && !r.taken[absolute+"/"] && isBarePlugin(absolute) {
				r.readPlugin(absolute, nil, false)
			}
			if skills = slices.DeleteFunc(skills, func(skill string) bool { return !folder.Within(r.absolute(dir), skill) }); contents.skillFile() != "" {
				skills = append(skills, r.absolute(dir))
			}
			return true
		}, func(file string) {
			as, _ := roleOf(r.absolute(file))
			inSkill := slices.ContainsFunc(skills, func(skill string) bool { return folder.Within(r.absolute(file), skill) })
			if !inSkill || !isMarkdown(file) || as == asSkill || as == asAgent || as == asCommand {
				r.readLoose(file)
			}
		})
	})
	return s.found
}

// isBarePlugin tells a plugin with no manifest by where it lies and what it has.
func isBarePlugin(dir string) bool {
	return strings.HasSuffix(filepath.Dir(dir), "plugins") && !slices.Contains([]string{"cache", "marketplaces"}, filepath.Base(dir)) &&
		slices.ContainsFunc(components(), func(c component) bool { return folder.Exists(filepath.Join(dir, c.usual)) })
}

// enclosingPlugin gives the nearest plugin above a path in its repository, or else nothing.
func enclosingPlugin(name string) string {
	for dir := filepath.Dir(name); dir != name && !folder.Exists(filepath.Join(name, ".git")); name, dir = dir, filepath.Dir(dir) {
		if filepath.Base(dir) == ".claude" {
			break
		} else if folder.Exists(filepath.Join(dir, manifestFile)) || folder.Exists(filepath.Join(dir, hooksFile)) || isBarePlugin(dir) {
			return dir
		}
	}
	return ""
}

// roleOf tells what a Markdown file is by its absolute path, and gives a command's name.
func roleOf(file string) (role, string) {
	if isSkillFile(file) {
		return asSkill, ""
	}
	parts := strings.Split(file, "/")
	last, chosen := len(parts)-1, -1
	for i := last - 1; i > 0; i-- {
		if !slices.Contains([]string{"agents", ".agents", "commands", "skills", "prompts"}, parts[i]) {
			if parts[i] == ".claude" || parts[i] == ".pi" || parts[i] == "plugins" && i < last-1 {
				break // what is above belongs to something else
			}
			continue
		}
		if slices.Contains([]string{".claude", ".pi", ".agents"}, parts[i-1]) || i > 1 && parts[i-2] == ".pi" {
			if chosen = i; parts[i] == "prompts" {
				return asCommand, colons(strings.Join(parts[:i+1], "/"), file)
			}
			break
		}
		// Elsewhere the nearest counts, but commands/agents/ is a group of commands.
		if chosen < 0 && (i == last-1 || parts[i] != "skills" && parts[i] != "prompts") || chosen == i+1 && parts[i] == "commands" && parts[chosen] != "commands" {
			chosen = i
		}
	}
	if chosen < 0 {
		return asAnything, ""
	}
	switch parts[chosen] {
	case "commands":
		return asCommand, colons(strings.Join(parts[:chosen+1], "/"), file)
	case "prompts":
		return asTemplate, ""
	case "skills":
		if chosen == last-1 {
			return asFlatSkill, ""
		}
		return asAttachment, ""
	}
	return asAgent, ""
}

// readLoose reads a file by its name and place.
func (r *reader) readLoose(file string) {
	absolute := r.absolute(file)
	base, parent := filepath.Base(absolute), filepath.Base(filepath.Dir(absolute))
	if r.taken[absolute] {
		return
	}
	alone, atTop := absolute == r.top, folder.Within(r.top, filepath.Dir(filepath.Dir(absolute)))
	switch grandparent := filepath.Base(filepath.Dir(filepath.Dir(absolute))); {
	case isMarkdown(file):
		as, name := roleOf(absolute)
		if as == asTemplate && alone {
			as = asCommand
		}
		r.addPage(file, as, name)
	case !r.survey:
	case base == ".mcp.json":
		r.readServers(file)
	case base == ".lsp.json":
		r.readLanguageServers(file)
	case base == "hooks.json" && (alone || parent == "hooks"):
		r.readHooks(file)
	case base == path.Base(marketplaceFile) && parent == path.Dir(marketplaceFile):
		r.open(filepath.Dir(filepath.Dir(absolute))).readMarketplace(".")
	case base == path.Base(installedFile) && parent == path.Dir(installedFile):
		r.open(filepath.Dir(filepath.Dir(absolute))).readSettings(".")
	case (base == "settings.json" || base == "settings.local.json") && (alone || parent == ".claude" || filepath.Dir(absolute) == r.top):
		r.readSettings(path.Dir(file))
	case parent == "workflows" && (alone || grandparent == ".claude" || atTop):
		r.readWorkflows(file)
	case parent == "extensions" && (grandparent == ".pi" || grandparent == "agent"):
		r.refusePiExtensions(file)
	case parent == "extensions" && (alone || grandparent == ".wilco" || grandparent == ".claude" || atTop):
		r.readExtensions(file)
	}
}

// NotLoaded notes the agents, skills and commands of a folder's survey that listing it under catalog: would not load.
func NotLoaded(surveyed Found, dir string) []Note {
	loaded := map[string]bool{}
	for _, line := range ReadPath(dir, dir).lines() {
		loaded[line.Path] = true
	}
	left := slices.DeleteFunc(surveyed.lines(), func(line line) bool { return loaded[line.Path] })
	if len(left) == 0 {
		return nil
	}
	return []Note{{Path: dir, Text: fmt.Sprintf("listing this folder under catalog: would leave out %d of these, such as %s; list their own folders too", len(left), left[0].Path)}}
}
