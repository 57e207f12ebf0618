package crash

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wilco/wilco/agentworker"
	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/bot/slack"
	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/drill"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/fakeslack"
	"github.com/wilco/wilco/tests/harness"
)

// patience suits many sites on a busy machine.
const patience = 3 * time.Minute

// site is all that outlives a crash, and the process that now runs on it.
type site struct {
	*drill.Drill
	backend
	t       *testing.T
	store   storage.Store
	nats    string // HOST:PORT
	config  *config.Config
	dataDir string
	ledger  *ledger
	process atomic.Pointer[process]
	ending  sync.WaitGroup // processes that have been stopped
}

// process is Wilco's parts, put together as `wilco serve` does, behind one fuse.
type process struct {
	*fuse
	bus     *dispatcher.Bus
	receive http.Handler
	stop    func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var sandboxHost = sync.OnceValue(func() *sandbox.Host {
	return must(sandbox.New(sandbox.Options{Path: os.Getenv("PATH"), PrivateHosts: []string{"127.0.0.1"}}))
})

func newSite(t *testing.T, on backend) *site {
	store := on.open(t)
	t.Cleanup(func() { _ = store.Close() })
	s := &site{
		t: t, store: store, nats: harness.NATS(t).Addr().String(), backend: on,
		ledger: &ledger{leases: map[storage.Job]storage.Lease{}},
	}
	s.Drill = drill.Start(t, drill.Options{
		Patience: patience, Resting: s.resting,
		Slack: fakeslack.Options{HTTP: true, AckTimeout: chat.Patience, RetryDelays: slices.Repeat([]time.Duration{200 * time.Millisecond}, 200)},
		Route: func(target string) string {
			return s.serve(func(w http.ResponseWriter, r *http.Request) { s.process.Load().forward("side effect", target, w, r) }).Listener.Addr().String()
		},
	})
	file := filepath.Join(t.TempDir(), "wilco.yaml")
	if err := os.WriteFile(file, []byte(s.Config()), 0o600); err != nil {
		t.Fatal(err)
	}
	s.config = must(config.Load(config.Env{ConfigPath: file}))
	s.start()
	s.Slack.Connect(s.serve(s.receive).URL)
	t.Cleanup(func() {
		s.process.Load().stop()
		s.ending.Wait()
	})
	return s
}

func (s *site) serve(handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handle)
	s.t.Cleanup(server.Close)
	return server
}

// receive makes a point of each acknowledgement to Slack.
func (s *site) receive(w http.ResponseWriter, r *http.Request) {
	p, answer := s.process.Load(), httptest.NewRecorder()
	body, _ := io.ReadAll(r.Body) // if it is cut short, the signature is wrong
	r.Body = io.NopCloser(bytes.NewReader(body))
	step := "acknowledge"
	if bytes.Contains(body, []byte(`"bot_id"`)) { // an echo of Wilco's own message
		step = ""
	}
	p.receive.ServeHTTP(answer, r)
	if p.pass(step, func() error { replay(w, answer); return nil }) != nil {
		panic(http.ErrAbortHandler)
	}
}

func (s *site) start() {
	ctx, cancel := context.WithCancel(context.Background())
	if s.dataDir == "" || s.fleet { // as if the last one's machine were gone
		s.dataDir = s.t.TempDir()
	}
	f := &fuse{died: make(chan struct{})}
	store, log := f.guard(s.store, s.ledger), slog.New(slog.DiscardHandler)
	if *logs {
		log = slog.New(slog.NewTextHandler(s.t.Output(), nil))
	}
	link := harness.NewLink(s.t, s.nats, f.carryNATS)
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/") {
			f.forward(slackStep(path.Base(r.URL.Path)), strings.TrimSuffix(s.Slack.APIURL(), "/api/"), w, r)
		} else {
			f.forward("model request", s.Model.URL, w, r)
		}
	}))
	var bus *dispatcher.Bus
	var err error
	// A busy machine can miss the client's two seconds for connecting.
	if !s.eventually(func() bool { bus, err = dispatcher.Connect(ctx, link.Addr(), log); return err == nil }) {
		s.t.Fatal(err)
	}
	bus.Redact = s.config.Redactor()
	directory, trail := &dispatcher.Directory{Configured: s.config.People, Records: store}, audit.New(store, nil)
	if err := trail.Prepare(ctx); err != nil {
		s.t.Fatal(err)
	}
	adapter := must(slack.New(ctx,
		slack.Config{BotToken: fakeslack.BotToken, SigningSecret: fakeslack.SigningSecret, APIURL: outside.URL + "/api/"},
		bot.Deps{Bus: bus, Store: store, Log: log, Allowed: directory.Allows, Unpaced: true}))
	admission := &dispatcher.Dispatcher{Bus: bus, Store: store, Directory: directory, Trail: trail, Log: log}
	if !s.fleet {
		admission.Shortcut()
	}
	env := map[string]string{"ANTHROPIC_API_KEY": fakemodel.Key, "ANTHROPIC_BASE_URL": outside.URL}
	worker := &agentworker.Worker{
		MaxTurns: s.config.MaxTurns, Disk: fmt.Sprintf("%x", sha256.Sum256([]byte(s.dataDir))), Bus: bus, Store: store, Directory: directory, Trail: trail, Log: log,
		Models:   must(model.New(model.Config{Getenv: func(name string) string { return env[name] }})),
		Settings: s.config.Settings, Redact: bus.Redact, Web: must(tools.NewWeb(s.config.Web())),
		Library: library.Library{Store: store, Bus: bus, Dir: filepath.Join(s.dataDir, "library")},
		Sandbox: sandboxHost(), Workspaces: workspace.New(workspace.Options{DataDir: s.dataDir, Store: store, Bucket: bus.Bucket, Fleet: s.fleet}),
	}
	var working, others sync.WaitGroup
	run := func(group *sync.WaitGroup, part func(context.Context) error) {
		group.Go(func() {
			if err := part(ctx); err != nil && ctx.Err() == nil {
				s.t.Error(err)
			}
		})
	}
	run(&working, worker.Run)
	run(&others, admission.Run)
	run(&others, adapter.Run)
	s.process.Store(&process{fuse: f, bus: bus, receive: adapter.Handler(), stop: func() {
		f.kill()
		link.Close()
		cancel()
		s.ending.Go(func() {
			bus.Close()
			others.Wait()
			outside.Close()
		})
		working.Wait() // no fuse guards the disk
	}})
}

// slackStep leaves out the calls that only read.
func slackStep(method string) string {
	if strings.HasPrefix(method, "users.") || strings.HasPrefix(method, "conversations.") {
		return ""
	}
	return "slack " + method
}

// turn takes one turn under a fault, and gives the points that its first process passed.
func (s *site) turn(kind drill.Turn, at fault) (passed []point, struck bool) {
	first := s.process.Load()
	first.arm(at)
	ended := make(chan bool, 1)
	go func() { ended <- s.Converse(chat.Alice, kind) == 1 }()
	died, over, tick := first.died, false, time.Tick(150*time.Millisecond)
	var timeout <-chan time.Time
	for quiet := false; !quiet; {
		select {
		case <-died:
			died = nil
			first.stop()
			s.ledger.lapse(s.t.Context(), s.store)
			s.start()
		case ok := <-ended:
			if over, timeout = true, time.After(patience); !ok {
				s.t.Fatalf("the turn did not end after the %v", at)
			}
		case <-timeout:
			s.t.Fatalf("Wilco did not come to rest after the %v", at)
		case <-tick:
			if over && s.resting() {
				passed, struck = first.disarm()
				quiet = !struck || at.survive || died == nil
			}
		}
	}
	if s.Judge(); s.t.Failed() {
		s.t.Fatalf("that came of the %v; run it alone with -logs -only %q", at, fmt.Sprint(at))
	}
	return passed, struck
}

// resting reports that no request, repeat of one, or job is still to come.
func (s *site) resting() bool {
	if !s.ledger.idle() {
		return false
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Second)
	defer cancel()
	backlog, err := s.process.Load().bus.Backlog(ctx)
	return err == nil && backlog == 0 && s.ledger.idle()
}
