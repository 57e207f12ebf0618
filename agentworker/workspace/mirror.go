package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/wilco/wilco/internal/folder"
)

const (
	// remoteHead is where a mirror keeps the source's HEAD.
	remoteHead = "refs/wilco/HEAD"
	// fetchedFile has the time at which the last fetch that succeeded began.
	fetchedFile = "wilco-fetched"
	// maxSingleFetches bounds the search for commits that no branch has any more.
	maxSingleFetches = 20
)

// mirror is this disk's one bare copy of a repository. No workspace shares a
// file with it or can see it. It prunes nothing, so a commit that it once had
// survives a force-push.
type mirror struct {
	m     *Manager
	from  source
	dir   string
	inUse *os.File
}

func (m *Manager) mirrorDir(location string) string {
	return filepath.Join(m.dir, mirrorsFolder, folderName(location))
}

// openMirror keeps the mirror, which may not exist yet, from being removed until close.
func (m *Manager) openMirror(ctx context.Context, from source) (_ *mirror, err error) {
	mi := &mirror{m: m, from: from, dir: m.mirrorDir(from.location)}
	if err := os.MkdirAll(filepath.Dir(mi.dir), 0o700); err != nil {
		return nil, fmt.Errorf("%w; set WILCO_DATA_DIR to a folder that Wilco can write", err)
	}
	if mi.inUse, err = lockFile(ctx, mi.dir+".use", syscall.LOCK_SH); err != nil {
		return nil, err
	}
	_ = os.Chtimes(mi.inUse.Name(), time.Time{}, time.Now())
	return mi, nil
}

func (mi *mirror) close() { _ = mi.inUse.Close() }

// lockFile waits for a lock that ends when the file is closed, or its process dies.
func lockFile(ctx context.Context, path string, how int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		if err = syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err == nil {
			return file, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			select {
			case <-time.After(20 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		_ = file.Close()
		return nil, err
	}
}

func (mi *mirror) git(env ...string) git { return plainGit(env...).with("--git-dir=" + mi.dir) }

func (mi *mirror) fetch(ctx context.Context, args ...string) error {
	// Whole packs arrive all at once or not at all, unlike loose objects.
	g := reaching(mi.from, mi.m.options.Env).with("--git-dir="+mi.dir, "-c", "fetch.unpackLimit=1",
		"-c", "gc.pruneExpire=never", "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false")
	_, err := g.run(ctx, append([]string{"fetch", "--quiet", "--no-tags", "--update-shallow"}, args...)...)
	return err
}

// exclusively runs work while no other process fetches.
func (mi *mirror) exclusively(ctx context.Context, work func() error) error {
	lock, err := lockFile(ctx, mi.dir+".fetch", syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()
	return work()
}

// update makes the mirror at least as new as the source was at a time. Those who
// ask during one fetch so share the next.
func (mi *mirror) update(ctx context.Context, asOf time.Time) (err error) {
	if last, err := os.Stat(filepath.Join(mi.dir, fetchedFile)); err == nil && last.ModTime().After(asOf) && last.ModTime().Before(time.Now()) {
		return nil
	}
	began := time.Now()
	if folder.Exists(mi.dir) {
		mi.removeDeadLocks()
		// As a pattern, HEAD may be missing, as it is from an empty repository.
		err = mi.fetch(ctx, "--prune", "--", mi.from.location, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD*:"+remoteHead+"*")
	} else {
		err = mi.clone(ctx)
	}
	if err != nil {
		return mi.from.unreachable(err)
	}
	stamp := filepath.Join(mi.dir, fetchedFile)
	return errors.Join(os.WriteFile(stamp, nil, 0o600), os.Chtimes(stamp, began, began))
}

func (mi *mirror) clone(ctx context.Context) error {
	stage, remove, err := mi.m.stage()
	if err != nil {
		return err
	}
	defer remove()
	// --no-local shares no files with the source, and leaves behind its stashes
	// and unreachable objects.
	if _, err := reaching(mi.from, mi.m.options.Env).run(ctx, "clone", "--quiet", "--bare", "--no-local", "--template=", "--", mi.from.location, stage); err != nil {
		return err
	}
	_, _ = plainGit().with("--git-dir="+stage).run(ctx, "update-ref", remoteHead, "HEAD") // it may have none
	if err := flush(stage); err != nil {
		return err
	}
	return os.Rename(stage, mi.dir)
}

// removeDeadLocks clears what a git that was killed left, which would fail every fetch.
func (mi *mirror) removeDeadLocks() {
	_ = filepath.WalkDir(mi.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".lock") {
			// The git of a worker that has just been killed may still be running.
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 10*time.Second {
				_ = os.Remove(path)
			}
		}
		return nil
	})
}

// ref is a branch or tag of the source.
type ref struct {
	name, id  string
	isDefault bool // it was the default branch when the mirror was made
}

// latest fetches, and gives the commit at the source's HEAD, if any, and its refs.
func (mi *mirror) latest(ctx context.Context) (commit string, refs []ref, err error) {
	asked, listed := time.Now(), ""
	err = mi.exclusively(ctx, func() (err error) {
		if err = mi.update(ctx, asked); err == nil {
			listed, err = mi.git().run(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(HEAD)", "refs/heads", "refs/tags", remoteHead)
		}
		return err
	})
	for line := range strings.Lines(listed) {
		id, rest, _ := strings.Cut(line, " ")
		if name, mark, _ := strings.Cut(rest, " "); name == remoteHead {
			commit = id
		} else {
			refs = append(refs, ref{name, id, strings.HasPrefix(mark, "*")})
		}
	}
	if commit == "" && len(refs) > 0 {
		err = fmt.Errorf("the default branch of %s does not exist; set it to one that does", mi.from.location)
	}
	return commit, refs, err
}

// obtain gets the history of a base commit, and of as many tips as can still be
// had, and returns the rest. It uses the network only for what is missing.
func (mi *mirror) obtain(ctx context.Context, commit string, tips []string) (lost []string, err error) {
	if lost = mi.missing(ctx, append([]string{commit}, tips...)); len(lost) == 0 {
		return nil, nil
	}
	asked := time.Now()
	err = mi.exclusively(ctx, func() error {
		if err := mi.update(ctx, asked); err != nil {
			return err
		}
		// Servers keep a commit for a while after its branch has gone.
		lost = mi.missing(ctx, lost)
		for _, id := range lost[:min(len(lost), maxSingleFetches)] {
			_ = mi.fetch(ctx, "--", mi.from.location, id+":refs/wilco/kept/"+id)
		}
		lost = mi.missing(ctx, lost)
		return ctx.Err()
	})
	switch {
	case !slices.Contains(lost, commit):
		return lost, ctx.Err() // the other tips are not worth failing for
	case err != nil:
		return nil, err
	}
	return nil, fmt.Errorf("it started from commit %.12s, which %s no longer gives out, as after a force-push; "+
		"push that commit to any branch there and ask again, or start a new thread", commit, mi.from.location)
}

func (mi *mirror) missing(ctx context.Context, ids []string) (missing []string) {
	if len(ids) == 0 || !folder.Exists(mi.dir) {
		return ids
	}
	found, err := mi.git().reading(strings.Join(ids, "\n")+"\n").run(ctx, "cat-file", "--batch-check")
	if err != nil {
		return ids
	}
	for line := range strings.Lines(found) {
		if id, gone := strings.CutSuffix(line, " missing\n"); gone {
			missing = append(missing, id)
		}
	}
	return missing
}

// checkOut writes a commit's files into dir, and git's list of them to index.
func (mi *mirror) checkOut(ctx context.Context, commit, dir, index string) error {
	_, err := mi.git("GIT_INDEX_FILE="+index).with("--work-tree="+dir, "-c", "checkout.workers=0").run(ctx, "read-tree", "-u", "--reset", commit)
	return err
}

// extract writes some of a commit's files, as checkOut would, into a folder that it makes in scratch.
func (mi *mirror) extract(ctx context.Context, commit string, names []string, scratch string) (dir string, err error) {
	dir = filepath.Join(scratch, "files")
	g := mi.git("GIT_INDEX_FILE="+filepath.Join(scratch, "index")).with("-C", dir, "--work-tree="+dir)
	if err = os.Mkdir(dir, 0o700); err == nil {
		_, err = g.run(ctx, "read-tree", commit)
	}
	if err == nil {
		_, err = g.reading(strings.Join(names, "\x00")).run(ctx, "checkout-index", "-z", "--stdin")
	}
	return dir, err
}
