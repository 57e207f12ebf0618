package catalog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/folder"
	"github.com/wilco/wilco/internal/lazyre"
)

var (
	// privateFolders keep keys and conversations beside what Wilco reads.
	privateFolders = []string{"/.claude", "/.pi", "/.pi/agent", "/.ssh", "/.aws", "/.config"}
	// privateFiles mark a folder as holding someone's credentials.
	privateFiles = []string{
		".credentials.json", ".claude.json", ".claude/.credentials.json", ".pi/agent/auth.json", "agent/auth.json",
		".ssh", ".aws", ".netrc", ".git-credentials", ".env", ".env.local", ".env.production", "wilco.yaml",
	}
	gitPassword = lazyre.New(`(?i)https?://[^/\s]+@|authorization:`)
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
	if dir == "/" || folder.Within(r.home(), dir) {
		return "", errors.New("a home folder is never shown to a sandbox; give it a folder of its own")
	}
	named := r.absolute(name)
	if slices.ContainsFunc(privateFolders, func(end string) bool { return strings.HasSuffix(dir, end) || strings.HasSuffix(named, end) }) {
		return "", fmt.Errorf("%s may hold credentials, so it is never shown to a sandbox; give it a folder of its own", filepath.Base(dir))
	}
	if r.source != Folder { // a copy of what was published or committed
		return dir, nil
	}
	contents, err := os.ReadDir(dir)
	if err != nil {
		return "", unreadable(err)
	}
	if held := credentialsIn(dir, contents); held != "" {
		return "", fmt.Errorf("its folder holds %s, so it is not shown to a sandbox; move that elsewhere", held)
	}
	return dir, nil
}

// credentialsIn names what at the top of a folder looks like someone's credentials, if anything does.
func credentialsIn(dir string, contents listing) string {
	for _, file := range privateFiles {
		if first, _, _ := strings.Cut(file, "/"); contents.has(first) && folder.Exists(filepath.Join(dir, file)) {
			return file
		}
	}
	if contents.has(".git") {
		if info, err := os.Stat(filepath.Join(dir, ".git/config")); err == nil && info.Mode().IsRegular() && info.Size() < maxFileBytes {
			if config, _ := os.ReadFile(filepath.Join(dir, ".git/config")); gitPassword.Match(config) { // what Wilco cannot read, a sandbox cannot
				return "a password in .git/config"
			}
		}
	}
	return ""
}

func realHome() string {
	home, _ := os.UserHomeDir() // there may be none
	resolved, _ := filepath.EvalSymlinks(home)
	return resolved
}
