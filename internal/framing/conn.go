package framing

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

// ErrEnded is wrapped by the errors of a Conn whose peer has gone or talks nonsense.
var ErrEnded = errors.New("the connection ended")

const maxQueued = 64

// Handler takes each message in order. It gives the number of the request that
// the message answers, or else zero. An error ends the Conn.
type Handler func(c *Conn, body []byte) (answers int, err error)

// Conn pairs requests with their answers. It ends when its reader does.
type Conn struct {
	queue chan []byte
	life  context.Context
	end   context.CancelCauseFunc

	mu      sync.Mutex
	last    int
	pending map[int]chan []byte
}

// Open starts to read and write.
func Open(r io.Reader, w io.Writer, handle Handler) *Conn {
	c := &Conn{queue: make(chan []byte, maxQueued), pending: map[int]chan []byte{}}
	c.life, c.end = context.WithCancelCause(context.Background())
	go func() { c.end(fmt.Errorf("%w: %w", ErrEnded, c.read(bufio.NewReader(r), handle))) }()
	go c.write(w)
	return c
}

func (c *Conn) read(r *bufio.Reader, handle Handler) error {
	for {
		body, err := Read(r)
		if err != nil {
			return err
		}
		id, err := handle(c, body)
		if err != nil {
			return err
		}
		if answer := c.take(id); answer != nil {
			answer <- body
		}
	}
}

// write leaves a failure for the reader to find, once it has the peer's last words.
func (c *Conn) write(w io.Writer) {
	for {
		select {
		case frame := <-c.queue:
			_, _ = w.Write(frame)
		case <-c.life.Done():
			return
		}
	}
}

func (c *Conn) take(id int) chan []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.pending[id]
	delete(c.pending, id)
	return answer
}

// Next gives a number that no other message has.
func (c *Conn) Next() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last++
	return c.last
}

// Send queues a message. A peer that does not read cannot hold it past ctx.
func (c *Conn) Send(ctx context.Context, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	select {
	case c.queue <- Frame(body):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.life.Done():
		return context.Cause(c.life)
	}
}

// Call sends a request that has the number id, from Next, and gives its answer.
func (c *Conn) Call(ctx context.Context, id int, request any) ([]byte, error) {
	answer := make(chan []byte, 1)
	c.mu.Lock()
	c.pending[id] = answer
	c.mu.Unlock()
	defer c.take(id)
	if err := c.Send(ctx, request); err != nil {
		return nil, err
	}
	select {
	case body := <-answer:
		return body, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.life.Done():
		if len(answer) > 0 {
			return <-answer, nil
		}
		return nil, context.Cause(c.life)
	}
}

// Watched is what a Handler has learnt, for others to wait on. Its zero value is ready.
type Watched[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// With lets f read or change the value.
func (w *Watched[T]) With(f func(*T)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if f(&w.value); w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// Until waits for the value to pass a test, or for ctx or c to end.
func (w *Watched[T]) Until(ctx context.Context, c *Conn, test func(*T) bool) error {
	for {
		ended := context.Cause(c.life) // read first: the last message counts
		w.mu.Lock()
		if w.changed == nil {
			w.changed = make(chan struct{})
		}
		passed, changed := test(&w.value), w.changed
		w.mu.Unlock()
		if passed {
			return nil
		} else if ended != nil {
			return ended
		}
		select {
		case <-changed:
		case <-c.life.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
