package dispatcher

import (
	"context"
	"encoding/json"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
)

// Input is an item of a session's inbox: an admitted request, or a post that
// the session only has to pass on.
type Input struct {
	Request *wire.Request `json:"request,omitempty"`
	Role    gate.Role     `json:"role,omitempty"` // the sender's, when it was admitted
	Relay   *wire.Post    `json:"relay,omitempty"`
	// Mail is from another session of the same tree. Only workers read it.
	Mail json.RawMessage `json:"mail,omitempty"`
}

// An eagerStore can have a session start on an item while that is being flushed.
type eagerStore interface {
	EnqueueAndWake(ctx context.Context, session, key string, data []byte, wake func(storage.Wakeup)) error
}

// Enqueue adds to a session's inbox, unless it has had the key, and wakes it.
func Enqueue(ctx context.Context, store storage.Sessions, bus *Bus, session, key string, input Input) error {
	data, err := json.Marshal(input)
	if err != nil {
		return err
	}
	if eager, ok := store.(eagerStore); ok {
		return eager.EnqueueAndWake(ctx, session, key, data, bus.wake)
	}
	wakeup, err := store.Enqueue(ctx, session, key, data)
	if err != nil {
		return err
	}
	bus.wake(wakeup)
	return nil
}
