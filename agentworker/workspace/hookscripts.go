package workspace

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
)

// maxHookScripts bounds the files that are kept from outside baseFolders.
const maxHookScripts = 32

// hookScripts keeps the programs that the settings' hooks name elsewhere in the
// project, such as scripts/guard.sh, since a hook never runs the working copy.
func (p *basePacker) hookScripts() {
	i := slices.IndexFunc(p.files, func(f baseFile) bool { return f.name == settingsFile })
	if i < 0 {
		return
	}
	var settings struct {
		Hooks map[string][]struct {
			Hooks []struct {
				Command string
				Args    []string
			}
		}
	}
	_ = json.Unmarshal(bytes.TrimPrefix(p.files[i].data, []byte("\uFEFF")), &settings) // the catalog reports what is wrong
	var names []string
	for _, groups := range settings.Hooks {
		for _, group := range groups {
			for _, hook := range group.Hooks {
				names = append(names, pathsIn(hook.Command+" "+strings.Join(hook.Args, " "))...)
			}
		}
	}
	slices.Sort(names)
	room := maxHookScripts
	for _, name := range slices.Compact(names) {
		info, err := p.root.Lstat(name)
		if err == nil && room > 0 && isProgram(info) && !slices.ContainsFunc(p.files, func(f baseFile) bool { return f.name == name || strings.HasPrefix(name, f.name) && f.refused != "" }) {
			p.file(name, info)
			room--
		}
	}
}

// pathsIn gives the words of a command that could be paths from the project's top.
func pathsIn(command string) (names []string) {
	for word := range strings.FieldsFuncSeq(command, func(c rune) bool { return strings.ContainsRune(" \t\r\n\"'`;&|<>(){}=", c) }) {
		if name := path.Clean(strings.TrimPrefix(strings.TrimPrefix(word, "$CLAUDE_PROJECT_DIR"), "/")); fs.ValidPath(name) {
			names = append(names, name)
		}
	}
	return names
}

func isProgram(info fs.FileInfo) bool {
	return info.Mode().IsRegular() && (info.Mode()&0o100 != 0 || catalog.IsScriptName(info.Name()))
}
