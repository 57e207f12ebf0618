package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Other commands can rearrange the workspace while this runs. So all of it goes
// by descriptors, and none of it follows a link.

// cover lays an empty folder, or a file that cannot be opened, over a path of the workspace.
func (b *builder) cover(path string) {
	fd, err := unix.Openat2(unix.AT_FDCWD, newRoot+path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ENOENT) {
		return
	} else if b.check("cover", path, err); err != nil {
		return
	}
	defer unix.Close(fd)
	target := newRoot + "/proc/self/fd/" + strconv.Itoa(fd)
	if info, err := os.Stat(target); err == nil && info.IsDir() {
		b.check("cover", path, unix.Mount("tmpfs", target, "tmpfs", unix.MS_RDONLY, "mode=755"))
	} else {
		b.check("cover", path, unix.Mount(closedFile, target, "", unix.MS_BIND, ""))
	}
}

// closedFile lies outside the new root, and nobody without capabilities may open it.
const closedFile = "/closed"

func (b *builder) coverAll(spec Spec) {
	if len(spec.Covered) > 0 {
		b.check("create", closedFile, os.WriteFile(closedFile, nil, 0))
	}
	for _, rel := range spec.Covered {
		b.cover(spec.Dir + "/" + rel)
	}
}

// grantAround lets a command read all of a folder but the covered paths in it.
// Landlock can only allow, so a folder that holds one is allowed entry by entry.
func grantAround(ruleset uintptr, above int, name string, covered []string) error {
	fd, err := unix.Openat(above, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	below := map[string][]string{}
	for _, rel := range covered {
		entry, rest, _ := strings.Cut(rel, "/")
		below[entry] = append(below[entry], rest)
	}
	entries, err := dir.Readdirnames(-1)
	for _, entry := range entries {
		if rest := below[entry]; rest == nil {
			err = errors.Join(err, addRule(ruleset, fd, entry, accessRead))
		} else if rest[0] != "" {
			err = errors.Join(err, grantAround(ruleset, fd, entry, rest))
		}
	}
	return err
}
