package catalog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// privateFolders keep keys and conversations beside what Wilco reads.
	privateFolders = []string{"/.claude", "/.pi", "/.pi/agent", "/.ssh", "/.aws", "/.config"}
	// privateFiles mark a folder as holding someone's credentials.
	privateFiles = []string{
		".credentials.json", ".claude.json", ".claude/.credentials.json", ".pi/agent/auth.json", "agent/auth.json",
		".ssh", ".aws", ".netrc", ".env", "wilco.yaml",
	}
)

// shareable gives the real path of a folder that sandboxes may be shown.
func (r *reader) shareable(name string) (string, error) {
	if r.real == "" {
		return "", nil
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(r.real, name))
	if err != nil {
		return "", unreadable(err)
	}
	home, _ := os.UserHomeDir()
	if home, _ = filepath.EvalSymlinks(home); dir == "/" || within(dir, home) {
		return "", errors.New("a home folder is never shown to a sandbox; give it a folder of its own")
	}
	if slices.ContainsFunc(privateFolders, func(end string) bool { return strings.HasSuffix(dir, end) || strings.HasSuffix(r.absolute(name), end) }) {
		return "", fmt.Errorf("%s may hold credentials, so it is never shown to a sandbox; give it a folder of its own", filepath.Base(dir))
	}
	if r.source != Folder { // a copy of what was published or committed
		return dir, nil
	}
	contents, err := os.ReadDir(dir)
	if err != nil {
		return "", unreadable(err)
	}
	for _, file := range privateFiles {
		if first, _, _ := strings.Cut(file, "/"); listing(contents).has(first) && exists(filepath.Join(dir, file)) {
			return "", fmt.Errorf("its folder holds %s, so it is not shown to a sandbox; move that elsewhere", file)
		}
	}
	return dir, nil
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}
