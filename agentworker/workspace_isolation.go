package agentworker

import (
	"context"
	"fmt"

	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/dispatcher"
)

// shownChanges is how much of a child's patch its parent is shown unasked.
const shownChanges = 8 << 10

// workspaceID is the parent's for a child, until it has one of its own.
func (r *run) workspaceID() string {
	if c := r.state.Child; c != nil && (c.Isolation == "" || r.needsCopy()) {
		return c.Workspace
	}
	return r.hold.Session
}

func (r *run) needsCopy() bool {
	c := r.state.Child
	return c != nil && c.Isolation == session.Worktree && !c.Copied
}

// copyWorkspace comes before a child's first step, so that it starts from the
// files that its parent meant.
func (r *run) copyWorkspace(ctx context.Context) error {
	problem, err := r.openBench(ctx)
	if b := r.bench; b != nil {
		source := r.settings().Workspace
		err = r.await(ctx, r.hold.Draining, func(ctx context.Context) { problem = b.Fork(ctx, r.hold.Session, source) })
		if r.closeBench(); err == nil && problem == nil {
			r.record(session.Event{Copied: new(true)})
		}
	}
	switch {
	case err != nil || problem == nil || r.interrupted():
		return err
	case transient(ctx, problem) || workspace.IsBusy(problem):
		return problem
	}
	r.fail("It could not be given a copy of the workspace. " + sentence(problem))
	return nil
}

// leaveWorkspace removes a child's own workspace if it is unchanged, and says
// what became of it. Unless it is done, the state may have moved on.
func (r *run) leaveWorkspace(ctx context.Context) (left string, done bool, err error) {
	if r.workspaceID() != r.hold.Session {
		return "", true, nil
	}
	var problem error
	if r.bench == nil {
		exists, err := r.hasWorkspace(ctx)
		if err != nil {
			return "", false, err
		} else if !exists {
			r.record(session.Event{Copied: new(false)})
			return "", true, nil
		}
		if problem, err = r.openBench(ctx); problem == nil {
			return "", false, err
		}
	} else if left, problem = r.settleWorkspace(ctx); workspace.IsBusy(problem) {
		return "", false, workspace.ErrElsewhere // a child of its own is only now letting go
	} else if transient(ctx, problem) {
		return "", false, problem
	}
	if problem != nil {
		left = "Its own workspace is kept, but its changes could not be worked out. " + sentence(problem)
	}
	return "\n\n[" + left + "]", true, nil
}

func (r *run) hasWorkspace(ctx context.Context) (bool, error) {
	lease, err := r.Workspaces.Acquire(ctx, r.workspaceID())
	if err != nil {
		return false, err
	}
	defer lease.Release()
	return lease.Exists(ctx)
}

func (r *run) settleWorkspace(ctx context.Context) (string, error) {
	r.residents.End(func(key resident.Key) bool { return key.Workspace == r.hold.Session })
	if differs, err := r.bench.Differs(ctx); err != nil {
		return "", err
	} else if !differs {
		r.closeBench()
		if err := r.Workspaces.Remove(ctx, r.hold.Session); err != nil {
			return "", err
		}
		r.record(session.Event{Copied: new(false)})
		return "It changed nothing, so its own workspace was removed.", nil
	}
	diff, err := r.bench.Diff(ctx, r.settings().Workspace, r.bench.policy.Unreadable)
	if err != nil {
		return "", err
	} else if diff.Files == 0 {
		return "Its own workspace is kept: its files are as they were, but its branches are not.", nil
	}
	patch := r.Redact.String(diff.Patch)
	name, err := r.keepOutput(ctx, patch)
	if dispatcher.IsOutage(err) {
		return "", fmt.Errorf("%w: %w", workspace.ErrAway, err)
	} else if err != nil {
		return "", err
	}
	text := fmt.Sprintf("Its own workspace is kept, with %s changed (+%d −%d). None of that is in yours. To take it over, save the patch "+
		`with Write {"file_path", "from": %q}, and git apply that file. It only names binary, very large and hidden files`, countFiles(diff.Files), diff.Added, diff.Removed, name)
	if diff.Omitted > 0 {
		text += ", and lacks the last " + countFiles(diff.Omitted)
	}
	return text + ".\n" + prompt.Clip(patch, shownChanges), nil
}
