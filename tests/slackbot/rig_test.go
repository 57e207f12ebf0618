// Package slackbot tests the Slack adapter and delivery against the stand-in
// Slack, with the real bus, dispatcher and store but no agent.
package slackbot

import (
	"flag"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/bot/slack"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/tests/botrig"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakeslack"
)

type rig struct {
	*fakeslack.Server
	*botrig.Core
	t        testing.TB
	chat     *chat.Chat
	groups   []string
	overHTTP bool
	url      string // of the newest replica's handler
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
	r := &rig{Server: fakeslack.Start(t, options), t: t, overHTTP: options.HTTP}
	r.chat = chat.On(t, r.Server)
	r.Core = botrig.Start(t, wire.Slack, r.Transcript, r.Everyone(), r.ID(chat.Guest), r.ID(chat.Outsider))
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

func (r *rig) config() slack.Config {
	config := slack.Config{BotToken: fakeslack.BotToken, SigningSecret: fakeslack.SigningSecret, APIURL: r.APIURL(), Groups: r.groups}
	if !r.overHTTP {
		config.AppToken = fakeslack.AppToken
	}
	return config
}

func (r *rig) replica() (adapter *slack.Adapter, stop func()) {
	adapter, err := slack.New(r.t.Context(), r.config(), r.Deps)
	must(r.t, err)
	open := r.Sockets()
	halt := r.Run(adapter.Run)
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

func address(thread chat.Thread) wire.Thread {
	return wire.Thread{Platform: wire.Slack, Channel: thread.Channel, ID: thread.Root}
}

// thread starts one that Wilco is not told of.
func (r *rig) thread() chat.Thread {
	return r.Say(chat.Alice, chat.Thread{Channel: fakeslack.MainChannel}, "root").Thread
}

func (r *rig) post(thread chat.Thread, posts ...wire.Post) { r.Post(address(thread), posts...) }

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
