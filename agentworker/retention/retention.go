// Package retention removes what has lain unused: threads with their blobs,
// workspaces, and each disk's copies and mirrors. It never takes a Work lease.
//
// A pass looks only at the threads whose idle time has reached a period since
// the last pass, and at those on its agenda. Read thread.go for what it does to one.
package retention

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/internal/sleep"
	"github.com/wilco/wilco/storage"
)

const (
	day = 24 * time.Hour
	// Forever is a period that never runs out.
	Forever = 100 * 365 * day

	// agendaIndex lists the threads that need a visit, by when.
	agendaIndex = "retention:agenda"
	// passFor bounds a pass, since a backup waits for it. The next one goes on.
	passFor = 30 * time.Second
)

// Policy says how long each thing may lie unused.
type Policy struct {
	Threads    time.Duration
	Workspaces time.Duration // at most Threads
	Grace      time.Duration // from the notice about unpushed work to its removal
	Copies     time.Duration // of workspaces that a fleet's bucket holds too
	Mirrors    time.Duration
}

// Default is the policy without configuration.
var Default = Policy{Threads: 180 * day, Workspaces: 30 * day, Grace: 7 * day, Copies: 7 * day, Mirrors: 30 * day}

// Workspaces is the part of workspace.Manager that retention uses.
type Workspaces interface {
	HasUnpushedWork(ctx context.Context, id string) (bool, error)
	RemoveIf(ctx context.Context, id string, unwanted func(context.Context) error) error
	Evict(ctx context.Context, idle time.Duration) (int, error)
	RemoveUnusedMirrors(ctx context.Context, idle time.Duration) (int, error)
}

// Janitor applies a policy. Every worker runs one, and they take turns at what
// the fleet shares.
type Janitor struct {
	Policy
	Store      storage.Store
	Bus        *dispatcher.Bus
	Workspaces Workspaces
	// Buckets hold only objects whose names start with their session's id and a slash.
	Buckets []string
	// Forget removes what others keep about a thread that has expired. It may be repeated.
	Forget func(ctx context.Context, thread string) error
	// Collect, if set, removes the catalog's bundles that nothing names. Every worker calls it.
	Collect  func(ctx context.Context, now time.Time) error
	Restored time.Time // when the store was last filled from a backup
	Log      *slog.Logger
}

// Run works until ctx ends. It waits before its first pass, so that what people
// wrote while Wilco was away comes in first.
func (j *Janitor) Run(ctx context.Context) error {
	var loops sync.WaitGroup
	loops.Go(func() { j.repeat(ctx, j.often(time.Minute), func() error { return j.pass(ctx, time.Now()) }) })
	loops.Go(func() {
		j.repeat(ctx, min(time.Hour, j.Copies/4, j.Mirrors/4), func() error { return j.cleanDisk(ctx) })
	})
	loops.Wait()
	return nil
}

// often shortens an interval to suit short periods.
func (p Policy) often(usual time.Duration) time.Duration {
	return min(usual, p.Workspaces/4, p.Grace/4)
}

func (j *Janitor) repeat(ctx context.Context, interval time.Duration, work func() error) {
	for sleep.For(ctx, interval) {
		if err := work(); err != nil && ctx.Err() == nil {
			j.Log.Warn("retention failed and will be tried again", "error", err)
		}
	}
}

func (j *Janitor) cleanDisk(ctx context.Context) error {
	copies, copiesErr := j.Workspaces.Evict(ctx, j.Copies)
	mirrors, mirrorsErr := j.Workspaces.RemoveUnusedMirrors(ctx, j.Mirrors)
	if copies+mirrors > 0 {
		j.Log.Info("removed idle caches from this disk", "copies", copies, "mirrors", mirrors)
	}
	err := errors.Join(copiesErr, mirrorsErr)
	if j.Collect != nil {
		err = errors.Join(err, j.Collect(ctx, time.Now()))
	}
	return err
}

// progress is the note of dispatcher.RetentionJob.
type progress struct {
	First time.Time `json:"first"` // the first pass on this store
	Last  time.Time `json:"last"`  // when the latest began
	// Threads that were last active before these times have been put on the agenda.
	Workspaces time.Time                   `json:"workspaces"`
	Threads    time.Time                   `json:"threads"`
	Buckets    map[string]dispatcher.Place `json:"buckets"` // objects up to here are filed
	Swept      map[string]dispatcher.Place `json:"swept"`
}

// pass is one turn at the fleet-wide work.
type pass struct {
	*Janitor
	now      time.Time
	deadline time.Time
	progress progress
}

func (j *Janitor) pass(ctx context.Context, now time.Time) error {
	// A backup makes threads look idle that were not.
	if now.Before(j.Restored.Add(j.Grace)) {
		return nil
	}
	// One of the requests that wait may be what keeps a thread.
	for oldest, err := range j.Bus.Waiting(ctx) {
		if err != nil || now.Sub(oldest.Since) > j.often(time.Second) {
			return err
		}
		break
	}
	lease, err := dispatcher.TakeLease(ctx, j.Store, dispatcher.RetentionJob)
	if errors.Is(err, storage.ErrHeld) {
		return nil
	} else if err != nil {
		return err
	}
	defer lease.Release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(lease.Held, cancel)()

	p := &pass{Janitor: j, now: now, deadline: time.Now().Add(passFor), progress: progress{First: now, Buckets: map[string]dispatcher.Place{}, Swept: map[string]dispatcher.Place{}}}
	if len(lease.Note) > 0 {
		if err := json.Unmarshal(lease.Note, &p.progress); err != nil {
			return err
		}
	}
	if now.Sub(p.progress.Last).Abs() < j.often(time.Minute) {
		return nil // another worker has just made one
	}
	p.progress.Last = now
	err = p.plan(ctx)
	p.sweepBuckets(ctx)
	note, _ := json.Marshal(p.progress) // times and numbers always encode
	if err = errors.Join(err, lease.Commit(ctx, storage.Batch{Note: note})); err != nil {
		return err
	}
	return p.visitAll(ctx)
}

func (p *pass) overtime() bool { return time.Now().After(p.deadline) }

// plan puts on the agenda the threads that have become due since the last pass.
func (p *pass) plan(ctx context.Context) error {
	for _, bucket := range p.Buckets {
		if err := p.fileObjects(ctx, bucket); err != nil {
			return err
		}
	}
	return errors.Join(p.advance(ctx, &p.progress.Workspaces, p.Policy.Workspaces), p.advance(ctx, &p.progress.Threads, p.Threads))
}

// advance moves a cursor to one period ago: backwards, if the period has been raised.
func (p *pass) advance(ctx context.Context, cursor *time.Time, period time.Duration) error {
	to := p.now.Add(-period)
	threads, err := p.Store.LastActive(ctx, *cursor, to)
	if err != nil {
		return err
	}
	for _, id := range threads {
		if err := p.schedule(ctx, id, p.now); err != nil {
			return err
		}
	}
	*cursor = to
	return nil
}

// negated turns times round, since an index lists its newest first.
func negated(t time.Time) time.Time { return time.UnixMilli(-t.UnixMilli()) }

// schedule sets a thread's next visit. The zero time takes it off the agenda.
func (p *pass) schedule(ctx context.Context, id string, at time.Time) error {
	if at.IsZero() {
		return p.Store.Unindex(ctx, agendaIndex, id)
	}
	return p.Store.Index(ctx, agendaIndex, storage.Member{Name: id, At: negated(at)})
}

func (p *pass) visitAll(ctx context.Context) error {
	for !p.overtime() {
		first, err := p.Store.List(ctx, agendaIndex, 0, 1)
		if err != nil || len(first) == 0 || negated(first[0].At).After(p.now) {
			return err
		}
		// Put off beforehand, so that a thread which fails, or even ends the
		// process, holds up no other and is not forgotten.
		id := first[0].Name
		if err := p.schedule(ctx, id, p.now.Add(p.often(day))); err != nil {
			return err
		}
		next, err := p.visit(ctx, id)
		if err == nil {
			err = p.schedule(ctx, id, next)
		}
		if err != nil && ctx.Err() == nil {
			p.Log.Warn("retention left a thread as it is, and will look again", "session", id, "error", err)
		}
	}
	return nil
}
