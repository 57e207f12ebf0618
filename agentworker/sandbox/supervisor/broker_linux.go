package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/wilco/wilco/internal/folder"
)

// A broker answers the calls that a Filtered command may not make itself. It
// copies the arguments, judges the copy and makes the call with that copy, so
// the command cannot change them between the check and their use. For a
// Namespaced command that serves others it answers only listen.
type broker struct {
	*supervisor
	listener int

	mu      sync.Mutex
	sockets []heldSocket
}

// call is struct seccomp_notif.
type call struct {
	id      uint64
	thread  uint32
	_       uint32
	number  uint32
	_       uint32
	_       uint64
	operand [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

var (
	// errProceed lets the kernel make the call, under Landlock.
	errProceed = errors.New("proceed")
	// errAnswered means that the caller already has its result.
	errAnswered = errors.New("answered")
)

func (b *broker) ioctl(request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(b.listener), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

func (b *broker) serve() {
	defer unix.Close(b.listener) // calls then fail rather than wait
	for {
		var c call
		switch err := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c)); {
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.ENOENT):
		case err != nil:
			return
		case c.number == unix.SYS_CONNECT: // may block
			go func() { b.answer(c, b.connect(c)) }()
		case c.number == unix.SYS_LISTEN: // waits for the worker
			go func() { b.answer(c, b.listen(c)) }()
		default:
			b.answer(c, b.perform(c))
		}
	}
}

func (b *broker) answer(c call, err error) {
	r := response{id: c.id}
	switch {
	case errors.Is(err, errAnswered):
		return
	case errors.Is(err, errProceed):
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case err != nil:
		errno := unix.EPERM
		errors.As(err, &errno)
		r.errno = -int32(errno)
	}
	_ = b.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // fails if the caller was killed
}

func (b *broker) perform(c call) error {
	a := c.operand
	switch c.number {
	case unix.SYS_SOCKET:
		return b.socket(c)
	case unix.SYS_BIND:
		return b.bind(c)
	case unix.SYS_UTIMENSAT:
		return b.change(c, int32(a[0]), a[1], a[3], func(fd int) error { return c.setTimes(fd, a[2]) })
	case unix.SYS_FCHMOD:
		return b.change(c, int32(a[0]), 0, 0, setMode(a[1]))
	case unix.SYS_FCHMODAT:
		return b.change(c, int32(a[0]), a[1], 0, setMode(a[2]))
	case unix.SYS_FCHMODAT2:
		return b.change(c, int32(a[0]), a[1], a[3], setMode(a[2]))
	default: // legacyChmod
		return b.change(c, unix.AT_FDCWD, a[0], 0, setMode(a[1]))
	}
}

// change opens the file that the caller means and applies f if it lies in a writable folder.
func (b *broker) change(c call, dir int32, pathAddress, flags uint64, f func(fd int) error) error {
	fd, err := c.open(dir, pathAddress, flags)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	path, err := os.Readlink(ownFD(fd))
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(b.spec.writable(), func(dir string) bool { return folder.Within(path, dir) }) {
		return unix.EPERM
	}
	return f(fd)
}

func ownFD(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }

func setMode(mode uint64) func(int) error {
	return func(fd int) error { return unix.Chmod(ownFD(fd), uint32(mode)) }
}

func (c call) setTimes(fd int, address uint64) error {
	var times []unix.Timespec
	if address != 0 {
		times = make([]unix.Timespec, 2)
		raw := unsafe.Slice((*byte)(unsafe.Pointer(&times[0])), 2*unsafe.Sizeof(times[0]))
		if len(c.read(address, raw)) != len(raw) {
			return unix.EFAULT
		}
	}
	return unix.UtimesNanoAt(fd, "", times, unix.AT_EMPTY_PATH)
}

// descriptor is the path in /proc of one of the caller's descriptors.
func (c call) descriptor(fd int32) string {
	if fd == unix.AT_FDCWD {
		return fmt.Sprintf("/proc/%d/cwd", c.thread)
	}
	return fmt.Sprintf("/proc/%d/fd/%d", c.thread, fd)
}

// open resolves the arguments of an "at" call as the caller would. With no path they mean dir itself.
func (c call) open(dir int32, pathAddress, flags uint64) (int, error) {
	mode := unix.O_PATH | unix.O_CLOEXEC
	if pathAddress == 0 {
		return unix.Open(c.descriptor(dir), mode, 0)
	}
	text, _, terminated := bytes.Cut(c.read(pathAddress, make([]byte, unix.PathMax)), []byte{0})
	path := string(text)
	switch rest, own := strings.CutPrefix(path, "/proc/self/"); {
	case !terminated:
		return 0, unix.EFAULT
	case path == "" && flags&unix.AT_EMPTY_PATH != 0:
		return unix.Open(c.descriptor(dir), mode, 0)
	case path == "":
		return 0, unix.ENOENT
	case own:
		path = fmt.Sprintf("/proc/%d/%s", c.thread, rest)
	case path[0] != '/':
		path = c.descriptor(dir) + "/" + path
	}
	if flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		mode |= unix.O_NOFOLLOW
	}
	return unix.Open(path, mode, 0)
}

// read fills as much of buf as the caller's memory has at address.
func (c call) read(address uint64, buf []byte) []byte {
	if len(buf) == 0 {
		return nil
	}
	local := []unix.Iovec{{Base: &buf[0], Len: uint64(len(buf))}}
	n, _ := unix.ProcessVMReadv(int(c.thread), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(buf)}}, 0)
	return buf[:max(n, 0)]
}
