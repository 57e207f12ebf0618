package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/wilco/wilco/internal/wake"
	"github.com/wilco/wilco/storage"
)

const retryAfterError = 2 * time.Second

// Rest is how a handler leaves a job.
type Rest struct {
	Seen int64     // how far along the lane it got; negative if that must not matter
	Due  time.Time // when to run again if nothing else wakes it; zero for never
	// HandTo is the Home of the runner that is to go on with the job at once.
	HandTo string
}

// Runner runs the jobs of one lane, each under a lease. A job that rests costs
// it nothing.
type Runner struct {
	Bus   *Bus
	Store storage.Sessions
	Lane  storage.Lane
	Log   *slog.Logger
	// Handle does what a job needs. It is called again, with the same Hold, if
	// more arrived meanwhile. Its ctx ends if the lease is lost. After an
	// error the job is tried again shortly, under a new lease.
	Handle func(ctx context.Context, hold *Hold) (Rest, error)
	// Grace is how long handlers may go on once Run's ctx has ended.
	Grace time.Duration
	// Home, if set, lets others hand jobs to this runner, or to one with the
	// same Home. They ask HasRoom first.
	Home    string
	HasRoom func(job string) bool

	holder   string
	draining <-chan struct{}
	running  sync.WaitGroup
	work     context.Context // outlives Run's by Grace

	mu     sync.Mutex
	active map[string]chan struct{} // nudges, by session
}

// Run serves the lane until ctx ends, then hands its jobs back.
func (r *Runner) Run(ctx context.Context) error {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	r.mu.Lock()
	r.holder, r.draining, r.work, r.active = uuid.NewString(), ctx.Done(), work, map[string]chan struct{}{}
	r.mu.Unlock()

	if s := r.Bus.shortcut; s != nil {
		s.runners.Store(r.Lane, r)
	}
	onWake := func(msg *nats.Msg) {
		if r.Start(string(msg.Data)); msg.Reply != "" && !r.stopping() {
			_ = msg.Respond(nil) // for the sweeper, which otherwise tries another runner
		}
	}
	direct, err := r.Bus.conn.Subscribe(holderSubject(r.holder), onWake)
	if err != nil {
		return fmt.Errorf("subscribing on NATS: %w", err)
	}
	defer func() { _ = direct.Unsubscribe() }()
	shared := map[string]nats.MsgHandler{laneSubject(r.Lane): onWake}
	if r.Home != "" {
		shared[homeSubject(r.Home)], shared[roomSubject(r.Home)] = onWake, r.answerForRoom
	}
	var subscriptions []*nats.Subscription
	for subject, handler := range shared {
		sub, err := r.Bus.conn.QueueSubscribe(subject, "wilco", handler)
		if err != nil {
			return fmt.Errorf("subscribing on NATS: %w", err)
		}
		subscriptions = append(subscriptions, sub)
	}

	<-ctx.Done()
	for _, sub := range subscriptions {
		_ = sub.Unsubscribe()
	}
	// Any start that missed the end of ctx has joined running once it unlocks.
	r.mu.Lock()
	deadline := time.AfterFunc(r.Grace, cancel)
	r.mu.Unlock()
	defer deadline.Stop()
	r.running.Wait()
	return nil
}

func (r *Runner) stopping() bool {
	select {
	case <-r.draining:
		return true
	default:
		return false
	}
}

// Start runs a session's job here, or nudges it if it is running. It does
// nothing outside Run.
func (r *Runner) Start(session string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if nudge, ok := r.active[session]; ok {
		signal(nudge)
		return
	}
	if r.active == nil || r.stopping() {
		return
	}
	nudge := make(chan struct{}, 1)
	r.active[session] = nudge
	r.running.Go(func() {
		job := storage.Job{Session: session, Lane: r.Lane}
		for again := true; again; again = r.finish(session, nudge) {
			if err := r.serve(r.work, job, nudge); err != nil && !r.stopping() {
				r.Log.Error("a job failed and will be tried again", "session", session, "lane", r.Lane, "error", err)
			}
		}
	})
}

// finish forgets the session, unless a wake-up came as its lease was ending.
func (r *Runner) finish(session string, nudge chan struct{}) (again bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if wake.Received(nudge) && !r.stopping() {
		return true
	}
	delete(r.active, session)
	return false
}

func (r *Runner) serve(ctx context.Context, job storage.Job, nudge chan struct{}) error {
	sent := time.Now()
	claim, err := r.Store.Acquire(ctx, job, r.holder, leaseFor)
	if errors.Is(err, storage.ErrHeld) {
		return nil
	} else if err != nil {
		return err
	}
	hold := &Hold{Claim: claim, Nudged: nudge, Draining: r.draining, store: r.Store, bus: r.Bus, safeUntil: sent.Add(safeFor)}
	held, _, stopRenewing := hold.keepAlive(ctx, nudge)
	defer stopRenewing()

	for ; ; hold.Resumed = true {
		rest, failure := r.handle(held, hold)
		switch {
		case r.stopping():
			rest = Rest{Seen: -1, Due: time.Now()}
		case failure != nil:
			failure = errors.Join(failure, context.Cause(held))
			rest = Rest{Seen: -1, Due: time.Now().Add(retryAfterError)}
		}
		wake.Received(nudge) // Release itself notices whatever came before it
		if err := r.release(ctx, hold.Lease, rest); !errors.Is(err, storage.ErrMore) {
			return errors.Join(failure, err)
		}
	}
}

func (r *Runner) release(ctx context.Context, lease storage.Lease, rest Rest) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), safeFor)
	defer cancel()
	err := persist(ctx, func() error { return r.Store.Release(ctx, lease, rest.Seen, rest.Due) })
	if err == nil && r.stopping() {
		r.Bus.wake(storage.Wakeup{Job: lease.Job})
	} else if err == nil && rest.HandTo != "" {
		_ = r.Bus.conn.Publish(homeSubject(rest.HandTo), []byte(lease.Session))
	}
	return err
}

// handle keeps one session's panic from taking down the rest.
func (r *Runner) handle(ctx context.Context, hold *Hold) (rest Rest, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return r.Handle(ctx, hold)
}
