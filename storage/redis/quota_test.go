package redis

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/wilco/wilco/internal/testredis"
	"github.com/wilco/wilco/storage"
	st "github.com/wilco/wilco/storage/storagetest"
)

func TestQuotas(t *testing.T) {
	ctx, s := t.Context(), openAt(t, testredis.Start(t).URL())

	t.Run("as in memory", func(t *testing.T) {
		round := 0
		rapid.Check(t, func(t *rapid.T) {
			round++
			counter := rapid.Map(rapid.IntRange(0, 3), func(i int) string { return fmt.Sprintf("{%d}:%d", i, round) })
			quota := rapid.Custom(func(t *rapid.T) storage.Quota {
				return storage.Quota{Counters: rapid.SliceOfN(counter, 1, 3).Draw(t, "counters"), Limit: rapid.Int64Range(0, 4).Draw(t, "limit"), TTL: time.Hour}
			})
			var tally storage.Tally
			for _, quotas := range rapid.SliceOfN(rapid.SliceOfN(quota, 0, 2), 1, 8).Draw(t, "calls") {
				want, _ := tally.Spend(ctx, quotas)
				if got, err := s.Spend(ctx, quotas); got != want || err != nil {
					t.Fatalf("got %d, %v; want %d", got, err, want)
				}
			}
		})
	})

	t.Run("racers get just the limit, and a refusal costs nothing", func(t *testing.T) {
		wide, narrow := storage.Quota{Counters: []string{"wide"}, Limit: 6, TTL: time.Hour}, storage.Quota{Counters: []string{"narrow"}, Limit: 5, TTL: time.Hour}
		var granted atomic.Int64
		var racers sync.WaitGroup
		for range 20 {
			racers.Go(func() {
				if full, err := s.Spend(ctx, []storage.Quota{wide, narrow}); err != nil || full == 0 {
					t.Errorf("got %d, %v", full, err)
				} else if full < 0 {
					granted.Add(1)
				}
			})
		}
		racers.Wait()
		st.Equal(t, granted.Load(), 5)
		st.Equal(t, st.Must(s.Spend(ctx, []storage.Quota{wide}))(t), -1)
		st.Equal(t, st.Must(s.Spend(ctx, []storage.Quota{wide}))(t), 0)
		st.Equal(t, s.client.PTTL(ctx, quotaPrefix+"wide").Val() > time.Minute, true)
	})
}
