// Package folder has what path/filepath and os lack for folders.
package folder

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Within reports whether path is dir or lies under it, by their names alone. Both are clean and absolute.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// Exists reports whether anything has a name, be it a broken link.
func Exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// Remove is os.RemoveAll that also removes folders without write permission,
// such as Go's module cache.
func Remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
