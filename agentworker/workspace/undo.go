package workspace

import (
	"context"
	"errors"
	"path"
	"slices"
)

// maxMarks is how many turns can be undone, one after another.
const maxMarks = 10

var (
	// ErrNothingToUndo means that no turn that is remembered changed a file.
	ErrNothingToUndo = errors.New("no turn has changes to files that I can undo")
	// ErrNotUndoable means that the files could not be saved before the last turn.
	ErrNotUndoable = errors.New("the workspace was too big to save before the last turn that changed it, so that turn cannot be undone")
)

// Turn is whatever Undo takes back as one.
type Turn struct {
	ID    string `json:"id"`
	By    string `json:"by"`    // the id of whoever started it
	Title string `json:"title"` // short
}

// mark is the link that has the files as they were before a turn.
type mark struct {
	Turn Turn `json:"turn"`
	Link int  `json:"link"`
	// Unsaved stands in for a link that could not be made.
	Unsaved bool `json:"unsaved,omitempty"`
	// Spare has the files that people added since, which no turn made.
	Spare []string `json:"spare,omitempty"`
}

// Undone is what an Undo did.
type Undone struct {
	Request  string   `json:"request"`
	Turn     Turn     `json:"turn"`
	Files    int      `json:"files"`
	Named    []string `json:"named,omitempty"` // the first few of them
	Branches bool     `json:"branches,omitempty"`
	Finished bool     `json:"finished,omitempty"`
}

// Begin comes before each change that a turn makes. The first one saves the
// files for Undo; later ones only retry a checkpoint that failed. What a turn
// changes once a later one has begun is undone with that later one.
func (l *Lease) Begin(ctx context.Context, turn Turn) error {
	return l.locked(ctx, func(ctx context.Context) error {
		if slices.ContainsFunc(l.head.Marks, func(m mark) bool { return m.Turn.ID == turn.ID }) {
			if !l.head.Behind || !l.head.Shared {
				return nil
			}
			_, err := l.checkpoint(ctx, nil)
			return err
		}
		_, err := l.checkpoint(ctx, func(next *head) {
			marks := next.Marks
			if len(marks) > 0 && !l.changedSince(marks[len(marks)-1]) {
				marks = marks[:len(marks)-1]
			}
			next.Marks = append(slices.Clone(marks[max(0, len(marks)+1-maxMarks):]), mark{Turn: turn, Link: len(next.Links) - 1})
		})
		if errors.As(err, new(LimitError)) {
			next := l.head
			next.Marks = []mark{{Turn: turn, Unsaved: true}}
			if err := l.commit(ctx, next); err != nil {
				return err
			}
		}
		return err
	})
}

// changedSince reports whether the chain's last link differs from a mark's.
func (h *held) changedSince(m mark) bool {
	c := h.chain
	return m.Unsaved || m.Link < len(c.links)-1 && h.before(m, c.current).differsFrom(c.current)
}

// before gives the files that undoing a turn leads to from now.
func (h *held) before(m mark, now tree) tree {
	want := h.chain.treeAt(m.Link)
	for _, name := range m.Spare {
		if dir := path.Dir(name); now[name].Kind == regular && want[name].Kind == absent && !want[dir].isFile() {
			want[name] = entry{Kind: ignored}
			if want[dir].Kind == absent && dir != "." {
				want[dir] = now[dir]
			}
		}
	}
	return want
}

// Spare keeps Undo from removing files that no turn made, such as attachments,
// and checkpoints them. They are at most one folder deep.
func (l *Lease) Spare(ctx context.Context, names []string) error {
	return l.locked(ctx, func(ctx context.Context) error {
		_, err := l.checkpoint(ctx, func(next *head) {
			next.Marks = slices.Clone(next.Marks)
			for i, m := range next.Marks {
				next.Marks[i].Spare = slices.Concat(m.Spare, names)
			}
		})
		return err
	})
}

// Undo puts the files, .git included, back as they were before the last turn
// that changed them, if allowed says nil of that turn. Ignored files stay as
// they are. Repeating a request, as after a crash, undoes no second turn.
// If only the checkpoint after it fails, it is Finished despite the error.
// source is as for Prepare.
func (l *Lease) Undo(ctx context.Context, request, source string, allowed func(Turn) error) (undone Undone, err error) {
	if _, active := l.sharers(); active > 1 {
		return undone, ErrInUse
	}
	err = l.locked(ctx, func(ctx context.Context) error {
		if last := l.head.Undo; last != nil && last.Request == request && last.Finished {
			undone = *last
			return nil
		}
		now, err := l.look(ctx)
		if err != nil {
			return err
		}
		if last := l.head.Undo; last == nil || last.Request != request {
			if err := l.chooseUndo(ctx, request, now, allowed); err != nil {
				return err
			}
		}
		r := restorer{m: l.m, base: l.head.Base, source: source}
		defer r.close()
		marks := l.head.Marks
		if _, err := r.restore(ctx, l.chain, now, l.before(marks[len(marks)-1], now)); err != nil {
			return err
		}
		undone = *l.head.Undo
		undone.Finished = true
		_, err = l.checkpoint(ctx, func(next *head) { next.Marks, next.Undo = marks[:len(marks)-1], &undone })
		return err
	})
	return undone, err
}

// chooseUndo commits to a turn before any file changes, and leaves its mark last.
func (h *held) chooseUndo(ctx context.Context, request string, now tree, allowed func(Turn) error) error {
	for i, m := range slices.Backward(h.head.Marks) {
		if m.Unsaved {
			return ErrNotUndoable
		}
		want := h.before(m, now)
		files, branches := now.fileChanges(want), slices.ContainsFunc(now.changesTo(want), now.movesBranch)
		if len(files) == 0 && !branches {
			continue
		}
		if err := allowed(m.Turn); err != nil {
			return err
		}
		next := h.head
		next.Marks, next.Undo = next.Marks[:i+1], &Undone{Request: request, Turn: m.Turn, Files: len(files), Branches: branches}
		for _, file := range files[:min(len(files), maxNamed)] {
			next.Undo.Named = append(next.Undo.Named, file.Path)
		}
		return h.commit(ctx, next)
	}
	return ErrNothingToUndo
}
