package bot

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/internal/wake"
	"github.com/wilco/wilco/storage"
)

const (
	// holdFor is the longest wait that keeps the lease rather than parks.
	holdFor = 2 * time.Second
	// grace lets a call in flight finish at shutdown, which saves a search.
	grace      = 2 * time.Second
	maxBackoff = 30 * time.Second
)

// Deliverer shows the posts in sessions' logs on one platform: each once and
// in order, whichever replica does it.
//
// New messages go out one at a time, behind a cursor. Edits and progress go
// beside them, so they can wait or fail without holding anything up.
type Deliverer struct {
	Deps
	Platform Platform

	ownCalls storage.Tally
}

// Run delivers until ctx ends.
func (d *Deliverer) Run(ctx context.Context) error {
	runner := &dispatcher.Runner{
		Bus: d.Bus, Store: d.Store, Lane: d.Platform.Name().Lane(), Log: d.Log,
		Handle: d.handle, Grace: grace,
	}
	return runner.Run(ctx)
}

// courier delivers for one session under one lease. Only its loop touches it.
type courier struct {
	*Deliverer
	hold   *dispatcher.Hold
	log    *slog.Logger
	budget budget

	note     note
	seen     int64     // how much of the log has been read
	queue    []entry   // posts past the cursor
	messages []Message // of the first of them, once laid out
	preview  preview

	noStreams   bool      // the platform has refused one
	editsUntil  time.Time // no stream is started before this
	statusAfter time.Time // nor is a status first set before this

	unshown    *slot     // the latest turn's, until it has had its chance to go first
	quietUntil time.Time // before which it waits for a quick answer

	calls  sync.WaitGroup
	landed chan func() // takes in the result of a call made beside the loop
}

func (d *Deliverer) handle(ctx context.Context, hold *dispatcher.Hold) (dispatcher.Rest, error) {
	c := &courier{
		Deliverer: d, hold: hold, log: d.Log.With("session", hold.Session),
		budget: budget{d.Store, cmp.Or[storage.Quotas](d.Calls, &d.ownCalls), time.Now}, landed: make(chan func()),
	}
	if len(hold.Note) > 0 {
		if err := json.Unmarshal(hold.Note, &c.note); err != nil {
			return dispatcher.Rest{}, fmt.Errorf("reading the delivery note: %w", err)
		}
	}
	c.seen = c.note.Cursor
	for _, s := range c.note.Slots {
		c.seen = min(c.seen, s.Seq-1)
	}
	defer c.calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer c.preview.unwatch()
	if err := c.read(ctx, true); err != nil {
		return dispatcher.Rest{}, err
	}
	c.seen = max(c.seen, hold.Length)
	return c.loop(ctx)
}

func (c *courier) loop(ctx context.Context) (dispatcher.Rest, error) {
	for {
		c.flow(ctx) // a stream is on its way out while the answer or card goes in
		due := wake.Earliest(c.advance(ctx), c.flow(ctx))
		due = wake.Earliest(due, wake.Earliest(c.refreshAll(ctx), c.showStatus(ctx)))
		if err := c.save(ctx, false); err != nil || c.draining() && !c.busy() {
			return dispatcher.Rest{Seen: -1}, err
		}
		working, draining := c.working(), c.hold.Draining
		if working {
			c.preview.watch(c.Bus, c.hold.Session, c.log)
		}
		if c.draining() {
			due, draining = time.Time{}, nil
		}
		if !working && !c.busy() && (due.IsZero() || time.Until(due) > holdFor) {
			// The lane's head may lie past the last post, so count every entry.
			queued := len(c.queue)
			if err := c.read(ctx, false); err != nil || len(c.queue) == queued {
				return dispatcher.Rest{Seen: c.seen, Due: due}, err
			}
			continue
		}
		var timer <-chan time.Time
		if !due.IsZero() {
			timer = time.After(time.Until(due))
		}
		select {
		case <-ctx.Done():
			return dispatcher.Rest{}, ctx.Err()
		case <-c.hold.Nudged:
			if err := c.read(ctx, true); err != nil {
				return dispatcher.Rest{}, err
			}
		case finish := <-c.landed:
			finish()
		case <-c.preview.grown:
		case <-timer:
		case <-draining:
		}
	}
}

func (c *courier) draining() bool { return wake.Received(c.hold.Draining) }

// read takes in the rest of the log.
func (c *courier) read(ctx context.Context, postsOnly bool) error {
	for {
		page, err := c.Store.Read(ctx, c.hold.Session, c.seen, postsOnly)
		if err != nil {
			return err
		}
		for _, stored := range page {
			if c.seen = stored.Seq; stored.Post {
				c.take(stored)
			}
		}
		if len(page) < storage.Page {
			return nil
		}
	}
}

func (c *courier) take(stored storage.Entry) {
	e := entry{seq: stored.Seq}
	if err := json.Unmarshal(stored.Data, &e.Post); err != nil {
		c.log.Error("skipping a post that cannot be read", "position", e.seq, "error", err)
		return
	}
	if e.Thread.Platform != c.Platform.Name() {
		return
	}
	if e.seq > c.note.Cursor {
		c.queue = append(c.queue, e)
	}
	if e.Answer != nil {
		c.preview.logged(e.Answer.Markdown)
	} else if e.working() { // the model may start before the progress message is out
		c.preview.watch(c.Bus, c.hold.Session, c.log)
	}
	if s := c.slot(e.key()); s != nil && s.Seq == e.seq {
		s.version = e
	}
}

// save commits the note, if it has changed.
func (c *courier) save(ctx context.Context, sync bool) error {
	data, err := json.Marshal(c.note)
	if err != nil || !sync && bytes.Equal(data, c.hold.Note) {
		return err
	}
	return c.hold.Commit(ctx, storage.Batch{Note: data, Sync: sync})
}

// launch makes a call beside the loop, which then runs finish.
func (c *courier) launch(ctx context.Context, next call, busy *bool, finish func(ref string, err error)) {
	*busy = true
	c.calls.Go(func() {
		ref, err := next.run(ctx)
		select {
		case c.landed <- func() { *busy = false; finish(ref, err) }:
		case <-ctx.Done():
		}
	})
}

// postpone decides when to try again after an error.
func (c *courier) postpone(ctx context.Context, a *attempt, err error) {
	if at, ok := errors.AsType[later](err); ok {
		a.notBefore = time.Time(at)
		return
	}
	wait := min(250*time.Millisecond<<min(a.Failures, 8), maxBackoff)
	a.Failures++
	a.notBefore = time.Time(laterAround(time.Now().Add(wait)))
	if ctx.Err() == nil {
		c.log.Warn("delivery failed and will be tried again", "in", wait, "error", err)
	}
}
