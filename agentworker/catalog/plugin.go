package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/folder"
	"github.com/wilco/wilco/internal/lazyre"
)

const (
	manifestFile = ".claude-plugin/plugin.json"
	hooksFile    = "hooks/hooks.json"
	rootVariable = "${CLAUDE_PLUGIN_ROOT}"
)

// Plugin is what a plugin says of itself.
type Plugin struct {
	Name        string `json:"name"`
	Version     string `json:"version,omitempty"`
	Description string `json:"description,omitempty"`
	Path        string `json:"path"` // of its folder, for people
	// Options has the defaults of its userConfig.
	Options map[string]string `json:"options,omitempty"`
	// Programs is its folder, if that has a bin folder and a sandbox may be shown it.
	Programs string `json:"-"`
	// Problem says why nothing of it was loaded, if nothing was.
	Problem string `json:"problem,omitempty"`
}

// manifest is a plugin.json, or a marketplace's entry.
type manifest struct {
	Name         string          `json:"name"`
	Version      scalar          `json:"version"`
	Description  string          `json:"description"`
	Enabled      *bool           `json:"defaultEnabled"`
	Options      object          `json:"userConfig"`
	Dependencies json.RawMessage `json:"dependencies"`

	keys object // all of them, for those that name components
}

// component is a kind of thing that a plugin may bring.
type component struct {
	key, usual string // in the manifest, and where it is if that says nothing
	replaces   bool   // the manifest's paths stand in for the usual one
	read       func(*reader, string)
	inline     func(*reader, string, object) []string
}

func components() []component {
	return []component{
		{"agents", "agents", true, (*reader).readAgents, nil},
		{"commands", "commands", true, (*reader).readCommands, (*reader).addCommands},
		{"skills", "skills", false, (*reader).readSkills, nil},
		{"workflows", "workflows", true, (*reader).readWorkflows, nil},
		{"hooks", hooksFile, false, (*reader).readHooks, (*reader).addHooks},
		{"mcpServers", ".mcp.json", false, (*reader).readServers, (*reader).addServers},
		{"lspServers", ".lsp.json", false, (*reader).readLanguageServers, (*reader).addLanguageServers},
	}
}

// ReadPlugin reads a plugin's folder, whose links may not lead out of it. Entry
// is its marketplace's, or nil. With neither that nor a manifest, the end of
// label names the plugin. Paths in the result start with label.
func ReadPlugin(dir, label string, source Source, entry *MarketplaceEntry) (Plugin, Found) {
	s := newSearch(dir, label, source)
	plugin := s.readPlugin(s.top, entry, false)
	return plugin, s.found
}

// readPlugin with optional set leaves out a plugin that is off by default.
func (s *search) readPlugin(dir string, entry *MarketplaceEntry, optional bool) (plugin Plugin) {
	if s.survey && !folder.Within(dir, s.top) && !folder.Within(s.top, dir) {
		return plugin
	}
	s.taken[dir+"/"] = true
	agents, skills := len(s.found.Agents), len(s.found.Skills)
	var err error
	if failure := s.confined(dir, func(r *reader) {
		err = r.readAsPlugin(entry, optional && !s.survey)
		plugin = r.plugin
	}); failure != nil {
		err = failure
	}
	if plugin.Path = s.shown(dir); err != nil {
		plugin.Problem = err.Error()
		s.found.Notes = append(s.found.Notes, Note{plugin.Path, plugin.Problem, true})
		return plugin
	}
	if !s.survey || folder.Within(dir, s.top) {
		s.found.Plugins = append(s.found.Plugins, plugin)
	}
	preferOwn(plugin.Name, s.found.Agents[agents:], s.found.Skills[skills:])
	return plugin
}

func (m *manifest) parse(raw []byte) error {
	return cmp.Or(parseJSON(raw, m), parseJSON(raw, &m.keys))
}

func (r *reader) readManifests(entry *MarketplaceEntry) (own, listed manifest, err error) {
	if r.has(manifestFile) {
		raw, err := r.contents(manifestFile)
		if err == nil {
			err = own.parse(raw)
		}
		if err != nil {
			r.take(manifestFile)
			return own, listed, fmt.Errorf("%s: %w", manifestFile, err)
		}
	}
	if entry == nil {
		return own, listed, nil
	}
	if entry.Manifest != nil {
		if err := listed.parse(entry.Manifest); err != nil {
			return own, listed, fmt.Errorf("its marketplace entry: %w", err)
		}
	}
	listed.Name = entry.Name
	if !entry.Strict && slices.ContainsFunc(components(), func(c component) bool { return own.keys[c.key] != nil }) {
		err = errors.New(`its marketplace entry has "strict": false, yet its manifest names components too; keep them in one place`)
	}
	return own, listed, err
}

func (r *reader) readAsPlugin(entry *MarketplaceEntry, optional bool) error {
	own, listed, err := r.readManifests(entry)
	if err != nil {
		return err
	}
	folder := filepath.Base(r.dir)
	if r.dir == r.top && !r.survey {
		folder = cmp.Or(slug(path.Base(r.label)), folder)
	}
	written := cmp.Or(strings.TrimSpace(own.Name), listed.Name, folder)
	r.plugin = Plugin{
		Name: slug(strings.ReplaceAll(written, ":", " ")), Version: string(cmp.Or(own.Version, listed.Version)),
		Description: cmp.Or(own.Description, listed.Description), Options: defaults(listed.Options, own.Options),
	}
	if r.plugin.Name == "" || len(written) > maxName {
		return fmt.Errorf("%.70q cannot be a plugin's name; use up to %d letters, digits, dots and dashes", written, maxName)
	} else if on := cmp.Or(listed.Enabled, own.Enabled); optional && on != nil && !*on {
		return errors.New("it is off by default; add it with `wilco plugin add`")
	}
	if own.keys != nil && r.take(manifestFile) {
		r.record(manifestFile, "plugin", written)
	}
	if r.root, err = r.shareable("."); err != nil {
		r.remark(".", "its scripts cannot be used: "+err.Error())
	} else if r.has("bin") {
		r.plugin.Programs = r.root
	}
	for _, c := range components() {
		// Several plugins may share a marketplace's own folder, each with some of its skills.
		c.replaces = c.replaces || c.key == "skills" && entry != nil && entry.Source.Kind == "path" && entry.Source.Path == "." && listed.keys[c.key] != nil
		r.readComponent(c, slices.Concat(items(own.keys[c.key]), items(listed.keys[c.key])), entry != nil && c.key == "skills")
	}
	r.walk(".", func(dir string, contents listing) bool { r.unlessSkill(dir, contents); return false }, func(string) {})
	r.readExtensions("extensions")
	r.remarkOnTheRest(own)
	return nil
}

// readComponent with shared set says nothing of the files that a manifest passes over.
func (r *reader) readComponent(c component, declared []json.RawMessage, shared bool) {
	replaced := c.replaces && declared != nil
	if !replaced {
		c.read(r, c.usual)
	}
	where := manifestFile
	if !r.has(where) {
		where = "."
	}
	var remarks, missing []string
	for _, item := range declared {
		var inline object
		if written, ok := pathIn(item); !ok && c.inline != nil && json.Unmarshal(item, &inline) == nil {
			if r.wants(where) {
				c.inline(r, where, inline)
			}
		} else if !ok {
			remarks = append(remarks, c.key+" has an item that is not a path")
		} else {
			switch name, err := inside(strings.Replace(written, rootVariable, ".", 1)); {
			case err != nil:
				remarks = append(remarks, c.key+": "+err.Error())
			case name == path.Dir(c.usual) && name != ".": // the folder of hooks.json
				c.read(r, c.usual)
			case !r.has(name):
				missing = append(missing, name)
			default:
				c.read(r, name)
			}
		}
	}
	if missing != nil {
		remarks = append(remarks, c.key+" names what does not exist: "+clip.Fit(strings.Join(missing, ", "), 300))
	}
	r.remark(where, remarks...)
	if replaced && !shared && !r.survey {
		r.walk(c.usual, everywhere, func(name string) {
			if hasEnding(name, ".md", ".js") && !r.taken[r.absolute(name)] {
				r.skip(name, fmt.Errorf("the plugin lists its %s, and this is not among them", c.key))
			}
		})
	}
}

// pathIn reads a path, which some manifests wrap as {"name": ..., "path": ...}.
func pathIn(item json.RawMessage) (written string, ok bool) {
	var wrapped struct{ Path, File, Source string }
	if json.Unmarshal(item, &written) != nil && json.Unmarshal(item, &wrapped) == nil {
		written = cmp.Or(wrapped.Path, wrapped.File, wrapped.Source)
	}
	return written, written != ""
}

// addCommands reads commands that a manifest names, each with a file or with its text.
func (r *reader) addCommands(where string, entries object) []string {
	for _, name := range entries.keys() {
		var written struct{ Source, Content, Description string }
		err := decode(entries[name], &written)
		if err == nil && written.Source != "" {
			if written.Source, err = inside(written.Source); err == nil {
				r.addPage(written.Source, asCommand, name)
			}
		} else if err == nil {
			var skill *Skill
			if skill, _, err = parseSkill(Document{Body: written.Content}, name, true, r.origin(where)); err == nil {
				skill.Description = cmp.Or(clip.Fit(written.Description, maxDescription), skill.Description)
				r.found.Skills = append(r.found.Skills, skill)
			}
		}
		if err != nil {
			r.remark(where, fmt.Sprintf("the command %.70q is left out: %v", name, err))
		}
	}
	return entries.keys()
}

func (r *reader) remarkOnTheRest(own manifest) {
	var unused []string
	for _, name := range []string{"settings.json", "prompts", "output-styles", "monitors", ".claude"} {
		if r.has(name) {
			unused = append(unused, name)
		}
	}
	for _, key := range []string{"outputStyles", "monitors", "channels"} {
		if own.keys[key] != nil {
			unused = append(unused, key)
		}
	}
	if unused != nil {
		r.remark(".", "these parts of the plugin are not used: "+strings.Join(unused, ", "))
	}
	if len(items(own.Dependencies)) > 0 {
		r.remark(manifestFile, "the plugins that it depends on are not installed with it; add each with `wilco plugin add`")
	}
}

// defaults gives the values of the options that have a plain one.
func defaults(lists ...object) (values map[string]string) {
	plain := map[string]scalar{}
	for _, options := range lists {
		for key, data := range options {
			var option struct{ Default *scalar }
			if json.Unmarshal(data, &option) == nil && option.Default != nil {
				plain[key] = *option.Default
			}
		}
	}
	return textMap(plain)
}

var optionVariable = lazyre.New(`\$\{user_config\.\w+\}`)

// withDefaults writes the defaults of the plugin's options into JSON. Where an admin
// can bind a value they go in as fallbacks, ${user_config.KEY:-default}.
func (p Plugin) withDefaults(entries object, bindable bool) object {
	for name, data := range entries {
		room := maxFileBytes / len(entries)
		entries[name] = optionVariable.ReplaceAllFunc(data, func(variable []byte) []byte {
			open := string(variable[:len(variable)-1])
			value, ok := p.Options[strings.TrimPrefix(open, "${user_config.")]
			if room -= len(value); !ok || room < 0 || bindable && strings.Contains(value, "}") {
				return variable
			} else if bindable {
				value = open + ":-" + value + "}"
			}
			quoted, _ := json.Marshal(value) // strings always encode
			return quoted[1 : len(quoted)-1]
		})
	}
	return entries
}

// preferOwn makes the names by which a plugin's agents and skills refer to each other mean its own.
func preferOwn(plugin string, agents []Entry, skills []*Skill) {
	ownAgents, ownSkills := map[string]string{}, map[string]string{}
	for _, e := range agents {
		ownAgents[fold(e.Agent.Name)] = e.Agent.Name
	}
	for _, skill := range skills {
		ownSkills[fold(skill.Name)] = skill.Name
		skill.Agent = cmp.Or(ownAgents[fold(plugin+":"+skill.Agent)], skill.Agent)
	}
	for _, e := range agents {
		for i, name := range e.Agent.Skills {
			e.Agent.Skills[i] = cmp.Or(ownSkills[fold(plugin+":"+name)], name)
		}
	}
}
