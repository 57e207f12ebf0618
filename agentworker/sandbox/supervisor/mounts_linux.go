package supervisor

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wilco/wilco/internal/folder"
)

// While the new root is built, the host's lies at hostRoot and the new one at newRoot.
const (
	hostRoot = "/host"
	newRoot  = "/new"
)

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// A builder makes mounts under newRoot and keeps the first error.
type builder struct{ err error }

func (b *builder) check(step, path string, err error) {
	if err != nil && b.err == nil {
		b.err = fmt.Errorf("%s %s: %w", step, path, err)
	}
}

func (b *builder) mount(kind, path string, flags uintptr, options string) {
	b.check("create", path, os.MkdirAll(newRoot+path, 0o755))
	b.check("mount", path, unix.Mount(kind, newRoot+path, kind, flags|unix.MS_NOSUID, options))
}

// bind shows the host's source at path.
func (b *builder) bind(source, path string, attributes uint64) {
	info, err := os.Stat(hostRoot + source)
	b.check("find", source, err)
	if b.err != nil {
		return
	}
	if info.IsDir() {
		b.check("create", path, os.MkdirAll(newRoot+path, 0o755))
	} else if _, err := os.Lstat(newRoot + path); err != nil {
		b.check("create", path, os.MkdirAll(parent(newRoot+path), 0o755))
		b.check("create", path, os.WriteFile(newRoot+path, nil, 0))
	}
	b.check("bind", path, unix.Mount(hostRoot+source, newRoot+path, "", unix.MS_BIND|unix.MS_REC, ""))
	b.check("restrict", path, restrict(newRoot+path, unix.AT_RECURSIVE, attributes|unix.MOUNT_ATTR_NOSUID))
}

// parent stands in for filepath.Dir, whose import would put this package's init behind many others.
func parent(path string) string { return path[:strings.LastIndexByte(path, '/')] }

func restrict(path string, flags uint, attributes uint64) error {
	return unix.MountSetattr(unix.AT_FDCWD, path, flags, &unix.MountAttr{Attr_set: attributes})
}

// buildRoot replaces the file system with one that holds only what spec names.
func buildRoot(spec Spec) error {
	// Any folder will do as a foothold: the pivot uncovers it again.
	const foothold = "/dev"
	for _, step := range []func() error{
		func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
		func() error { return unix.Mount("tmpfs", foothold, "tmpfs", 0, "") },
		func() error { return os.Mkdir(foothold+hostRoot, 0o755) },
		func() error { return unix.PivotRoot(foothold, foothold+hostRoot) },
		func() error { return populate(spec) },
		func() error { return os.Chdir(newRoot) },
		func() error { return unix.PivotRoot(".", ".") },
		func() error { return unix.Unmount(".", unix.MNT_DETACH) },
		func() error { return os.Chdir("/") },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("build the file system: %w", err)
		}
	}
	return nil
}

func populate(spec Spec) error {
	const readOnly = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV
	var b builder
	b.mount("tmpfs", "/", 0, "mode=755")
	b.mount("proc", "/proc", unix.MS_RDONLY|unix.MS_NODEV|unix.MS_NOEXEC, "")
	b.mount("devpts", "/dev/pts", unix.MS_NOEXEC, "ptmxmode=666")
	scratch := fmt.Sprintf("size=%dm", spec.MemoryMiB/4+1)
	b.mount("tmpfs", "/dev/shm", unix.MS_NODEV, scratch)
	for _, device := range devices {
		b.bind(device, device, unix.MOUNT_ATTR_RDONLY)
	}

	writable := spec.writable()
	// Nothing is mounted in a folder that a command can rearrange. So if a path
	// lies under /tmp, that is not the temp folder, and the way down from it is sealed.
	sealed := []string{"/"}
	branches := tmpBranches(slices.Concat(writable, spec.Read, spec.Shown, slices.Collect(maps.Keys(spec.Links))))
	if spec.Temp == "" || len(branches) > 0 {
		b.mount("tmpfs", "/tmp", unix.MS_NODEV, scratch)
	} else {
		b.bind(spec.Temp, "/tmp", unix.MOUNT_ATTR_NODEV)
	}
	for _, path := range branches {
		if info, err := os.Lstat(hostRoot + path); err == nil && info.IsDir() && !slices.Contains(writable, path) {
			b.mount("tmpfs", path, unix.MS_NODEV, "mode=755")
			sealed = append(sealed, path)
		}
	}

	// Landlock allows all of /tmp, so there a folder is shown entry by entry.
	for _, path := range slices.Concat(
		slices.DeleteFunc(slices.Clone(spec.Read), func(path string) bool { return folder.Within(path, "/tmp") }),
		slices.DeleteFunc(slices.Clone(spec.Allow), func(path string) bool { return !folder.Within(path, "/tmp") }),
	) {
		if _, err := os.Stat(hostRoot + path); err == nil {
			b.bind(path, path, readOnly)
		}
	}
	for _, path := range spec.Masks {
		switch info, err := os.Lstat(newRoot + path); {
		case err != nil, info.Mode()&os.ModeSymlink != 0:
		case info.IsDir():
			b.mount("tmpfs", path, unix.MS_NODEV, "mode=755")
			sealed = append(sealed, path)
		default:
			b.bind(os.DevNull, path, readOnly) // a device on a nodev mount cannot be opened
		}
	}
	for _, path := range spec.Shown {
		b.bind(path, path, readOnly)
	}
	for _, path := range writable {
		b.bind(path, path, unix.MOUNT_ATTR_NODEV)
	}
	b.coverAll(spec)

	link := func(path, target string) {
		// A link whose folder is shown from the host is already there.
		_ = os.MkdirAll(parent(newRoot+path), 0o755)
		_ = os.Symlink(target, newRoot+path)
	}
	for path, target := range map[string]string{
		"/dev/fd": "/proc/self/fd", "/dev/stdin": "fd/0", "/dev/stdout": "fd/1", "/dev/stderr": "fd/2",
		"/dev/ptmx": "pts/ptmx", "/var/tmp": "/tmp",
	} {
		link(path, target)
	}
	for path, target := range spec.Links {
		link(path, target)
	}
	for _, path := range sealed {
		b.check("seal", path, restrict(newRoot+path, 0, unix.MOUNT_ATTR_RDONLY))
	}
	return b.err
}

// tmpBranches returns the entries of /tmp that lead to any of paths.
func tmpBranches(paths []string) (branches []string) {
	for _, path := range paths {
		if rest, ok := strings.CutPrefix(path, "/tmp/"); ok {
			first, _, _ := strings.Cut(rest, "/")
			branches = append(branches, "/tmp/"+first)
		}
	}
	slices.Sort(branches)
	return slices.Compact(branches)
}

// writable lists every folder that a command may change, parents first.
func (s Spec) writable() []string {
	folders := slices.Clone(s.Write)
	if s.Temp != "" {
		folders = append(folders, s.Temp)
	}
	slices.Sort(folders)
	return folders
}

// freeze makes folders read-only for the calling thread. Unlike Landlock, it covers modes and times.
func freeze(folders []string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("copy the mounts: %w", err)
	}
	for _, path := range folders {
		if err := restrict(path, 0, unix.MOUNT_ATTR_RDONLY); err != nil {
			return fmt.Errorf("make %s read-only: %w", path, err)
		}
	}
	return nil
}
