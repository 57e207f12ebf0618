// Package botrig runs what a chat adapter needs around it: the real store, bus
// and dispatcher, and a stand-in for the agent.
package botrig

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/sqlite"
	st "github.com/wilco/wilco/storage/storagetest"
	"github.com/wilco/wilco/tests/chat"
)

// Core is all of Wilco but its adapters. It ends with the test.
type Core struct {
	Deps       bot.Deps
	Dispatcher *dispatcher.Dispatcher
	// StopAdmitting ends the first run of the Dispatcher.
	StopAdmitting func()
	// Requests are those that reached a session.
	Requests chan wire.Request

	t          testing.TB
	platform   wire.Platform
	transcript func() string

	mu     sync.Mutex
	length map[string]int64 // of each session's log
	seen   map[string]int64 // the last item taken from each inbox
}

// Start gives users their rights. The transcript is shown when a wait fails.
func Start(t testing.TB, platform wire.Platform, transcript func() string, users ...string) *Core {
	c := &Core{
		Requests: make(chan wire.Request, 300), t: t, platform: platform, transcript: transcript,
		length: map[string]int64{}, seen: map[string]int64{},
	}
	store := st.Must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "store")))(t)
	t.Cleanup(func() { _ = store.Close() })
	bus, _ := c.NewBus()
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	c.Deps = bot.Deps{Bus: bus, Store: store, Log: log, Calls: new(storage.Tally)}
	c.Dispatcher = &dispatcher.Dispatcher{
		Bus: bus, Store: store, Log: log, Trail: audit.New(store, nil),
		Directory: &dispatcher.Directory{Configured: gate.People{Users: users}, Records: store},
	}
	c.Run((&dispatcher.Runner{Bus: bus, Store: store, Lane: storage.Work, Log: log, Handle: c.work}).Run)
	c.StopAdmitting = c.Run(c.Dispatcher.Run)
	return c
}

// NewBus starts a NATS server of its own.
func (c *Core) NewBus() (bus *dispatcher.Bus, shutDown func()) {
	bus = st.Must(dispatcher.Embed(c.t.Context(), c.t.TempDir()))(c.t)
	shutDown = sync.OnceFunc(bus.Close)
	c.t.Cleanup(shutDown)
	return bus, shutDown
}

// Run runs a service until stop, or the end of the test.
func (c *Core) Run(service func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := service(ctx); err != nil && ctx.Err() == nil {
			c.t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	c.t.Cleanup(stop)
	return stop
}

// work stands in for the agent: it reports requests and passes posts on.
func (c *Core) work(ctx context.Context, hold *dispatcher.Hold) (dispatcher.Rest, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	items, err := c.Dispatcher.Store.Inbox(ctx, hold.Session, 0)
	if err != nil || len(items) == 0 {
		return dispatcher.Rest{Seen: c.seen[hold.Session]}, err
	}
	batch := storage.Batch{At: c.length[hold.Session], Consumed: items[len(items)-1].Seq, Wake: []storage.Lane{c.platform.Lane()}}
	for _, item := range items {
		var input dispatcher.Input
		if err := json.Unmarshal(item.Data, &input); err != nil {
			return dispatcher.Rest{}, err
		}
		if input.Request != nil {
			c.Requests <- *input.Request
			continue
		}
		data, _ := json.Marshal(input.Relay)
		batch.Entries = append(batch.Entries, storage.Entry{Post: true, Data: data}, storage.Entry{Data: []byte("not a post")})
	}
	c.seen[hold.Session] = batch.Consumed
	c.length[hold.Session] += int64(len(batch.Entries))
	return dispatcher.Rest{Seen: batch.Consumed}, hold.Commit(ctx, batch)
}

// Next waits for a request to reach a session.
func (c *Core) Next() wire.Request {
	c.t.Helper()
	select {
	case request := <-c.Requests:
		return request
	case <-time.After(chat.Patience):
		c.t.Fatalf("no request came\n%s", c.transcript())
		return wire.Request{}
	}
}

// Post has a thread's session pass posts on. They wait for the sweeper, so that
// they usually reach the bot together.
func (c *Core) Post(thread wire.Thread, posts ...wire.Post) {
	for _, post := range posts {
		if post.Thread = thread; post.At.IsZero() {
			post.At = time.Now()
		}
		data, _ := json.Marshal(dispatcher.Input{Relay: &post})
		st.Must(c.Dispatcher.Store.Enqueue(context.WithoutCancel(c.t.Context()), thread.Session(), uuid.NewString(), data))(c.t)
	}
}
