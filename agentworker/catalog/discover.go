package catalog

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// part is a file or folder with a known name, and how it is read.
type part struct {
	name string
	read func(*reader, string)
}

// projectParts are what a project may have. A later one wins.
func projectParts() []part {
	return []part{
		{".mcp.json", (*reader).readServers},
		{".lsp.json", (*reader).readLanguageServers},
		{".agents", (*reader).readSharedFolder},
		{".claude", (*reader).readClaudeFolder},
		{".pi", (*reader).readPiFolder},
		{".wilco/extensions", (*reader).readExtensions},
	}
}

// kindFolders each hold one kind of thing.
func kindFolders() []part {
	return []part{
		{"agents", (*reader).readAgents},
		{"prompts", (*reader).readCommands},
		{"commands", (*reader).readCommands},
		{"skills", (*reader).readSkills},
		{"workflows", (*reader).readWorkflows},
		{"extensions", (*reader).readExtensions},
	}
}

func only(parts []part, names ...string) []part {
	return slices.DeleteFunc(parts, func(p part) bool { return !slices.Contains(names, p.name) })
}

func (r *reader) readParts(dir string, parts []part) {
	for _, p := range parts {
		if name := path.Join(dir, p.name); r.has(name) {
			p.read(r, name)
		}
	}
}

func (r *reader) readSharedFolder(dir string) {
	r.readSharedAgents(dir)
	r.readParts(dir, only(kindFolders(), "prompts", "commands", "skills"))
}

func (r *reader) readClaudeFolder(dir string) {
	r.readParts(dir, kindFolders())
	r.readParts(dir, only(projectParts(), ".mcp.json", ".lsp.json"))
	r.readSettings(dir)
	if name := path.Join(dir, hooksFile); r.has(name) && r.take(name) {
		r.skip(name, errors.New("only a plugin has such a file; put its hooks in settings.json"))
	}
}

// readPiFolder reads a project's .pi, or the ~/.pi that has the same below agent/.
func (r *reader) readPiFolder(dir string) {
	for _, dir := range []string{path.Join(dir, "agent"), dir} {
		r.readParts(dir, append(only(kindFolders(), "agents", "prompts", "commands", "skills", "workflows"), part{"extensions", (*reader).refusePiExtensions}))
	}
}

// ReadProject reads what a project keeps in .claude, .pi, .agents, .wilco,
// .mcp.json and .lsp.json. Links may not lead out of dir, which becomes every
// Origin.Root. Paths in the result start with label.
func ReadProject(dir, label string, source Source) Found {
	s := newSearch(dir, label, source)
	if err := s.confined(s.top, func(r *reader) {
		r.root, _ = r.shareable(".") // or else nothing is shown
		r.readParts(".", projectParts())
	}); err != nil {
		return Found{Notes: []Note{{label, err.Error(), true}}}
	}
	return s.found
}

// ReadPath reads what a path under catalog: brings: a plugin, a marketplace, a
// project, a folder like ~/.claude or ~/.pi, or any number of those and of loose
// files. Paths in the result start with label.
func ReadPath(name, label string) Found {
	s := newSearch(name, label, Folder)
	s.readTop(func(r *reader, start string) {
		r.walk(start, func(dir string, contents listing) bool { return !r.readLayout(dir, contents) }, r.readLoose)
	})
	return s.found
}

// readTop calls read with a reader and the name that the top of the search has in it.
func (s *search) readTop(read func(r *reader, start string)) {
	r, start := s.open(s.top), "."
	if info, err := fs.Stat(r.fsys, "."); err != nil || !info.IsDir() {
		r, start = s.open(filepath.Dir(s.top)), filepath.Base(s.top)
	}
	if _, err := fs.Stat(r.fsys, start); err != nil {
		r.skip(start, unreadable(err))
		return
	}
	read(r, start)
	r.parsePages()
	if start != "." && !s.taken[s.top] && len(s.found.Notes) == 0 {
		r.skip(start, errUnknownFile)
	}
}

// packageIn tells whether a folder says that it is a marketplace, a plugin, or both.
func (r *reader) packageIn(dir string, contents listing) (marketplace, plugin bool) {
	if contents.has(".claude-plugin") {
		marketplace, plugin = r.has(path.Join(dir, marketplaceFile)), r.has(path.Join(dir, manifestFile))
	}
	// Only a plugin has hooks/hooks.json, though people also put one in ~/.claude.
	return marketplace, plugin || !marketplace && contents.has("hooks") && r.has(path.Join(dir, hooksFile)) && filepath.Base(r.absolute(dir)) != ".claude"
}

// readPackage reads a folder that is a marketplace or a plugin, and reports whether it was.
func (r *reader) readPackage(dir string, contents listing) bool {
	marketplace, plugin := r.packageIn(dir, contents)
	if marketplace {
		r.readMarketplace(dir)
	}
	if absolute := r.absolute(dir); plugin && !r.taken[absolute+"/"] {
		r.readPlugin(absolute, nil, false)
	} else if marketplace && !r.taken[absolute+"/"] && !r.survey {
		for _, p := range slices.Concat(kindFolders(), projectParts()) {
			if name := path.Join(dir, p.name); r.has(name) && !r.taken[r.absolute(name)+"/"] {
				r.skip(name, errors.New("of a marketplace, only the plugins that it lists are read"))
			}
		}
	}
	return marketplace || plugin
}

// readLayout reads a folder whose layout is known, and reports whether it was.
func (r *reader) readLayout(dir string, contents listing) bool {
	if r.readPackage(dir, contents) {
		return true
	}
	absolute := r.absolute(dir)
	base := filepath.Base(absolute)
	present := func(p part) bool {
		first, _, _ := strings.Cut(p.name, "/")
		return contents.has(first) && r.has(path.Join(dir, p.name))
	}
	var read func(*reader)
	switch kind := slices.IndexFunc(kindFolders(), func(p part) bool { return p.name == base }); {
	case base == ".pi", strings.HasSuffix(absolute, "/.pi/agent"), present(part{name: "agent/agents"}):
		read = func(r *reader) { r.readPiFolder(".") }
	case base == ".agents":
		read = func(r *reader) { r.readSharedFolder(".") }
	case base != ".claude" && contents.skillFile() != "" && !slices.ContainsFunc(append(projectParts(), part{name: "skills"}, part{name: "commands"}), present):
		return !r.unlessSkill(dir, contents)
	case kind >= 0 && (base == "agents" || base == "commands" || !slices.ContainsFunc(kindFolders(), present)):
		read = func(r *reader) { kindFolders()[kind].read(r, ".") }
	case base == ".claude", slices.ContainsFunc(slices.Concat(kindFolders(), projectParts(), []part{{name: "settings.json"}, {name: installedFile}}), present):
		read = (*reader).readTeamFolder
	default:
		return false
	}
	inner := r.open(absolute)
	programs := len(r.found.Hooks) + len(r.found.Servers)
	var withheld error
	inner.root, withheld = inner.shareable(".")
	if read(inner); withheld != nil && base != ".claude" && len(r.found.Hooks)+len(r.found.Servers) > programs {
		r.remark(dir, "its hooks and servers can use none of its files but those in hooks/: "+withheld.Error())
	}
	r.parsePages()
	inner.parsePages()
	return true
}

// readTeamFolder reads a folder that is laid out like ~/.claude, like a project, or like both.
func (r *reader) readTeamFolder() {
	r.readClaudeFolder(".")
	r.readParts(".", projectParts())
	// Whatever else a project or a home holds is not meant for Wilco.
	foreign := filepath.Base(r.dir) == ".claude" || slices.ContainsFunc(only(projectParts(), ".agents", ".claude", ".pi"), func(p part) bool { return r.has(p.name) })
	tidy := foreign || r.has("agents") // otherwise it may be a folder of agents that has gained some other kind
	r.walk(".", func(dir string, contents listing) bool {
		marketplace, plugin := r.packageIn(dir, contents)
		switch {
		case dir == ".":
			tidy = !r.unlessSkill(dir, contents) || tidy
			return true
		case strings.HasPrefix(path.Base(dir), "."), dir == "plugins" && r.has(installedFile),
			slices.ContainsFunc(kindFolders(), func(p part) bool { return p.name == dir }):
			return false
		case foreign && (marketplace || plugin):
			r.skip(dir, errors.New("a plugin in a project or in .claude is not read; list its own folder under catalog: too"))
			return false
		}
		return !r.readPackage(dir, contents) && (dir == "plugins" || !tidy && r.unlessSkill(dir, contents))
	}, func(file string) {
		if tidy {
			r.addPage(file, asMisplaced, "")
		} else {
			r.readLoose(file)
		}
	})
}
