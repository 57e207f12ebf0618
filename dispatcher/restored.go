package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/storage"
)

// RestoreKey names the record that holds a store's Restore.
const RestoreKey = "restore"

// RetentionJob is the lease of whoever removes old threads, and of a backup, which
// must not see half of that.
var RetentionJob = storage.Job{Session: "retention", Lane: "retention"}

// Restore says which backup a store was filled from. It is zero if none.
type Restore struct {
	Checksum string    `json:"checksum"`
	Made     time.Time `json:"made"`             // when the backup began
	Ended    time.Time `json:"ended,omitzero"`   // zero while the store is half restored
	Audited  bool      `json:"audited,omitzero"` // by the first worker, since that has the key

	version int64
}

// ReadRestore gives the store's Restore.
func ReadRestore(ctx context.Context, records storage.Records) (Restore, error) {
	restore, version, err := ReadRecord[Restore](ctx, records, RestoreKey)
	restore.version = version
	return restore, err
}

// Save fails with storage.ErrConflict if the record has changed since it was read.
func (r *Restore) Save(ctx context.Context, records storage.Records) error {
	err := writeRecord(ctx, records, RestoreKey, r.version, r, 0)
	if err == nil {
		r.version++
	}
	return err
}

// Unfinished is an error if the store is half restored.
func (r Restore) Unfinished() error {
	if r.Checksum == "" || !r.Ended.IsZero() {
		return nil
	}
	return fmt.Errorf("the store is half restored from the backup of %s; if wilco restore is not still running, run it again with that file", r.When())
}

// When is the backup's time, for people.
func (r Restore) When() string { return r.Made.UTC().Format("2006-01-02 15:04 UTC") }

// AuditRestore records, once, that the trail was cut back to a backup's.
func (d *Dispatcher) AuditRestore(ctx context.Context) error {
	restore, err := ReadRestore(ctx, d.Store)
	if err != nil || restore.Ended.IsZero() || restore.Audited {
		return err
	}
	detail := fmt.Sprintf("the backup of %s, with checksum %s", restore.When(), restore.Checksum)
	if err := d.Trail.Append(ctx, audit.Record{At: restore.Ended, Kind: audit.Policy, Outcome: "restore", Detail: detail}); err != nil {
		return err
	}
	restore.Audited = true
	return unlessBeaten(restore.Save(ctx, d.Store))
}

// Task is something that a process does with a store, and that a restore must
// not run beside.
type Task string

// The tasks.
const (
	Serving   Task = "serve"
	Restoring Task = "restore"
)

func (t Task) subject() string { return "wilco.doing." + string(t) }

// Announce makes Doing true for a task, until stop.
func (b *Bus) Announce(task Task) (stop func(), err error) {
	sub, err := b.conn.Subscribe(task.subject(), func(msg *nats.Msg) { _ = msg.Respond(nil) })
	if err != nil {
		return nil, err
	}
	return func() { _ = sub.Unsubscribe() }, b.conn.Flush()
}

// Doing reports whether any connected process, even a stalled one, has announced a task.
func (b *Bus) Doing(task Task) (bool, error) {
	switch _, err := b.conn.Request(task.subject(), nil, 2*time.Second); {
	case errors.Is(err, nats.ErrNoResponders):
		return false, nil
	case err == nil || errors.Is(err, nats.ErrTimeout):
		return true, nil
	default:
		return false, err
	}
}

// Serve announces a process that serves, for as long as the bus is open, and
// refuses a half-restored store. A restore marks the store before it asks who
// serves, so at least one of the two notices the other.
func (b *Bus) Serve(ctx context.Context, records storage.Records) (Restore, error) {
	if _, err := b.Announce(Serving); err != nil {
		return Restore{}, err
	}
	restore, err := ReadRestore(ctx, records)
	return restore, errors.Join(err, restore.Unfinished())
}
