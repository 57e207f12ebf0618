package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/wilco/wilco/internal/lazyre"
)

// The refs of an Outgoing's repository.
const (
	baseRef   = "refs/wilco/base"
	remoteRef = "refs/wilco/remote"
	ownRef    = "refs/wilco/own"
)

var (
	commitID = lazyre.New(`^[0-9a-f]{40}$`)
	// objectFile leaves out indexes, alternates and all else that says how to read objects.
	objectFile = lazyre.New(`^\.git/objects/([0-9a-f]{2}/[0-9a-f]{38}|pack/[\w-]+\.pack)$`)
)

// Remote is a repository to push to, over HTTP.
type Remote struct {
	URL            string
	User, Password string
	Base           string // the branch that the work is meant for
}

// Outgoing is a workspace's HEAD, copied into a repository that the agent has
// never had. Nothing that happens in the workspace changes it.
type Outgoing struct {
	Commit string
	// Remote is where the branch is on the remote; empty if it is not there.
	Remote string
	// Rewrites says that pushing would drop Remote, which this workspace pushed.
	Rewrites bool

	lease    *Lease
	to       source
	dir      string
	files    map[string]committed
	cleanups []func()
}

// Branch names the only branch that the workspace pushes to.
func (l *Lease) Branch() string { return "wilco/" + folderName(l.id) }

// Stage gets HEAD ready to be pushed, and changes nothing on the remote. It
// fails if anything is uncommitted. source is as for Prepare.
func (l *Lease) Stage(ctx context.Context, source string, to Remote) (*Outgoing, error) {
	ctx, cancel := context.WithTimeout(ctx, creationTimeout)
	defer cancel()
	o := &Outgoing{lease: l}
	if err := l.locked(ctx, func(ctx context.Context) error { return o.fill(ctx, source, to) }); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// Close removes the copy.
func (o *Outgoing) Close() {
	for _, cleanup := range o.cleanups {
		cleanup()
	}
	o.cleanups = nil
}

func (o *Outgoing) git() git { return plainGit().with("--git-dir="+o.dir, "--literal-pathspecs") }

func (o *Outgoing) reaching() git {
	return reaching(o.to, o.lease.m.options.Env).with("--git-dir="+o.dir, "-c", "http.followRedirects=false")
}

func (o *Outgoing) fill(ctx context.Context, source string, to Remote) (err error) {
	l := o.lease
	if o.to, err = parseURL(to.URL, "workspace"); err != nil {
		return err
	}
	o.to.user, o.to.password = to.User, to.Password
	if !commitID.MatchString(l.head.Base.Commit) {
		return errors.New("this thread's workspace is not a clone of a SHA-1 repository with commits; an admin should set workspace: to the repository, and then it takes a new thread")
	} else if to.Base == l.Branch() {
		return errors.New("the base is the thread's own branch; an admin should set another")
	}
	now, err := l.look(ctx)
	if err != nil {
		return err
	}
	if o.Commit = readRefs(l.Dir, now)["HEAD"]; !commitID.MatchString(o.Commit) {
		return errors.New("HEAD names no commit; check out the branch with the work, and commit it")
	}
	r := &restorer{m: l.m, base: l.head.Base, source: source}
	o.cleanups = append(o.cleanups, r.close)
	mi, err := r.mirror(ctx, l.chain.links[0].Origin.Tips)
	if err != nil {
		return err
	}
	if o.dir, err = o.newRepository(ctx, mi.dir); err != nil {
		return err
	}
	// As a pattern, the thread's branch may be missing.
	if _, err := o.reaching().run(ctx, "fetch", "--quiet", "--no-tags", "--no-auto-gc", "--recurse-submodules=no", "--", o.to.location,
		"+refs/heads/"+to.Base+":"+baseRef, "+refs/heads/"+l.Branch()+"*:"+remoteRef+"*"); err != nil {
		return fmt.Errorf("fetching the branch %s of %s failed (%w); an admin should check that it exists, and that the token may read the repository's contents", to.Base, o.to.location, err)
	}
	if err := o.takeCommit(ctx, now); err != nil {
		return fmt.Errorf("the commit %.12s cannot be read whole (%w); see what git fsck says, and commit the work again", o.Commit, err)
	}
	if err := o.checkCommitted(ctx, now); err != nil {
		return err
	}
	return o.checkAncestry(ctx, to.Base)
}

// newRepository makes a bare one that borrows the objects of another.
func (o *Outgoing) newRepository(ctx context.Context, lender string) (string, error) {
	dir, remove, err := o.lease.m.stage()
	if err != nil {
		return "", err
	}
	o.cleanups = append(o.cleanups, remove)
	if _, err := plainGit().run(ctx, "init", "--quiet", "--bare", "--template=", dir); err != nil {
		return "", err
	}
	if shallow, err := os.ReadFile(filepath.Join(lender, "shallow")); err == nil {
		if err := os.WriteFile(filepath.Join(dir, "shallow"), shallow, 0o600); err != nil {
			return "", err
		}
	}
	return dir, os.WriteFile(filepath.Join(dir, "objects", "info", "alternates"), []byte(filepath.Join(lender, "objects")+"\n"), 0o600)
}

// takeCommit fetches from a repository that has only the workspace's object
// files. A fetch hashes and checks each object, and takes none that it does not need.
func (o *Outgoing) takeCommit(ctx context.Context, now tree) error {
	quarantine, err := o.newRepository(ctx, o.dir)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(o.lease.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	inQuarantine, room := plainGit().with("--git-dir="+quarantine), o.lease.m.maxChanged
	for name, e := range now {
		if e.Kind != regular || !objectFile.MatchString(name) || strings.HasPrefix(name, historyPack) {
			continue
		}
		if room -= e.Size; room < 0 {
			return fmt.Errorf("over %d MiB of objects are new", o.lease.m.maxChanged>>20)
		}
		copied := filepath.Join(quarantine, strings.TrimPrefix(name, ".git/"))
		if err := errors.Join(copyObjectFile(root, name, e.Size, copied), ctx.Err()); err != nil {
			return err
		}
		if strings.HasSuffix(name, ".pack") {
			_, _ = inQuarantine.run(ctx, "index-pack", copied) // a broken one matters only if the commit needs it
		}
	}
	if _, err := inQuarantine.run(ctx, "update-ref", "refs/heads/own", o.Commit); err != nil {
		return err
	}
	_, err = o.git().with("-c", "fetch.fsckObjects=true", "-c", "fetch.unpackLimit=1").
		run(ctx, "fetch", "--quiet", "--no-tags", "--no-auto-gc", "--recurse-submodules=no", "--", quarantine, "refs/heads/own:"+ownRef)
	return err
}

func copyObjectFile(root *os.Root, name string, size int64, to string) error {
	from, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer from.Close()
	if info, err := from.Stat(); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("%s is being changed", name)
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, from, size)
	return errors.Join(err, file.Close())
}

func (o *Outgoing) checkAncestry(ctx context.Context, base string) error {
	switch shared, err := o.git().run(ctx, "merge-base", baseRef, o.Commit); {
	case err != nil:
		return fmt.Errorf("HEAD has no history in common with %s of %s; base the work on that branch, or have an admin check that workspace: is this repository", base, o.to.location)
	case strings.TrimSpace(shared) == o.Commit:
		return fmt.Errorf("HEAD has no commit that %s lacks; commit the work first", base)
	}
	remote, err := o.git().run(ctx, "for-each-ref", "--format=%(objectname)", remoteRef)
	if o.Remote = strings.TrimSpace(remote); err != nil || o.Remote == "" {
		return err
	}
	dropped, err := o.git().run(ctx, "rev-list", "--max-count=1", o.Remote, "^"+o.Commit)
	if o.Rewrites = dropped != ""; o.Rewrites && !slices.Contains(o.lease.head.Sent, o.Remote) {
		return fmt.Errorf("the remote's %s is at %.12s, which this workspace did not push and HEAD lacks; fetch that branch and merge it, or start a new thread", o.lease.Branch(), o.Remote)
	}
	return err
}
