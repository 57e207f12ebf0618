package catalog

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/clip"
)

// switches are the keys of a settings file that turn other things on and off.
type switches struct {
	NoHooks         bool            `json:"disableAllHooks"`
	DisabledServers []string        `json:"disabledMcpjsonServers"`
	Plugins         map[string]bool `json:"enabledPlugins"`
}

// heededKeys are those of a settings file that need no remark.
var heededKeys = []string{"$schema", "hooks", "permissions", "disableAllHooks", "disabledMcpjsonServers", "enabledPlugins", "enabledMcpjsonServers", "enableAllProjectMcpServers"}

// readSettings reads the settings files of a folder such as .claude, and the plugins installed there.
func (r *reader) readSettings(dir string) {
	all, names := switches{Plugins: map[string]bool{}}, []string{path.Join(dir, "settings.json"), path.Join(dir, "settings.local.json")}
	hooksBefore, root := len(r.found.Hooks), r.root
	if root == "" && r.has(path.Join(dir, "hooks")) {
		r.root, _ = r.shareable(path.Join(dir, "hooks")) // or else nothing is shown
	}
	known := true
	for _, name := range names {
		var file object
		if r.takeJSON(name, &file) {
			known = r.addSettings(name, file, &all) && known
		} else if r.has(name) && r.wants(name) {
			known = false
		}
	}
	if r.root = root; all.NoHooks && len(r.found.Hooks) > hooksBefore {
		r.found.Hooks = r.found.Hooks[:hooksBefore]
		r.remark(names[0], "its hooks are left out, as disableAllHooks is set")
	}
	shared := r.shown(r.absolute(path.Join(dir, "..", ".mcp.json")))
	r.found.Servers = slices.DeleteFunc(r.found.Servers, func(s Server) bool {
		off := s.Path == shared && slices.Contains(all.DisabledServers, s.Name)
		if off {
			r.found.Notes = append(r.found.Notes, Note{Path: s.Path, Text: "the server " + s.Name + " is left out, as disabledMcpjsonServers names it"})
		}
		return off
	})
	if installed := path.Join(dir, installedFile); r.has(installed) && r.source == Folder {
		r.readInstalled(installed, all.Plugins, known)
	} else if slices.Contains(slices.Collect(maps.Values(all.Plugins)), true) {
		r.remark(names[0], "enabledPlugins installs nothing; an admin adds each with `wilco plugin add`")
	}
}

// addSettings lays a file's switches over all, and reports whether they could be read.
func (r *reader) addSettings(name string, file object, all *switches) bool {
	var model scalar
	_ = json.Unmarshal(file["model"], &model) // it is only reported
	r.found.Configs = append(r.found.Configs, Config{Path: r.shown(r.absolute(name)), Kind: "settings", Model: string(model)})
	if hooks, ok := file["hooks"]; ok {
		r.addHooks(name, object{"hooks": hooks})
	}
	var remarks []string
	whole, _ := json.Marshal(file) // it has just been decoded
	earlier := slices.Clone(all.DisabledServers)
	err := decode(whole, all)
	if all.DisabledServers = slices.Concat(earlier, all.DisabledServers); err != nil {
		remarks = append(remarks, err.Error())
	}
	var rules struct{ Allow, Ask, Deny []json.RawMessage }
	applied := r.source == Repository && name == ".claude/settings.json"
	if data := file["permissions"]; data != nil && !applied && (decode(data, &rules) != nil || len(rules.Allow)+len(rules.Ask)+len(rules.Deny) > 0) {
		remarks = append(remarks, "its permission rules are not applied, deny rules included; copy them under permissions: in wilco.yaml")
	}
	if unused := slices.DeleteFunc(file.keys(), func(key string) bool { return slices.Contains(heededKeys, key) }); len(unused) > 0 {
		remarks = append(remarks, "these keys are not used: "+clip.Fit(strings.Join(unused, ", "), 300))
	}
	r.remark(name, remarks...)
	return err == nil
}
