package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/storage"
)

// Lane is the lane, on a workspace's id, that holds its lease and its head.
const Lane storage.Lane = "workspace"

var (
	// ErrElsewhere means that another process holds the workspace, or that one
	// which died held it within the last seconds.
	ErrElsewhere = errors.New("another worker is using the workspace")
	// ErrInUse refuses what needs a workspace to itself.
	ErrInUse = errors.New("the workspace is in use")
	// ErrAway marks a failure to reach the bucket, which may pass.
	ErrAway = errors.New("no answer came")
	// ErrLost means that nothing more may be done under a Lease.
	ErrLost = errors.New("the workspace's lease was lost")
)

// held is a workspace whose lease this process has, shared by all who use it.
type held struct {
	*Workspace
	m     *Manager
	id    string
	lease *dispatcher.Lease

	// Guarded by m.mu.
	users    int
	passive  int           // of users
	changing chan struct{} // not nil while the lease is being taken or given back
	released func()

	watchMu   sync.Mutex
	safeUntil time.Time
	watchers  map[*Lease]func(safeUntil time.Time)

	// busy is a lock that can be waited for with a context. It guards the rest.
	busy  chan struct{}
	head  head
	ready bool   // the folder is known to be up to date
	chain *chain // nil until it is needed
}

// Lease is one user's share in a workspace. Shares may be used at the same
// time, and the last one's Release frees the workspace for other workers.
type Lease struct {
	*held
	once      sync.Once
	isPassive bool
}

// MakePassive marks a share that only keeps the workspace here, and so does not
// stand in the way of an undo.
func (l *Lease) MakePassive() {
	l.m.mu.Lock()
	defer l.m.mu.Unlock()
	l.isPassive = true
	l.passive++
}

// Acquire takes a share in a workspace, or fails with ErrElsewhere. Its folders
// may be used once Ready or Prepare has said so.
func (m *Manager) Acquire(ctx context.Context, id string) (*Lease, error) {
	if m.err != nil {
		return nil, m.err
	}
	for {
		m.mu.Lock()
		h, found := m.held[id]
		if !found {
			h = &held{
				Workspace: at(m.top(id)), m: m, id: id, users: 1, changing: make(chan struct{}),
				busy: make(chan struct{}, 1), watchers: map[*Lease]func(time.Time){},
			}
			m.held[id] = h
			m.mu.Unlock()
			err := h.take(ctx)
			if h.changed(err == nil); err != nil {
				return nil, err
			}
			return &Lease{held: h}, nil
		}
		changing := h.changing
		usable := changing == nil && h.Check() == nil
		if usable {
			h.users++
		}
		m.mu.Unlock()
		if usable {
			return &Lease{held: h}, nil
		} else if changing == nil {
			return nil, ErrElsewhere
		}
		select {
		case <-changing:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (h *held) take(ctx context.Context) (err error) {
	h.lease, err = dispatcher.TakeLease(ctx, h.m.options.Store, storage.Job{Session: h.id, Lane: Lane})
	if errors.Is(err, storage.ErrHeld) {
		return ErrElsewhere
	} else if err != nil {
		return err
	}
	if h.head, err = decodeHead(h.lease.Note); err != nil {
		h.lease.Release()
		return err
	}
	h.lease.OnRenew(func(safe time.Duration) {
		h.watchMu.Lock()
		defer h.watchMu.Unlock()
		h.safeUntil = time.Now().Add(safe)
		for _, watch := range h.watchers {
			watch(h.safeUntil)
		}
	})
	h.m.mu.Lock()
	defer h.m.mu.Unlock()
	if h.m.onHold != nil {
		h.released = h.m.onHold(Address(h.id))
	}
	return nil
}

// OnHold has fn called with a workspace's Address whenever this process takes
// its lease, and what fn returns when that ends. fn must not block.
func (m *Manager) OnHold(fn func(address string) (released func())) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onHold = fn
}

// changed ends the taking or the giving back.
func (h *held) changed(isHeld bool) {
	h.m.mu.Lock()
	defer h.m.mu.Unlock()
	if !isHeld {
		delete(h.m.held, h.id)
	}
	close(h.changing)
	h.changing = nil
}

// Holds reports whether this process has a workspace's lease.
func (m *Manager) Holds(id string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.held[id] != nil
}

// Release gives the share up. Its user's commands must have ended.
func (l *Lease) Release() { l.once.Do(l.release) }

func (l *Lease) release() {
	l.OnRenew(nil)
	l.m.mu.Lock()
	if l.users--; l.isPassive {
		l.passive--
	}
	last := l.users == 0
	if last {
		l.changing = make(chan struct{})
	}
	l.m.mu.Unlock()
	if !last {
		return
	}
	if l.chain != nil && l.Check() == nil {
		l.chain.saveSightings()
	}
	if l.released != nil {
		l.released()
	}
	l.lease.Release()
	l.changed(false)
}

// Check fails with ErrLost if another worker could soon take the workspace. An
// effect calls it just before it starts.
func (h *held) Check() error {
	if err := errors.Join(context.Cause(h.lease.Held), h.lease.Check()); err != nil {
		return fmt.Errorf("%w: %w", ErrLost, err)
	}
	return nil
}

// OnRenew calls fn now and after each renewal, with how long it is safe to act.
// It replaces the share's earlier fn, and fn must not block.
func (l *Lease) OnRenew(fn func(safeUntil time.Time)) {
	l.watchMu.Lock()
	defer l.watchMu.Unlock()
	if delete(l.watchers, l); fn != nil {
		l.watchers[l] = fn
		fn(l.safeUntil)
	}
}

// sharers counts all shares, and those that are not passive.
func (h *held) sharers() (all, active int) {
	h.m.mu.Lock()
	defer h.m.mu.Unlock()
	return h.users, h.users - h.passive
}

// locked runs work under busy, with a context that ends if the lease is lost.
func (h *held) locked(ctx context.Context, work func(context.Context) error) error {
	select {
	case h.busy <- struct{}{}:
		defer func() { <-h.busy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := h.Check(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.lease.Held, cancel)()
	err := work(ctx)
	if lost := h.Check(); err != nil && lost != nil {
		return lost
	}
	return err
}

// touch keeps the copy from counting as idle.
func (h *held) touch() { _ = os.Chtimes(h.beside(copyFile), time.Time{}, time.Now()) }

// Held ends when the lease is lost or given back.
func (h *held) Held() context.Context { return h.lease.Held }
