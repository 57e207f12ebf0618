package sandbox

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/wilco/wilco/internal/folder"
)

const scratchPrefix = "fresh-"

// scratchParent is beside a Box's temp folder, where its other commands cannot look.
func scratchParent(dirs Dirs) string { return filepath.Dir(filepath.Clean(dirs.Temp)) }

// furnish gives a Fresh command its folders in scratch, and its environment.
func furnish(scratch string, dirs Dirs, c Command) (Dirs, map[string]string, error) {
	dirs.Home, dirs.Temp = filepath.Join(scratch, "home"), filepath.Join(scratch, "tmp")
	err := errors.Join(os.Mkdir(dirs.Home, 0o700), os.Mkdir(dirs.Temp, 0o700))
	if c.Apart {
		dirs.Workspace = filepath.Join(scratch, "empty")
		err = errors.Join(err, os.Mkdir(dirs.Workspace, 0o700))
	}
	env := map[string]string{}
	maps.Copy(env, c.Env)
	for name, content := range c.Files {
		env[name] = filepath.Join(dirs.Home, name)
		if c.Home != "" { // they must not outlast the command
			env[name] = filepath.Join(dirs.Temp, name)
		}
		err = errors.Join(err, os.WriteFile(env[name], []byte(content), 0o600))
	}
	dirs.Home = cmp.Or(c.Home, dirs.Home)
	return dirs, env, err
}

// makeScratch gives a folder for one Fresh command. Until it is removed, a
// shared lock keeps other boxes of the workspace from taking it for a leftover.
func makeScratch(dirs Dirs) (scratch string, remove func(), err error) {
	parent, err := lockParent(dirs, syscall.LOCK_SH)
	if err != nil {
		return "", nil, err
	}
	if scratch, err = os.MkdirTemp(parent.Name(), scratchPrefix); err != nil {
		parent.Close()
		return "", nil, err
	}
	return scratch, func() {
		_ = folder.Remove(scratch)
		parent.Close()
	}, nil
}

func lockParent(dirs Dirs, how int) (*os.File, error) {
	parent, err := os.Open(scratchParent(dirs))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(parent.Fd()), how); err != nil {
		parent.Close()
		return nil, err
	}
	return parent, nil
}

// removeLeftovers clears what a crash left of Fresh commands, secrets included.
func removeLeftovers(dirs Dirs) {
	parent, err := lockParent(dirs, syscall.LOCK_EX|syscall.LOCK_NB)
	if err != nil {
		return
	}
	defer parent.Close()
	entries, _ := parent.ReadDir(0)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), scratchPrefix) {
			_ = folder.Remove(filepath.Join(scratchParent(dirs), entry.Name()))
		}
	}
}
