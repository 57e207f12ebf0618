package catalog

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Found is what a search came to. Every Markdown file that it met is in Agents
// or in Notes.
type Found struct {
	Agents []Entry `json:"agents,omitempty"` // a later one replaces an earlier of the same name
	Notes  []Note  `json:"notes,omitempty"`

	Workflows []Workflow `json:"workflows,omitempty"`

	Skills          []*Skill         `json:"-"`
	Servers         []Server         `json:"-"`
	Hooks           []Hook           `json:"-"`
	Extensions      []Extension      `json:"-"`
	LanguageServers []LanguageServer `json:"-"`
}

// Entry is an agent and its file.
type Entry struct {
	Path    string   `json:"path"`
	Agent   *Agent   `json:"agent"`
	Written []string `json:"-"` // its tools, as the file spells them
}

//go:embed bundled/*.md
var bundled embed.FS

// BundledAgents gives the agents that come with Wilco.
var BundledAgents = sync.OnceValue(func() *Set {
	return new(Set).With(search(bundled, []string{"bundled"}, Bundled, "."))
})

// repositoryFolders are where a project keeps agents. A later one wins.
var repositoryFolders = []string{".agents", ".claude/agents", ".pi/agents"}

// ReadRepository reads a project's agents.
func ReadRepository(fsys fs.FS) Found {
	return search(fsys, present(fsys, repositoryFolders...), Repository, ".").withWorkflows(fsys, ".", ".claude/workflows")
}

// ReadPath reads one file, a folder of agents, or the agents of a folder that
// is laid out like a project, a plugin, ~/.claude or ~/.pi. Paths in the result
// start with label.
func ReadPath(name, label string) Found {
	name, err := filepath.Abs(name)
	if info, missing := os.Stat(name); err != nil || missing != nil || !info.IsDir() {
		if missing == nil && !isMarkdown(name) {
			return Found{Notes: []Note{{label, "it is not a Markdown file", true}}}
		}
		return search(os.DirFS(filepath.Dir(name)), []string{filepath.Base(name)}, Folder, path.Dir(label))
	}
	fsys := os.DirFS(name)
	folders := present(fsys, append([]string{"agents", "agent/agents"}, repositoryFolders...)...)
	switch base := filepath.Base(name); {
	case base == "agents", folders == nil && base != ".claude" && base != ".pi": // a home also holds plugins that are turned off
		folders = []string{"."}
	case folders != nil:
		found := search(fsys, folders, Folder, label)
		found.Notes = append(found.Notes, strays(fsys, label, folders[0])...)
		return found.withWorkflows(fsys, label, "workflows", ".claude/workflows")
	}
	return search(fsys, folders, Folder, label).withWorkflows(fsys, label, "workflows", ".claude/workflows")
}

// strays notes the agents that lie beside the folder where they belong.
func strays(fsys fs.FS, label, belong string) (notes []Note) {
	for _, file := range Walk(fsys, ".", func(dir string) bool { return dir != "." }) {
		if _, _, err := file.agent(Folder); err == nil {
			notes = append(notes, Note{path.Join(label, file.Path), "agents are read from " + belong + " here; move it there", true})
		}
	}
	return notes
}

func present(fsys fs.FS, folders ...string) (found []string) {
	for _, folder := range folders {
		if _, err := fs.Lstat(fsys, folder); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			found = append(found, folder)
		}
	}
	return found
}

// otherKinds are the folders that hold skills and commands, beside agents.
var otherKinds = []string{"skills", "commands", "prompts"}

// search names files as if fsys were the folder label.
func search(fsys fs.FS, folders []string, source Source, label string) (found Found) {
	definedIn := map[string]string{}
	for _, folder := range folders {
		leave := func(dir string) bool {
			other := slices.Contains(otherKinds, path.Base(dir)) && !slices.Contains(strings.Split(path.Base(label)+"/"+dir, "/"), "agents")
			if other {
				found.Notes = append(found.Notes, Note{path.Join(label, dir), "it holds " + path.Base(dir) + ", not agents", true})
			}
			return other
		}
		for _, file := range Walk(fsys, folder, leave) {
			name := path.Join(label, file.Path)
			a, remarks, err := file.agent(source)
			if err != nil {
				found.Notes = append(found.Notes, Note{name, err.Error(), true})
				continue
			}
			if remarks != nil {
				found.Notes = append(found.Notes, Note{Path: name, Text: strings.Join(remarks[:min(len(remarks), 10)], "; ")})
			}
			if earlier, ok := definedIn[fold(a.Name)]; ok {
				found.Notes = append(found.Notes, Note{Path: earlier, Text: "it is replaced by " + name + ", which has the same name"})
			}
			definedIn[fold(a.Name)] = name
			found.Agents = append(found.Agents, Entry{name, a, file.Field(toolKeys...).Words()})
		}
	}
	return found
}

func (f File) agent(source Source) (*Agent, []string, error) {
	switch {
	case f.Err != nil:
		return nil, nil, f.Err
	case strings.EqualFold(path.Base(f.Path), "SKILL.md"):
		return nil, nil, errors.New("it is a skill, not an agent")
	}
	return ParseAgent(f.Document, source)
}

// Export writes the bundled agents into a folder, and fails rather than replace a file.
func Export(dir string) error {
	files, err := fs.Sub(bundled, "bundled")
	if err != nil {
		return err
	}
	entries, _ := fs.ReadDir(files, ".") // they are in the binary
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if _, err := os.Lstat(name); err == nil {
			return fmt.Errorf("%s already exists, so nothing was written; name another folder", name)
		}
	}
	return os.CopyFS(dir, files)
}
