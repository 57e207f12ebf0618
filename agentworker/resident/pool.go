// Package resident keeps what outlives a call: an MCP server, a language server,
// a debugger, a browser. Each holds a share in its workspace's lease, which
// brings the workspace's sessions back to this worker and kills its processes
// if the worker is cut off. None is ever moved, and none outlasts its idle time.
package resident

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/workspace"
)

// Most is how many residents a worker keeps. The one that has idled longest makes room.
const Most = 256

// ErrAbsent is Use's error for a resident that is not there and has no Start.
var ErrAbsent = errors.New("it is not running")

// Key names a resident.
type Key struct{ Workspace, Name string }

// Kind says how to come by a resident.
type Kind[T io.Closer] struct {
	Key
	Idle time.Duration
	// Start may be nil. Its ctx bounds only the start, and the workspace is ready.
	Start func(ctx context.Context, site *Site) (T, error)
}

// Pool holds a worker's residents.
type Pool struct {
	workspaces *workspace.Manager
	host       *sandbox.Host

	mu     sync.Mutex
	sites  map[Key]*Site  // those that Use may give
	all    map[*Site]bool // those too that are retired, or have ended and are not yet gone
	closed bool
}

// NewPool gives an empty pool.
func NewPool(workspaces *workspace.Manager, host *sandbox.Host) *Pool {
	return &Pool{workspaces: workspaces, host: host, sites: map[Key]*Site{}, all: map[*Site]bool{}}
}

// Use gives a resident, starting it if need be, and keeps it from counting as
// idle until done is called. Several callers may use one at a time.
func Use[T io.Closer](ctx context.Context, p *Pool, kind Kind[T]) (value T, done func(), err error) {
	for {
		s, isNew, err := p.enter(kind.Key, kind.Idle, kind.Start != nil)
		if err != nil {
			return value, nil, err
		}
		if isNew {
			err = s.open(ctx, func(ctx context.Context) (io.Closer, error) { return kind.Start(ctx, s) })
		} else {
			select {
			case <-s.opened:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if err == nil && (isNew || s.alive()) {
			return s.value.(T), sync.OnceFunc(s.leave), nil
		}
		if s.leave(); err != nil {
			return value, nil, err
		}
		s.End()
	}
}

// Peek gives a resident that is up, without waiting for one or counting as a use.
func Peek[T io.Closer](p *Pool, key Key) (value T, ok bool) {
	p.mu.Lock()
	s := p.sites[key]
	p.mu.Unlock()
	if s == nil {
		return value, false
	}
	select {
	case <-s.opened:
		value, ok = s.value.(T)
		return value, ok && s.alive()
	default:
		return value, false
	}
}

func (p *Pool) enter(key Key, idle time.Duration, mayStart bool) (s *Site, isNew bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch s = p.sites[key]; {
	case s != nil:
		s.users++
		return s, false, nil
	case !mayStart:
		return nil, false, ErrAbsent
	case p.closed:
		return nil, false, errors.New("the worker is stopping")
	case len(p.sites) >= Most && !p.makeRoom():
		return nil, false, fmt.Errorf("this worker already runs %d servers, debuggers and browsers; try again shortly", Most)
	}
	s = &Site{pool: p, key: key, idle: idle, users: 1, opened: make(chan struct{}), gone: make(chan struct{})}
	s.life, s.stop = context.WithCancel(context.Background())
	for other := range p.all {
		if other.key == key && other.life.Err() != nil {
			s.after = append(s.after, other.gone)
		}
	}
	p.sites[key], p.all[s] = s, true
	go s.closeWhenEnded()
	return s, true, nil
}

func (p *Pool) makeRoom() bool {
	var oldest *Site
	for _, s := range p.sites {
		if s.users == 0 && (oldest == nil || s.used.Add(s.idle).Before(oldest.used.Add(oldest.idle))) {
			oldest = s
		}
	}
	if oldest != nil {
		oldest.endLocked()
	}
	return oldest != nil
}

// End closes the residents that match, and waits until they are gone.
func (p *Pool) End(match func(Key) bool) {
	var ended []*Site
	p.mu.Lock()
	for s := range p.all {
		if match(s.key) {
			s.endLocked()
			ended = append(ended, s)
		}
	}
	p.mu.Unlock()
	for _, s := range ended {
		<-s.gone
	}
}

// Retire has the residents that match end as soon as nobody uses them.
func (p *Pool) Retire(match func(Key) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, s := range p.sites {
		if match(key) {
			s.retireLocked()
		}
	}
}

// Close ends every resident, and starts no more.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.End(func(Key) bool { return true })
}
