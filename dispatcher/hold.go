package dispatcher

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/wilco/wilco/internal/sleep"
	"github.com/wilco/wilco/storage"
)

// A holder stops acting safeFor after its last renewal was sent, and nobody
// can take over before leaseFor. The gap lets its commands be killed first.
const (
	renewEvery = time.Second
	safeFor    = 5 * time.Second
	leaseFor   = 7 * time.Second

	repeatEvery = 100 * time.Millisecond
)

var errLapsed = errors.New("the lease could not be renewed in time")

// Hold is a lease that is being kept alive.
type Hold struct {
	// Claim is as it was at acquisition, but for Note, which follows Commit.
	storage.Claim
	// Resumed says that the handler has already run under this lease.
	Resumed bool
	// Nudged receives when the lane may have something new.
	Nudged <-chan struct{}
	// Draining is closed when the process is stopping.
	Draining <-chan struct{}

	store  storage.Sessions
	bus    *Bus  // nil for a Lease
	serial int64 // of the last batch
	head   int64 // of the lane, at the last renewal

	mu        sync.Mutex
	safeUntil time.Time
	onRenew   func(safe time.Duration)
}

// Commit writes under the lease, and wakes the lanes that the batch names. It
// waits out a short absence of the store, since giving up would turn a known
// result into an unknown one.
func (h *Hold) Commit(ctx context.Context, batch storage.Batch) error {
	h.serial++
	batch.Serial = h.serial
	var wakeups []storage.Wakeup
	err := persist(ctx, func() (err error) {
		wakeups, err = h.store.Commit(ctx, h.Lease, batch)
		return err
	})
	if err != nil {
		return err
	}
	if batch.Note != nil {
		h.Note = batch.Note
	}
	for _, w := range wakeups {
		h.bus.wake(w)
	}
	return nil
}

// definite tells the store's own answer from a failure to get one.
func definite(err error) bool {
	return err == nil || slices.ContainsFunc([]error{storage.ErrFenced, storage.ErrMore, storage.ErrConflict, storage.ErrMoved},
		func(answer error) bool { return errors.Is(err, answer) })
}

// persist repeats a write, for up to safeFor, until the store answers. A copy of
// it that arrives late must be harmless.
func persist(ctx context.Context, write func() error) error {
	for deadline := time.Now().Add(safeFor); ; {
		err := write()
		if definite(err) || time.Now().After(deadline) {
			return err
		}
		if !sleep.For(ctx, repeatEvery) {
			return err
		}
	}
}

// Check fails if another process could soon take the job. An effect calls it
// just before it starts.
func (h *Hold) Check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Now().After(h.safeUntil) {
		return errLapsed
	}
	return nil
}

// OnRenew calls fn now and after each renewal, with how much longer it is safe
// to act. It replaces any earlier fn, and fn must not block.
func (h *Hold) OnRenew(fn func(safe time.Duration)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.onRenew = fn
	if fn != nil {
		fn(time.Until(h.safeUntil))
	}
}

// keepAlive renews until it is stopped, and otherwise ends held with why it
// could not. It runs from a timer, since a goroutine for each lease would be much
// of what a waiting session costs. stop returns once no renewal is under way.
func (h *Hold) keepAlive(ctx context.Context, nudge chan<- struct{}) (held context.Context, end context.CancelCauseFunc, stop func()) {
	held, end = context.WithCancelCause(ctx)
	var renewing sync.Mutex
	var timer *time.Timer
	renewing.Lock()
	defer renewing.Unlock()
	timer = time.AfterFunc(renewEvery, func() {
		renewing.Lock()
		defer renewing.Unlock()
		if held.Err() != nil {
			return
		}
		next := time.Now().Add(renewEvery)
		if err := h.renew(held, nudge); err != nil {
			end(err)
			return
		}
		timer.Reset(time.Until(next))
	})
	return held, end, func() {
		end(nil)
		renewing.Lock()
		defer renewing.Unlock()
		timer.Stop()
	}
}

// renew fails only once the lease is lost, or no longer safe.
func (h *Hold) renew(ctx context.Context, nudge chan<- struct{}) error {
	sent := time.Now()
	ctx, cancel := context.WithTimeout(ctx, safeFor/2)
	defer cancel()
	head, err := h.store.Renew(ctx, h.Lease, leaseFor)
	if errors.Is(err, storage.ErrFenced) {
		return err
	} else if err != nil {
		if lapsed := h.Check(); lapsed != nil {
			return errors.Join(lapsed, err)
		}
		return nil
	}
	h.renewed(sent)
	if head > h.head { // covers a nudge that NATS lost
		h.head = head
		signal(nudge)
	}
	return nil
}

func (h *Hold) renewed(sent time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.safeUntil = sent.Add(safeFor)
	if h.onRenew != nil {
		h.onRenew(time.Until(h.safeUntil))
	}
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
