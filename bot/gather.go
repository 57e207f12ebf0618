package bot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/sleep"
	"github.com/wilco/wilco/storage"
)

const (
	fetchWithin = 40 * time.Second // a message's downloads and history, together
	storeWithin = 5 * time.Second
	// A mark lasts markFor unless it is renewed, so that a replica that
	// dies holds its thread up only briefly.
	markFor   = 6 * time.Second
	lookEvery = 100 * time.Millisecond
	// doorwayFor outlasts an outage of the workers, which admit requests.
	doorwayFor = 24 * time.Hour
	keptPassed = 20
)

// Extras is what may have to be fetched for a message. Every field is optional.
type Extras struct {
	Files []Attachment
	// Earlier reads the thread up to the message. Leave it nil for a message
	// that starts a thread. What it returns beside an error is still used.
	Earlier func(ctx context.Context) (History, error)
	// Turn, from Lines.Join, is waited for before anything is fetched or submitted.
	Turn <-chan struct{}
	// Wanted is called before any wait, for a message that is for Wilco and from
	// someone with rights. It must not block.
	Wanted func()
}

// doorway is what bot replicas share about a thread's messages on their way in.
type doorway struct {
	Called bool            `json:"called,omitempty"` // the session exists, or soon will
	Unread bool            `json:"unread,omitempty"` // only commands have come, so the history is still owed
	Marks  map[string]mark `json:"marks,omitempty"`  // by request
	Passed []string        `json:"passed,omitempty"` // the latest marked requests that were submitted
}

// mark keeps the place of a message that is being fetched, or waits behind one.
type mark struct {
	At    time.Time `json:"at"` // the request's
	Until time.Time `json:"until"`
}

// Gather parses and submits a message in a thread. It first fetches the
// message's files and, if Wilco is new there, the thread's history, for people
// with rights and in threads that Wilco is in or is called into. That may take
// most of a minute, and the thread's later messages wait on every replica. What
// cannot be fetched is noted in the request, which still goes on. A repeat of a
// message fetches nothing again. Only ctx and NATS can make it fail.
func (d Deps) Gather(ctx context.Context, request wire.Request, extras Extras) error {
	request.Files = unfetched(extras.Files)
	g := gathering{Deps: d, request: Parsed(request, false), Extras: extras}
	if g.Turn != nil {
		select {
		case <-g.Turn:
		default:
			g.announce(ctx)
			<-g.Turn
		}
	}
	return g.run(ctx)
}

type gathering struct {
	Deps
	Extras
	request      wire.Request
	stopRenewing func() // set while the doorway has this message's mark
}

// announce looks the thread up, and calls Wanted once if the message is wanted.
func (g *gathering) announce(ctx context.Context) (door doorway, wanted bool) {
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	door, _, err := g.doorway(ctx)
	if err == nil && !door.Called {
		door.Called, err = g.Store.Exists(ctx, g.request.Thread.Session())
	}
	if !g.request.Ambient { // it names Wilco, so it is wanted even while the store is away
		err = nil
	}
	wanted = err == nil && (door.Called || !g.request.Ambient)
	if wanted && g.Allowed != nil {
		wanted, err = g.Allowed(ctx, g.request.From)
	}
	if err != nil {
		g.Log.Warn("cannot tell whether a message is for Wilco, so fetching nothing", "request", g.request.ID, "error", err)
		if g.Earlier != nil {
			g.request.Earlier = History{}.earlier(g.request, true)
		}
		return door, false
	}
	if wanted && g.Wanted != nil {
		g.Wanted()
		g.Wanted = nil
	}
	return door, wanted
}

func (g *gathering) run(ctx context.Context) error {
	door, wanted, err := g.wait(ctx)
	unread := g.Earlier != nil && (!door.Called || door.Unread)
	fetches := wanted && g.request.Command == nil && (unread || len(g.Files) > 0)
	switch {
	case err != nil || slices.Contains(door.Passed, g.request.ID):
		fetches = false
	case fetches:
		g.mark(ctx, unread)
		g.fetch(ctx, unread)
		err = g.submit(ctx)
	case wanted && !door.Called:
		g.update(ctx, func(door *doorway) { door.Unread = unread })
		fallthrough
	default:
		err = g.submit(ctx)
	}
	if g.stopRenewing != nil {
		g.stopRenewing()
		g.update(ctx, func(door *doorway) {
			if delete(door.Marks, g.request.ID); err == nil {
				door.Unread = door.Unread && (!fetches || !unread)
				door.Passed = append(door.Passed[max(len(door.Passed)-keptPassed, 0):], g.request.ID)
			}
		})
	}
	return err
}

// wait returns once no other replica has this message or an earlier one in hand.
func (g *gathering) wait(ctx context.Context) (door doorway, wanted bool, _ error) {
	for wasBehind := false; ; {
		door, wanted = g.announce(ctx)
		behind := g.behind(door)
		// One more look lets the next in another replica's line leave its mark.
		if !behind && !wasBehind {
			return door, wanted, nil
		}
		if _, marked := door.Marks[g.request.ID]; behind && wanted && !marked {
			g.mark(ctx, false)
		}
		if !sleep.For(ctx, lookEvery) {
			return door, wanted, ctx.Err()
		}
		wasBehind = behind
	}
}

func (g *gathering) behind(door doorway) bool {
	for id, m := range door.Marks {
		if id != g.request.ID {
			m.Until = m.Until.Add(time.Second) // a repeat of that message goes first
		}
		order := cmp.Or(m.At.Compare(g.request.At), cmp.Compare(id, g.request.ID))
		if time.Now().Before(m.Until) && (order < 0 || order == 0 && g.stopRenewing == nil) {
			return true
		}
	}
	return false
}

// mark makes later messages wait, on every replica.
func (g *gathering) mark(ctx context.Context, unread bool) {
	id, at := g.request.ID, g.request.At
	renew := func(door *doorway) { door.Marks[id] = mark{At: at, Until: time.Now().Add(markFor)} }
	g.update(ctx, func(door *doorway) {
		door.Unread = door.Unread || unread
		renew(door)
	})
	if g.stopRenewing != nil {
		return
	}
	stop := make(chan struct{})
	var renewing sync.WaitGroup
	g.stopRenewing = func() { close(stop); renewing.Wait() }
	renewing.Go(func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(markFor / 3):
				g.update(ctx, renew)
			}
		}
	})
}

func (g *gathering) fetch(ctx context.Context, unread bool) {
	ctx, cancel := context.WithTimeout(ctx, fetchWithin)
	defer cancel()
	var downloads sync.WaitGroup
	downloads.Go(func() { g.download(ctx, g.request, g.Files) })
	if !unread {
		downloads.Wait()
		return
	}
	history, err := g.Earlier(ctx)
	if err != nil {
		g.Log.Warn("a thread's history could not be read", "request", g.request.ID, "error", err)
	}
	downloads.Wait()
	g.request.Earlier = history.earlier(g.request, err != nil)
}

func (g *gathering) submit(ctx context.Context) error {
	if err := ctx.Err(); err != nil { // its downloads may have been cut off
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeWithin)
	defer cancel()
	return g.Bus.Submit(ctx, g.request)
}

func (g *gathering) key() string { return "doorway:" + g.request.Thread.Session() }

func (g *gathering) doorway(ctx context.Context) (door doorway, version int64, err error) {
	door.Marks = map[string]mark{}
	record, err := g.Store.Get(ctx, g.key())
	if err == nil && record.Version != 0 {
		err = json.Unmarshal(record.Data, &door)
	}
	return door, record.Version, err
}

// update changes the doorway. A failure is no reason to hold a request back.
func (g *gathering) update(ctx context.Context, change func(*doorway)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeWithin)
	defer cancel()
	for {
		door, version, err := g.doorway(ctx)
		if err == nil {
			maps.DeleteFunc(door.Marks, func(_ string, m mark) bool { return time.Since(m.Until) > markFor })
			door.Called = true
			change(&door)
			data, _ := json.Marshal(door) // it holds nothing that can fail
			err = g.Store.Swap(ctx, g.key(), version, data, doorwayFor)
		}
		if err == nil {
			return
		} else if !errors.Is(err, storage.ErrConflict) {
			g.Log.Warn("other replicas cannot be told of a message on its way in", "session", g.request.Thread.Session(), "error", err)
			return
		}
	}
}
