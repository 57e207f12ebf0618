package browser

import (
	"context"
	"errors"
	"sync"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
)

// maxMessage bounds what a page can make the worker hold.
const maxMessage = 128 << 20

var (
	errDisconnected = errors.New("the connection to the browser has ended")
	errTabGone      = errors.New("the tab was closed, or crashed")
)

// conn shares one DevTools connection among targets. It stands in for
// chromedp.Browser, which cannot hold a pop-up back until its requests are watched.
type conn struct {
	transport chromedp.Transport
	gone      chan struct{}

	mu      sync.Mutex
	last    int64
	waiting map[int64]chan *cdproto.Message
}

func newConn(transport chromedp.Transport) *conn {
	return &conn{transport: transport, gone: make(chan struct{}), waiting: map[int64]chan *cdproto.Message{}}
}

// read lasts as long as the connection. No reply arrives while onEvent runs.
func (c *conn) read(onEvent func(*cdproto.Message)) {
	defer close(c.gone)
	for {
		message := new(cdproto.Message)
		if c.transport.Read(context.Background(), message) != nil {
			return
		}
		if message.ID == 0 {
			onEvent(message)
			continue
		}
		c.mu.Lock()
		reply := c.waiting[message.ID]
		delete(c.waiting, message.ID)
		c.mu.Unlock()
		if reply != nil {
			reply <- message
		}
	}
}

// A session is the connection as it leads to one target, or with no id to the browser itself.
type session struct {
	conn   *conn
	id     target.SessionID
	closed <-chan struct{}
}

// begin writes a command. Its answer must be waited for.
func begin[P, R any](ctx context.Context, s session, command cdp.Command[P, R], params P) (answer func() (R, error)) {
	c, reply := s.conn, make(chan *cdproto.Message, 1)
	message := &cdproto.Message{SessionID: s.id, Method: cdproto.MethodType(command.Method)}
	c.mu.Lock()
	c.last++
	message.ID, c.waiting[c.last] = c.last, reply
	c.mu.Unlock()
	var err error
	if message.Params, err = jsonv2.Marshal(params, chromedp.DefaultMarshalOptions); ctx.Err() != nil {
		err = ctx.Err()
	} else if err == nil && c.transport.Write(ctx, message) != nil {
		err = errDisconnected
	}
	return func() (result R, _ error) {
		defer func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.waiting, message.ID)
		}()
		if err != nil {
			return result, err
		}
		select {
		case answer := <-reply:
			if answer.Error != nil {
				return result, answer.Error
			}
			err = jsonv2.Unmarshal(answer.Result, &result, chromedp.DefaultUnmarshalOptions)
			return result, err
		case <-s.closed:
			return result, errTabGone
		case <-c.gone:
			return result, errDisconnected
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}

// send is begin for a command whose result is of no interest.
func send[P, R any](ctx context.Context, s session, command cdp.Command[P, R], params P) (wait func() error) {
	answer := begin(ctx, s, command, params)
	return func() error {
		_, err := answer()
		return err
	}
}

func call[P, R any](ctx context.Context, s session, command cdp.Command[P, R], params P) (R, error) {
	return begin(ctx, s, command, params)()
}

func do[P, R any](ctx context.Context, s session, command cdp.Command[P, R], params P) error {
	return send(ctx, s, command, params)()
}

// as reads a message if it is that event.
func as[E any](message *cdproto.Message, event cdp.Event[E]) (payload E, ok bool) {
	ok = string(message.Method) == event.Method && jsonv2.Unmarshal(message.Params, &payload, chromedp.DefaultUnmarshalOptions) == nil
	return payload, ok
}
