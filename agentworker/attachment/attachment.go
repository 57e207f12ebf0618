// Package attachment puts the files that people send in a workspace.
package attachment

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

const folder = "attachments"

var unsafeInName = lazyre.New(`[^\pL\pN._-]+`)

// SafeName leaves no path, and no hidden file that a program would obey.
func SafeName(name string) string {
	runes := []rune(unsafeInName.ReplaceAllString(name, "_"))
	if name = strings.TrimLeft(string(runes[max(0, len(runes)-60):]), ".-"); name == "" {
		return "file"
	}
	return name
}

// Write never replaces a file, and finds its own again after a crash.
func Write(dir, name string, data []byte) (string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	_ = root.Mkdir(folder, 0o755)
	if info, err := root.Lstat(folder); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%q in the workspace is not a folder", folder)
	}
	name = SafeName(name)
	for n, candidate := 2, name; ; n, candidate = n+1, fmt.Sprintf("%d-%s", n, name) {
		target := path.Join(folder, candidate)
		info, err := root.Lstat(target)
		if errors.Is(err, fs.ErrNotExist) {
			return target, root.WriteFile(target, data, 0o644)
		} else if err != nil {
			return "", err
		}
		if info.Mode().IsRegular() && info.Size() == int64(len(data)) {
			if existing, err := root.ReadFile(target); err == nil && slices.Equal(existing, data) {
				return target, nil
			}
		}
	}
}
