package supervisor

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Name is the argv[0] that turns Wilco's binary into a supervisor.
const Name = "wilco-sandbox"

// The descriptors that a supervisor inherits.
const (
	// controlFD carries a Spec and then Jobs one way, and Reports the other.
	controlFD = 3
	// lifelineFD is a pipe of Deadlines. Its end, however caused, ends the supervisor.
	lifelineFD = 4
	// queryFD carries Queries one way and Answers the other, also while a job runs.
	queryFD = 5
)

// Tier is the means by which commands are confined.
type Tier int

// The tiers, weakest first.
const (
	// Unconfined only supervises.
	Unconfined Tier = iota
	// Filtered uses Landlock and seccomp, and the supervisor makes the calls that neither can judge.
	Filtered
	// Namespaced uses user, mount, PID, IPC and network namespaces, seccomp, and Landlock if there is one.
	Namespaced
)

// Spec describes a sandbox. Its paths are absolute and free of symbolic links.
type Spec struct {
	Tier     Tier
	Landlock int // the ABI version to use; 0 for none
	Shell    string
	Dir      string

	Read  []string          // folders shown read-only
	Masks []string          // paths under Read that are not shown
	Links map[string]string // symbolic links to recreate, by their own path
	Allow []string          // Read without Masks, as whole files and folders
	List  []string          // folders that hold a mask and may still be listed

	Shown []string // more to read, even under Masks
	// Covered paths, relative to Dir, cannot be read. It is for read-only jobs alone.
	Covered []string

	Write []string // writable, except by a read-only job
	Temp  string   // always writable

	MemoryMiB, Processes int
}

// Job is one command. The write end of its output pipe travels with it. If it
// is Piped, two empty Jobs follow, with its standard input and standard output.
type Job struct {
	Script   []byte
	Env      []byte // NUL between entries
	Timeout  time.Duration
	ReadOnly bool
	Piped    bool
	Serves   bool // other commands may connect to its ports
	Deadline Deadline
}

// Report answers a Spec or a Job. A job with a network is first answered by
// an empty Report that carries the listener of its proxy. One that Serves may
// send more, each with a pipe: it has a new port, and waits until that is closed.
type Report struct {
	Error    string `json:",omitempty"` // nothing was started
	Code     int    `json:",omitempty"`
	TimedOut bool   `json:",omitempty"`
	Expired  bool   `json:",omitempty"` // the deadline passed
	Stopped  bool   `json:",omitempty"` // the lifeline was closed
	Exceeded string `json:",omitempty"` // the limit that the command passed
}

// A Query is how the worker joins the loopbacks of a workspace's commands.
type Query struct {
	Verb    Verb
	At      Endpoint
	Servers []int
}

// Verb is what a Query asks for.
type Verb int

// Admit is for the Filtered tier, and the rest for the Namespaced one.
const (
	// List asks what listens at the command's localhost, apart from its proxy.
	List Verb = iota
	// Listen asks for a socket that listens At.
	Listen
	// Dial asks for a socket that has begun to connect At, never to the proxy.
	Dial
	// Admit lets the command connect to the commands of the supervisors whose
	// process IDs are in Servers, until the next Admit.
	Admit
)

// An Endpoint is a TCP port at 127.0.0.1 or ::1.
type Endpoint struct {
	Port int
	IPv6 bool
}

// An Answer follows each Query, and carries the socket if one was asked for.
type Answer struct {
	Errno     unix.Errno `json:",omitempty"`
	Listening []Endpoint `json:",omitempty"`
}

// A Deadline is the dead man's switch, on the clock that all processes share,
// so one that is late in arriving is not late in firing. The zero value never fires.
type Deadline struct {
	At  time.Duration
	Set time.Duration // when it was made; the newest counts
}

const century = 100 * 365 * 24 * time.Hour

func now() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // cannot fail for this clock
	return time.Duration(t.Nano())
}

// After returns the Deadline that is d from now.
func After(d time.Duration) Deadline {
	set := now()
	return Deadline{At: set + min(d, century), Set: set}
}

func (d Deadline) left() time.Duration {
	if d.Set == 0 {
		return century
	}
	return d.At - now()
}

// update takes other if it is newer. The lifeline and a job can overtake each other.
func (d *Deadline) update(other Deadline) {
	if other.Set >= d.Set {
		*d = other
	}
}

// Bytes encodes d for the lifeline.
func (d Deadline) Bytes() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(d.At)), uint64(d.Set))
}

// NoFD stands for no descriptor in Send and Receive.
const NoFD = -1

type message interface {
	Spec | Job | Report | Query | Answer
}

// Send writes a message, and a copy of fd, to a non-blocking Unix socket.
func Send[M message](conn *os.File, m M, fd int) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	var rights []byte
	if fd != NoFD {
		rights = unix.UnixRights(fd)
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var n int
	pollErr := raw.Write(func(socket uintptr) bool {
		n, err = unix.SendmsgN(int(socket), frame, rights, nil, 0)
		return !errors.Is(err, unix.EAGAIN)
	})
	if err = errors.Join(pollErr, err); err != nil || n == len(frame) {
		return err
	}
	_, err = conn.Write(frame[n:])
	return err
}

// Receive reads what Send wrote. The caller closes fd.
func Receive[M message](conn *os.File) (m M, fd int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return m, NoFD, err
	}
	var header [4]byte
	var n, rightsLen int
	rights := make([]byte, unix.CmsgSpace(4))
	pollErr := raw.Read(func(socket uintptr) bool {
		n, rightsLen, _, _, err = unix.Recvmsg(int(socket), header[:], rights, receiveFlags)
		return !errors.Is(err, unix.EAGAIN)
	})
	if err = errors.Join(pollErr, err); err != nil {
		return m, NoFD, err
	}
	fd = parseRights(rights[:rightsLen])
	if _, err = io.ReadFull(conn, header[n:]); err == nil {
		body := make([]byte, binary.BigEndian.Uint32(header[:]))
		if _, err = io.ReadFull(conn, body); err == nil {
			err = json.Unmarshal(body, &m)
		}
	}
	if err != nil && fd != NoFD {
		unix.Close(fd)
		fd = NoFD
	}
	return m, fd, err
}

func parseRights(data []byte) int {
	messages, err := unix.ParseSocketControlMessage(data)
	if err != nil || len(messages) == 0 {
		return NoFD
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return NoFD
	}
	unix.CloseOnExec(fds[0])
	return fds[0]
}

// landlockUnixSocket is the first ABI that can keep a command from the host's named sockets.
const landlockUnixSocket = 9

// HasUnixSockets reports whether a command may make named Unix sockets.
func (s Spec) HasUnixSockets() bool { return s.Tier != Filtered || s.Landlock >= landlockUnixSocket }
