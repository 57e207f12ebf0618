package agentworker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/workspace"
)

const (
	// savePatience is how long a checkpoint waits for NATS.
	savePatience = 2 * time.Minute
	saveRetry    = 500 * time.Millisecond
)

// undoableTurn is the turn that undo takes the session's changes back with: for a
// child, the thread's turn that it works for.
func (r *run) undoableTurn() workspace.Turn {
	first := r.state.Turn.First
	from, words := first.Request.From, prompt.Clip(strings.Join(strings.Fields(asTyped(first.Request)), " "), 120)
	if first.News != "" { // the title is shown as the person's own words
		words = "[after a task]"
	} else if c := r.state.Child; c != nil && (c.Private || first.FromParent) {
		words = "[task " + r.label() + "]"
	}
	return workspace.Turn{ID: r.threadTurn(r.state.Turn.ID), By: from.ID, Title: from.Name + ": " + words}
}

// threadTurn gives the turn of the thread that one of this session's is part of.
func (r *run) threadTurn(own string) string {
	if c := r.state.Child; c != nil && c.ThreadTurn != "" {
		return c.ThreadTurn
	}
	return own
}

// beginChanges comes before a turn's first effect, and after a checkpoint that failed.
func (r *run) beginChanges(ctx context.Context, index int) error {
	b, turn, id := r.bench, r.undoableTurn(), r.state.Turn.ID
	problem, err := r.save(ctx, func(ctx context.Context) error { return b.Begin(ctx, turn) })
	switch {
	case err != nil || r.interrupted():
	case problem == nil, errors.As(problem, new(workspace.LimitError)): // only a command can make it smaller
		b.begun = id
	default:
		r.refuseAndFail(index, "Not run: the workspace cannot be saved: "+problem.Error(), "I cannot save the workspace, so I will change nothing more in it. "+sentence(problem))
	}
	return err
}

// checkpoint comes between an effect and the recording of its result. If it
// fails, the thread and the model are told in the same commit as that result.
func (r *run) checkpoint(ctx context.Context) error {
	b := r.bench
	var leftOut []string
	problem, err := r.save(ctx, func(ctx context.Context) (err error) {
		leftOut, err = b.Checkpoint(ctx)
		return err
	})
	if len(leftOut) > 0 {
		r.warn(fmt.Sprintf("These files stay only on this worker, as they are %s: %s.", workspace.UnsavedReason, nameSome(leftOut, 0)))
	}
	r.warnIfUnsaved(problem)
	return err
}

// keepAttachments checkpoints the files that people sent, and keeps undo from removing them.
func (r *run) keepAttachments(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	// Not in await: what the inbox brought meanwhile could end the turn under the caller.
	err := r.bench.Spare(ctx, names)
	if transient(ctx, err) {
		return err
	}
	r.warnIfUnsaved(err)
	return nil
}

func (r *run) warnIfUnsaved(problem error) {
	if problem == nil {
		return
	}
	if !errors.As(problem, new(workspace.LimitError)) {
		r.bench.begun = ""
	}
	r.Log.Warn("a checkpoint failed", "session", r.hold.Session, "error", problem)
	r.warn("The latest changes to files could not be saved, and would be lost with this worker. " + sentence(problem))
}

// save tries until NATS answers. A stop ends the waiting but not an
// attempt, since what a stopped command did must be kept too.
func (r *run) save(ctx context.Context, attempt func(context.Context) error) (problem, err error) {
	err = r.await(ctx, nil, func(waiting context.Context) {
		waiting, cancel := context.WithTimeout(waiting, savePatience)
		defer cancel()
		for problem = attempt(ctx); errors.Is(problem, workspace.ErrAway); problem = attempt(ctx) {
			select {
			case <-waiting.Done():
				return
			case <-time.After(saveRetry):
			}
		}
	})
	if err != nil || errors.Is(problem, workspace.ErrLost) {
		return nil, errors.Join(err, problem)
	}
	return problem, nil
}

// tellOfArrival says what did not come along. To a session that has not worked
// in the workspace before, that is all there is to say.
func (r *run) tellOfArrival(a workspace.Arrival, workedHere bool) {
	var facts []string
	if a.Behind {
		r.warn("The workspace has moved to another worker without the changes that could not be saved.")
	}
	if workedHere {
		facts = append(facts, "The workspace was rebuilt from its last checkpoint, perhaps at another path. It may lack the changes of a call that was cut off. "+
			"The home and temp folders did not come along.")
	}
	if len(a.Missing) > 0 {
		facts = append(facts, "These paths, which git ignores or were too large, did not come along to this copy of the workspace; make them again if they are needed: "+
			nameSome(a.Missing, a.MoreMissing)+".")
	}
	if a.Old {
		facts = append(facts, "The ignored files that are here date from an earlier stay, and may be out of date.")
	}
	if len(a.LostRefs) > 0 {
		facts = append(facts, "The remote no longer has the commits of these refs, so they were dropped, and work that was based on them lacks that history: "+
			nameSome(a.LostRefs, 0)+".")
	}
	if len(facts) > 0 {
		r.remind(strings.Join(facts, " "))
	}
}
