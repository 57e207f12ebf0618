// Package dispatcher moves work between Wilco's parts: it owns the subjects on
// NATS, admits requests into sessions, and wakes whatever is due. The store is
// the truth; only requests and blobs are kept by NATS.
package dispatcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/redact"
	"github.com/wilco/wilco/storage"
)

const (
	requestStream = "WILCO_REQUESTS"
	blobBucket    = "wilco-blobs"
	// partitions is fixed: a thread's requests stay in order because they
	// always take the same one.
	partitions = 16

	// MaxRequestBytes bounds an encoded request, well under NATS's 1 MiB.
	MaxRequestBytes = 512 << 10
)

// ErrTooLarge refuses a request past MaxRequestBytes.
var ErrTooLarge = fmt.Errorf("the message is larger than %d KiB; send it as a file, or in parts", MaxRequestBytes>>10)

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

// Backlog counts the requests that no dispatcher has admitted yet.
func (b *Bus) Backlog(ctx context.Context) (uint64, error) {
	if !b.conn.IsConnected() {
		return 0, errUnreachable
	}
	// A handle of its own, since Info on the shared one writes to it.
	stream, err := b.js.Stream(ctx, requestStream)
	if err != nil {
		return 0, err
	}
	info := stream.CachedInfo()
	if info.Cluster != nil && info.Cluster.Leader == "" && info.Config.Replicas > 1 {
		return 0, errUnreachable
	}
	return info.State.Msgs, nil
}

// Submit returns once the request is on disk. Submitting it again is harmless.
func (b *Bus) Submit(ctx context.Context, req wire.Request) error {
	if req.ID == "" || req.From.ID == "" || req.Thread.Channel == "" {
		return errors.New("a request needs an id, a sender and a channel")
	}
	data, err := json.Marshal(req)
	if err != nil {
		return err
	}
	if data, _ = b.Redact.JSON(data); len(data) > MaxRequestBytes {
		return ErrTooLarge
	}
	if !b.conn.IsConnected() {
		// Buffered for later, it could run after its sender was told to retry.
		return errUnreachable
	}
	partition := storage.ShardOf(req.Thread.Session()) % partitions
	publish := func() error {
		_, err := b.js.Publish(ctx, requestSubject(partition), data)
		return err
	}
	if b.shortcut != nil {
		return b.shortcut.submit(ctx, partition, data, publish)
	}
	return publish()
}

func requestSubject(partition int) string { return "wilco.requests." + strconv.Itoa(partition) }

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

// PutBlob stores content under a name, replacing any that had it.
func (b *Bus) PutBlob(ctx context.Context, name string, r io.Reader) error {
	_, err := b.blobs.Put(ctx, jetstream.ObjectMeta{Name: name}, b.Redact.Reader(r))
	return err
}

// OpenBlob fails with fs.ErrNotExist for an unknown name.
func (b *Bus) OpenBlob(ctx context.Context, name string) (io.ReadCloser, error) {
	return openObject(ctx, b.blobs, name)
}
