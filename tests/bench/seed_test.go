package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	llm "github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/overview"
	log "github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/usage"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/tests/fakeslack"
)

// Threads are spread over channels and people. Each has one turn with one call.
const (
	channels    = 200
	threadsEach = 100  // so ten times the threads means ten times the people
	waitingOne  = 97   // in this many waits for approval
	rareOne     = 2000 // in this many has a word to search for
	usdEach     = 0.25
)

// seeded is the thread with a number. A higher one is newer.
type seeded struct {
	n      int
	at     time.Time
	thread wire.Thread
	by     wire.Person
}

func channelID(n int) string { return fmt.Sprintf("C1%03d", n%channels) }
func personID(n int) string  { return fmt.Sprintf("slack:U1%05d", n) }
func title(n int) string     { return fmt.Sprintf("why does build %d fail?", n) }

func (s seeded) waits() bool { return s.n%waitingOne == 0 }

func (s seeded) call() llm.Call {
	command := fmt.Sprintf("go test ./p%d/...", s.n)
	if s.n%rareOne == 0 {
		command += " -run Needle"
	}
	return llm.Call{ID: "call", Name: "Bash", Input: fmt.Appendf(nil, `{"command":%q}`, command)}
}

// history gives the log's events, and the post that ends it.
func (s seeded) history() ([]log.Event, wire.Post) {
	call, post := s.call(), wire.Post{Thread: s.thread, At: s.at}
	events := []log.Event{
		{Heard: &log.Heard{Role: gate.User, Request: wire.Request{ID: s.thread.ID, At: s.at, Thread: s.thread, From: s.by, Text: title(s.n)}}},
		{Began: &log.Began{Turn: s.thread.ID}},
		{Replied: &llm.Reply{Message: llm.Message{Role: llm.Assistant, Calls: []llm.Call{call}}}},
	}
	if s.waits() {
		post.Card = &wire.Card{
			ID: fmt.Sprint("card-", s.n), Requesters: []wire.Person{s.by}, Quorum: 1, Outcome: wire.Pending, Expires: s.at.Add(24 * time.Hour),
			Calls: []wire.CardCall{{Tool: call.Name, Title: "Run the tests", Body: string(call.Input)}},
		}
		return append(events, log.Event{Carded: &log.Card{Card: *post.Card}}), post
	}
	post.Answer = &wire.Answer{Markdown: "A test is flaky."}
	return append(events,
		log.Event{Finished: &log.Finished{Result: llm.Result{CallID: call.ID, Text: "FAIL"}}},
		log.Event{Ended: &wire.Progress{ID: s.thread.ID, By: s.by, Phase: wire.Done, Started: s.at}}), post
}

func (s seeded) records() []audit.Record {
	decision := audit.Record{
		At: s.at, Session: s.thread.Session(), Channel: s.thread.ChannelKey(), Turn: s.thread.ID, Call: s.thread.ID, Tool: "Bash",
		Actor: s.by.ID, ActorName: s.by.Name, Requesters: []string{s.by.ID},
	}
	intent, result := decision, decision
	intent.Kind, result.Kind, result.Outcome, result.Detail = audit.Intent, audit.Result, audit.Error, "FAIL"
	if decision.Kind, decision.Input, decision.Verdict = audit.Decision, s.call().Input, gate.Allow; s.waits() {
		decision.Verdict = gate.Ask
		return []audit.Record{decision}
	}
	return []audit.Record{decision, intent, result}
}

// seed has the indexer, the ledger and the trail do their work. To spare a
// flush for each write, their records gather in memory and are imported with the logs.
func seed(b *testing.B, store storage.Store, threads int, last time.Time) {
	ctx, quiet := b.Context(), slog.New(slog.DiscardHandler)
	records := &gathered{values: map[string]storage.Record{}}
	indexer, ledger := &overview.Indexer{Records: records, Log: quiet}, usage.NewLedger(records, nil, quiet)
	var shards [storage.Shards][]audit.Record
	var rows []storage.Row
	for n := range threads {
		s := seeded{n: n, at: last.Add(time.Duration(n-threads) * 10 * time.Millisecond), by: wire.Person{ID: personID(n % (threads / threadsEach)), Name: "someone"}}
		s.thread = wire.Thread{Platform: wire.Slack, Team: fakeslack.TeamID, Channel: channelID(n), ID: fmt.Sprintf("1700000000.%06d", n)}
		id, length := s.thread.Session(), int64(0)
		add := func(data []byte, post bool) {
			length++
			rows = append(rows, storage.Row{Entry: &storage.EntryRow{Session: id, Entry: storage.Entry{Seq: length, Post: post, Data: data}}})
		}
		var state log.State
		events, post := s.history()
		for _, event := range events {
			event.At = s.at
			indexer.Note(id, &state, event)
			data, err := json.Marshal(event)
			must(b, errors.Join(err, state.Apply(event)))
			add(data, false)
		}
		data, err := json.Marshal(post)
		must(b, err)
		add(data, true)
		lane := &storage.LaneRow{Job: storage.Job{Session: id, Lane: storage.Work}, Generation: 1, Head: 1, Length: length}
		if s.waits() {
			lane.Due = post.Card.Expires
			must(b, overview.Await(ctx, records, s.thread, state.Turn.Card))
		}
		rows = append(rows, storage.Row{Lane: lane}, storage.Row{Thread: &storage.ThreadRow{ID: id, Active: s.at}})
		shards[storage.ShardOf(id)] = append(shards[storage.ShardOf(id)], s.records()...)
		// A person's threads are on each day of the month so far.
		day := usage.Day(last.AddDate(0, 0, -n/(threads/threadsEach)%last.Day()))
		ledger.Charge(usage.Line{
			Key: usage.Key{Day: day, Person: s.by.ID, Channel: s.thread.ChannelKey(), Model: modelID}, Name: s.by.Name, Totals: usage.Totals{Requests: 1, Tokens: 5000, USD: usdEach},
		}, time.Second)
		if n%1000 == 999 {
			must(b, store.Import(ctx, rows))
			rows = nil
		}
	}
	indexer.Close()
	ledger.Close()
	for batch := range slices.Chunk(append(rows, records.rows()...), 10_000) {
		must(b, store.Import(ctx, batch))
	}
	trail, group := audit.New(store, nil), new(errgroup.Group)
	group.SetLimit(2)
	for shard, records := range shards {
		group.Go(func() error {
			return trail.Commit(ctx, records[0].Session, records, func(links storage.Links) error { return store.Extend(ctx, shard, links) })
		})
	}
	must(b, group.Wait())
}

// gathered is as much of storage.Records as writers need, each of whom has its own keys.
type gathered struct {
	storage.Records
	mu      sync.Mutex
	values  map[string]storage.Record
	members []storage.Row
}

func (g *gathered) Get(_ context.Context, key string) (storage.Record, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.values[key], nil
}

func (g *gathered) Swap(_ context.Context, key string, version int64, data []byte, _ time.Duration) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.values[key] = storage.Record{Data: data, Version: version + 1}
	return nil
}

func (g *gathered) Index(_ context.Context, index string, member storage.Member) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members = append(g.members, storage.Row{Member: &storage.MemberRow{Index: index, Member: member}})
	return nil
}

func (g *gathered) rows() []storage.Row {
	rows := g.members
	for _, key := range slices.Sorted(maps.Keys(g.values)) {
		rows = append(rows, storage.Row{Record: &storage.RecordRow{Key: key, Record: g.values[key]}})
	}
	return rows
}
