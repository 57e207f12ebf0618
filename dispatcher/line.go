package dispatcher

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
)

// ErrNoAnswer means that no process answers on a line.
var ErrNoAnswer = errors.New("nobody answers")

// lineBacklog bounds the messages that wait for one Answer. More are dropped.
const lineBacklog = 64

func lineSubject(name string) string { return "wilco.line." + subjectToken(name) }

// Answer replies to each Dial of a name, one at a time, until hangUp. Nothing
// that passes on a line is stored.
func (b *Bus) Answer(name string, reply func([]byte) []byte) (hangUp func(), err error) {
	sub, err := b.conn.Subscribe(lineSubject(name), func(msg *nats.Msg) { _ = msg.Respond(reply(msg.Data)) })
	if err != nil {
		return nil, err
	}
	_ = sub.SetPendingLimits(lineBacklog, -1) // fails only once it is closed
	return func() { _ = sub.Unsubscribe() }, nil
}

// Dial sends data to whoever answers to a name, and waits for the reply.
func (b *Bus) Dial(ctx context.Context, name string, data []byte) ([]byte, error) {
	if !b.conn.IsConnected() { // it must not be buffered, and arrive after its sender gave up
		return nil, errUnreachable
	}
	reply, err := b.conn.RequestWithContext(ctx, lineSubject(name), data)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, ErrNoAnswer
	} else if err != nil {
		return nil, err
	}
	return reply.Data, nil
}
