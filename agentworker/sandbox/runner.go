package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wilco/wilco/agentworker/sandbox/supervisor"
	"github.com/wilco/wilco/internal/netguard"
)

const (
	// stopGrace is how long a supervisor gets to kill its command before it is killed itself.
	stopGrace = 4 * time.Second
	// answerGrace is how long a supervisor gets to answer a query.
	answerGrace = 30 * time.Second
	// drainGrace is how long to wait for the end of output that a stray process may hold open.
	drainGrace = 100 * time.Millisecond
)

var errNotSent = errors.New("the sandbox did not take the command")

// A runner is the worker's end of one supervisor.
type runner struct {
	process           *os.Process
	control, lifeline *os.File
	guard             *netguard.Guard
	read              []string // the Command.Read that it was started for
	exited            chan struct{}
	stopped           atomic.Bool

	asking  sync.Mutex
	queries *os.File
}

func (h *Host) startRunner(ctx context.Context, dirs Dirs, c Command) (*runner, error) {
	spec := h.spec
	spec.Covered = c.Cover
	if err := cmp.Or(h.view.describe(&spec, dirs), h.view.show(&spec, c.Read)); err != nil {
		return nil, fmt.Errorf("open the sandbox: %w", err)
	}
	r, err := spawn(spec.Tier)
	if err != nil {
		return nil, fmt.Errorf("start the sandbox: %w", err)
	}
	r.guard, r.read = h.guard, c.Read
	disarm := context.AfterFunc(ctx, r.stop)
	var ready supervisor.Report
	if err = supervisor.Send(r.control, spec, supervisor.NoFD); err == nil {
		ready, _, err = supervisor.Receive[supervisor.Report](r.control)
	}
	if ready.Error != "" {
		err = errors.New(ready.Error)
	}
	if disarm() && err == nil {
		return r, nil
	}
	r.close()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("start the sandbox: %w", err)
}

func spawn(tier supervisor.Tier) (*runner, error) {
	program, err := executable()
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	control, farControl, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer farControl.Close()
	queries, farQueries, err := socketPair()
	if err != nil {
		control.Close()
		return nil, err
	}
	defer farQueries.Close()
	farLifeline, lifeline, err := os.Pipe()
	if err != nil {
		control.Close()
		queries.Close()
		return nil, err
	}
	defer farLifeline.Close()
	process, err := os.StartProcess(program, []string{supervisor.Name}, &os.ProcAttr{
		Dir:   "/",
		Env:   []string{"GOMAXPROCS=2"},
		Files: []*os.File{null, null, null, farControl, farLifeline, farQueries},
		Sys:   processAttributes(tier),
	})
	if err != nil {
		control.Close()
		queries.Close()
		lifeline.Close()
		return nil, err
	}
	r := &runner{process: process, control: control, lifeline: lifeline, queries: queries, exited: make(chan struct{})}
	go func() {
		defer close(r.exited)
		_, _ = process.Wait()
	}()
	return r, nil
}

func socketPair() (near, far *os.File, err error) {
	syscall.ForkLock.RLock() // macOS cannot create them closed on exec
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	for _, fd := range fds {
		unix.CloseOnExec(fd)
		_ = unix.SetNonblock(fd, true) // cannot fail on a new socket
	}
	return os.NewFile(uintptr(fds[0]), "supervisor"), os.NewFile(uintptr(fds[1]), "worker"), nil
}

// once makes one non-blocking attempt at f's descriptor.
func once(f syscall.Conn, attempt func(fd int)) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { attempt(int(fd)) })
	}
}

// extend drops the deadline if the pipe is full; an earlier one then stands.
func (r *runner) extend(deadline supervisor.Deadline) {
	once(r.lifeline, func(fd int) { _, _ = unix.Write(fd, deadline.Bytes()) })
}

// stop tells the supervisor to kill its command and exit, just as the worker's death would.
func (r *runner) stop() {
	if r.stopped.Swap(true) {
		return
	}
	r.lifeline.Close()
	go func() {
		select {
		case <-r.exited:
		case <-time.After(stopGrace):
			_ = r.process.Kill()
		}
	}()
}

// settle calls off a pending stop. One that has already fired is completed now,
// or it could land on the next command.
func (r *runner) settle(disarm func() bool) {
	if !disarm() {
		r.stop()
	}
}

func (r *runner) close() {
	r.stop()
	r.control.Close()
	r.queries.Close()
	<-r.exited
}

// ask returns the answer and its socket, if it has one. A supervisor that does
// not answer is stopped, since what it lets its command reach is then unknown.
func (r *runner) ask(q supervisor.Query) (answer supervisor.Answer, socket *os.File, err error) {
	r.asking.Lock()
	defer r.asking.Unlock()
	_ = r.queries.SetDeadline(time.Now().Add(answerGrace)) // if it is closed, Send says so
	fd := supervisor.NoFD
	if err = supervisor.Send(r.queries, q, supervisor.NoFD); err == nil {
		answer, fd, err = supervisor.Receive[supervisor.Answer](r.queries)
	}
	switch {
	case err != nil:
		r.queries.Close()
		r.stop()
	case answer.Errno != 0:
		err = answer.Errno
	case fd != supervisor.NoFD:
		socket = os.NewFile(uintptr(fd), "loopback")
	}
	return answer, socket, err
}

// run calls listened when a job that serves has a new port, and holds the job meanwhile.
func (r *runner) run(ctx context.Context, job supervisor.Job, c Command, listened func()) (Exit, error) {
	source, sink, err := os.Pipe()
	if err != nil {
		return Exit{}, err
	}
	defer source.Close()
	defer r.settle(context.AfterFunc(ctx, r.stop))
	// The supervisor enforces the time-out. This is for a supervisor that hangs.
	defer r.settle(time.AfterFunc(max(job.Timeout, job.Timeout+stopGrace), r.stop).Stop)
	err = supervisor.Send(r.control, job, int(sink.Fd())) // Fd also makes the command's end blocking
	sink.Close()
	for _, end := range c.pipes {
		if err == nil {
			err = supervisor.Send(r.control, supervisor.Job{}, int(end.Fd()))
		}
	}
	if err != nil {
		return Exit{}, fmt.Errorf("%w: %w", errNotSent, err)
	}

	output := &lenientWriter{c.Output}
	var copying sync.WaitGroup
	copying.Go(func() { copyOutput(output, source) })
	report, blocked, err := r.await(c, listened)
	_ = source.SetReadDeadline(time.Now().Add(drainGrace))
	copying.Wait()

	exit := Exit{Code: report.Code, TimedOut: report.TimedOut, Blocked: blocked}
	switch {
	case (err != nil || report.Stopped) && ctx.Err() != nil:
		return exit, ctx.Err()
	case err != nil:
		return exit, fmt.Errorf("%w: its supervisor ended", ErrLost)
	case report.Stopped:
		return exit, fmt.Errorf("%w: it was closed while the command ran", ErrLost)
	case report.Expired:
		return exit, fmt.Errorf("%w: the worker's lease was not renewed in time", ErrLost)
	case report.Error != "":
		return exit, errors.New(report.Error)
	case report.Exceeded != "":
		fmt.Fprintf(output, "\nKilled: the command passed the sandbox's limit of %s.\n", report.Exceeded)
	}
	return exit, nil
}

// await serves the command's proxy, if it has one, until its last report.
func (r *runner) await(c Command, listened func()) (report supervisor.Report, blocked []string, err error) {
	report, listener, err := supervisor.Receive[supervisor.Report](r.control)
	if listener == supervisor.NoFD {
		return report, nil, err
	}
	p := startProxy(os.NewFile(uintptr(listener), "proxy"), c, r.guard)
	for {
		report, waiting, err := supervisor.Receive[supervisor.Report](r.control)
		if waiting == supervisor.NoFD {
			return report, p.close(), err
		}
		listened()
		unix.Close(waiting)
	}
}

// pipeCapacity is what a pipe holds unless its writer enlarged it.
const pipeCapacity = 64 << 10

var buffers = sync.Pool{New: func() any { return new([pipeCapacity]byte) }}

func copyOutput(output io.Writer, source *os.File) {
	buf := buffers.Get().(*[pipeCapacity]byte)
	defer buffers.Put(buf)
	_, err := io.CopyBuffer(output, struct{ io.Reader }{source}, buf[:])
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	// A slow writer may have used up the grace, so take what is still in the largest pipe.
	for range 16 {
		n := 0
		once(source, func(fd int) { n, _ = unix.Read(fd, buf[:]) })
		if n <= 0 {
			return
		}
		_, _ = output.Write(buf[:n])
	}
}

// A lenientWriter discards from its first error on, so that the command never waits on a full pipe.
type lenientWriter struct{ w io.Writer }

func (l *lenientWriter) Write(p []byte) (int, error) {
	if l.w != nil {
		if _, err := l.w.Write(p); err != nil {
			l.w = nil
		}
	}
	return len(p), nil
}
