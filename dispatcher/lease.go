package dispatcher

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/wilco/wilco/storage"
)

// Lease is a Hold that no Runner took: its owner ends it. It wakes no lanes.
type Lease struct {
	*Hold
	// Held ends when the lease is lost or released.
	Held context.Context

	end          context.CancelCauseFunc
	stopRenewing func()
}

// TakeLease keeps a job's lease alive until Release, or fails with storage.ErrHeld.
func TakeLease(ctx context.Context, store storage.Sessions, job storage.Job) (*Lease, error) {
	sent := time.Now()
	claim, err := store.Acquire(ctx, job, uuid.NewString(), leaseFor)
	if err != nil {
		return nil, err
	}
	l := &Lease{Hold: &Hold{Claim: claim, store: store, safeUntil: sent.Add(safeFor)}}
	l.Held, l.end, l.stopRenewing = l.keepAlive(context.WithoutCancel(ctx), nil)
	return l, nil
}

// SaveNote durably replaces the lane's note, waiting out a short absence of the
// store. A write that got no answer could yet arrive and overwrite a later one,
// so any failure ends Held.
func (l *Lease) SaveNote(ctx context.Context, note []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Only losing the lease may cut the write short.
	err := persist(l.Held, func() error {
		_, err := l.store.Renew(l.Held, l.Lease, leaseFor)
		return err
	})
	if err == nil {
		err = l.Commit(l.Held, storage.Batch{Note: note, Sync: true})
	}
	if err != nil {
		l.end(err)
	}
	return err
}

// Release ends the lease. If the store cannot be told, it lapses by itself.
func (l *Lease) Release() {
	l.stopRenewing()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.Held), safeFor)
	defer cancel()
	_ = persist(ctx, func() error { return l.store.Release(ctx, l.Lease, -1, time.Time{}) })
}
