package audit

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/wilco/wilco/storage"
	st "github.com/wilco/wilco/storage/storagetest"
)

func TestSearchPagesThroughWhatIsShownNewestFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var records []Record
		var want, got []string
		for i, session := range rapid.SliceOfN(rapid.IntRange(0, 3), 0, 160).Draw(t, "sessions") {
			record := Record{At: epoch.Add(time.Duration(i) * time.Second), Kind: Result, Session: fmt.Sprint(session), Call: fmt.Sprint(i), Detail: "Needle"}
			if records = append(records, record); i%9 == 0 {
				records[i].Detail = "hay"
			} else if session != 0 {
				want = append(want, record.Call)
			}
		}
		m := holding(t, records...)
		for from, first := []int64(nil), true; first || from != nil; first = false {
			found, next, err := Search(context.Background(), m, Filter{Text: "needle"}, from, func(r Record) bool { return r.Session != "0" })
			st.OK(t, err)
			for _, record := range found {
				got = append(got, record.Call)
			}
			from = next
		}
		slices.Reverse(want)
		st.Equal(t, got, want)
	})
}

// BenchmarkSearch has three records for each session.
func BenchmarkSearch(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		store := openStore(b)
		trail := New(store, key)
		var shards [storage.Shards][]Record
		for i := range size {
			session := fmt.Sprint("slack:C01:", i)
			for _, kind := range []Kind{Decision, Intent, Result} {
				shard := &shards[storage.ShardOf(session)]
				*shard = append(*shard, Record{At: epoch.Add(time.Duration(i) * time.Second), Kind: kind, Session: session, Tool: "Bash", Input: []byte(`{"command":"go test ./..."}`)})
			}
		}
		for shard, records := range shards {
			st.OK(b, trail.Commit(b.Context(), records[0].Session, records, func(links storage.Links) error { return store.Extend(b.Context(), shard, links) }))
		}
		for text, want := range map[string]int{"test": searchPage, "absent": 0} {
			b.Run(fmt.Sprint(size, "/", text), func(b *testing.B) {
				for b.Loop() {
					found, _, err := Search(b.Context(), store, Filter{Text: text}, nil, func(Record) bool { return true })
					st.OK(b, err)
					st.Equal(b, len(found), want)
				}
			})
		}
	}
}
