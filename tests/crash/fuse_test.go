package crash

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/sqlite"
)

var (
	errBlown = errors.New("the fuse blew")
	// errDead spares the wait for a dead process to give up.
	errDead = fmt.Errorf("the process is dead: %w", storage.ErrFenced)
)

// point is the nth time in a turn that a process does one thing to the outside.
type point struct {
	step string
	nth  int
}

// fault is what happens at a point.
type fault struct {
	point
	after bool // the step takes effect first
	// survive makes only this step fail. Otherwise the process is dead from then on.
	survive bool
}

func (f fault) String() string {
	words := map[bool]string{false: "crash", true: "error"}[f.survive] + map[bool]string{false: " before", true: " after"}[f.after]
	return fmt.Sprintf("%s %s %d", words, f.step, f.nth)
}

// fuse stands between one process and everything that outlives it.
type fuse struct {
	mu     sync.Mutex // held during each step, so that a crash falls between two
	fault  fault
	passed []point
	counts map[string]int
	struck bool
	dead   bool
	died   chan struct{}
}

func (f *fuse) arm(at fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault, f.passed, f.counts, f.struck = at, nil, map[string]int{}, false
}

// disarm gives the points that were passed, and whether the fault struck.
func (f *fuse) disarm() (passed []point, struck bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = fault{}
	return f.passed, f.struck
}

func (f *fuse) kill() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dead = true
}

// pass does a step if the process lives. One without a name is not a point.
func (f *fuse) pass(step string, do func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.dead {
		return errDead
	} else if step == "" || f.counts == nil {
		return do()
	}
	f.counts[step]++
	here := point{step, f.counts[step]}
	if f.passed = append(f.passed, here); here != f.fault.point {
		return do()
	}
	if f.fault.after {
		_ = do()
	}
	if f.struck, f.dead = true, !f.fault.survive; f.dead {
		close(f.died)
	}
	return errBlown
}

func passWith[T any](f *fuse, step string, do func() (T, error)) (value T, err error) {
	err = f.pass(step, func() (err error) { value, err = do(); return err })
	if err != nil {
		var zero T
		return zero, err
	}
	return value, nil
}

// fusedStore makes every write a point, but for the renewals and sweeps that
// the clock drives.
type fusedStore struct {
	storage.Store
	fuse   *fuse
	ledger *ledger
}

// fusedSQLite also starts a session before its request is on disk.
type fusedSQLite struct {
	fusedStore
	sqlite *sqlite.Store
}

func (f *fuse) guard(store storage.Store, leases *ledger) storage.Store {
	fused := fusedStore{store, f, leases}
	if local, ok := store.(*sqlite.Store); ok {
		return fusedSQLite{fused, local}
	}
	return fused
}

func (s fusedSQLite) EnqueueAndWake(ctx context.Context, session, key string, data []byte, wake func(storage.Wakeup)) error {
	return s.fuse.pass("store enqueue", func() error { return s.sqlite.EnqueueAndWake(ctx, session, key, data, wake) })
}

func kindOf(key string) string {
	kind, _, _ := strings.Cut(key, ":")
	return kind
}

func (s fusedStore) Enqueue(ctx context.Context, session, key string, data []byte) (storage.Wakeup, error) {
	return passWith(s.fuse, "store enqueue", func() (storage.Wakeup, error) { return s.Store.Enqueue(ctx, session, key, data) })
}

func (s fusedStore) Acquire(ctx context.Context, job storage.Job, holder string, ttl time.Duration) (storage.Claim, error) {
	return passWith(s.fuse, "store acquire "+string(job.Lane), func() (storage.Claim, error) {
		claim, err := s.Store.Acquire(ctx, job, holder, ttl)
		if err == nil {
			s.ledger.acquired(claim.Lease)
		}
		return claim, err
	})
}

func (s fusedStore) Renew(ctx context.Context, lease storage.Lease, ttl time.Duration) (int64, error) {
	return passWith(s.fuse, "", func() (int64, error) { return s.Store.Renew(ctx, lease, ttl) })
}

func (s fusedStore) Commit(ctx context.Context, lease storage.Lease, batch storage.Batch) ([]storage.Wakeup, error) {
	return passWith(s.fuse, "store commit "+string(lease.Lane), func() ([]storage.Wakeup, error) { return s.Store.Commit(ctx, lease, batch) })
}

func (s fusedStore) Release(ctx context.Context, lease storage.Lease, seen int64, due time.Time) error {
	return s.fuse.pass("store release "+string(lease.Lane), func() error {
		err := s.Store.Release(ctx, lease, seen, due)
		if err == nil && (due.IsZero() || time.Until(due) > time.Minute) {
			s.ledger.rested(lease.Job)
		}
		return err
	})
}

func (s fusedStore) Due(ctx context.Context, limit int, retry time.Duration) ([]storage.Job, error) {
	return passWith(s.fuse, "", func() ([]storage.Job, error) { return s.Store.Due(ctx, limit, retry) })
}

func (s fusedStore) Swap(ctx context.Context, key string, version int64, data []byte, ttl time.Duration) error {
	return s.fuse.pass("store swap "+kindOf(key), func() error { return s.Store.Swap(ctx, key, version, data, ttl) })
}

func (s fusedStore) Add(ctx context.Context, key string, delta int64, ttl time.Duration) (int64, error) {
	return passWith(s.fuse, "store add "+kindOf(key), func() (int64, error) { return s.Store.Add(ctx, key, delta, ttl) })
}

func (s fusedStore) Index(ctx context.Context, index string, member storage.Member) error {
	return s.fuse.pass("store index "+kindOf(index), func() error { return s.Store.Index(ctx, index, member) })
}

func (s fusedStore) Unindex(ctx context.Context, index, name string) error {
	return s.fuse.pass("store unindex "+kindOf(index), func() error { return s.Store.Unindex(ctx, index, name) })
}

func (s fusedStore) Extend(ctx context.Context, shard int, links storage.Links) error {
	return s.fuse.pass("store extend", func() error { return s.Store.Extend(ctx, shard, links) })
}

// ledger has the latest lease of each job that is held, or will soon be due.
type ledger struct {
	mu     sync.Mutex
	leases map[storage.Job]storage.Lease
}

func (l *ledger) acquired(lease storage.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leases[lease.Job] = lease
}

func (l *ledger) rested(job storage.Job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.leases, job)
}

func (l *ledger) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.leases) == 0
}

// lapse does at once what the clock would do to a dead process's leases.
func (l *ledger) lapse(ctx context.Context, store storage.Store) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, lease := range l.leases {
		_, _ = store.Renew(ctx, lease, time.Microsecond) // it may have been released
	}
}

// carryNATS makes a point of every message that a client publishes.
func (f *fuse) carryNATS(server io.Writer, client io.Reader) {
	for in := bufio.NewReader(client); ; {
		frame, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		var step string
		if words := strings.Fields(string(frame)); words[0] == "PUB" || words[0] == "HPUB" {
			size, _ := strconv.Atoi(words[len(words)-1])
			body := make([]byte, size+len("\r\n"))
			if _, err := io.ReadFull(in, body); err != nil {
				return
			}
			frame, step = append(frame, body...), publishStep(words[1])
		}
		if f.pass(step, func() error { _, err := server.Write(frame); return err }) != nil {
			return
		}
	}
}

// publishStep leaves out ids, replies, and JetStream's reads and set-up.
func publishStep(subject string) string {
	switch tokens := strings.Split(subject, "."); {
	case tokens[0] == "_INBOX" || tokens[1] == "API":
		return ""
	case tokens[1] == "wake" || tokens[0] == "$O":
		return "publish " + strings.Join(tokens[:3], ".")
	default:
		return "publish " + strings.Join(tokens[:2], ".")
	}
}

// forward passes a request on to a URL as one step, and drops the connection if
// the fuse blows.
func (f *fuse) forward(step, to string, w http.ResponseWriter, r *http.Request) {
	target, _ := url.Parse(to)
	answer := httptest.NewRecorder()
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	if f.pass(step, func() error { proxy.ServeHTTP(answer, r); return nil }) != nil {
		panic(http.ErrAbortHandler)
	}
	replay(w, answer)
}

func replay(w http.ResponseWriter, answer *httptest.ResponseRecorder) {
	w.Header()["Content-Type"] = answer.Header()["Content-Type"]
	w.Header().Set("Content-Length", strconv.Itoa(answer.Body.Len()))
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes())
	_ = http.NewResponseController(w).Flush()
}
