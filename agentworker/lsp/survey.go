package lsp

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxSurveyed = 1_000_000
	maxDepth    = 100
	// tick is more than a file system's clock takes to move on. A file that
	// changed so lately could change again and keep its stamp.
	tick = 20 * time.Millisecond
)

// Folders of installed packages are large, so only their top levels are looked
// at, which installing changes. These give how many.
var (
	installedInWorkspace = map[string]int{"node_modules": 2, ".venv": 4, "venv": 4}
	installedInHome      = map[string]int{"go/pkg/mod/cache/download": 12, ".config/go": 1, ".cargo/registry/cache": 2, ".local/lib": 3}
)

type stamp struct {
	inode         uint64
	size, changed int64
}

// A survey is what a server may have read, as it was at one time. It covers
// files that git ignores, since generated code often is.
type survey struct {
	files, installed map[string]stamp
	began            time.Time
}

func takeSurvey(ctx context.Context, workspace, home string) (*survey, error) {
	s := &survey{files: map[string]stamp{}, installed: map[string]stamp{}, began: time.Now()}
	top, err := os.Open(workspace)
	if err != nil {
		return nil, err
	}
	if err := s.walk(ctx, top, "", maxDepth, false); err != nil {
		return nil, err
	}
	for name, depth := range installedInHome {
		if dir, err := openFolderIn(home, name); err == nil {
			if err := s.walk(ctx, dir, "~/"+name+"/", depth, true); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func openFolderIn(top, name string) (*os.File, error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
}

// walk follows no links, and closes dir.
func (s *survey) walk(ctx context.Context, dir *os.File, prefix string, depth int, installed bool) error {
	defer dir.Close()
	names, _ := dir.Readdirnames(-1) // what cannot be listed, a server cannot list either
	if len(s.files)+len(s.installed)+len(names) > maxSurveyed {
		return fmt.Errorf("the workspace has over %d files, too many to follow; run the compiler instead", maxSurveyed)
	}
	if prefix != "" && !installed && slices.Contains(names, "CACHEDIR.TAG") {
		return nil
	}
	fd := int(dir.Fd())
	for _, name := range names {
		var st unix.Stat_t
		if name == ".git" || name == "__pycache__" || unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
			continue
		}
		isDir, now := st.Mode&unix.S_IFMT == unix.S_IFDIR, stamp{st.Ino, st.Size, st.Ctim.Nano()}
		if installed {
			s.installed[prefix+name] = now
		} else if !isDir {
			s.files[prefix+name] = now
		}
		if !isDir || depth == 1 {
			continue
		}
		below, holdsPackages := installedInWorkspace[name]
		if installed || !holdsPackages {
			below = depth - 1
		}
		if sub, err := unix.Openat(fd, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
			if err := s.walk(ctx, os.NewFile(uintptr(sub), name), prefix+name+"/", below, installed || holdsPackages); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// changeKind has the protocol's numbers.
type changeKind int

const (
	created changeKind = 1 + iota
	modified
	deleted
)

func (s *survey) changesTo(next *survey) map[string]changeKind {
	changes, unsure := map[string]changeKind{}, s.began.Add(-tick).UnixNano()
	for name, now := range next.files {
		if old, existed := s.files[name]; !existed {
			changes[name] = created
		} else if old != now || old.changed >= unsure {
			changes[name] = modified
		}
	}
	for name := range s.files {
		if _, exists := next.files[name]; !exists {
			changes[name] = deleted
		}
	}
	return changes
}

func (s *survey) samePackages(next *survey) bool { return maps.Equal(s.installed, next.installed) }

// isProse is true of a file whose content no compiler reads, though it may need the file to be there.
func isProse(name string) bool { return path.Ext(name) == ".md" || path.Ext(name) == ".log" }
