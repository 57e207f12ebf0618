package usage

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/sqlite"
)

var (
	errAway = errors.New("the store is away")
	links   = gate.Links{{"slack:U1", "discord:1"}}
)

func openStore(t testing.TB) storage.Records {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func ledgerOn(records storage.Records) *Ledger {
	return NewLedger(records, links, slog.New(slog.DiscardHandler))
}

func line(at time.Time, person, channel string, n int64) Line {
	return Line{Key: Key{Day(at), person, channel, "a/m"}, Totals: Totals{Requests: n, Tokens: 10 * n, USD: 0.25 * float64(n)}}
}

// lossy loses its second write, and the reply to its first.
type lossy struct {
	storage.Records
	writes atomic.Int64
}

func (l *lossy) Swap(ctx context.Context, key string, version int64, data []byte, ttl time.Duration) error {
	n := l.writes.Add(1)
	if n == 2 {
		return errAway
	}
	err := l.Records.Swap(ctx, key, version, data, ttl)
	if n == 1 {
		return errAway
	}
	return err
}

func TestChargesCountOnceAcrossWorkersAndLostWrites(t *testing.T) {
	store, now := openStore(t), time.Now()
	earlier := MonthStart(now).Add(-time.Second)
	var workers sync.WaitGroup
	for _, id := range []string{"slack:U1", "discord:1", "slack:U1", "slack:U2"} {
		workers.Go(func() {
			l := ledgerOn(&lossy{Records: store})
			defer l.Close()
			for range 5 {
				l.Charge(line(now, id, "slack:C1", 1), 0)
				old := l.Charge(line(earlier, id, "slack:C2", 1), 0)
				if err := append(old, l.Charge(line(now, id, "slack:C1", 1), 0)...).Wait(t.Context()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
	l := ledgerOn(store)
	want := []Line{line(earlier, "slack:U1", "slack:C2", 15), line(earlier, "slack:U2", "slack:C2", 5), line(now, "slack:U1", "slack:C1", 30), line(now, "slack:U2", "slack:C1", 10)}
	for from, want := range map[time.Time][]Line{{}: want, now: want[2:]} {
		got, err := l.Read(t.Context(), from, now)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("from %v: %v\n%s", from, err, diff)
		}
	}
	budgets := Budgets{Each: map[Kind]Limits{Person: {DailyUSD: 8}, Channel: {MonthlyTokens: 400}}}
	balances, err := l.Check(t.Context(), budgets, "discord:1", "slack:C1", now)
	if err != nil || len(balances) != 2 || balances[0].Used != 7.5 || !balances[0].Low() {
		t.Fatalf("got %+v, %v", balances, err)
	}
	if barrier, _ := Barrier(balances); barrier.Kind != Channel || barrier.Used != 400 {
		t.Errorf("the barrier is %+v", barrier)
	}
}

type unreadable struct{ storage.Records }

func (unreadable) Get(context.Context, string) (storage.Record, error) {
	return storage.Record{}, errAway
}

func TestOnlyABudgetNeedsTheStore(t *testing.T) {
	l := ledgerOn(unreadable{})
	budgets := Budgets{Each: map[Kind]Limits{Person: {DailyUSD: 1}}, Own: map[string]Limits{"slack:U2": {DailyUSD: math.Inf(1)}}}
	if _, err := l.Check(t.Context(), budgets, "slack:U1", "slack:C1", time.Now()); !errors.Is(err, errAway) {
		t.Errorf("with a budget: %v", err)
	}
	if _, err := l.Check(t.Context(), budgets, "slack:U2", "slack:C1", time.Now()); err != nil {
		t.Errorf("without one: %v", err)
	}
}

func TestABudgetHoldsUntilItResets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", rapid.IntRange(-12, 14).Draw(t, "zone")*3600)
		now := time.Unix(rapid.Int64Range(1.7e9, 2e9).Draw(t, "now"), 0).In(zone)
		spent := []Line{{Key: Key{Day: Day(now)}, Totals: Totals{Tokens: TokensPerDollar, Unpriced: TokensPerDollar}}}
		limits := Limits{rapid.SampledFrom([]Measure{DailyUSD, DailyTokens, MonthlyUSD, MonthlyTokens}).Draw(t, "measure"): 1}
		barred := func(at time.Time) (Balance, bool) {
			if !MonthStart(at).Equal(MonthStart(now)) {
				return Barrier(limits.Balances(Person, "p", nil, at))
			}
			return Barrier(limits.Balances(Person, "p", spent, at))
		}
		b, found := barred(now)
		_, before := barred(b.Resets.Add(-time.Second))
		_, after := barred(b.Resets)
		if !found || !before || after || !b.Resets.After(now) {
			t.Fatalf("at %v: %+v; barred before the reset: %v, and after: %v", now, b, before, after)
		}
	})
}

// BenchmarkStep gives what a step waits for, beside one synced write.
func BenchmarkStep(b *testing.B) {
	ctx, now, store := b.Context(), time.Now(), openStore(b)
	l := ledgerOn(store)
	for i := range 200 { // a busy month
		l.Charge(line(now, "slack:U2", "slack:C"+Tokens(int64(i)), 1), 0)
	}
	step := func(budgets Budgets) func(*testing.B) {
		return func(b *testing.B) {
			var waited time.Duration
			for b.Loop() {
				start := time.Now()
				receipt := l.Charge(line(now, "slack:U2", "slack:C1", 1), 0)
				_, err := l.Check(ctx, budgets, "slack:U2", "slack:C1", now)
				waited += time.Since(start)
				if err := errors.Join(err, receipt.Wait(ctx)); err != nil { // the model is working meanwhile
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(waited)/float64(b.N), "ns/op")
		}
	}
	b.Run("no budget", step(Budgets{}))
	b.Run("budgets", step(Budgets{Each: map[Kind]Limits{Person: {DailyUSD: 1}, Channel: {DailyUSD: 1}}}))
	b.Run("synced write", func(b *testing.B) {
		record, _ := store.Get(ctx, "record")
		for version := record.Version; b.Loop(); version++ {
			if err := store.Swap(ctx, "record", version, []byte("x"), 0); err != nil {
				b.Fatal(err)
			}
		}
	})
}
