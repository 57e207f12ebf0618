// Package supervisor is the process that stands between Wilco and a command.
// It confines itself once and then runs one command at a time, so every
// descendant it has belongs to that command and can be killed with it.
//
// It takes over from an init function. Go initialises packages as their
// imports become ready, so while this one imports neither net nor any large
// library, a supervisor starts before the SDKs, SQLite and the NATS server do.
package supervisor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxArgument is safely under Linux's limit of 128 KiB for one argument.
	maxArgument = 100 << 10
	// usageInterval is how often a running command is measured against its limits.
	usageInterval = 100 * time.Millisecond
)

var localhost = [4]byte{127, 0, 0, 1}

// ProxyVariables are set by the supervisor, which alone knows the proxy's port.
var ProxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"}

func init() { Main() }

// Main never returns in a process that was started as a supervisor, and does nothing in any other.
func Main() {
	if len(os.Args) != 1 || os.Args[0] != Name {
		return
	}
	// Holding the first thread keeps launchers, which confine their thread, off it.
	runtime.LockOSThread()
	done := make(chan struct{})
	go func() {
		defer close(done)
		serve()
	}()
	<-done
	syscall.Exit(0)
}

type supervisor struct {
	spec      Spec
	control   *os.File
	null      *os.File
	launchers map[role]*launcher
	proxyPort atomic.Int32
	servers   atomic.Pointer[[]int] // from the last Admit
	deadline  Deadline
	deadlines chan Deadline // closed when the lifeline ends
}

type request struct {
	job Job
	fds []int // standard error; then, if the job is piped, input and output
}

func (r request) close() {
	for _, fd := range r.fds {
		unix.Close(fd)
	}
}

func serve() {
	s := &supervisor{
		control:   inherit(controlFD),
		launchers: map[role]*launcher{},
		deadlines: make(chan Deadline),
	}
	if err := s.setUp(); err != nil {
		_ = Send(s.control, Report{Error: err.Error()}, NoFD)
		return
	}
	if Send(s.control, Report{}, NoFD) != nil {
		return
	}
	// Only the worker decides when a supervisor ends. Ignoring these instead would pass on to commands.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	go s.readLifeline(inherit(lifelineFD))
	requests := make(chan request)
	go s.readJobs(requests)
	go s.answerQueries()

	for {
		select {
		case next, alive := <-s.deadlines:
			if !alive {
				return
			}
			s.deadline.update(next)
		case r, open := <-requests:
			if !open || Send(s.control, s.run(r), NoFD) != nil {
				return
			}
		}
	}
}

func inherit(fd int) *os.File {
	unix.CloseOnExec(fd)
	_ = unix.SetNonblock(fd, true) // a bad descriptor fails its first read
	return os.NewFile(uintptr(fd), "worker")
}

func (s *supervisor) setUp() (err error) {
	if s.spec, _, err = Receive[Spec](s.control); err != nil {
		return err
	}
	unix.CloseOnExec(lifelineFD)
	unix.CloseOnExec(queryFD)
	if err = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return err
	}
	if err = s.confineProcess(); err != nil {
		return err
	}
	s.null, err = os.Open(os.DevNull)
	return err
}

func (s *supervisor) readLifeline(lifeline *os.File) {
	defer close(s.deadlines)
	for {
		var next Deadline
		if binary.Read(lifeline, binary.BigEndian, &next) != nil {
			return
		}
		s.deadlines <- next
	}
}

func (s *supervisor) readJobs(requests chan<- request) {
	defer close(requests)
	for {
		job, output, err := Receive[Job](s.control)
		if err != nil {
			return
		}
		r := request{job, []int{output}}
		for job.Piped && len(r.fds) < 3 {
			_, fd, err := Receive[Job](s.control)
			if err != nil {
				return
			}
			r.fds = append(r.fds, fd)
		}
		requests <- r
	}
}

// run returns once the job and all that it started are gone.
func (s *supervisor) run(r request) Report {
	s.deadline.update(r.job.Deadline)
	if s.deadline.left() <= 0 {
		r.close()
		return Report{Expired: true}
	}
	shell, err := s.start(r)
	r.close()
	if err != nil {
		return Report{Error: err.Error()}
	}
	exited := make(chan int, 1)
	go func() { exited <- reapUntil(shell) }()
	report, running := s.watch(r.job, exited)
	if running {
		killDescendants(shell)
		report.Code = <-exited
	}
	sweep(shell)
	s.launchers[r.job.role()].broker.reset()
	return report
}

// watch waits until the shell exits or has to be killed.
func (s *supervisor) watch(job Job, exited <-chan int) (report Report, running bool) {
	timeout, expiry, usage := time.After(job.Timeout), time.NewTimer(s.deadline.left()), time.Tick(usageInterval)
	for {
		select {
		case code := <-exited:
			return Report{Code: code}, false
		case <-timeout:
			return Report{TimedOut: true}, true
		case <-expiry.C:
			return Report{Expired: true}, true
		case next, alive := <-s.deadlines:
			if !alive {
				return Report{Stopped: true}, true
			}
			s.deadline.update(next)
			expiry.Reset(s.deadline.left())
		case <-usage:
			if limit := exceeded(s.spec); limit != "" {
				return Report{Exceeded: limit}, true
			}
		}
	}
}

func (s *supervisor) start(r request) (pid int, err error) {
	l, err := s.launcher(r.job.role())
	if err != nil {
		return 0, err
	}
	attr := &syscall.ProcAttr{
		Dir:   s.spec.Dir,
		Env:   strings.Split(string(r.job.Env), "\x00"),
		Files: []uintptr{s.null.Fd(), uintptr(r.fds[0]), uintptr(r.fds[0])},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	}
	if r.job.Piped {
		attr.Files[0], attr.Files[1] = uintptr(r.fds[1]), uintptr(r.fds[2])
	}
	if !r.job.ReadOnly {
		port, err := s.offerProxy()
		if err != nil {
			return 0, fmt.Errorf("open the proxy's port: %w", err)
		}
		for _, name := range ProxyVariables {
			attr.Env = append(attr.Env, fmt.Sprintf("%s=http://127.0.0.1:%d", name, port))
		}
	}
	script := string(r.job.Script)
	if len(script) > maxArgument {
		source, sink, err := os.Pipe()
		if err != nil {
			return 0, err
		}
		defer source.Close()
		go func() {
			defer sink.Close()
			_, _ = sink.Write(r.job.Script) // fails only if the shell is gone
		}()
		attr.Files = append(attr.Files, source.Fd())
		script = `eval "$(cat <&3)" 3<&-`
	}
	l.do(func() {
		pid, err = syscall.ForkExec(s.spec.Shell, []string{"bash", "--noprofile", "--norc", "-c", "--", script}, attr)
	})
	if err != nil {
		return 0, fmt.Errorf("start %s in %s: %w", s.spec.Shell, s.spec.Dir, err)
	}
	capProcesses(pid, s.spec)
	return pid, nil
}

// offerProxy hands the worker a listener on the command's loopback. Each command
// has its own, so a connection left waiting is never judged by the next one's rules.
func (s *supervisor) offerProxy() (port int, err error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: localhost}); err != nil {
		return 0, err
	}
	name, err := unix.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	port = name.(*unix.SockaddrInet4).Port
	s.proxyPort.Store(int32(port)) // before it listens, or it could be listed as the command's
	if err := unix.Listen(fd, 256); err != nil {
		return 0, err
	}
	return port, Send(s.control, Report{}, fd)
}

// A launcher is a thread that has given up what its commands must not have.
// They inherit that by being forked from it, so confinement is paid for once.
type launcher struct {
	work   chan func()
	broker *broker // nil unless the supervisor makes calls for these commands
}

// A role is the part of a Job that decides how it is confined.
type role struct{ readOnly, serves bool }

func (j Job) role() role { return role{j.ReadOnly, j.Serves} }

func (s *supervisor) launcher(as role) (l *launcher, err error) {
	if l = s.launchers[as]; l != nil {
		return l, nil
	}
	l = &launcher{work: make(chan func())}
	go func() {
		runtime.LockOSThread() // never unlocked: the thread ends with this goroutine
		for f := range l.work {
			f()
		}
	}()
	l.do(func() { l.broker, err = s.confineThread(as) })
	if err != nil {
		close(l.work)
		return nil, err
	}
	s.launchers[as] = l
	return l, nil
}

func (l *launcher) do(f func()) {
	done := make(chan struct{})
	l.work <- func() {
		defer close(done)
		f()
	}
	<-done
}

// reapUntil collects children, orphans included, and returns the shell's exit code.
func reapUntil(shell int) int {
	for {
		var status unix.WaitStatus
		switch pid, err := unix.Wait4(-1, &status, 0, nil); {
		case pid == shell && status.Signaled():
			return 128 + int(status.Signal())
		case pid == shell:
			return status.ExitStatus()
		case errors.Is(err, unix.ECHILD):
			return -1
		}
	}
}
