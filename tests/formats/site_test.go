// Package formats holds every release to what the earlier ones stored.
//
// testdata/N has what a built binary of store format N left after the scenario in
// write_test.go. Once N is released, those files never change. After raising
// storage.FormatVersion, or adding a stored field, run
//
//	go test ./tests/formats -write
package formats

import (
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/redis"
	"github.com/wilco/wilco/storage/sqlite"
	st "github.com/wilco/wilco/storage/storagetest"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/fakeslack"
	"github.com/wilco/wilco/tests/harness"
)

var write = flag.Bool("write", false, "pin new fields, and write the fixtures that the current format lacks")

const (
	user     = chat.Alice
	approver = chat.Bob
	admin    = chat.Carol
)

// A shape is a way to keep data. Its fixture is an archive of the files that it
// lists, beside wilco.yaml, the project and chatFile.
type shape string

const (
	folder  shape = "folder"  // data
	servers shape = "servers" // redisFile and natsFolder; a worker's disk is only a cache
	backup  shape = "backup"  // backupFile

	chatFile   = "chat.json"
	redisFile  = "redis.jsonl"
	natsFolder = "nats"
	backupFile = "wilco.backup"
)

func (s shape) fixture(version int) string {
	return filepath.Join("testdata", fmt.Sprint(version), string(s)+".tar.gz")
}

// past is what Slack remembers.
type past struct {
	Finished, Parked, Granted chat.Thread
	Messages                  []fakeslack.Saved
}

// site is an installation, with its chat and its model.
type site struct {
	*chat.Chat
	past
	t       *testing.T
	slack   *fakeslack.Server
	model   *fakemodel.Server
	backend harness.Backend
	wilco   *harness.Wilco
}

func newSite(t *testing.T, backend harness.Backend, config string) *site {
	s := &site{t: t, slack: fakeslack.Start(t, fakeslack.Options{}), model: fakemodel.Start(t, play), backend: backend}
	s.Chat = chat.On(t, s.slack)
	env := append(s.model.Env(fakemodel.Anthropic), "WILCO_AUDIT_KEY=the audit key of the fixtures, which is no secret")
	s.wilco = harness.Prepare(t, harness.Options{Backend: backend, Config: config, Env: append(env, s.Env()...)})
	return s
}

// unpack puts a fixture in a folder other than the one that it was written in.
func unpack(t *testing.T, as shape, version int) *site {
	archive, backend := st.Must(filepath.Abs(as.fixture(version)))(t), harness.Embedded
	if as == servers {
		dir := t.TempDir()
		run(t, dir, "tar", "-xzf", archive, redisFile, natsFolder)
		backend = harness.Backend{Redis: replay(t, filepath.Join(dir, redisFile)), NATS: harness.NATSIn(t, filepath.Join(dir, natsFolder))}
	}
	s := newSite(t, backend, "")
	run(t, s.wilco.Dir(), "tar", "-xzf", archive)
	st.OK(t, json.Unmarshal(st.Must(os.ReadFile(s.path(chatFile)))(t), &s.past))
	s.slack.Load(s.Messages)
	return s
}

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", command, err, out)
	}
	return string(out)
}

func (s *site) path(name string) string { return filepath.Join(s.wilco.Dir(), name) }

func (s *site) serve() {
	s.wilco.Restart()
	s.Connect(s.wilco.BaseURL())
}

// ask writes in a thread, and waits for a new message there that shows every part.
func (s *site) ask(who chat.Person, thread chat.Thread, text string, parts ...string) {
	s.t.Helper()
	matches := []chat.Match{{Words: "here", Test: func(m chat.Message) bool { return m.Thread == thread || m.To == who }}}
	for _, part := range parts {
		matches = append(matches, chat.Text(part))
	}
	before := len(s.Find(matches...))
	s.MentionIn(who, thread, text)
	s.WaitN(before+1, matches...)
}

func (s *site) mustExit(code int, says string, args ...string) string {
	s.t.Helper()
	result := s.wilco.Run(args, "")
	if result.ExitCode != code || !strings.Contains(result.Output(), says) {
		s.t.Fatalf("wilco %q: want code %d and %q, got %+v", args, code, says, result)
	}
	return result.Stdout
}

func (s *site) mustShow(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("%q is missing from:\n%.1500s", part, text)
		}
	}
}

// offline opens the store and NATS of a site whose server is not running.
func (s *site) offline(use func(storage.Store, *dispatcher.Bus)) {
	var store storage.Store
	var bus *dispatcher.Bus
	if t, ctx := s.t, s.t.Context(); s.backend == harness.Embedded {
		store, bus = st.Must(sqlite.Open(ctx, s.path("data/wilco.db")))(t), st.Must(dispatcher.Embed(ctx, s.path("data/nats")))(t)
	} else {
		store, bus = st.Must(redis.Open(ctx, s.backend.Redis.URL()))(t), st.Must(dispatcher.Connect(ctx, s.backend.NATS.ClientURL(), slog.New(slog.DiscardHandler)))(t)
	}
	defer store.Close()
	defer bus.Close()
	use(store, bus)
}

// rewrite stores the rows that edit has changed.
func rewrite(t *testing.T, store storage.Store, edit func(storage.Row) (changed bool)) {
	st.OK(t, store.Import(t.Context(), pick(t, store, edit)))
}

func pick(t *testing.T, store storage.Store, wanted func(storage.Row) bool) (rows []storage.Row) {
	st.OK(t, store.Export(t.Context(), func(row storage.Row) error {
		if wanted(row) {
			rows = append(rows, row)
		}
		return nil
	}))
	return rows
}
