package catalog

// Found is what a search came to. A file that it met and did not load is in Notes.
type Found struct {
	Agents []Entry `json:"agents,omitempty"` // a later one replaces an earlier of the same name
	Notes  []Note  `json:"notes,omitempty"`

	Workflows []Workflow `json:"workflows,omitempty"`

	Skills          []*Skill         `json:"-"`
	Servers         []Server         `json:"-"`
	Hooks           []Hook           `json:"-"`
	Extensions      []Extension      `json:"-"`
	LanguageServers []LanguageServer `json:"-"`
	Plugins         []Plugin         `json:"-"`
	Configs         []Config         `json:"-"`
}

// Count gives the number of things that can be used.
func (f Found) Count() int {
	return len(f.Agents) + len(f.Workflows) + len(f.Skills) + len(f.Servers) + len(f.Hooks) + len(f.Extensions) + len(f.LanguageServers)
}

// Entry is an agent and its file.
type Entry struct {
	Path  string `json:"path"`
	Agent *Agent `json:"agent"`
	// Label and Written are its name and tools as the file gives them.
	Label   string   `json:"-"`
	Written []string `json:"-"`
}

// Config is a JSON file that was read.
type Config struct {
	Path  string
	Kind  string   // plugin, marketplace, installed_plugins, settings, mcp, lsp or hooks
	Names []string // its own, or those of its plugins, servers or events
	Model string   // in settings
}

func (r *reader) record(name, kind string, names ...string) {
	if r.wants(name) {
		r.found.Configs = append(r.found.Configs, Config{Path: r.shown(r.absolute(name)), Kind: kind, Names: names})
	}
}
