package agentworker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/gate"
)

// elsewhereWait is how long a session waits for a workspace whose holder does
// not take it over, as when that holder has died.
const elsewhereWait = 300 * time.Millisecond

// workbench is where a run's tools work: its share in the workspace, the rules that
// hold there, and a sandbox that stays warm until the session parks.
type workbench struct {
	*workspace.Lease
	policy *gate.Policy
	// begun says that the turn with this id may change files: undo has them as
	// they were, and no checkpoint is owed.
	begun    string
	proposal proposal

	mu  sync.Mutex
	box *sandbox.Box
}

func (b *workbench) dirs() sandbox.Dirs {
	return sandbox.Dirs{Workspace: b.Dir, Home: b.Home, Temp: b.Temp}
}

func asSeen(ws *workspace.Workspace) gate.Workspace {
	return gate.Workspace{Root: ws.Dir, FS: os.DirFS(ws.Dir)}
}

func (r *run) openBenchFor(ctx context.Context, index int) error {
	problem, err := r.openBench(ctx)
	if problem != nil {
		r.refuseAndFail(index, "Not run: "+problem.Error(), "I could not prepare the workspace. "+sentence(problem))
	}
	return err
}

// refuseAndFail leaves it to a watcher what follows from its own aside. A turn
// that failed before the model had read its message would only begin again.
func (r *run) refuseAndFail(index int, result, notice string) {
	if r.refuseCall(index, result); !r.state.Turn.Calls[index].ByWatcher {
		r.fail(notice)
	}
}

// openBench returns a problem that people can fix apart from an error that
// ends the run, such as workspace.ErrElsewhere. With neither, it has a bench
// unless it was interrupted.
func (r *run) openBench(ctx context.Context) (problem, err error) {
	lease, err := r.Workspaces.Acquire(ctx, r.workspaceID())
	if err != nil {
		return nil, err
	}
	defer func() {
		if r.bench == nil {
			lease.Release()
		}
	}()
	settings := r.settings()
	arrival, ready := lease.Ready()
	if !ready {
		if err := r.followWorkspace(ctx, lease); err != nil {
			return nil, err
		}
		r.doing = "Preparing the workspace"
		existed, err := lease.Exists(ctx)
		if err != nil {
			return nil, err
		}
		err = r.await(ctx, r.hold.Draining, func(ctx context.Context) { arrival, problem = lease.Prepare(ctx, settings.Workspace) })
		switch {
		case err != nil || problem != nil && r.interrupted():
			return nil, err
		case transient(ctx, problem):
			return nil, problem
		case problem != nil:
			return problem, nil
		case !existed:
			r.knowsCatalog = false
			if err := r.learnFrom(ctx, lease.Workspace); err != nil {
				return nil, err
			}
		}
	}
	policy, problem := withRepositoryRules(settings.Policy, lease.Workspace)
	if problem != nil {
		return problem, nil
	}
	r.bench = &workbench{Lease: lease, policy: policy}
	r.introduceWorkspace(arrival, settings.Workspace)
	if r.state.Disk != r.Disk {
		r.record(session.Event{Moved: &r.Disk})
	}
	return nil, nil
}

// followWorkspace gives workspace.ErrElsewhere if another session has left the
// workspace with a worker that has room. A copy made here would lack the files
// that git ignores.
func (r *run) followWorkspace(ctx context.Context, lease *workspace.Lease) error {
	disk, err := lease.OtherDisk(ctx)
	if err != nil || disk == "" || disk == r.state.Disk || r.state.Turn == nil { // getSlot has tried its own
		return err
	}
	if !r.Bus.HasRoom(ctx, disk, r.ticket().String()) {
		return nil
	}
	r.record(session.Event{Moved: &disk})
	r.handTo = disk
	return workspace.ErrElsewhere
}

// goToWorkspace parks a session whose workspace another process holds. That
// process hears of it at once, if it lives.
func (r *run) goToWorkspace(ctx context.Context) (due time.Time, err error) {
	if id := r.workspaceID(); r.handTo == "" && !r.Workspaces.Holds(id) {
		r.handTo = workspace.Address(id)
	}
	return time.Now().Add(elsewhereWait), r.park(ctx)
}

// introduceWorkspace tells the model what is new about the copy that it is to work in.
func (r *run) introduceWorkspace(arrival workspace.Arrival, source string) {
	known := r.state.Workspace
	if known != nil && known.Origin == arrival.Origin && known.Arrival == arrival.ID {
		return
	}
	sum := sha256.Sum256([]byte(source))
	opened := session.Opened{Source: hex.EncodeToString(sum[:8]), Origin: arrival.Origin, Arrival: arrival.ID}
	if known != nil && known.Origin == arrival.Origin {
		opened.Source = known.Source
	} else if known != nil {
		const lost = "This thread's workspace no longer existed, so it was made anew: earlier changes to files are not in it."
		r.warn(lost)
	}
	if arrival.ID != "" {
		r.tellOfArrival(arrival, known != nil)
	}
	opened.Guide = r.readGuide()
	r.record(session.Event{Opened: &opened})
}

// withRepositoryRules adds only the rules that tighten. See checkTrust for the rest.
func withRepositoryRules(policy *gate.Policy, ws *workspace.Workspace) (*gate.Policy, error) {
	const name = ".claude/settings.json"
	text, err := ws.BaseFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return policy, nil
	}
	var rules gate.Rules
	if err == nil {
		rules, _, err = gate.RulesFromSettings(text)
	}
	if err != nil {
		return nil, fmt.Errorf("the project's %s may hold deny rules, but cannot be read (%w); correct it and start a new thread", name, err)
	}
	return policy.With(gate.Rules{Ask: rules.Ask, Deny: rules.Deny})
}

// closeBench ends the run's commands, and then its share in the workspace.
func (r *run) closeBench() {
	if r.closeBox(); r.bench != nil {
		r.bench.dropProposal()
		r.bench.Release()
		r.bench = nil
	}
}

// tendWorkspaces ends the leases of dead workers, which would otherwise stay
// overdue for good, until ctx ends.
func (w *Worker) tendWorkspaces(ctx context.Context) {
	runner := &dispatcher.Runner{
		Bus: w.Bus, Store: w.Store, Lane: workspace.Lane, Log: w.Log, Grace: time.Second,
		Handle: func(context.Context, *dispatcher.Hold) (dispatcher.Rest, error) {
			return dispatcher.Rest{Seen: -1}, nil
		},
	}
	if err := runner.Run(ctx); err != nil {
		w.Log.Error("cannot tend the leases of workspaces", "error", err)
	}
}

// transient picks the failures after which the run should start again.
func transient(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || errors.Is(err, workspace.ErrAway) || errors.Is(err, workspace.ErrLost))
}
