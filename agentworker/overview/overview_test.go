package overview

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/sqlite"
	st "github.com/wilco/wilco/storage/storagetest"
)

const reader = "slack:U1"

func newIndexer(t testing.TB) (*Indexer, Reader) {
	store := st.Must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "wilco.db")))(t)
	t.Cleanup(func() { st.OK(t, store.Close()) })
	return &Indexer{Records: store, Log: slog.New(slog.DiscardHandler)}, Reader{Store: store}
}

func hear(x *Indexer, thread wire.Thread, from, text string, at time.Time) {
	heard := session.Heard{Request: wire.Request{Thread: thread, From: wire.Person{ID: from}, Text: text}}
	x.Note(thread.Session(), &session.State{}, session.Event{At: at, Heard: &heard})
}

func titles(t st.T, r Reader, sees wire.Sight) (all []string) {
	for from, first := wire.Bookmark(nil), true; first || from != nil; first = false {
		page, next, err := r.Threads(context.Background(), wire.AllThreads, reader, sees, from)
		st.OK(t, err)
		for _, listing := range page {
			all = append(all, listing.Title)
		}
		from = next
	}
	return all
}

func TestPagesHoldEachSeenThreadOnceNewestFirst(t *testing.T) {
	t.Parallel()
	x, r := newIndexer(t)
	var threads []wire.Thread
	start := time.Now().Add(-time.Hour)
	for i := range 100 {
		thread := wire.Thread{Platform: wire.Slack, Channel: fmt.Sprint("C", i*i%7), ID: fmt.Sprint(i), Private: i%5 == 0, Direct: i%11 == 0}
		hear(x, thread, fmt.Sprint("slack:U", i%2), thread.ID, start.Add(time.Duration(i)*time.Second))
		threads = append(threads, thread)
	}
	x.flush(time.Minute)
	rapid.Check(t, func(t *rapid.T) {
		hidden, private := rapid.SliceOf(rapid.SampledFrom([]string{"C0", "C1", "C2", "C4"})).Draw(t, "hidden"), rapid.Bool().Draw(t, "private")
		sees := func(p wire.Place) bool {
			if p.Thread.Direct {
				return p.Owner == reader
			}
			return !slices.Contains(hidden, p.Thread.Channel) && (private || !p.Thread.Private)
		}
		var want []string
		for i, thread := range slices.Backward(threads) {
			if sees(wire.PlaceOf(thread, wire.Person{ID: fmt.Sprint("slack:U", i%2)})) {
				want = append(want, thread.ID)
			}
		}
		st.Equal(t, titles(t, r, sees), want)
	})
}

func everything(wire.Place) bool { return true }

func TestAThreadKeepsItsTitleUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	x, r := newIndexer(t)
	old, young := wire.Thread{Platform: wire.Slack, Channel: "C1", ID: "1"}, wire.Thread{Platform: wire.Slack, Channel: "C2", ID: "2"}
	hear(x, old, reader, "first\n words", time.Now().Add(-time.Hour))
	hear(x, young, reader, "other", time.Now().Add(-time.Minute))
	x.flush(time.Minute)
	hear(x, old, reader, "later words", time.Now())
	x.flush(time.Minute)
	st.Equal(t, titles(t, r, everything), []string{"first words", "other"})

	st.OK(t, Await(t.Context(), r.Store, old, &session.Card{Card: wire.Card{ID: "c", Expires: time.Now().Add(-time.Second)}}))
	for range 2 {
		st.OK(t, Forget(t.Context(), r.Store, old.Session()))
	}
	st.Equal(t, titles(t, r, everything), []string{"other"})
	for _, index := range []string{waitingIndex, rowIndex(wire.AllThreads, old.ChannelKey())} {
		st.Equal(t, len(st.Must(r.Store.List(t.Context(), index, 0, 9))(t)), 0)
	}
	st.Equal(t, st.Must(r.Store.Get(t.Context(), entryKey(old.Session())))(t), storage.Record{})
}

func TestAThreadThatACrashLeftUnlistedStillOpens(t *testing.T) {
	t.Parallel()
	_, r := newIndexer(t)
	thread := wire.Thread{Platform: wire.Slack, Channel: "D1", ID: "1", Direct: true}
	heard := session.Heard{Request: wire.Request{Thread: thread, From: wire.Person{ID: reader}, Text: "hello"}}
	event := st.Must(json.Marshal(session.Event{At: time.Now(), Heard: &heard}))(t)
	for _, id := range []string{thread.Session(), "desk:" + reader} {
		lease := st.Must(r.Store.Acquire(t.Context(), st.Work(id), "w", time.Minute))(t).Lease
		st.Must(r.Store.Commit(t.Context(), lease, storage.Batch{Entries: []storage.Entry{{Data: event}}}))(t)
	}
	opens := func(id, person string) string {
		listing, _, err := r.Thread(t.Context(), id, person, func(p wire.Place) bool { return p.Owner == person })
		st.OK(t, err)
		return listing.Title
	}
	st.Equal(t, opens(thread.Session(), reader), "hello")
	st.Equal(t, opens(thread.Session(), "slack:U2"), "")
	st.Equal(t, opens("desk:"+reader, reader), "")
}
