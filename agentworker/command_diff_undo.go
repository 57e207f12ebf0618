package agentworker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/auditing"
	"github.com/wilco/wilco/agentworker/capacity"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

const (
	maxErrands = 10
	// shownPatch is the longest diff that fits in one message on every platform.
	shownPatch = 1500

	stillWorking = "A subagent or a background command is still at work in this thread. Let it end or stop it, then undo."
)

// takeErrand accepts diff or undo. Both need the workspace, which may be on
// another worker or have to be rebuilt, so they wait in the note for the loop.
func (r *run) takeErrand(ctx context.Context, heard session.Heard) error {
	req := heard.Request
	switch undo := req.Command.Name == wire.Undo; {
	case req.Command.Args != "":
		r.whisper(req, fmt.Sprintf("Nothing may follow /%s.", req.Command.Name))
	case r.state.Thread.ID == "":
		r.answer(req, "No files have been changed here.")
	case undo && r.state.Turn != nil:
		r.whisper(req, "A turn is running. Let it end or stop it, then undo.")
	case undo && slices.ContainsFunc(r.state.Tasks, (*session.Task).Live):
		r.whisper(req, stillWorking)
	case undo && heard.Stale:
		r.whisper(req, "That undo reached me late, so I have not done it. Send it again if it is still wanted.")
	case len(r.note.Errands) >= maxErrands:
		r.whisper(req, "I have yet to answer the last ones. Send this again when I have.")
	case !undo && r.bench != nil && len(r.note.Errands) == 0:
		return r.showDiff(ctx, req) // even while a command runs
	default:
		heard.Request = wire.Request{ID: req.ID, Thread: req.Thread, From: req.From, ReplyTo: req.ReplyTo, Command: req.Command}
		r.note.Errands = append(r.note.Errands, heard)
	}
	return nil
}

func (r *run) runErrand(ctx context.Context) error {
	heard := r.note.Errands[0]
	req := heard.Request
	var refusal string
	var err error
	if req.Command.Name == wire.Undo {
		refusal, err = r.whyNoUndo(ctx)
	}
	if err == nil && refusal == "" && r.bench == nil {
		refusal, err = r.openBenchForErrand(ctx, req)
	}
	switch {
	case err != nil:
	case refusal != "":
		r.whisper(req, refusal)
	case r.bench == nil:
		return nil // it was interrupted
	case req.Command.Name == wire.Undo:
		err = r.undo(ctx, heard)
	default:
		err = r.showDiff(ctx, req)
	}
	if err != nil {
		return err
	}
	r.note.Errands = r.note.Errands[1:]
	return r.commit(ctx) // so that only the latest undo is ever repeated
}

// openBenchForErrand makes no workspace, and rebuilds none that another worker could use as it is.
func (r *run) openBenchForErrand(ctx context.Context, req wire.Request) (refusal string, err error) {
	if r.freeSlot == nil && r.lastDiskHasRoom(ctx, capacity.Ticket{Session: r.hold.Session, Person: req.From.ID}) {
		r.handTo = r.state.Disk
		return "", workspace.ErrElsewhere
	}
	if exists, err := r.hasWorkspace(ctx); !exists {
		return "This thread has no workspace, so it has no changes to files.", err
	}
	problem, err := r.openBench(ctx)
	if problem != nil {
		refusal = "I could not prepare the workspace. " + sentence(problem)
	}
	return refusal, err
}

func (r *run) showDiff(ctx context.Context, req wire.Request) error {
	diff, err := r.bench.Diff(ctx, r.settings().Workspace, r.bench.policy.Unreadable)
	switch {
	case transient(ctx, err):
		return err
	case err != nil:
		r.whisper(req, "I could not work out the changes. "+sentence(err))
		return nil
	case diff.Files == 0:
		r.answer(req, "No files differ from those that the thread started with.")
		return nil
	}
	notice := wire.Notice{Request: req.ID, Text: fmt.Sprintf("%s changed in this thread: +%d −%d.", countFiles(diff.Files), diff.Added, diff.Removed)}
	if diff.Omitted > 0 {
		notice.Text += fmt.Sprintf(" The diff and those counts stop at %d MiB, before the last %s.", workspace.MaxPatchBytes>>20, countFiles(diff.Omitted))
	}
	if patch := r.Redact.String(diff.Patch); len(patch) <= shownPatch && req.ReplyTo != wire.ViaConsole {
		notice.Patch = strings.TrimSuffix(patch, "\n")
	} else if notice.File, err = r.textFile(ctx, "changes.diff", patch); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil { // failing the run would cut off its command, and hold up the thread
		r.whisper(req, "I could not store the diff. "+sentence(err))
		return nil
	}
	if req.ReplyTo == wire.ViaConsole {
		r.post(wire.Post{Private: wire.Private{Text: notice.Text, Diff: notice.File.Blob}.Answering(req)})
		return nil
	}
	r.post(wire.Post{Notice: &notice})
	if req.Thread.ID == "" {
		r.answer(req, "I have posted the changes in your latest thread in this channel.")
	}
	return nil
}

func (r *run) whyNoUndo(ctx context.Context) (refusal string, err error) {
	pause, err := dispatcher.ReadPause(ctx, r.Store)
	switch {
	case pause.On:
		refusal = "An admin has paused Wilco, so no files change. Undo after it is resumed."
	case r.mode() == gate.Plan:
		refusal = "No files change in plan mode. Set another mode, then undo."
	}
	return refusal, err
}

func (r *run) undo(ctx context.Context, heard session.Heard) error {
	req := heard.Request
	// With the request on record, a crash from here on finishes this undo and starts no other.
	if err := errors.Join(r.commit(ctx), r.checkLeases()); err != nil {
		return err
	}
	undone, err := r.bench.Undo(ctx, req.ID, r.settings().Workspace, func(turn workspace.Turn) error {
		if turn.By != req.From.ID && heard.Role < gate.Approver {
			return fmt.Errorf("only whoever asked for it, or an approver, may undo the turn \"%s\"", turn.Title)
		}
		return nil
	})
	switch {
	case transient(ctx, err):
		return err
	case errors.Is(err, workspace.ErrInUse):
		r.whisper(req, stillWorking)
		return nil
	case !undone.Finished:
		r.whisper(req, sentence(err))
		return nil
	}
	var restored []string
	if undone.Files > 0 {
		restored = append(restored, countFiles(undone.Files)+" ("+nameSome(undone.Named, undone.Files-len(undone.Named))+")")
	}
	if undone.Branches {
		restored = append(restored, "the local git branches")
	}
	what := strings.Join(restored, " and ")
	text := fmt.Sprintf("%s undid the turn \"%s\", putting %s back as before it. Ignored files, and whatever it did outside the workspace, such as a push, stay as they are.",
		req.From.Name, undone.Turn.Title, what)
	r.audit(auditing.Policy(req.From, "undo", fmt.Sprintf("turn %s: %s", undone.Turn.ID, what)))
	r.answer(req, text)
	r.remind(text + " Read files again before you rely on them.")
	r.warnIfUnsaved(err)
	return nil
}
