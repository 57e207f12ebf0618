package resident

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/workspace"
)

// lifetime bounds a process that is in use without a break.
const lifetime = 24 * time.Hour

// Site is one resident's place: its share in the workspace, and its sandboxes.
type Site struct {
	// Dirs are the workspace's own.
	Dirs sandbox.Dirs

	pool         *Pool
	key          Key
	idle         time.Duration
	life         context.Context
	stop         context.CancelFunc
	opened, gone chan struct{}
	after        []chan struct{} // its forerunners, which may still hold its files and ports

	// Set before opened is closed.
	lease *workspace.Lease
	value io.Closer

	// Guarded by pool.mu.
	users int
	used  time.Time
	timer *time.Timer

	mu        sync.Mutex
	giveUp    context.CancelFunc // ends a start that is under way
	safeUntil time.Time
	boxes     []*sandbox.Box
	processes []*sandbox.Process
}

func (s *Site) open(ctx context.Context, start func(context.Context) (io.Closer, error)) (err error) {
	defer func() { // also after a panic
		if s.value == nil {
			s.End()
		}
		close(s.opened)
	}()
	ctx, giveUp := context.WithCancel(ctx)
	s.mu.Lock()
	s.giveUp = giveUp
	s.mu.Unlock()
	for _, gone := range s.after {
		select {
		case <-gone:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if s.lease, err = s.pool.workspaces.Acquire(ctx, s.key.Workspace); err != nil {
		return err
	}
	s.lease.MakePassive()
	s.lease.OnRenew(s.extend)
	s.Dirs = sandbox.Dirs{Workspace: s.lease.Dir, Home: s.lease.Home, Temp: s.lease.Temp}
	value, err := start(ctx)
	if err == nil {
		s.value = value
	}
	return err
}

func (s *Site) extend(until time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.safeUntil = until
	for _, box := range s.boxes {
		box.Extend(max(0, time.Until(until)))
	}
}

// Start runs a process in a sandbox of its own. When it exits, the resident ends.
func (s *Site) Start(dirs sandbox.Dirs, c sandbox.Command) (*sandbox.Process, error) {
	box, err := s.pool.host.Cold(dirs)
	if err != nil {
		return nil, err
	}
	if granted := c.AllowHost; granted != nil { // a worker that was frozen must pass nothing on
		c.AllowHost = func(host string, port int) bool { return s.lease.Check() == nil && granted(host, port) }
	}
	c.Timeout = cmp.Or(c.Timeout, lifetime)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.life.Err(); err != nil {
		return nil, ErrAbsent
	}
	box.Extend(max(0, time.Until(s.safeUntil)))
	process, err := box.Start(context.Background(), c)
	if err != nil {
		return nil, err
	}
	s.boxes, s.processes = append(s.boxes, box), append(s.processes, process)
	go func() {
		<-process.Done()
		s.End()
	}()
	return process, nil
}

// Context ends when the resident does.
func (s *Site) Context() context.Context { return s.life }

// Gone is closed once the resident has ended and its processes are no more.
func (s *Site) Gone() <-chan struct{} { return s.gone }

// End has the resident closed, and does not wait for that. The next Use starts another.
func (s *Site) End() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.endLocked()
}

// Retire is End, except that those who use the resident now may finish.
func (s *Site) Retire() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.retireLocked()
}

func (s *Site) retireLocked() {
	if s.users == 0 {
		s.endLocked()
	} else if s.pool.sites[s.key] == s {
		delete(s.pool.sites, s.key)
	}
}

func (s *Site) endLocked() {
	if s.pool.sites[s.key] == s {
		delete(s.pool.sites, s.key)
	}
	if s.stop(); s.timer != nil {
		s.timer.Stop()
	}
}

// alive looks at the processes too, since End follows their exit only a moment later.
func (s *Site) alive() bool {
	s.mu.Lock()
	processes := s.processes
	s.mu.Unlock()
	for _, process := range processes {
		select {
		case <-process.Done():
			return false
		default:
		}
	}
	return s.life.Err() == nil && s.lease.Check() == nil
}

func (s *Site) leave() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.users--; s.users > 0 || s.life.Err() != nil {
		return
	}
	if s.pool.sites[s.key] != s { // retired
		s.endLocked()
		return
	}
	if s.used = time.Now(); s.timer != nil {
		s.timer.Stop()
	}
	s.timer = time.AfterFunc(s.idle, func() {
		s.pool.mu.Lock()
		defer s.pool.mu.Unlock()
		if s.users == 0 && time.Since(s.used) >= s.idle {
			s.endLocked()
		}
	})
}

// closeGrace is how long a resident has to close itself before its processes are killed.
const closeGrace = 2 * time.Second

func (s *Site) closeWhenEnded() {
	defer func() {
		s.pool.mu.Lock()
		defer s.pool.mu.Unlock()
		delete(s.pool.all, s)
		close(s.gone)
	}()
	closed := make(chan struct{})
	select {
	case <-s.life.Done():
	case <-s.opened:
		if s.lease != nil { // a lost lease must be given up, or nobody here could take a new one
			defer context.AfterFunc(s.lease.Held(), s.End)()
		}
		<-s.life.Done()
	}
	go func() {
		defer close(closed)
		if <-s.opened; s.value != nil {
			_ = s.value.Close()
		}
	}()
	select {
	case <-closed:
	case <-time.After(closeGrace):
	}
	s.mu.Lock()
	boxes, processes := s.boxes, s.processes
	if s.giveUp != nil {
		s.giveUp()
	}
	s.mu.Unlock()
	for i, process := range processes {
		_ = process.Close()
		_ = boxes[i].Close()
	}
	if <-closed; s.lease != nil {
		s.lease.Release()
	}
}
