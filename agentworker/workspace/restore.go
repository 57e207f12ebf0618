package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// restorer brings back files, from a chain or from the base commit.
type restorer struct {
	m      *Manager
	base   base
	source string // as configured now, which has the credentials

	opened   *mirror
	lostTips []string
	cleanups []func()
}

func (r *restorer) close() {
	for _, cleanup := range r.cleanups {
		cleanup()
	}
}

// mirror gives one that has the base commit.
func (r *restorer) mirror(ctx context.Context, tips []string) (*mirror, error) {
	if r.opened != nil {
		return r.opened, nil
	}
	now, unusable := parseSource(r.source)
	if unusable == nil && now.location == r.base.Location {
		return r.open(ctx, now, tips)
	}
	mi, err := r.open(ctx, source{kind: remoteRepository, location: r.base.Location}, tips)
	// The repository itself may have moved, and a commit is the same wherever it is.
	if err != nil && unusable == nil && (now.kind == localRepository || now.kind == remoteRepository) {
		if moved, movedErr := r.open(ctx, now, tips); movedErr == nil {
			return moved, nil
		}
	}
	return mi, err
}

func (r *restorer) open(ctx context.Context, from source, tips []string) (*mirror, error) {
	mi, err := r.m.openMirror(ctx, from)
	if err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, mi.close)
	if r.lostTips, err = mi.obtain(ctx, r.base.Commit, tips); err != nil {
		return nil, err
	}
	r.opened = mi
	return mi, nil
}

// contents gives a function that copies out the content of any of these files.
func (r *restorer) contents(ctx context.Context, c *chain, files []change) (func(io.Writer, change) error, error) {
	var ofBase []string
	for _, file := range files {
		if _, packed := c.contents[file.Entry.Digest]; file.Entry.Kind == regular && !packed {
			ofBase = append(ofBase, file.Path)
		}
	}
	var extracted string
	if len(ofBase) > 0 {
		mi, err := r.mirror(ctx, c.links[0].Origin.Tips)
		if err != nil {
			return nil, err
		}
		scratch, remove, err := r.m.stage()
		if err != nil {
			return nil, err
		}
		r.cleanups = append(r.cleanups, remove)
		if extracted, err = mi.extract(ctx, r.base.Commit, ofBase, scratch); err != nil {
			return nil, err
		}
	}
	reader := c.reader()
	r.cleanups = append(r.cleanups, reader.close)
	return func(to io.Writer, file change) error {
		if _, packed := c.contents[file.Entry.Digest]; packed {
			return reader.copyTo(to, file.Entry)
		}
		from, err := os.OpenInRoot(extracted, file.Path)
		if err != nil {
			return err
		}
		defer from.Close()
		_, err = io.Copy(to, from)
		return err
	}, nil
}

// restore turns a copy that holds have into one that holds want. It leaves alone
// what want knows only by name, and the ignored files that want lacks.
func (r *restorer) restore(ctx context.Context, c *chain, have, want tree) (lostRefs []string, err error) {
	changes := slices.DeleteFunc(have.changesTo(want), func(c change) bool {
		return want.leavesOut(c.Path) || c.Entry.Kind == absent && have[c.Path].leftOut()
	})
	copyOut, err := r.contents(ctx, c, changes)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(c.w.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := rewriteFiles(ctx, root, have, want, changes, copyOut); err != nil {
		return nil, err
	}
	if _, err := root.Lstat(historyPack + ".idx"); err == nil || r.base.Commit == "" || want[path.Dir(historyPack)].Kind != directory {
		return nil, nil
	}
	tips := c.links[0].Origin.Tips
	mi, err := r.mirror(ctx, tips)
	if err != nil {
		return nil, err
	}
	tips = slices.DeleteFunc(slices.Clone(tips), func(id string) bool { return slices.Contains(r.lostTips, id) })
	if err := mi.giveHistory(ctx, c.w.Dir, tips); err != nil || len(r.lostTips) == 0 {
		return nil, err
	}
	return dropRefs(c.w.Dir, r.lostTips)
}

// rewriteFiles makes each folder before what is in it, replacing any link that
// has its name, so it writes through none.
func rewriteFiles(ctx context.Context, root *os.Root, have, want tree, changes []change, copyOut func(io.Writer, change) error) error {
	readOnly := func(_ string, e entry) bool { return e.Kind == directory && e.Perm&0o200 == 0 }
	for _, name := range have.namesOf(readOnly) {
		_ = root.Chmod(name, have[name].Perm|0o700) // if this matters, what follows fails
	}
	for _, c := range slices.Backward(changes) {
		if c.Entry.Kind != absent {
			continue
		}
		remove := root.Remove
		if rest, git := inGit(c.Path); git && (rest == "" || strings.HasPrefix(rest, "objects")) {
			remove = root.RemoveAll // with what no checkpoint lists
		}
		// A folder stays if it has ignored files.
		if err := remove(c.Path); err != nil && have[c.Path].Kind != directory && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, c := range changes {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := put(root, c, copyOut); err != nil {
			return fmt.Errorf("restoring %q: %w", c.Path, err)
		}
	}
	for _, name := range slices.Backward(want.namesOf(readOnly)) {
		if err := root.Chmod(name, want[name].Perm); err != nil {
			return err
		}
	}
	return nil
}

func put(root *os.Root, c change, copyOut func(io.Writer, change) error) error {
	if c.Entry.Kind == absent {
		return nil
	}
	if !filepath.IsLocal(c.Path) {
		return errors.New("the checkpoint is damaged")
	}
	info, err := root.Lstat(c.Path)
	if err == nil && info.IsDir() && c.Entry.Kind == directory {
		return root.Chmod(c.Path, c.Entry.Perm|0o700)
	} else if err == nil {
		if err := root.RemoveAll(c.Path); err != nil {
			return err
		}
	}
	switch c.Entry.Kind {
	case directory:
		if err := root.Mkdir(c.Path, 0o700); err != nil {
			return err
		}
		return root.Chmod(c.Path, c.Entry.Perm|0o700)
	case symlink:
		return root.Symlink(c.Entry.Target, c.Path)
	}
	file, err := root.OpenFile(c.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(copyOut(file, c), file.Chmod(c.Entry.Perm), file.Close())
}
