package catalog

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

//go:embed bundled/*.md
var bundled embed.FS

// BundledAgents gives the agents that come with Wilco.
var BundledAgents = sync.OnceValue(func() *Set {
	r := &reader{search: newSearch("/", ".", Bundled), fsys: bundled, dir: "/"}
	r.readAgents("bundled")
	r.parsePages()
	return new(Set).With(r.found)
})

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
