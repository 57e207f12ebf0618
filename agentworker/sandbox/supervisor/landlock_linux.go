package supervisor

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock is called directly because it must bind one thread; go-landlock binds the whole process.

// The Landlock ABI versions that brought something Wilco relies on.
const (
	LandlockRename   = 2 // Linux 5.19; before it, no file could be moved between folders
	LandlockTruncate = 3 // Linux 6.2
	landlockTCP      = 4
	LandlockSignals  = 6 // Linux 6.12
)

const (
	accessResolveUnix = 1 << 16
	accessRead        = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	accessFile        = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

// LandlockABI returns the kernel's Landlock version, or 0 if it has none that is usable.
func LandlockABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || version < LandlockRename {
		return 0
	}
	return int(version)
}

func rulesetFor(spec Spec) unix.LandlockRulesetAttr {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1}
	if spec.Landlock >= LandlockTruncate {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if spec.Landlock >= landlockTCP && spec.Tier == Filtered {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_CONNECT_TCP // the broker connects instead
	}
	if spec.Landlock >= LandlockSignals {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if spec.Landlock >= landlockUnixSocket {
		attr.Handled_access_fs |= accessResolveUnix
	}
	return attr
}

func applyLandlock(spec Spec, readOnly bool) error {
	attr := rulesetFor(spec)
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))

	var err error
	grant := func(access uint64, paths ...string) {
		for _, path := range paths {
			err = errors.Join(err, addRule(ruleset, unix.AT_FDCWD, path, access&attr.Handled_access_fs))
		}
	}
	const all = ^uint64(0)
	grant(accessRead, spec.Allow...)
	grant(accessRead, spec.Shown...)
	grant(accessRead, "/proc") // Landlock itself closes other processes' environment, memory and files
	grant(unix.LANDLOCK_ACCESS_FS_READ_DIR, spec.List...)
	grant(accessFile, devices...)
	grant(all, spec.Temp)
	for _, path := range spec.Write {
		switch {
		case !readOnly:
			grant(all, path)
		case path == spec.Dir && len(spec.Covered) > 0 && spec.Tier == Filtered:
			grant(unix.LANDLOCK_ACCESS_FS_READ_DIR, path)
			err = errors.Join(err, grantAround(ruleset, unix.AT_FDCWD, path, spec.Covered))
		default:
			grant(accessRead, path)
		}
	}
	if spec.Tier == Namespaced {
		grant(unix.LANDLOCK_ACCESS_FS_READ_DIR, "/")
		grant(all, "/tmp", "/dev/shm", "/dev/pts")
	}
	if err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func addRule(ruleset uintptr, dir int, path string, access uint64) error {
	fd, err := unix.Openat(dir, path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return nil // what cannot be reached needs no rule
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= accessFile
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return fmt.Errorf("%s: %w", path, errno)
	}
	return nil
}
