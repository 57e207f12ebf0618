package dispatcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

const (
	requestStream = "WILCO_REQUESTS"
	// partitions is fixed: a thread's requests stay in order because they
	// always take the same one.
	partitions = 16

	// MaxRequestBytes bounds an encoded request, well under NATS's 1 MiB.
	MaxRequestBytes = 512 << 10
)

// ErrTooLarge refuses a request past MaxRequestBytes.
var ErrTooLarge = fmt.Errorf("the message is larger than %d KiB; send it as a file, or in parts", MaxRequestBytes>>10)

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

// drained reports whether all that was published to a partition has been admitted.
// The stream keeps a request until then.
func (b *Bus) drained(ctx context.Context, partition int) bool {
	stream, err := b.js.Stream(ctx, requestStream)
	if err == nil {
		_, err = stream.GetLastMsgForSubject(ctx, requestSubject(partition))
	}
	return errors.Is(err, jetstream.ErrMsgNotFound)
}

// Waiting is a request that has been accepted and not yet admitted.
type Waiting struct {
	Partition int
	Since     time.Time
	Data      []byte
}

// Waiting lists those requests, oldest first.
func (b *Bus) Waiting(ctx context.Context) iter.Seq2[Waiting, error] {
	return func(yield func(Waiting, error) bool) {
		stream, err := b.js.Stream(ctx, requestStream)
		if err != nil {
			yield(Waiting{}, err)
			return
		}
		for msg, err := range messages(ctx, stream, "wilco.requests.*", 0) {
			var request Waiting
			if err == nil {
				request = Waiting{Since: msg.Time, Data: msg.Data}
				_, err = fmt.Sscanf(msg.Subject, "wilco.requests.%d", &request.Partition)
			}
			if !yield(request, err) {
				return
			}
		}
	}
}

// RestoreRequest puts a request back. A second copy is dropped on admission.
func (b *Bus) RestoreRequest(ctx context.Context, request Waiting) error {
	_, err := b.js.Publish(ctx, requestSubject(request.Partition), request.Data)
	return err
}
