// Package testredis runs a real redis-server for a test.
package testredis

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Server is a redis-server on a loopback port that flushes every write to its
// append-only file. Its methods must be called from the test's goroutine.
type Server struct {
	t       testing.TB
	dir     string
	port    int
	options []string
	command []string // what comes before the options
	kill    func()   // nil while stopped
	process *os.Process
}

// Start runs a server until the test ends. Options are further arguments to
// redis-server, such as "--requirepass", "secret".
func Start(t testing.TB, options ...string) *Server {
	t.Helper()
	return StartWith(t, []string{"redis-server"}, options...)
}

// StartWith is Start with a command that ends by running redis-server. In the
// options, PORT stands for the server's port and SPARE for another free one.
func StartWith(t testing.TB, command []string, options ...string) *Server {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Fatalf("this test needs redis-server on PATH; install it, or run `make test`: %v", err)
	}
	s := &Server{t: t, dir: t.TempDir(), command: command}
	t.Cleanup(s.Stop)
	var err error
	for range 5 { // another process may take the port first
		if s.port, err = freePort(); err != nil {
			break
		}
		spare, _ := freePort()
		s.options = nil
		for _, option := range options {
			s.options = append(s.options, cmp.Or(map[string]string{"PORT": strconv.Itoa(s.port), "SPARE": strconv.Itoa(spare)}[option], option))
		}
		if err = s.launch(); err == nil {
			return s
		}
	}
	t.Fatal(err)
	return nil
}

// URL is the server's address, which a restart keeps.
func (s *Server) URL() string { return "redis://" + s.Addr() }

// Addr is the server's HOST:PORT.
func (s *Server) Addr() string { return "127.0.0.1:" + s.Port() }

// Port is the server's port.
func (s *Server) Port() string { return strconv.Itoa(s.port) }

// Dir holds the server's files.
func (s *Server) Dir() string { return s.dir }

// Freeze makes a running server silent, as a cut cable would, until thaw.
func (s *Server) Freeze() (thaw func()) {
	process := s.process
	_ = process.Signal(syscall.SIGSTOP)
	return func() { _ = process.Signal(syscall.SIGCONT) }
}

// Stop kills the server, as a crash would. It does nothing to a stopped one.
func (s *Server) Stop() {
	if s.kill != nil {
		s.kill()
		s.kill = nil
	}
}

// Restart stops the server if it is running, and starts it on the same data.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	if err := s.launch(); err != nil {
		s.t.Fatal(err)
	}
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// launch returns once the server has loaded its data and is listening.
func (s *Server) launch() error {
	place := []string{"--bind", "127.0.0.1", "--port", s.Port(), "--dir", s.dir}
	persistence := []string{
		"--appendonly", "yes", "--appendfsync", "always", "--save", "",
		"--auto-aof-rewrite-percentage", "0", // Stop has to wait for the child that a rewrite forks
		"--repl-diskless-sync-delay", "0",
	}
	if len(s.command) > 1 { // it brings its own configuration
		persistence = nil
	}
	cmd := exec.Command(s.command[0], slices.Concat(s.command[1:], place, persistence, s.options)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process = cmd.Process
	var log strings.Builder
	ready, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			fmt.Fprintln(&log, lines.Text())
			if strings.Contains(lines.Text(), "Ready to accept connections") || strings.Contains(lines.Text(), "+monitor master") {
				close(ready)
			}
		}
	}()
	s.kill = func() {
		_ = cmd.Process.Kill()
		<-ended
		_ = cmd.Wait()
	}
	select {
	case <-ready:
		return nil
	case <-ended:
	case <-time.After(time.Minute):
	}
	s.Stop()
	return fmt.Errorf("redis-server did not start:\n%s", log.String())
}
