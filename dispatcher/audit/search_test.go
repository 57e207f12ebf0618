package audit

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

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
