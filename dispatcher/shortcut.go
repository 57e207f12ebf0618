package dispatcher

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

// A shortcut admits messages and presses at once, where one process has the
// store, the broker and the only dispatcher. The inbox is on the same disk as
// the stream, so a hop through that would cost four flushes and add no safety.
type shortcut struct {
	dispatcher *Dispatcher
	runners    sync.Map // the *Runner of each lane
	// Each holds whether its partition of the stream is known to have nothing that
	// a request could overtake. Taking that out locks the partition.
	empty [partitions]chan bool
}

// Shortcut has the bus admit what it can without the stream. Call it before the
// bus is used, and only if no other process can submit to it.
func (d *Dispatcher) Shortcut() {
	s := &shortcut{dispatcher: d}
	for partition := range s.empty {
		s.empty[partition] = make(chan bool, 1)
		s.empty[partition] <- false
	}
	d.Bus.shortcut = s
}

// submit leaves to the stream whatever takes several writes to admit, since only
// that would finish it after a crash, and whatever fails here.
func (s *shortcut) submit(ctx context.Context, partition int, data []byte, publish func() error) error {
	var empty bool
	select {
	case empty = <-s.empty[partition]:
		defer func() { s.empty[partition] <- empty }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var req wire.Request // as it was redacted
	if json.Unmarshal(data, &req) == nil && req.Command == nil && req.Trigger == nil {
		empty = empty || s.dispatcher.Bus.drained(ctx, partition)
		if empty && s.dispatcher.admit(ctx, req) == nil {
			return nil
		}
	}
	empty = false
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
