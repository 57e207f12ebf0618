// Package crash kills Wilco before and after each thing that it does to the
// outside in a turn with an approval. The points come from watching a clean
// turn, so a new write is covered without a change here.
package crash

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/internal/testredis"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/redis"
	"github.com/wilco/wilco/storage/sqlite"
	"github.com/wilco/wilco/tests/drill"
)

var (
	full = flag.Bool("full", false, "try every fault at every point, and park 10,000 sessions")
	only = flag.String("only", "", "try just the faults whose names contain this")
	logs = flag.Bool("logs", false, "show Wilco's log")
)

func TestMain(m *testing.M) {
	sandbox.Main()
	os.Exit(m.Run())
}

type backend struct {
	name string
	// fleet has every request pass through NATS. Otherwise the one process takes its shortcut.
	fleet bool
	open  func(*testing.T) storage.Store
}

var backends = []backend{
	{"sqlite", false, func(t *testing.T) storage.Store {
		return must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "wilco.db")))
	}},
	{"redis", true, func(t *testing.T) storage.Store { return must(redis.Open(t.Context(), testredis.Start(t).URL())) }},
}

// certain is how often every turn passes some steps, however it is timed.
func (b backend) certain() map[string]int {
	steps := map[string]int{
		"acknowledge": 3, "store enqueue": 2,
		"store acquire work": 1, "store commit work": 7, "store release work": 1, "model request": 4, "side effect": 1,
		"store acquire post-slack": 1, "store commit post-slack": 4, "slack chat.postMessage": 3, "slack chat.update": 1,
	}
	if b.fleet {
		steps["publish wilco.requests"], steps["publish $JS.ACK"], steps["publish wilco.wake.work"] = 2, 2, 1
	}
	return steps
}

func TestACrashAtAnyPointOfATurnDoesNoHarm(t *testing.T) {
	tryFaults(t, drill.Turn{}, "store enqueue", "store commit work", "side effect", "slack chat.postMessage")
}

// Each mail between the two sessions is an enqueue.
func TestACrashAtAnyPointOfABackgroundChildDoesNoHarm(t *testing.T) {
	tryFaults(t, drill.Turn{Delegate: true}, "store enqueue")
}

// tryFaults crashes only after the decisive steps, unless flags ask for more.
func tryFaults(t *testing.T, kind drill.Turn, decisive ...string) {
	for i, backend := range backends {
		t.Run(backend.name, func(t *testing.T) {
			t.Parallel()
			var points []point
			if !t.Run("clean", func(t *testing.T) { points = pointsOfATurn(newSite(t, backend), kind) }) {
				return
			}
			faults, sites := faultsAt(points), 8 // which mostly wait
			if !*full && *only == "" {
				faults, sites = share(faults, i, decisive), 2
			}
			queue := make(chan fault, len(faults))
			for _, at := range faults {
				queue <- at
			}
			close(queue)
			var struck atomic.Int64
			var running sync.WaitGroup
			for range min(sites, len(faults)) {
				running.Go(func() {
					t.Run("site", func(t *testing.T) {
						s := newSite(t, backend)
						for at := range queue {
							if _, hit := s.turn(kind, at); hit {
								struck.Add(1)
							} else if at.nth <= backend.certain()[at.step] {
								t.Errorf("the turn ended without the %v", at)
							}
						}
					})
				})
			}
			running.Wait()
			t.Logf("%d points; %d of %d faults struck", len(points), struck.Load(), len(faults))
		})
	}
}

func pointsOfATurn(s *site, kind drill.Turn) []point {
	points, _ := s.turn(kind, fault{})
	for step, times := range s.certain() {
		if !slices.Contains(points, point{step, times}) {
			s.t.Errorf("a clean turn should pass %q at least %d times", step, times)
		}
	}
	if !s.fleet && slices.Contains(points, point{"publish wilco.requests", 1}) {
		s.t.Error("a clean turn in one process should take the shortcut")
	}
	if len(points) < 40 || len(points) > 400 {
		s.t.Errorf("a clean turn passed %d points, which is not plausible: %v", len(points), points)
	}
	return points
}

func faultsAt(points []point) (faults []fault) {
	for _, at := range points {
		for _, after := range []bool{false, true} {
			faults = append(faults, fault{point: at, after: after}, fault{point: at, after: after, survive: true})
		}
	}
	return slices.DeleteFunc(faults, func(f fault) bool { return !strings.Contains(fmt.Sprint(f), *only) })
}

// share is a backend's half of the crashes that leave the most to recover from.
func share(faults []fault, nth int, decisive []string) (chosen []fault) {
	faults = slices.DeleteFunc(faults, func(f fault) bool { return f.survive || !f.after || !slices.Contains(decisive, f.step) })
	slices.SortStableFunc(faults, func(a, b fault) int { return strings.Compare(a.step, b.step) })
	for i := nth; i < len(faults); i += len(backends) {
		chosen = append(chosen, faults[i])
	}
	return chosen
}
