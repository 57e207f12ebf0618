package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/gorilla/websocket"

	"github.com/wilco/wilco/internal/sleep"
)

const (
	opDispatch       = 0
	opHeartbeat      = 1
	opIdentify       = 2
	opResume         = 6
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10
	opHeartbeatAck   = 11
)

const (
	// A silent link is given up after one heartbeat interval and the wait for
	// its answer, so within a minute.
	maxInterval  = 45 * time.Second
	maxAnswer    = 10 * time.Second
	writeTimeout = 5 * time.Second
	maxFrame     = 32 << 20 // a large guild comes in one
	// maxBacklog is how many events may wait in memory. The rest stay with Discord.
	maxBacklog = 10_000

	intents = discordgo.IntentGuilds | discordgo.IntentGuildMessages | discordgo.IntentDirectMessages
)

var (
	errAskedToReconnect = errors.New("the gateway asked for a new connection")
	errBacklog          = fmt.Errorf("%d events are waiting to be stored; check NATS", maxBacklog)
)

type frame struct {
	Op   int             `json:"op"`
	Data json.RawMessage `json:"d"`
	Seq  int64           `json:"s"`
	Kind string          `json:"t"`
}

// connection is one socket.
type connection struct {
	*holder
	socket   *websocket.Conn
	writing  sync.Mutex
	interval time.Duration // between heartbeats; zero before Hello
	live     bool          // past READY or RESUMED
}

// listen returns why the socket needs replacing.
func (c *connection) listen(ctx context.Context) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	open, hangUp := context.WithCancel(ctx)
	defer hangUp()
	helpers.Go(func() {
		<-open.Done()
		_ = c.socket.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(closeResumable, ""), time.Now().Add(time.Second))
		_ = c.socket.Close()
	})
	c.socket.SetReadLimit(maxFrame)
	err := c.socket.SetReadDeadline(time.Now().Add(maxAnswer))
	for err == nil {
		var data []byte
		if _, data, err = c.socket.ReadMessage(); err != nil {
			break
		}
		var f frame
		if err := json.Unmarshal(data, &f); err != nil {
			c.Log.Warn("ignoring a frame that cannot be read", "error", err)
			continue
		}
		greeted := c.interval > 0
		if err = c.take(ctx, f); !greeted && c.interval > 0 {
			helpers.Go(func() { c.beat(open) })
		}
	}
	return err
}

func (c *connection) take(ctx context.Context, f frame) error {
	switch f.Op {
	case opHello:
		return c.greet(ctx, f.Data)
	case opDispatch:
		return c.dispatch(ctx, f)
	case opHeartbeat:
		c.heartbeat()
	case opHeartbeatAck:
		if c.live { // else a handshake could hang for good
			c.place.arrive(0, time.Now())()
			return c.extend()
		}
	case opReconnect:
		return errAskedToReconnect
	case opInvalidSession:
		if string(f.Data) != "true" {
			c.place.begin("", "", false)
		}
		return errors.New("the gateway declared the session invalid")
	}
	return nil
}

// extend allows the time until the next heartbeat is answered.
func (c *connection) extend() error {
	answer := min(max(c.interval, 2*time.Second), maxAnswer)
	if c.live {
		c.note(c.interval+answer/2, nil) // so readiness fails before the socket is given up
	}
	return c.socket.SetReadDeadline(time.Now().Add(c.interval + answer))
}

func (c *connection) greet(ctx context.Context, data json.RawMessage) error {
	if c.interval > 0 {
		return nil
	}
	var hello struct {
		Millis float64 `json:"heartbeat_interval"`
	}
	if err := json.Unmarshal(data, &hello); err != nil || hello.Millis < 1 {
		return errors.New("the gateway's greeting has no heartbeat interval")
	}
	c.interval = time.Duration(min(hello.Millis*float64(time.Millisecond), float64(maxInterval)))
	if session := c.place.safe().Session; session != "" {
		received, _ := c.place.position()
		c.send(opResume, map[string]any{"token": c.Token, "session_id": session, "seq": received})
		return c.extend()
	}
	if err := c.spendIdentify(ctx); err != nil {
		return err
	}
	wanted := intents
	if c.HasContent() {
		wanted |= discordgo.IntentMessageContent
	}
	c.send(opIdentify, map[string]any{
		"token": c.Token, "intents": wanted,
		"properties": map[string]string{"os": runtime.GOOS, "browser": "wilco", "device": "wilco"},
	})
	return c.extend()
}

func (c *connection) dispatch(ctx context.Context, f frame) error {
	if _, backlog := c.place.position(); backlog >= maxBacklog {
		return errBacklog
	}
	replaying := !c.live
	switch f.Kind {
	case "READY":
		var ready struct {
			Session string `json:"session_id"`
			URL     string `json:"resume_gateway_url"`
		}
		if err := json.Unmarshal(f.Data, &ready); err != nil {
			return fmt.Errorf("reading READY: %w", err)
		}
		c.place.begin(ready.Session, ready.URL, c.HasContent())
		c.backfill(ctx)
		c.live = true
	case "RESUMED":
		c.live = true
	}
	var at time.Time
	if c.live {
		at = time.Now()
	}
	c.Handler.Event(ctx, f.Kind, f.Data, c.place.arrive(f.Seq, at))
	if replaying {
		return c.extend()
	}
	return nil
}

func (c *connection) beat(ctx context.Context) {
	for pause := rand.N(c.interval); sleep.For(ctx, pause); pause = c.interval {
		c.heartbeat()
	}
}

// heartbeat owns up only to what is stored, in case Discord forgets the rest.
func (c *connection) heartbeat() {
	var seq *int64
	if safe := c.place.safe().Seq; safe > 0 {
		seq = &safe
	}
	c.send(opHeartbeat, seq)
}

// send leaves a broken link for the reader to report, with its close code.
func (c *connection) send(op int, data any) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(writeTimeout))
	_ = c.socket.WriteJSON(map[string]any{"op": op, "d": data})
}
