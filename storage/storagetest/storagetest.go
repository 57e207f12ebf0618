// Package storagetest is the conformance suite that every backend must pass.
package storagetest

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/wilco/wilco/storage"
)

// Open returns a new, empty store. The suite closes it.
type Open func(testing.TB) storage.Store

// Run checks a backend against the contract of storage.Store, but for the named tests.
func Run(t *testing.T, open Open, except ...string) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, storage.Store)
	}{
		{"Model", testModel},
		{"Pages", testPages},
		{"LargeAndOddValues", testLargeAndOddValues},
		{"RepeatedAppend", testRepeatedAppend},
		{"LeaseExpiry", testLeaseExpiry},
		{"DueTimes", testDueTimes},
		{"DueIsFair", testDueIsFair},
		{"RecordExpiry", testRecordExpiry},
		{"Index", testIndex},
		{"Expiry", testExpiry},
		{"ExpiryRacesAMessage", testExpiryRacesAMessage},
		{"ExportBesideAWriter", testExportBesideAWriter},
		{"Chains", testChains},
		{"BatchAndLinksAreAtomic", testBatchAndLinksAreAtomic},
		{"OneExtender", testOneExtender},
		{"OneHolder", testOneHolder},
		{"Fencing", testFencing},
		{"NoLostWake", testNoLostWake},
		{"ConcurrentRecords", testConcurrentRecords},
		{"ConcurrentSweepers", testConcurrentSweepers},
		{"Cancellation", testCancellation},
		{"Close", testClose},
	} {
		if !slices.Contains(except, test.name) {
			t.Run(test.name, func(t *testing.T) { test.run(t, openUntilCleanup(t, open)) })
		}
	}
}

func openUntilCleanup(t testing.TB, open Open) storage.Store {
	s := open(t)
	t.Cleanup(func() { OK(t, s.Close()) })
	return s
}

const (
	posts storage.Lane = "posts"

	// Most tests use leases that outlast them or are over at once, so that
	// they never depend on how fast the machine is.
	long    = time.Hour
	expired = time.Duration(0)
)

// T is what the assertions need of a test, plain or property-based.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// OK stops the test on an error.
func OK(t T, err error) {
	t.Helper()
	Is(t, err, nil)
}

// Is stops the test unless err is want.
func Is(t T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// Equal stops the test unless the values match. Nil and empty slices are alike.
func Equal[V any](t T, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

// Must wraps a call that should succeed, as in Must(s.Get(ctx, key))(t).
func Must[V any](value V, err error) func(T) V {
	return func(t T) V {
		t.Helper()
		OK(t, err)
		return value
	}
}

// Work names a session's work lane.
func Work(session string) storage.Job { return storage.Job{Session: session, Lane: storage.Work} }

// Append is a batch of one entry.
func Append(at int64, data string) storage.Batch {
	return storage.Batch{At: at, Entries: []storage.Entry{{Data: []byte(data)}}}
}

// ReadAll follows Read's pages to the end of a log.
func ReadAll(t testing.TB, s storage.Store, session string, postsOnly bool) (all []storage.Entry) {
	t.Helper()
	for after := int64(0); ; after = all[len(all)-1].Seq {
		page := Must(s.Read(t.Context(), session, after, postsOnly))(t)
		if all = append(all, page...); len(page) != storage.Page {
			Equal(t, len(page) < storage.Page, true)
			return all
		}
	}
}

// eventually polls, since nothing signals the passing of the store's clock.
func eventually(t *testing.T, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting after a minute")
		}
	}
}
