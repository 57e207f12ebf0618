package crash

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/tests/chat"
)

// The heap and the goroutines are the whole test process's, so nothing here is parallel.
func TestSessionsThatWaitForApprovalCostNothing(t *testing.T) {
	// The first sessions fill what is bounded: caches and pools.
	first, more, tried := 8, 40, backends[1:]
	if *full {
		first, more, tried = 200, 10_000, backends
	}
	for _, backend := range tried {
		t.Run(backend.name, func(t *testing.T) {
			s := newSite(t, backend)
			s.park(0, first)
			few := s.idleCost()
			s.park(first, first+more)
			many := s.idleCost()
			t.Logf("with %d waiting: %+v; with %d more: %+v", first, few, more, many)
			spareKiB := 2048
			if *full && backend.name == "redis" {
				// NATS runs in this process. It indexes each workspace's checkpoint, and caches an 8 MiB block of them.
				spareKiB += more/2 + 8<<10
			}
			if many.goroutines > few.goroutines+20 || many.heapKiB > few.heapKiB+spareKiB {
				t.Error("waiting sessions hold goroutines or memory")
			}

			card, _ := s.cardOf(0)
			s.submit(wire.Request{ID: "press", Thread: webThread(0), Press: &wire.Press{Action: wire.Approve, Target: card}})
			if !s.eventually(func() bool { return slices.ContainsFunc(s.posts(0), func(p wire.Post) bool { return p.Output != nil }) }) {
				t.Error("the session that waited longest did not go on when it was approved")
			}
		})
	}
}

type cost struct {
	goroutines, heapKiB int
	sweep               time.Duration // the median
}

func (s *site) idleCost() (c cost) {
	if !s.eventually(s.resting) {
		s.t.Fatal("sessions that wait still hold leases")
	}
	var passed []point
	if !s.eventually(func() bool {
		s.process.Load().arm(fault{})
		time.Sleep(time.Second) // several sweeps, of which nothing may come
		passed, _ = s.process.Load().disarm()
		return len(passed) == 0
	}) {
		s.t.Errorf("with nothing due, Wilco keeps doing this: %v", passed)
	}
	sweeps := make([]time.Duration, 21)
	for i := range sweeps {
		began := time.Now()
		if due := must(s.store.Due(s.t.Context(), 256, time.Second)); len(due) > 0 {
			s.t.Errorf("these are due: %v", due)
		}
		sweeps[i] = time.Since(began)
	}
	slices.Sort(sweeps)
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&memory)
	return cost{runtime.NumGoroutine(), int(memory.HeapAlloc >> 10), sweeps[len(sweeps)/2]}
}

// webThread needs no stand-in, whose memory would count as Wilco's.
func webThread(i int) wire.Thread {
	return wire.Thread{Platform: wire.Web, Channel: "chat", ID: fmt.Sprint("t", i)}
}

func (s *site) park(from, to int) {
	var group errgroup.Group
	group.SetLimit(4)
	for i := from; i < to; i++ {
		group.Go(func() error {
			if s.t.Failed() {
				return nil
			}
			s.submit(wire.Request{ID: fmt.Sprint(i), Thread: webThread(i), Command: &wire.Command{Name: wire.Run, Args: "touch approved"}})
			if !s.eventually(func() bool { _, ok := s.cardOf(i); return ok }) {
				s.t.Errorf("session %d has no card", i)
			}
			return nil
		})
	}
	if _ = group.Wait(); s.t.Failed() {
		s.t.FailNow()
	}
}

func (s *site) submit(req wire.Request) {
	req.At, req.From = time.Now(), wire.Person{ID: wire.Operator, Name: "operator", Standing: wire.Member}
	if !s.eventually(func() bool { return s.process.Load().bus.Submit(s.t.Context(), req) == nil }) {
		s.t.Errorf("NATS did not take request %s", req.ID)
	}
}

func (s *site) posts(i int) []wire.Post {
	entries := must(s.store.Read(s.t.Context(), webThread(i).Session(), 0, true))
	posts := make([]wire.Post, len(entries))
	for i := range posts {
		if err := json.Unmarshal(entries[i].Data, &posts[i]); err != nil {
			s.t.Error(err)
		}
	}
	return posts
}

func (s *site) cardOf(i int) (id string, ok bool) {
	for _, post := range s.posts(i) {
		if post.Card != nil {
			return post.Card.ID, true
		}
	}
	return "", false
}

// eventually polls, since the store gives no signals.
func (s *site) eventually(holds func() bool) bool {
	for deadline := time.Now().Add(chat.Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
