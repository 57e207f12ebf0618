// Package agentworker runs sessions. It takes a session's lease, folds its log,
// and goes from model to gate to tool until the session has to wait; then it
// parks, keeping nothing. Read loop.go first.
package agentworker

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/browser"
	"github.com/wilco/wilco/agentworker/capacity"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/extension"
	"github.com/wilco/wilco/agentworker/github"
	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/agentworker/mcp"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/overview"
	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/scripts"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/agentworker/usage"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/alerts"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/metrics"
	"github.com/wilco/wilco/internal/redact"
	"github.com/wilco/wilco/storage"
)

// drainFor is how long a running command may go on once the worker is stopping.
const drainFor = 20 * time.Second

// Secret is a credential that a rule can give to a command.
type Secret = binding.Secret

// Models is the part of model.Models that a worker uses.
type Models interface {
	Default() (model.Ref, error)
	Check(model.Ref) error
	Usable() []string
	Spec(model.Ref) model.Spec
	Resolve(name string, session model.Ref) (ref model.Ref, served bool, err error)
	Choices(session model.Ref) []string
	Begin(prefix model.Prefix, cacheKey string) (model.Conversation, error)
	Relay(model.Ref) (*model.Relay, error)
}

// Worker runs whichever sessions have something to do.
type Worker struct {
	Bus        *dispatcher.Bus
	Store      storage.Store
	Directory  *dispatcher.Directory
	Trail      *audit.Trail
	Indexer    *overview.Indexer
	Redact     *redact.Redactor
	Secrets    map[string]Secret // by the name of the variable that a command finds it in
	Web        *tools.Web
	Browser    browser.Options
	GitHub     *github.Client // nil if no channel opens pull requests
	Models     Models
	Judge      *model.Ref // nil for none
	Workspaces *workspace.Manager
	Library    library.Library
	Sandbox    *sandbox.Host
	Settings   func(wire.Thread) Settings
	Log        *slog.Logger
	// MaxTurns is how many turns it works on at once.
	MaxTurns int
	// Disk names the disk that its workspaces are on.
	Disk string
	// Restore is the backup that the store was filled from, if any.
	Restore dispatcher.Restore
	Budgets usage.Budgets
	// Commands names Wilco's own chat commands.
	Commands []string

	room          *capacity.Room
	specs         []model.Tool
	recent        recentFolds
	pins          scripts.Pins
	ledger        *usage.Ledger
	residents     *resident.Pool
	extensionPool extension.Pool
	servers       *mcp.Hub

	shelf *library.Shelf
}

// Run works until ctx ends, then hands its sessions over.
func (w *Worker) Run(ctx context.Context) error {
	// Specs are compared with those in logs, so they take the same trip.
	stored, err := json.Marshal(tools.Specs(w.Web.CanSearch()))
	if err == nil {
		err = json.Unmarshal(stored, &w.specs)
	}
	if err != nil {
		return err
	}
	w.shelf = library.NewShelf(w.Library)
	w.ledger = usage.NewLedger(w.Store, w.Directory.Configured.Links, w.Log)
	defer w.ledger.Close()
	w.residents = resident.NewPool(w.Workspaces, w.Sandbox)
	defer w.residents.Close()
	defer w.extensionPool.Close()
	w.servers = &mcp.Hub{Residents: w.residents, Redact: w.Redact, Dial: w.Sandbox.DialContext}
	w.room = capacity.NewRoom(w.Store, w.MaxTurns)
	metrics.Gauge("session_slots", "Turns that this worker has room for.", func() float64 { return float64(w.MaxTurns) })
	metrics.Gauge("sessions_running", "Turns that this worker is running.", func() float64 { return float64(w.room.Running()) })
	runner := &dispatcher.Runner{
		Bus: w.Bus, Store: w.Store, Lane: storage.Work, Log: w.Log, Handle: w.handle, Grace: drainFor,
		Home: w.Disk, HasRoom: w.room.Fits,
	}
	var pulling sync.WaitGroup
	defer pulling.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w.Workspaces.OnHold(runner.AlsoAt)
	pulling.Go(func() { w.tendWorkspaces(ctx) })
	pulling.Go(func() { w.room.Pull(ctx, runner.Start) })
	return runner.Run(ctx)
}

func (w *Worker) handle(ctx context.Context, hold *dispatcher.Hold) (dispatcher.Rest, error) {
	if dispatcher.IsAlertGroup(hold.Session) {
		return alerts.Handle(ctx, dispatcher.Opener{Store: w.Store, Bus: w.Bus}, hold, time.Now())
	}
	note, err := readNote(hold)
	if err != nil {
		return dispatcher.Rest{}, err
	}
	if len(hold.Note) == 0 && hold.Generation > 1 { // its first holder wrote nothing, so start counting
		if err := hold.Commit(ctx, storage.Batch{Note: note.encode()}); err != nil {
			return dispatcher.Rest{}, err
		}
	}
	if note.strikes(hold) >= maxLoadStrikes {
		return w.setSessionAside(ctx, hold, note)
	}
	r := &run{Worker: w, hold: hold, note: note}
	var current, kept bool
	r.journal, current = w.recent.take(hold.Lease)
	defer func() {
		if !kept {
			r.closeFlow()
		}
	}()
	defer r.giveSlotBack()
	defer r.closeBench()
	var due time.Time
	if err = r.load(ctx, current); err == nil {
		due, err = r.loop(ctx)
	}
	if errors.Is(err, workspace.ErrElsewhere) {
		due, err = r.goToWorkspace(ctx)
	}
	if kept = err == nil; kept {
		w.recent.keep(hold.Lease, r.journal)
	} else if !errors.As(err, new(panicError)) {
		r.forgive(ctx)
	}
	return dispatcher.Rest{Seen: r.note.Seen, Due: due, HandTo: r.handTo}, err
}

// run is one stretch of work on a session, from waking to parking. One
// goroutine owns it.
type run struct {
	*Worker
	*journal
	hold *dispatcher.Hold
	note workNote

	freeSlot func()     // nil until the turn has work to do
	bench    *workbench // nil until a tool needs the workspace
	doing    string     // the progress message's current step

	// known is the catalog as of the latest step. It is set whenever a turn does any work.
	known        *catalog.Set
	knowsCatalog bool
	listed       listings

	closing session.Closing // how a child's turn is ending, where the log cannot tell

	vouched    []string        // the trusted repository's allow rules, as of the last checkTrust
	baseAllows map[string]bool // the allow rules that the workspace was made with

	notBefore time.Time // set to park a turn that is paused, queued or handed over
	handTo    string
}
