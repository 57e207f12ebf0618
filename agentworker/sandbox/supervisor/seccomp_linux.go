package supervisor

import (
	"math"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A verdict is what a seccomp filter returns.
type verdict uint32

const (
	allow   verdict = unix.SECCOMP_RET_ALLOW
	ask     verdict = unix.SECCOMP_RET_USER_NOTIF // the broker decides
	pretend verdict = unix.SECCOMP_RET_ERRNO      // succeeds and does nothing
	refuse          = pretend | verdict(unix.EPERM)
	absent          = pretend | verdict(unix.ENOSYS) // callers fall back on an older call
	// firstUnreviewed is setxattrat. Calls from there on, and the x32 ABI, are absent.
	firstUnreviewed = 463
)

// A test compares the low half of an argument, under a mask, with a value.
type test struct {
	argument, mask, value uint32
	negated               bool
}

func is(argument, value uint32) test  { return test{argument, math.MaxUint32, value, false} }
func not(argument, value uint32) test { return test{argument, math.MaxUint32, value, true} }
func has(argument, bits uint32) test  { return test{argument, bits, 0, true} }
func socketType(kind uint32) test     { return test{1, 0xf, kind, false} }

// A filter is a classic BPF program in which the first rule that matches decides.
type filter []unix.SockFilter

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(comparison uint16, value uint32, ifTrue, ifFalse int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
}

func decide(v verdict) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET, K: uint32(v)} }

// Offsets into struct seccomp_data.
const (
	offsetCall      = 0
	offsetArch      = 4
	offsetArguments = 16
)

// when adds a rule for one call whose arguments pass every test. Like all, it
// finds the call's number in the accumulator and leaves it there.
func (f *filter) when(v verdict, call uint32, tests ...test) {
	*f = append(*f, jump(unix.BPF_JEQ, call, 0, 3*len(tests)+2))
	for i, t := range tests {
		pass, fail := 0, 3*(len(tests)-i-1)+1
		if t.negated {
			pass, fail = fail, pass
		}
		*f = append(*f,
			load(offsetArguments+8*t.argument),
			unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND, K: t.mask},
			jump(unix.BPF_JEQ, t.value, pass, fail))
	}
	*f = append(*f, decide(v), load(offsetCall))
}

func (f *filter) all(v verdict, calls ...uint32) {
	for _, call := range calls {
		*f = append(*f, jump(unix.BPF_JEQ, call, 0, 1), decide(v))
	}
}

// install binds the calling thread. With listen, it returns the descriptor that receives each ask.
func (f filter) install(listen bool) (int, error) {
	var flags uintptr
	if listen {
		// Once the broker has a call, a signal must not restart it.
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	program := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

func commandFilter(spec Spec, readOnly bool) filter {
	f := filter{
		load(offsetArch), jump(unix.BPF_JEQ, auditArch, 1, 0), decide(absent),
		load(offsetCall), jump(unix.BPF_JGE, firstUnreviewed, 0, 1), decide(absent),
	}
	// A filter cannot see the arguments of these, and io_uring makes calls behind its back.
	f.all(absent, unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP)
	f.all(refuse, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN,
		unix.SYS_USERFAULTFD, unix.SYS_SYSLOG, unix.SYS_SETNS)
	f.when(refuse, unix.SYS_UNSHARE, has(0, unix.CLONE_NEWUSER))
	f.when(refuse, unix.SYS_CLONE, has(0, unix.CLONE_NEWUSER))

	if !readOnly {
		f.allowSockets(spec)
	}
	f.all(refuse, unix.SYS_SOCKET)
	if spec.Tier == Filtered {
		f.guardNetwork(readOnly)
		f.guardFiles(readOnly)
		f.guardProcesses()
	}
	return append(f, decide(allow))
}

// listenFilter goes on top of commandFilter, whose refusals outrank it.
func listenFilter() filter {
	f := filter{load(offsetCall)}
	f.all(ask, unix.SYS_LISTEN)
	return append(f, decide(allow))
}

func (f *filter) allowSockets(spec Spec) {
	f.when(allow, unix.SYS_SOCKET, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE))
	if spec.HasUnixSockets() {
		f.when(allow, unix.SYS_SOCKET, is(0, unix.AF_UNIX))
	}
	for _, family := range []uint32{unix.AF_INET, unix.AF_INET6} {
		if spec.Tier == Namespaced {
			f.when(allow, unix.SYS_SOCKET, is(0, family))
			continue
		}
		f.when(ask, unix.SYS_SOCKET, is(0, family), socketType(unix.SOCK_STREAM), is(2, 0))
		f.when(ask, unix.SYS_SOCKET, is(0, family), socketType(unix.SOCK_STREAM), is(2, unix.IPPROTO_TCP))
	}
}

// guardNetwork leaves the broker as the only way to a connection on the host's network.
func (f *filter) guardNetwork(readOnly bool) {
	f.all(brokered(readOnly), unix.SYS_CONNECT, unix.SYS_BIND)
	// A datagram socket, even one of a pair, can send to any address.
	f.when(allow, unix.SYS_SOCKETPAIR, is(0, unix.AF_UNIX), socketType(unix.SOCK_STREAM))
	f.when(allow, unix.SYS_SOCKETPAIR, is(0, unix.AF_UNIX), socketType(unix.SOCK_SEQPACKET))
	f.all(refuse, unix.SYS_SOCKETPAIR)
	// TCP Fast Open connects without connect.
	f.when(refuse, unix.SYS_SENDTO, has(3, unix.MSG_FASTOPEN))
	f.when(refuse, unix.SYS_SENDMSG, has(2, unix.MSG_FASTOPEN))
	f.when(refuse, unix.SYS_SENDMMSG, has(3, unix.MSG_FASTOPEN))
}

// guardFiles covers what Landlock does not: modes, times, owners and attributes.
func (f *filter) guardFiles(readOnly bool) {
	const setExtendedFlags, enableVerity = 0x401c5820, unix.FS_IOC_ENABLE_VERITY
	f.all(brokered(readOnly), unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_UTIMENSAT)
	f.all(brokered(readOnly), legacyChmod...)
	f.all(absent, legacyUtimes...)
	// Unpacking an archive as root fails unless chown seems to work.
	f.all(pretend, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT)
	f.all(pretend, legacyChown...)
	f.all(pretend|verdict(unix.EOPNOTSUPP), unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR)
	for _, request := range []uint32{unix.FS_IOC_SETFLAGS, setExtendedFlags, enableVerity} {
		f.when(refuse, unix.SYS_IOCTL, is(1, request))
	}
}

// guardProcesses keeps a command from processes that share its user.
func (f *filter) guardProcesses() {
	f.all(refuse, unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP,
		unix.SYS_SEMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK)
	f.when(refuse, unix.SYS_PRLIMIT64, not(0, 0))
	f.when(refuse, unix.SYS_SETPRIORITY, not(0, unix.PRIO_PROCESS))
	f.when(refuse, unix.SYS_SETPRIORITY, not(1, 0))

	// Landlock lets a command signal the launcher's thread, which is in its
	// domain, and that would end the supervisor.
	launcher := uint32(unix.Gettid())
	for _, call := range []uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_RT_SIGQUEUEINFO} {
		f.when(refuse, call, is(0, launcher))
	}
	f.when(refuse, unix.SYS_TGKILL, is(1, launcher))
	f.when(refuse, unix.SYS_RT_TGSIGQUEUEINFO, is(1, launcher))
	f.when(refuse, unix.SYS_FCNTL, is(1, unix.F_SETSIG))
	f.all(absent, unix.SYS_PIDFD_SEND_SIGNAL)
}

func brokered(readOnly bool) verdict {
	if readOnly {
		return refuse
	}
	return ask
}
