package bot

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/metrics"
)

const (
	// alertWaits is how long an alert waits for a channel that refuses it: a long weekend.
	alertWaits = 72 * time.Hour
	// slowestAlertRetry keeps many that wait within Discord's limit on refused calls.
	slowestAlertRetry = 10 * time.Minute
)

// keepAlert follows a refusal. Nobody can be told to send an alert again, so one
// that was to open a thread is tried later, and after a refused digest the
// group's next alert opens a new thread. It gives nil to let the post go.
func (c *courier) keepAlert(ctx context.Context, e entry, refusal *Refusal) error {
	if e.Notice != nil && e.Notice.Digest {
		if err := dispatcher.MarkDeaf(ctx, c.Store, e.Thread); err != nil {
			return err
		}
		return c.recordAlert(ctx, e, refusal, wire.AlertDropped)
	}
	if e.Open == nil || e.Open.Trigger == nil || e.Open.Trigger.Alert == nil {
		return nil
	}
	waited := time.Since(e.At)
	if refusal.Remedy == "" || waited > alertWaits {
		return c.recordAlert(ctx, e, refusal, wire.AlertDropped)
	}
	if c.note.Told == "" {
		if err := c.recordAlert(ctx, e, refusal, wire.AlertDelayed); err != nil {
			return err
		}
		c.note.Told = refusal.Cause
	}
	return later(time.Now().Add(min(time.Second+waited/2, slowestAlertRetry)))
}

// recordAlert counts a refused alert or digest, and has it audited by a
// dispatcher, which has the key.
func (c *courier) recordAlert(ctx context.Context, e entry, refusal *Refusal, fate wire.CommandName) error {
	var what string
	from := wire.Person{ID: string(wire.Webhook)}
	if e.Open != nil {
		from, what = e.Open.From, e.Open.Trigger.Title
	} else {
		what = e.Notice.Text
	}
	err := c.Bus.Submit(ctx, wire.Request{
		ID: c.tag(fmt.Sprint(fate, e.seq)), At: time.Now(), Thread: e.Thread, From: from,
		Command: &wire.Command{Name: fate, Args: strings.TrimSpace(fmt.Sprintf("%s\nRefused with %s. %s", what, refusal.Cause, refusal.Remedy))},
	})
	if err != nil {
		return err
	}
	if fate == wire.AlertDropped {
		metrics.AlertsDropped.Inc()
	} else {
		metrics.AlertsDelayed.Inc()
	}
	return nil
}
