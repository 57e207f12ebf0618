package agentworker

import (
	"context"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher"
)

const (
	// pauseWatch is how often a running effect looks at the switch.
	pauseWatch = 250 * time.Millisecond
	// pauseRecheck is how often a parked one does.
	pauseRecheck = 2 * time.Second
)

// heldByPause reports whether effects must wait, and if so parks the turn.
func (r *run) heldByPause(ctx context.Context) (bool, error) {
	pause, err := dispatcher.ReadPause(ctx, r.Store)
	if err != nil {
		return true, err
	}
	if t := r.state.Turn; pause.On != t.Paused {
		r.record(session.Event{Paused: &pause.On})
	}
	if pause.On {
		r.notBefore = time.Now().Add(pauseRecheck)
	}
	return pause.On, nil
}

// watchPause closes its channel if an admin pauses Wilco before ctx ends.
func (w *Worker) watchPause(ctx context.Context) <-chan struct{} {
	paused := make(chan struct{})
	go func() {
		ticker := time.NewTicker(pauseWatch)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			// If the store is away, the lease lapses, which ends the effect too.
			if pause, err := dispatcher.ReadPause(ctx, w.Store); err == nil && pause.On {
				close(paused)
				return
			}
		}
	}()
	return paused
}
