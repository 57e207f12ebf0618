package agentworker

import (
	"flag"
	"log/slog"
	"strings"
	"testing"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/redact"
)

var asker = session.Heard{Role: gate.User, Request: wire.Request{
	From: wire.Person{ID: "slack:U1", Name: "alice"}, Thread: wire.Thread{Platform: wire.Slack, Channel: "C1", ID: "1"},
}}

// pinSeed makes a property test repeat itself, unless -rapid.seed is given.
func pinSeed(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
		t.Cleanup(func() { _ = seed.Set("0") })
	}
}

// standInWorker has no store, bus or sandbox, so a test takes the loop's moves itself.
func standInWorker(t *testing.T, settings Settings) *Worker {
	models, err := model.New(model.Config{Providers: map[string]model.Provider{"anthropic": {Key: "k"}}})
	if err != nil {
		t.Fatal(err)
	}
	return &Worker{Models: models, Redact: redact.New(nil), Log: slog.New(slog.DiscardHandler), Settings: func(wire.Thread) Settings { return settings }}
}

func standInRun(worker *Worker, id string, known *catalog.Set) *run {
	r := &run{Worker: worker, journal: &journal{}, hold: &dispatcher.Hold{}, known: known}
	r.hold.Session = id
	return r
}

// tellQueued stands for tellModel.
func tellQueued(r *run) {
	told := session.Told{Message: model.Message{Role: model.User, Text: strings.Join(r.state.Shelved, "")}}
	for _, heard := range r.state.Messages() {
		told.Requests, told.Message.Text = append(told.Requests, heard.Request.ID), told.Message.Text+asRead(heard)
	}
	r.record(session.Event{Told: &told})
}
