package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/folder"
)

const marketplaceFile = ".claude-plugin/marketplace.json"

// Marketplace is a list of plugins and where to get them.
type Marketplace struct {
	Name    string
	Plugins []*MarketplaceEntry
	Renames map[string]string // a plugin's present name, by an old one
}

// MarketplaceEntry is one plugin of a marketplace. It can be stored as JSON.
type MarketplaceEntry struct {
	Name        string       `json:"name"`
	Description string       `json:"description,omitempty"`
	Version     string       `json:"version,omitempty"`
	Source      PluginSource `json:"source"`
	// Strict says that the entry adds to the plugin's manifest. Otherwise it stands in for it.
	Strict bool `json:"strict"`
	// Manifest is the entry as it was written, which may have any key of a manifest.
	Manifest json.RawMessage `json:"manifest,omitempty"`
	// Problem says why the entry cannot be used, if it cannot.
	Problem string `json:"problem,omitempty"`
}

// PluginSource is where a plugin's files are. Nothing but Path has been checked.
type PluginSource struct {
	// Kind is "path", or as written: github, url, git-subdir, npm, archive or command.
	Kind string `json:"source"`
	// Path is clean, and stays inside the marketplace, or for git-subdir the repository.
	Path    string `json:"path,omitempty"`
	Repo    string `json:"repo,omitempty"`
	URL     string `json:"url,omitempty"`
	Ref     string `json:"ref,omitempty"`
	SHA     string `json:"sha,omitempty"`
	Package string `json:"package,omitempty"`
}

// Entry gives the plugin with a present or former name, whatever its case, or else nil.
func (m *Marketplace) Entry(name string) *MarketplaceEntry {
	for _, name := range []string{name, m.Renames[name]} {
		if i := slices.IndexFunc(m.Plugins, func(e *MarketplaceEntry) bool { return strings.EqualFold(e.Name, name) }); i >= 0 && name != "" {
			return m.Plugins[i]
		}
	}
	return nil
}

// ReadMarketplace reads the .claude-plugin/marketplace.json of a folder. If
// there is none, the error wraps fs.ErrNotExist.
func ReadMarketplace(dir string) (m *Marketplace, err error) {
	s := newSearch(dir, dir, Folder)
	if failure := s.confined(s.top, func(r *reader) { m, err = r.marketplace(marketplaceFile) }); failure != nil {
		err = failure
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", marketplaceFile, err)
	}
	return m, nil
}

func (r *reader) marketplace(name string) (*Marketplace, error) {
	raw, err := r.contents(name)
	if err != nil {
		return nil, err
	}
	return ParseMarketplace(raw)
}

// ParseMarketplace reads a marketplace.json. A faulty entry is kept, with its Problem.
func ParseMarketplace(raw []byte) (*Marketplace, error) {
	var file struct {
		Name     string            `json:"name"`
		Plugins  []json.RawMessage `json:"plugins"`
		Renames  map[string]string `json:"renames"`
		Metadata struct {
			Root string `json:"pluginRoot"`
		} `json:"metadata"`
	}
	if err := parseJSON(raw, &file); err != nil {
		return nil, err
	} else if file.Plugins == nil {
		return nil, errors.New(`it has no list of "plugins"`)
	}
	m := &Marketplace{Name: strings.TrimSpace(file.Name), Renames: file.Renames}
	for _, data := range file.Plugins {
		entry := &MarketplaceEntry{Manifest: data}
		if err := entry.read(file.Metadata.Root); err != nil {
			entry.Problem = err.Error()
		}
		m.Plugins = append(m.Plugins, entry)
	}
	return m, nil
}

func (e *MarketplaceEntry) read(pluginRoot string) error {
	written := struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Version     scalar          `json:"version"`
		Strict      bool            `json:"strict"`
		Source      json.RawMessage `json:"source"`
	}{Strict: true}
	err := decode(e.Manifest, &written)
	e.Name, e.Description, e.Version, e.Strict = strings.TrimSpace(written.Name), written.Description, string(written.Version), written.Strict
	switch {
	case err != nil:
		return err
	case e.Name == "":
		return errors.New("it has no name")
	case json.Unmarshal(written.Source, &e.Source.Path) == nil && e.Source.Path != "":
		if e.Source.Kind = "path"; !strings.HasPrefix(e.Source.Path, ".") && !path.IsAbs(e.Source.Path) {
			e.Source.Path = path.Join(pluginRoot, e.Source.Path)
		}
	case json.Unmarshal(written.Source, &e.Source) != nil || e.Source.Kind == "":
		return errors.New(`its source must be a path such as "./plugins/a", or an object with a "source" of its own`)
	case e.Source.Path == "" && e.Source.Kind != "path":
		return nil
	}
	e.Source.Path, err = inside(e.Source.Path)
	return err
}

// inside cleans a path that must stay in the folder that it starts from.
func inside(written string) (string, error) {
	name := path.Clean(strings.ReplaceAll(strings.TrimSpace(written), `\`, "/"))
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("the path %.100q leads outside; write one that starts with ./ and stays inside", written)
	}
	return name, nil
}

// readMarketplace reads the plugins that a marketplace has in its own folder.
func (r *reader) readMarketplace(dir string) {
	name := path.Join(dir, marketplaceFile)
	m, err := r.marketplace(name)
	if r.take(name); err != nil {
		r.skip(name, err)
		return
	}
	r.record(name, "marketplace", m.Name)
	var remarks, elsewhere []string
	top, _ := filepath.EvalSymlinks(r.absolute(dir)) // its file has just been read
	for _, entry := range m.Plugins {
		place := r.absolute(path.Join(dir, entry.Source.Path))
		switch target, err := filepath.EvalSymlinks(place); {
		case entry.Problem != "":
			remarks = append(remarks, fmt.Sprintf("the plugin %.70q is left out: %s", entry.Name, entry.Problem))
		case entry.Source.Kind != "path" || err != nil || !folder.Within(target, top):
			elsewhere = append(elsewhere, entry.Name)
		default:
			r.readPlugin(place, entry, true)
		}
	}
	if elsewhere != nil {
		remarks = append(remarks, "these plugins are not in its folder, and need `wilco plugin add`: "+clip.Fit(strings.Join(elsewhere, ", "), 300))
	}
	r.remark(name, remarks...)
}
