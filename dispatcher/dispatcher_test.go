package dispatcher_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/sqlite"
)

type rig struct {
	*dispatcher.Dispatcher
	t     *testing.T
	taken chan taken
}

type taken struct {
	session string
	dispatcher.Input
}

func start(t *testing.T, people gate.People) *rig {
	r := prepare(t, people)
	r.background(r.Run)
	return r
}

func prepare(t *testing.T, people gate.People) *rig {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "wilco.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	bus, err := dispatcher.Embed(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(bus.Close)
	return &rig{t: t, taken: make(chan taken, 1000), Dispatcher: &dispatcher.Dispatcher{
		Bus: bus, Store: store, Trail: audit.New(store, nil), Directory: &dispatcher.Directory{Configured: people, Records: store}, Log: slog.New(slog.DiscardHandler),
	}}
}

func (r *rig) background(run func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(r.t.Context()); err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(running.Wait)
}

func (r *rig) serve(handle func(context.Context, *dispatcher.Hold) (dispatcher.Rest, error)) {
	r.background((&dispatcher.Runner{Bus: r.Bus, Store: r.Store, Lane: storage.Work, Log: r.Log, Handle: handle}).Run)
}

// drainInbox is a worker that only reports what it is given.
func (r *rig) drainInbox(ctx context.Context, hold *dispatcher.Hold) (rest dispatcher.Rest, err error) {
	_ = json.Unmarshal(hold.Note, &rest.Seen)
	items, err := r.Store.Inbox(ctx, hold.Session, rest.Seen)
	for _, item := range items {
		got := taken{session: hold.Session}
		err = errors.Join(err, json.Unmarshal(item.Data, &got.Input))
		r.taken <- got
		rest.Seen = item.Seq
	}
	return rest, errors.Join(err, hold.Commit(ctx, storage.Batch{Consumed: rest.Seen, Note: fmt.Append(nil, rest.Seen)}))
}

func (r *rig) submit(req wire.Request) {
	r.t.Helper()
	if err := r.Bus.Submit(r.t.Context(), req); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) next() taken {
	r.t.Helper()
	select {
	case got := <-r.taken:
		return got
	case <-time.After(30 * time.Second):
		r.t.Fatal("nothing reached a session")
		return taken{}
	}
}

var (
	thread = wire.Thread{Platform: wire.Slack, Channel: "C1", ID: "1.1"}
	team   = gate.People{Users: []string{"slack:U1"}}
)

func from(person, id string) wire.Request {
	return wire.Request{ID: id, Thread: thread, From: wire.Person{ID: person, Standing: wire.Member}, Text: id}
}

func TestEachRequestArrivesOnceAndInOrder(t *testing.T) {
	r := start(t, team)
	r.background(r.Run) // a second dispatcher, and two workers
	r.serve(r.drainInbox)
	r.serve(r.drainInbox)
	const count = 60
	for i := range count {
		r.submit(from("slack:U1", fmt.Sprint(i)))
		r.submit(from("slack:U1", fmt.Sprint(i/2)))
	}
	r.submit(from("slack:U1", fmt.Sprint(count)))
	for i := range count + 1 {
		if got := r.next(); got.Request.ID != fmt.Sprint(i) || got.Role != gate.User {
			t.Fatalf("request %d: got %+v as %v", i, got.Request, got.Role)
		}
	}
}

func TestOnlyPeopleWithRightsBringWilcoIntoAThread(t *testing.T) {
	r := start(t, team)
	r.serve(r.drainInbox)
	r.submit(from("slack:U2", "stranger"))
	if got := r.next(); got.session == thread.Session() || !strings.Contains(got.Relay.Private.Text, `add "slack:U2"`) {
		t.Fatalf("the stranger's request gave %+v", got)
	}
	ambient := func(person, id string) wire.Request {
		req := from(person, id)
		req.Ambient = true
		return req
	}
	r.submit(ambient("slack:U1", "before joining"))
	r.submit(from("slack:U1", "mention"))
	r.submit(ambient("slack:U2", "stranger's reply"))
	r.submit(ambient("slack:U1", "follow-up"))
	for _, want := range []string{"mention", "follow-up"} {
		if got := r.next(); got.Request == nil || got.Request.ID != want {
			t.Fatalf("got %+v, want %s", got, want)
		}
	}
}

func TestAClaimCodeWorksOnce(t *testing.T) {
	r := start(t, gate.People{})
	r.serve(r.drainInbox)
	old, _ := r.Directory.NewClaimCode(t.Context())
	code, err := r.Directory.NewClaimCode(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for i, c := range []struct{ person, code, want string }{
		{"slack:U2", "", "not the code"},
		{"slack:U2", old, "not the code"},
		{"slack:U1", " `" + strings.ToLower(code) + "` ", "now Wilco's admin"},
		{"slack:U2", code, "already been claimed"},
	} {
		req := from(c.person, fmt.Sprint(i))
		req.Command = &wire.Command{Name: wire.Claim, Args: c.code}
		r.submit(req)
		if got := r.next().Relay.Private.Text; !strings.Contains(got, c.want) {
			t.Fatalf("claim %d: got %q, want %q", i, got, c.want)
		}
	}
	people, err := r.Directory.People(t.Context())
	if code, _ := r.Directory.NewClaimCode(t.Context()); err != nil || fmt.Sprint(people.Admins) != "[slack:U1]" || code != "" {
		t.Errorf("people %+v, error %v, new code %q", people, err, code)
	}
}

func TestTheSweeperCoversALostWakeUpAndAPanic(t *testing.T) {
	r := start(t, team)
	if _, err := r.Store.Enqueue(t.Context(), "s", "k", []byte(`{"role":2}`)); err != nil {
		t.Fatal(err)
	}
	var first sync.Once
	r.serve(func(ctx context.Context, hold *dispatcher.Hold) (dispatcher.Rest, error) {
		first.Do(func() { panic("a fault in one session") })
		return r.drainInbox(ctx, hold)
	})
	if got := r.next(); got.session != "s" || got.Role != gate.Approver {
		t.Fatalf("got %+v", got)
	}
}

func TestAHolderThatIsFencedStops(t *testing.T) {
	r := start(t, team)
	outcome := make(chan error, 10)
	r.serve(func(ctx context.Context, hold *dispatcher.Hold) (dispatcher.Rest, error) {
		if err := r.Store.Release(ctx, hold.Lease, -1, time.Time{}); err != nil {
			outcome <- err
		}
		<-ctx.Done()
		outcome <- context.Cause(ctx)
		outcome <- hold.Commit(context.WithoutCancel(ctx), storage.Batch{Entries: []storage.Entry{{Data: []byte("{}")}}})
		return dispatcher.Rest{}, ctx.Err()
	})
	r.submit(from("slack:U1", "1"))
	for range 2 {
		if err := <-outcome; !errors.Is(err, storage.ErrFenced) {
			t.Fatalf("got %v, want ErrFenced", err)
		}
	}
}

func TestAHugeRequestIsRefused(t *testing.T) {
	req := from("slack:U1", "1")
	req.Text = strings.Repeat("x", dispatcher.MaxRequestBytes)
	if err := start(t, team).Bus.Submit(t.Context(), req); !errors.Is(err, dispatcher.ErrTooLarge) {
		t.Fatalf("got %v", err)
	}
}

func TestTheShortcutOvertakesNothing(t *testing.T) {
	r := prepare(t, team)
	r.Shortcut()
	r.serve(r.drainInbox)
	r.submit(from("slack:U1", "at once"))
	if got := r.next(); got.Request.ID != "at once" {
		t.Fatalf("with no dispatcher running, got %+v", got)
	}
	const count = 60
	for i := range count {
		req := from("slack:U1", fmt.Sprint(i))
		if i%7 == 0 {
			req.Command = &wire.Command{Name: wire.Mode, Args: "plan"}
		}
		if r.submit(req); i == 10 {
			r.background(r.Run)
		}
	}
	for i := range count {
		if got := r.next(); got.Request.ID != fmt.Sprint(i) {
			t.Fatalf("request %d: got %+v", i, got.Request)
		}
	}
}

// stalledStore holds each Enqueue until it is let go.
type stalledStore struct {
	storage.Store
	entered, letGo chan struct{}
}

func (s stalledStore) Enqueue(ctx context.Context, session, key string, data []byte) (storage.Wakeup, error) {
	s.entered <- struct{}{}
	<-s.letGo
	return s.Store.Enqueue(ctx, session, key, data)
}

func TestARequestBehindAStalledOneKeepsItsDeadline(t *testing.T) {
	r := prepare(t, team)
	store := stalledStore{r.Store, make(chan struct{}, 2), make(chan struct{})}
	r.Store = store
	r.Shortcut()
	r.background(func(ctx context.Context) error {
		return r.Bus.Submit(context.WithoutCancel(ctx), from("slack:U1", "stalled"))
	})
	<-store.entered
	defer close(store.letGo)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	outcome := make(chan error, 1)
	go func() { outcome <- r.Bus.Submit(ctx, from("slack:U1", "behind it")) }()
	select {
	case err := <-outcome:
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	case <-time.After(10 * time.Second):
		t.Error("it waited past its deadline, so its sender could not be told in time")
	}
}

func TestTheShortcutWaitsForWhatAnEarlierProcessLeftInTheStream(t *testing.T) {
	r := prepare(t, team)
	r.submit(from("slack:U1", "left"))
	r.Shortcut()
	r.submit(from("slack:U1", "new"))
	r.serve(r.drainInbox)
	r.background(r.Run)
	if first, second := r.next(), r.next(); first.Request.ID != "left" || second.Request.ID != "new" {
		t.Errorf("got %s, then %s", first.Request.ID, second.Request.ID)
	}
}
