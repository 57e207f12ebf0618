package dispatcher

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

// A shortcut admits messages and presses at once, where one process has the
// store, the broker and the only dispatcher. The inbox is on the same disk as
// the stream, so a hop through that would cost four flushes and add no safety.
type shortcut struct {
	dispatcher *Dispatcher
	runners    sync.Map // the *Runner of each lane
	lanes      [partitions]struct {
		sync.Mutex
		clear bool // the stream holds nothing that a request could overtake
	}
}

// Shortcut has the bus admit what it can without the stream. Call it before the
// bus is used, and only if no other process can submit to it.
func (d *Dispatcher) Shortcut() { d.Bus.shortcut = &shortcut{dispatcher: d} }

// submit leaves to the stream whatever takes several writes to admit, since only
// that would finish it after a crash, and whatever fails here.
func (s *shortcut) submit(ctx context.Context, partition int, data []byte, publish func() error) error {
	lane := &s.lanes[partition]
	lane.Lock()
	defer lane.Unlock()
	var req wire.Request // as it was redacted
	if json.Unmarshal(data, &req) == nil && req.Command == nil && req.Trigger == nil {
		lane.clear = lane.clear || s.dispatcher.Bus.drained(ctx, partition)
		if lane.clear && s.dispatcher.admit(ctx, req) == nil {
			return nil
		}
	}
	lane.clear = false
	return publish()
}

// wake reports whether the job's runner is here, and has been told.
func (s *shortcut) wake(w storage.Wakeup) bool {
	runner, ok := s.runners.Load(w.Lane)
	if ok = ok && (w.Holder == "" || w.Holder == runner.(*Runner).holder); ok {
		runner.(*Runner).Start(w.Session)
	}
	return ok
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
