package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	maxCopyBytes = 4 << 30
	maxCopyFiles = 500_000
)

// copyFolder copies files, folders and links, apart from Wilco's data folder
// (the parent of workspaces), its private files under whatever name, and the
// names that usually hold credentials.
func copyFolder(ctx context.Context, from, to, workspaces string, private []string) error {
	var own []fs.FileInfo
	for _, path := range private {
		if info, err := os.Stat(path); err == nil {
			own = append(own, info)
		}
	}
	data, err := os.Stat(filepath.Dir(workspaces))
	if err != nil {
		return err
	}
	ownData := fmt.Errorf("%s holds Wilco's own data; set workspace: or WILCO_DATA_DIR to another folder", from)
	if strings.HasPrefix(from+"/", workspaces+"/") {
		return ownData
	}
	var files, size int64
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%w; let the user that runs Wilco read it, or move it out of the folder", err)
		}
		info, err := entry.Info()
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		isData := os.SameFile(info, data) || path == workspaces
		switch {
		case path == from && isData:
			return ownData
		case path == from:
			return nil
		case entry.IsDir() && (isData || IsPrivate(entry.Name())):
			return fs.SkipDir
		case IsPrivate(entry.Name()), !entry.IsDir() && slices.ContainsFunc(own, func(o fs.FileInfo) bool { return os.SameFile(info, o) }):
			return nil
		}
		files, size = files+1, size+info.Size()
		if files > maxCopyFiles || size > maxCopyBytes {
			return fmt.Errorf("%s holds over %d files or %d GiB; set workspace: to a smaller folder or a git repository", from, maxCopyFiles, maxCopyBytes>>30)
		}
		return copyEntry(path, filepath.Join(to, strings.TrimPrefix(path, from)), info.Mode())
	})
}

// IsPrivate is true of the file names that usually hold credentials.
func IsPrivate(name string) bool {
	name = strings.ToLower(name)
	if strings.HasPrefix(name, ".env.") {
		return !slices.Contains([]string{".example", ".sample", ".template", ".dist"}, filepath.Ext(name))
	}
	return name == ".env" || name == ".git"
}

// copyEntry passes over sockets, pipes and devices.
func copyEntry(from, to string, mode fs.FileMode) error {
	switch mode.Type() {
	case fs.ModeDir:
		return os.Mkdir(to, mode.Perm()|0o700)
	case fs.ModeSymlink:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case 0:
		in, err := os.OpenFile(from, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
		if err != nil {
			return fmt.Errorf("%w; let the user that runs Wilco read it, or move it out of the folder", err)
		}
		defer in.Close()
		out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm()|0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, in)
		return errors.Join(err, out.Close())
	}
	return nil
}
