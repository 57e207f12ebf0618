package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/folder"
)

const installedFile = "plugins/installed_plugins.json"

// installation is a record of installed_plugins.json. Version 1 has one for a plugin, and version 2 a list.
type installation struct {
	Scope   string `json:"scope"`
	Path    string `json:"installPath"`
	Project string `json:"projectPath"`
}

// readInstalled reads the plugins that Claude Code has installed. Known says
// that the settings which turn them on and off could be read.
func (r *reader) readInstalled(name string, enabled map[string]bool, known bool) {
	var file struct {
		Plugins object `json:"plugins"`
	}
	if !r.takeJSON(name, &file) {
		return
	}
	r.record(name, "installed_plugins", file.Plugins.keys()...)
	if !known {
		r.skip(name, errors.New("the settings that say which plugins are on cannot be read"))
		return
	}
	home, markets := r.absolute(path.Dir(name)), map[string]*Marketplace{}
	for _, id := range file.Plugins.keys() {
		plugin, market, _ := strings.Cut(id, "@")
		if _, ok := markets[market]; !ok && filepath.IsLocal(market) {
			markets[market], _ = ReadMarketplace(filepath.Join(home, "marketplaces", market)) // most plugins need nothing from it
		}
		dir, err := installedAt(file.Plugins[id], home)
		entry := &MarketplaceEntry{Name: plugin, Strict: true}
		if m := markets[market]; m != nil {
			entry = cmp.Or(m.Entry(plugin), entry)
		}
		on, said := enabled[id]
		switch {
		case said && !on:
			err = errors.New("enabledPlugins turns it off")
		case err == nil && r.survey: // which comes to it anyway, if it is wanted
			continue
		case err == nil:
			r.readPlugin(dir, entry, !said)
			continue
		}
		r.remark(name, fmt.Sprintf("the plugin %.100q is left out: %v", id, err))
	}
}

// installedAt gives the folder of the record that applies. Home is the folder of the file.
func installedAt(data json.RawMessage, home string) (string, error) {
	var records []installation
	for _, item := range items(data) {
		var record installation
		if err := decode(item, &record); err != nil {
			return "", err
		}
		records = append(records, record)
	}
	project := filepath.Dir(filepath.Dir(home))
	i := slices.IndexFunc(records, func(record installation) bool { return filepath.Clean(record.Project) == project })
	if i < 0 {
		i = slices.IndexFunc(records, func(record installation) bool { return record.Scope != "project" && record.Scope != "local" })
	}
	if i < 0 {
		return "", errors.New("it is installed only for some project; add it with `wilco plugin add`")
	}
	written := strings.ReplaceAll(records[i].Path, `\`, "/")
	dir := written
	for _, mark := range []string{"~/", "$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(written, mark); ok {
			user, _ := os.UserHomeDir() // without one the path stays relative
			dir = filepath.Join(user, rest)
		}
	}
	// A folder that was copied from another machine or user has its plugins with it.
	if _, rest, ok := strings.Cut("/"+written, "/plugins/"); ok && filepath.IsLocal(rest) && folder.Exists(filepath.Join(home, rest)) {
		return filepath.Join(home, rest), nil
	} else if !filepath.IsAbs(dir) || !folder.Exists(dir) {
		return "", fmt.Errorf("its installPath, %.200q, does not exist; install it again, or add it with `wilco plugin add`", records[i].Path)
	}
	return filepath.Clean(dir), nil
}
