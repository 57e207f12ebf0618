// Package gateway receives Discord's events on one replica at a time, and
// carries the session from each holder to the next.
//
// discordgo's own client can deadlock, ignores close codes, ends the session
// that it means to resume, and keeps that session to itself.
package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/google/uuid"

	"github.com/wilco/wilco/internal/sleep"
	"github.com/wilco/wilco/storage"
)

// The lease is short because an interaction lasts 3 s, and two holders for a
// moment only repeat events.
const (
	leaseFor   = 2 * time.Second
	renewEvery = leaseFor / 4
	askEvery   = 200 * time.Millisecond
	// storePatience is how long a holder goes on without reaching the store.
	storePatience = 5 * time.Second
)

// Handler acts on events in the background, since nothing is read meanwhile. It
// calls done when the work is safely stored, and never if it gives up.
type Handler interface {
	Event(ctx context.Context, kind string, data json.RawMessage, done func())
	// Backfill looks for what was said since a time, ahead of any later event.
	Backfill(ctx context.Context, since time.Time, done func())
}

// Fatal is a failure that no reconnection can cure. Its text gives the remedy.
type Fatal string

func (f Fatal) Error() string { return string(f) }

// Client is one replica's part in holding the gateway. Set its exported fields
// before Run.
type Client struct {
	Token string
	App   string // the application's id
	// Content says that the application may ask for the text of all messages.
	Content bool
	// Locate asks Discord where the gateway is, and how many identifies are left.
	Locate  func(context.Context) (discordgo.GatewayBotResponse, error)
	Handler Handler
	Store   storage.Store
	Log     *slog.Logger

	mu         sync.Mutex
	readyUntil time.Time
	problem    error
	refused    bool // Discord turned Content down
}

// Ready fails unless this replica heard Discord, or saw that another holds the
// gateway, a moment ago.
func (c *Client) Ready() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case time.Now().Before(c.readyUntil):
		return nil
	case c.problem != nil:
		return fmt.Errorf("not connected to Discord's gateway: %w", c.problem)
	}
	return errors.New("nothing has been heard from Discord's gateway lately")
}

// HasContent reports whether messages that do not mention Wilco come with their text.
func (c *Client) HasContent() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Content && !c.refused
}

func (c *Client) note(readyFor time.Duration, problem error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readyUntil, c.problem = time.Now().Add(readyFor), problem
}

// Run holds the gateway whenever no other replica does. It returns when ctx
// ends, or after a Fatal, which Ready then reports.
func (c *Client) Run(ctx context.Context) {
	job, holder := storage.Job{Session: "discord-gateway:" + c.App, Lane: "gateway"}, uuid.NewString()
	for pause := time.Duration(0); sleep.For(ctx, pause); {
		claim, err := c.Store.Acquire(ctx, job, holder, leaseFor)
		if pause = askEvery; errors.Is(err, storage.ErrHeld) {
			c.note(storePatience, nil)
			continue
		}
		if err == nil {
			c.note(0, nil)
			err = c.hold(ctx, claim)
		}
		c.note(0, err)
		if _, fatal := errors.AsType[Fatal](err); fatal {
			c.Log.Error("Wilco has stopped listening to Discord", "remedy", err)
			return
		}
		if pause = leaseFor; ctx.Err() == nil {
			c.Log.Warn("this replica does not hold Discord's gateway", "error", err)
		}
	}
}

// hold stays connected for as long as the lease lasts.
func (c *Client) hold(ctx context.Context, claim storage.Claim) error {
	h := &holder{Client: c, lease: claim.Lease, place: newPlace()}
	if len(claim.Note) > 0 {
		if err := h.place.load(claim.Note); err != nil {
			c.Log.Warn("starting a new gateway session, because the stored one cannot be read", "error", err)
		}
	}
	held, lose := context.WithCancelCause(ctx)
	var keeping sync.WaitGroup
	keeping.Go(func() { lose(h.keep(held)) })
	lose(h.stayConnected(held))
	keeping.Wait()

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseFor)
	defer cancel()
	// Failing either costs the next holder only a wait and some repeats.
	_ = h.save(last)
	_ = c.Store.Release(last, h.lease, -1, time.Time{})
	return context.Cause(held)
}

// holder is a Client under one lease.
type holder struct {
	*Client
	lease  storage.Lease
	place  *place
	saving sync.Mutex
}

// keep renews the lease, and saves the place whenever it moves.
func (h *holder) keep(ctx context.Context) error {
	renewal := time.NewTicker(renewEvery)
	defer renewal.Stop()
	for reached := time.Now(); ; {
		call, cancel := context.WithTimeout(ctx, storePatience)
		var err error
		select {
		case <-ctx.Done():
		case <-h.place.moved:
			err = h.save(call)
		case <-renewal.C:
			_, err = h.Store.Renew(call, h.lease, leaseFor)
		}
		cancel()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			reached = time.Now()
		case errors.Is(err, storage.ErrFenced) || time.Since(reached) > storePatience:
			return err
		}
	}
}

func (h *holder) save(ctx context.Context) error {
	h.saving.Lock()
	defer h.saving.Unlock()
	note, err := json.Marshal(h.place.safe())
	if err == nil {
		_, err = h.Store.Commit(ctx, h.lease, storage.Batch{Note: note})
	}
	return err
}
