// Package slackbot tests the Slack adapter and delivery against the stand-in
// Slack, with the real bus, dispatcher and store but no agent.
package slackbot

import (
	"context"
	"encoding/json"
	"flag"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/bot/slack"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/sqlite"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakeslack"
)

type rig struct {
	*fakeslack.Server
	t             testing.TB
	chat          *chat.Chat
	deps          bot.Deps
	groups        []string
	overHTTP      bool
	url           string // of the newest replica's handler
	admit         func(context.Context) error
	stopAdmitting func()
	requests      chan wire.Request // those that reached a session

	mu     sync.Mutex
	length map[string]int64 // of each session's log
	seen   map[string]int64 // the last item taken from each inbox
}

// TestMain runs more tests at once than there are cores, since they mostly wait.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "12")
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newRig starts everything but the adapter.
func newRig(t testing.TB, options fakeslack.Options) *rig {
	r := &rig{Server: fakeslack.Start(t, options), t: t, overHTTP: options.HTTP, requests: make(chan wire.Request, 100), length: map[string]int64{}, seen: map[string]int64{}}
	r.chat = chat.On(t, r.Server)
	dir := t.TempDir()
	store, err := sqlite.Open(t.Context(), filepath.Join(dir, "store"))
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	bus, err := dispatcher.Embed(t.Context(), filepath.Join(dir, "nats"))
	must(t, err)
	t.Cleanup(bus.Close)
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	r.deps = bot.Deps{Bus: bus, Store: store, Log: log, Calls: new(storage.Tally)}
	people := gate.People{Users: []string{r.Everyone(), r.ID(chat.Guest), r.ID(chat.Outsider)}}
	r.run((&dispatcher.Runner{Bus: bus, Store: store, Lane: storage.Work, Log: log, Handle: r.work}).Run)
	r.admit = (&dispatcher.Dispatcher{Bus: bus, Store: store, Log: log, Directory: &dispatcher.Directory{Configured: people, Records: store}}).Run
	r.stopAdmitting = r.run(r.admit)
	return r
}

func start(t testing.TB, options fakeslack.Options) *rig {
	r := newRig(t, options)
	r.replica()
	return r
}

// inBothModes runs a test over Socket Mode and over HTTP, with no adapter yet.
func inBothModes(t *testing.T, options fakeslack.Options, test func(*testing.T, *rig)) {
	t.Parallel()
	for name, overHTTP := range map[string]bool{"socket": false, "http": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := options
			options.HTTP = overHTTP
			test(t, newRig(t, options))
		})
	}
}

func (r *rig) run(service func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := service(ctx); err != nil && ctx.Err() == nil {
			r.t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) config() slack.Config {
	config := slack.Config{BotToken: fakeslack.BotToken, SigningSecret: fakeslack.SigningSecret, APIURL: r.APIURL(), Groups: r.groups}
	if !r.overHTTP {
		config.AppToken = fakeslack.AppToken
	}
	return config
}

func (r *rig) replica() (adapter *slack.Adapter, stop func()) {
	adapter, err := slack.New(r.t.Context(), r.config(), r.deps)
	must(r.t, err)
	open := r.Sockets()
	halt := r.run(adapter.Run)
	server := httptest.NewServer(adapter.Handler())
	r.t.Cleanup(server.Close)
	if r.url = server.URL; r.overHTTP {
		r.Connect(server.URL)
		return adapter, halt
	}
	r.WaitSockets(open + 2)
	return adapter, func() {
		halt()
		r.Await("the sockets to close", func() bool { return r.Sockets() == open })
	}
}

// work stands in for the agent: it reports requests and passes posts on.
func (r *rig) work(ctx context.Context, hold *dispatcher.Hold) (dispatcher.Rest, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	items, err := r.deps.Store.Inbox(ctx, hold.Session, 0)
	if err != nil || len(items) == 0 {
		return dispatcher.Rest{Seen: r.seen[hold.Session]}, err
	}
	batch := storage.Batch{At: r.length[hold.Session], Consumed: items[len(items)-1].Seq, Wake: []storage.Lane{wire.Slack.Lane()}}
	for _, item := range items {
		var input dispatcher.Input
		if err := json.Unmarshal(item.Data, &input); err != nil {
			return dispatcher.Rest{}, err
		}
		if input.Request != nil {
			r.requests <- *input.Request
			continue
		}
		data, _ := json.Marshal(input.Relay)
		batch.Entries = append(batch.Entries, storage.Entry{Post: true, Data: data}, storage.Entry{Data: []byte("not a post")})
	}
	r.seen[hold.Session] = batch.Consumed
	r.length[hold.Session] += int64(len(batch.Entries))
	return dispatcher.Rest{Seen: batch.Consumed}, hold.Commit(ctx, batch)
}

func (r *rig) next() wire.Request {
	r.t.Helper()
	select {
	case request := <-r.requests:
		return request
	case <-time.After(chat.Patience):
		r.t.Fatalf("no request came\n%s", r.Transcript())
		return wire.Request{}
	}
}

func address(thread chat.Thread) wire.Thread {
	return wire.Thread{Platform: wire.Slack, Channel: thread.Channel, ID: thread.Root}
}

// thread starts one that Wilco is not told of.
func (r *rig) thread() chat.Thread {
	return r.Say(chat.Alice, chat.Thread{Channel: fakeslack.MainChannel}, "root").Thread
}

func (r *rig) post(thread chat.Thread, posts ...wire.Post) {
	for _, post := range posts {
		post.Thread, post.At = address(thread), time.Now()
		data, _ := json.Marshal(dispatcher.Input{Relay: &post})
		_, err := r.deps.Store.Enqueue(context.WithoutCancel(r.t.Context()), post.Thread.Session(), uuid.NewString(), data)
		must(r.t, err)
	}
}

// said is the text of each of Wilco's messages in a thread.
func (r *rig) said(thread chat.Thread) (texts []string) {
	for _, m := range r.chat.Find(chat.In(thread)) {
		if m.From == chat.Wilco {
			texts = append(texts, strings.TrimSpace(m.Text))
		}
	}
	return texts
}

func answer(text string) wire.Post { return wire.Post{Answer: &wire.Answer{Markdown: text}} }

func (r *rig) progress(phase wire.Phase, age time.Duration) wire.Post {
	return wire.Post{Progress: &wire.Progress{
		ID: "t1", By: wire.Person{ID: r.ID(chat.Alice)}, Phase: phase, Started: time.Now().Add(-age), Model: "a/model",
	}}
}

func (r *rig) card(script string, outcome wire.Outcome) wire.Post {
	bob := wire.Person{ID: r.ID(chat.Bob), Name: "bob"}
	return wire.Post{Card: &wire.Card{
		ID: "c1", Requesters: []wire.Person{{ID: r.ID(chat.Alice)}}, Approvers: []string{bob.ID, "slack:*", "discord:1"},
		Calls: []wire.CardCall{{Title: "Run", Body: script}}, Outcome: outcome, By: &bob,
	}}
}
