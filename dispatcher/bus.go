// Package dispatcher moves work between Wilco's parts: it owns the subjects on
// NATS, admits requests into sessions, and wakes whatever is due. The store is
// the truth; only requests and blobs are kept by NATS.
package dispatcher

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/wilco/wilco/internal/redact"
	"github.com/wilco/wilco/storage"
)

var errUnreachable = errors.New("NATS is unreachable")

// Bus is a connection to NATS with Wilco's streams in place.
type Bus struct {
	// Redact is applied to requests and blobs before they are stored. Set it
	// before the bus is used.
	Redact *redact.Redactor

	conn     *nats.Conn
	js       jetstream.JetStream
	blobs    jetstream.ObjectStore
	buckets  sync.Map // by name, each jetstream.ObjectStore that opened has given
	replicas int
	shortcut *shortcut // nil in a fleet
	nearby   watchers  // used only with a shortcut
	remake   sync.Map  // by name, a func(context.Context) error that creates a bucket or consumer
	shutdown func()    // stops what was started with the connection
}

func newBus(ctx context.Context, conn *nats.Conn, replicas int, shutdown func()) (*Bus, error) {
	b := &Bus{conn: conn, shutdown: shutdown}
	if err := b.prepare(ctx, replicas); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close disconnects, and stops the embedded server.
func (b *Bus) Close() {
	_ = b.conn.FlushTimeout(time.Second)
	b.conn.Close()
	b.shutdown()
}

// Alive is false once the client has given up, which only a restart mends.
func (b *Bus) Alive() bool { return !b.conn.IsClosed() }

// Ready fails unless JetStream answers.
func (b *Bus) Ready(ctx context.Context) error {
	_, err := b.Backlog(ctx)
	return err
}

// wake tells a job's holder, or else any runner of its lane. A lost wake-up
// costs only time, because the sweeper repeats it.
func (b *Bus) wake(w storage.Wakeup) {
	if b.shortcut != nil && b.shortcut.wake(w) {
		return
	}
	subject := laneSubject(w.Lane)
	if w.Holder != "" {
		subject = holderSubject(w.Holder)
	}
	_ = b.conn.Publish(subject, []byte(w.Session))
}

func laneSubject(lane storage.Lane) string { return "wilco.wake." + string(lane) }

func holderSubject(holder string) string { return "wilco.holder." + holder }

// subjectToken hashes a name, which may be a secret, and whose dots and stars
// would mean something to NATS.
func subjectToken(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:16])
}
