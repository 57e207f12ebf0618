// Package overview gives the console its view of sessions: indexes of threads
// and of waiting cards, and projections of logs. Logs stay the truth, and no
// session's work depends on an index.
package overview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

const (
	format = 1
	// gather is how long changes are collected, so that a busy thread costs one write.
	gather     = time.Second
	titleChars = 120
)

// entry is a thread's record.
type entry struct {
	Format int `json:"format"`
	wire.Listing
	Workflows bool `json:"workflows,omitempty"`
}

func entryKey(thread string) string { return "overview:thread:" + thread }

// A shelf has an index of threads for each row: a channel, or one person's direct
// messages. So a page costs nothing for the threads that its reader cannot see.
func rowOf(p wire.Place) string {
	if p.Thread.Direct {
		return directRow(p.Owner)
	}
	return p.Thread.ChannelKey()
}

func directRow(person string) string               { return "direct:" + person }
func rowIndex(shelf wire.Shelf, row string) string { return channelIndex(shelf) + ":" + row }
func channelIndex(shelf wire.Shelf) string         { return "overview:" + string(shelf) }

func (e entry) shelves() []wire.Shelf {
	if e.Workflows {
		return []wire.Shelf{wire.AllThreads, wire.WorkflowThreads}
	}
	return []wire.Shelf{wire.AllThreads}
}

// merge keeps what the earlier says of how the thread began, and what the later says of its state.
func merge(a, b entry) entry {
	if b.At.Before(a.At) {
		a, b = b, a
	}
	b.Format, b.Workflows, b.Phase = format, a.Workflows || b.Workflows, cmp.Or(b.Phase, a.Phase)
	b.Thread.Private = a.Thread.Private || b.Thread.Private
	b.Title, b.By, b.Owner = cmp.Or(a.Title, b.Title), cmp.Or(a.By, b.By), cmp.Or(a.Owner, b.Owner)
	return b
}

// readEntry gives the zero entry for a thread that has none in this format.
func readEntry(ctx context.Context, records storage.Records, thread string) (e entry, version int64, err error) {
	record, err := records.Get(ctx, entryKey(thread))
	if err == nil && record.Version > 0 && (json.Unmarshal(record.Data, &e) != nil || e.Format != format) {
		e = entry{}
	}
	return e, record.Version, err
}

// Indexer keeps the indexes up to date in the background. A crash loses its last
// second, which a thread's next change makes good. A nil Indexer does nothing.
type Indexer struct {
	Records storage.Records
	Log     *slog.Logger

	writing sync.Mutex
	mu      sync.Mutex
	threads map[string]entry
	settled []string
	timer   *time.Timer
}

// Note looks at an event of a session, whose state is as before the event.
func (x *Indexer) Note(id string, state *session.State, e session.Event) {
	if x == nil {
		return
	}
	if e.Settled != nil && state.Turn != nil && state.Turn.Card != nil {
		x.later(func() { x.settled = append(x.settled, waitingName(state.Thread, state.Turn.Card)) })
	}
	if change, ok := changeOf(id, state, e); ok {
		x.add(id, change)
	}
}

// changeOf is ok only for the session of a thread, and an event that its listing shows.
func changeOf(id string, state *session.State, e session.Event) (c entry, ok bool) {
	c.Thread, c.At = state.Thread, e.At
	began := func(req wire.Request) {
		c.Place, c.By = wire.PlaceOf(cmp.Or(state.Thread, req.Thread), req.From), req.From.Name
	}
	switch {
	case e.Heard != nil && e.Heard.News == "":
		began(e.Heard.Request)
		c.Title = gist(wordsOf(e.Heard.Request), titleChars)
	case e.Ordered != nil:
		began(e.Ordered.Origin.Request)
		for _, order := range e.Ordered.Orders {
			if c.Workflows = c.Workflows || order.Workflow != nil; !order.Private {
				c.Title = cmp.Or(c.Title, gist(order.Title, titleChars))
			}
		}
	case e.Began != nil, e.Settled != nil:
		c.Phase = wire.Working
	case e.Carded != nil, e.Asked != nil:
		c.Phase = wire.Waiting
	case e.Ended != nil:
		c.Phase = e.Ended.Phase
	default:
		return c, false
	}
	if t := state.Turn; t != nil && e.Heard == nil && t.First.News == "" { // in case a crash lost how the turn began
		began(t.First.Request)
		c.Title = gist(wordsOf(t.First.Request), titleChars)
	}
	return c, c.Thread.ID != "" && id == c.Thread.Session()
}

func (x *Indexer) add(id string, change entry) {
	x.later(func() { x.threads[id] = merge(x.threads[id], change) })
}

func (x *Indexer) later(note func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.timer == nil {
		x.threads, x.timer = map[string]entry{}, time.AfterFunc(gather, func() { x.flush(2 * gather) })
	}
	note()
}

// Close writes what has been noted, and waits only briefly for a store that is away.
func (x *Indexer) Close() { x.flush(time.Second) }

// flush keeps the threads that it cannot write for the next time.
func (x *Indexer) flush(patience time.Duration) {
	x.writing.Lock()
	defer x.writing.Unlock()
	x.mu.Lock()
	threads, settled := x.threads, x.settled
	x.threads, x.settled, x.timer = nil, nil, nil
	x.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var err error
	channels := map[[2]string]time.Time{}
	for id, change := range threads {
		if err == nil {
			err = x.write(ctx, id, change, channels)
		}
		if err != nil {
			x.add(id, change)
		}
	}
	for _, name := range settled { // a reader clears away any that stay
		if err == nil {
			err = x.Records.Unindex(ctx, waitingIndex, name)
		}
	}
	if err != nil {
		x.Log.Debug("the console's lists are behind", "error", err)
	}
}

// write passes over a channel's time if channels, by index and row, has a later one.
func (x *Indexer) write(ctx context.Context, id string, change entry, channels map[[2]string]time.Time) error {
	old, version, err := readEntry(ctx, x.Records, id)
	if err != nil {
		return err
	}
	e := merge(old, change)
	data, _ := json.Marshal(e) // strings and times always encode
	if err := x.Records.Swap(ctx, entryKey(id), version, data, 0); err != nil {
		return err
	}
	row := rowOf(e.Place)
	for _, shelf := range e.shelves() {
		err = errors.Join(err, x.Records.Index(ctx, rowIndex(shelf, row), storage.Member{Name: id, At: e.At}))
		if key := [2]string{string(shelf), row}; !e.Thread.Direct && e.At.After(channels[key]) {
			channels[key] = time.Now()
			err = errors.Join(err, x.Records.Index(ctx, channelIndex(shelf), storage.Member{Name: row, At: channels[key]}))
		}
	}
	return err
}

// Forget takes a thread off every list. It may be repeated.
func Forget(ctx context.Context, records storage.Records, thread string) error {
	e, version, err := readEntry(ctx, records, thread)
	if err != nil || version == 0 {
		return err
	}
	for _, shelf := range e.shelves() {
		if err := records.Unindex(ctx, rowIndex(shelf, rowOf(e.Place)), thread); err != nil {
			return err
		}
	}
	if _, err := unexpired(ctx, records); err != nil {
		return err
	}
	return records.Swap(ctx, entryKey(thread), version, nil, -1)
}
