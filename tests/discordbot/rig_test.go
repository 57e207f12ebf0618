// Package discordbot tests the Discord adapter and delivery against the
// stand-in Discord, with the real bus, dispatcher and store but no agent.
package discordbot

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/bot/discord"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/tests/botrig"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakediscord"
)

type options = fakediscord.Options

var general = chat.Thread{Channel: fakediscord.MainChannel}

// TestMain runs more tests at once than there are cores, since they mostly wait.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16")
	m.Run()
}

type rig struct {
	*fakediscord.Server
	*botrig.Core
	t    *testing.T
	chat *chat.Chat
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func mustSay(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

// newRig starts everything but the adapter. All full members and Guest have rights.
func newRig(t *testing.T, o options) *rig {
	t.Parallel()
	o.CallbackTimeout = cmp.Or(o.CallbackTimeout, chat.Patience) // for a busy machine
	r := &rig{Server: fakediscord.Start(t, o), t: t}
	r.chat = chat.On(t, r.Server)
	r.Core = botrig.Start(t, wire.Discord, r.Transcript, r.Everyone(), r.ID(chat.Guest))
	r.Deps.Allowed = r.Dispatcher.Directory.Allows
	return r
}

func start(t *testing.T, o options) (*rig, *replica) {
	r := newRig(t, o)
	first := r.replica(r.Deps)
	r.Connect("")
	return r, first
}

type replica struct {
	*discord.Adapter
	stop  func()
	store *mortalStore
}

// mortalStore lets a replica die without saving or releasing anything.
type mortalStore struct {
	storage.Store
	dead atomic.Bool
}

var errDead = errors.New("killed")

func (s *mortalStore) Commit(ctx context.Context, lease storage.Lease, batch storage.Batch) ([]storage.Wakeup, error) {
	if s.dead.Load() {
		return nil, errDead
	}
	return s.Store.Commit(ctx, lease, batch)
}

func (s *mortalStore) Release(ctx context.Context, lease storage.Lease, seen int64, due time.Time) error {
	if s.dead.Load() {
		return errDead
	}
	return s.Store.Release(ctx, lease, seen, due)
}

func (p *replica) kill() {
	p.store.dead.Store(true)
	p.stop()
}

func (r *rig) config() discord.Config {
	return discord.Config{Token: fakediscord.BotToken, APIURL: r.URL()}
}

func (r *rig) replica(deps bot.Deps) *replica {
	store := &mortalStore{Store: deps.Store}
	deps.Store = store
	adapter, err := discord.New(r.t.Context(), r.config(), deps)
	must(r.t, err)
	return &replica{adapter, r.Run(adapter.Run), store}
}

// eventually polls for what gives no signal.
func (r *rig) eventually(what string, done func() bool) {
	r.t.Helper()
	for deadline, tick := time.After(chat.Patience), time.Tick(10*time.Millisecond); !done(); {
		select {
		case <-tick:
		case <-deadline:
			r.t.Fatalf("waited for %s\n%s", what, r.Transcript())
		}
	}
}

func (r *rig) awaitUnready(p *replica, part string) {
	r.t.Helper()
	r.eventually("readiness to fail with "+part, func() bool {
		err := p.Ready()
		return err != nil && strings.Contains(err.Error(), part)
	})
}

// texts takes the next requests.
func (r *rig) texts(n int) (texts []string) {
	r.t.Helper()
	for range n {
		texts = append(texts, r.Next().Text)
	}
	return texts
}

func address(thread chat.Thread) wire.Thread {
	if thread.Root == "" {
		return wire.Thread{Platform: wire.Discord, Channel: thread.Channel, ID: thread.Channel, Direct: true}
	}
	return wire.Thread{Platform: wire.Discord, Channel: thread.Channel, ID: thread.Root, Team: fakediscord.GuildID}
}

func (r *rig) post(thread chat.Thread, posts ...wire.Post) { r.Post(address(thread), posts...) }

// joined starts a thread that Wilco has answered in.
func (r *rig) joined() chat.Thread {
	r.t.Helper()
	thread := r.Mention(chat.Alice, "hello")
	r.Next()
	r.post(thread, answer("hi"))
	r.chat.Wait(thread, chat.Text("hi"))
	return thread
}

// said waits for a last answer, and gives Wilco's messages between "hi" and it.
func (r *rig) said(thread chat.Thread) (texts []string) {
	r.t.Helper()
	r.post(thread, answer("the end"))
	r.chat.Wait(thread, chat.Text("the end"))
	for _, m := range r.chat.Find(chat.In(thread)) {
		texts = append(texts, m.Text)
	}
	return slices.Clip(texts[1 : len(texts)-1])
}

func answer(text string) wire.Post { return wire.Post{Answer: &wire.Answer{Markdown: text}} }

func (r *rig) progress(phase wire.Phase) wire.Post {
	return wire.Post{Progress: &wire.Progress{ID: "t1", By: wire.Person{ID: r.ID(chat.Alice)}, Phase: phase, Started: time.Now()}}
}

func (r *rig) card(script string, outcome wire.Outcome, approvers ...string) wire.Post {
	return wire.Post{Card: &wire.Card{
		ID: "c1", Requesters: []wire.Person{{ID: r.ID(chat.Alice)}}, Approvers: approvers,
		Calls: []wire.CardCall{{Title: "Run", Body: script, Language: "bash"}}, Outcome: outcome,
	}}
}
