package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	api "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/internal/sleep"
)

// slack-go's own Socket Mode client drops a socket before replacing it, spins
// when Slack turns it away, hides silence, and fails on any block it does not
// know. So only its types and its API call are used.

const (
	socketCount = 2 // while one is replaced, the other receives
	// deadAfter is how long a socket may go without a frame, even one of Slack's pings.
	deadAfter = 30 * time.Second
	// steady is how long a socket must last to count as a success.
	steady     = 10 * time.Second
	maxBackoff = 20 * time.Second
	maxFrame   = 4 << 20
)

// sockets keeps the connections that Slack delivers on.
type sockets struct {
	client   *api.Client
	receiver *receiver
	log      *slog.Logger
	patience time.Duration // with silence
	firstURL string        // left from checking the token, since such calls are scarce
	running  sync.WaitGroup

	mu      sync.Mutex
	heard   [socketCount]time.Time // zero while there is no connection
	problem error
}

func (s *sockets) run(ctx context.Context) {
	for i := range socketCount {
		s.running.Go(func() { s.keep(ctx, i) })
	}
	s.running.Wait()
}

func (s *sockets) ready() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, heard := range s.heard {
		if time.Since(heard) < s.patience*5/6 { // so readiness fails before the socket is given up
			return nil
		}
	}
	if s.problem != nil {
		return fmt.Errorf("no socket to Slack is open: %w", s.problem)
	}
	return errors.New("nothing has been heard from Slack's sockets lately")
}

func (s *sockets) note(i int, heard time.Time, problem error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard[i], s.problem = heard, problem
}

// keep holds one socket open until ctx ends.
func (s *sockets) keep(ctx context.Context, i int) {
	address, wait := "", time.Duration(0)
	if i == 0 {
		address = s.firstURL
	}
	for ; ; address = "" {
		began := time.Now()
		conn, err := s.dial(ctx, address)
		if err == nil {
			if err = s.listen(ctx, i, conn); time.Since(began) > steady {
				wait = 0
			}
		}
		s.note(i, time.Time{}, err)
		if ctx.Err() != nil {
			return
		}
		pause := wait + rand.N(wait/4+1)
		if throttled, ok := errors.AsType[*bot.Throttled](err); ok {
			pause = max(pause, throttled.After)
		}
		if err != nil {
			s.log.Warn("reconnecting to Slack", "in", pause.Round(time.Millisecond), "error", err)
		}
		if !sleep.For(ctx, pause) {
			return
		}
		wait = min(max(2*wait, 250*time.Millisecond), maxBackoff)
	}
}

func (s *sockets) dial(ctx context.Context, address string) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if address == "" {
		var err error
		if _, address, err = s.client.StartSocketModeContext(ctx); tokenRefused(err) {
			return nil, tokenError(err, "SLACK_APP_TOKEN", whereAppToken)
		} else if err != nil {
			return nil, classify(err)
		}
	}
	conn, _, err := websocket.DefaultDialer.DialContext(ctx, address, http.Header{"Origin": {"https://api.slack.com"}})
	return conn, err
}

// listen returns when the socket needs replacing, with nil if that is routine.
// A socket that Slack is retiring is still read for a while, beside its successor.
func (s *sockets) listen(ctx context.Context, i int, conn *websocket.Conn) error {
	replace := make(chan error, 1)
	s.running.Go(func() {
		defer conn.Close()
		// At shutdown stop reading, but let what was read be acknowledged.
		var unacked sync.WaitGroup
		defer unacked.Wait()
		defer context.AfterFunc(ctx, func() { _ = conn.NetConn().SetReadDeadline(time.Now()) })()
		c := &connection{Conn: conn, ctx: ctx, patience: s.patience, heard: func() { s.note(i, time.Now(), nil) }}
		reason, err := c.read(s, &unacked)
		if err != nil {
			replace <- err
			return
		}
		c.retiredAt = time.Now()
		replace <- disconnectError(reason)
		for err == nil {
			_, err = c.read(s, &unacked)
		}
	})
	return <-replace
}

func disconnectError(reason string) error {
	switch reason {
	case "too_many_websockets":
		return fmt.Errorf("the app has Slack's limit of 10 sockets; run at most %d bot replicas", 10/socketCount-1)
	case "link_disabled":
		return errors.New("the app has Socket Mode off; turn it on at https://api.slack.com/apps")
	}
	return nil
}

// connection is one socket.
type connection struct {
	*websocket.Conn
	ctx       context.Context
	patience  time.Duration
	heard     func()
	retiredAt time.Time
	writing   sync.Mutex
}

// extend allows another spell of silence.
func (c *connection) extend() error {
	deadline := time.Now().Add(c.patience)
	if !c.retiredAt.IsZero() {
		deadline = c.retiredAt.Add(steady)
	}
	return errors.Join(c.SetReadDeadline(deadline), c.ctx.Err())
}

func (c *connection) alive() error {
	if c.retiredAt.IsZero() {
		c.heard()
	}
	return c.extend()
}

// read passes envelopes on until Slack gives a reason to disconnect.
func (c *connection) read(s *sockets, unacked *sync.WaitGroup) (reason string, err error) {
	c.SetReadLimit(maxFrame)
	c.SetPingHandler(func(data string) error {
		_ = c.WriteControl(websocket.PongMessage, []byte(data), time.Now().Add(ackWithin)) // the next read reports a broken link
		return c.alive()
	})
	for err = c.extend(); err == nil; err = c.alive() {
		_, data, err := c.ReadMessage()
		if err != nil {
			return "", err
		}
		var frame socketmode.Request
		switch err := json.Unmarshal(data, &frame); {
		case err != nil:
			s.log.Warn("ignoring a frame that cannot be read", "error", err)
		case frame.Type == socketmode.RequestTypeDisconnect:
			return frame.Reason, nil
		case frame.EnvelopeID != "":
			unacked.Add(1)
			s.receiver.receive(frame.Type, frame.Payload, frame.RetryAttempt, func(r reply) {
				defer unacked.Done()
				if err := c.ack(frame.EnvelopeID, r); err != nil {
					s.log.Warn("an acknowledgement did not reach Slack", "error", err)
				}
			})
		}
	}
	return "", err
}

func (c *connection) ack(envelope string, r reply) error {
	if r.retry {
		return nil
	}
	response := socketmode.Response{EnvelopeID: envelope}
	if r.body != nil {
		response.Payload = r.body
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	return errors.Join(c.SetWriteDeadline(time.Now().Add(ackWithin)), c.WriteJSON(response))
}
