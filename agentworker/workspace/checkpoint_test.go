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
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/wilco/wilco/internal/folder"
)

// everything describes a folder, apart from .git and what the test repository ignores.
const everything = `find . \( -name .git -o -name build -o -name '*.log' \) -prune -o ! -name . -printf '%p %y %m %l\n' -type f -exec cksum {} \; | sort`

func TestAnotherWorkerRebuildsEverythingButIgnoredFiles(t *testing.T) {
	f, source := newFleet(t), repository(t)
	a, _ := open(t, f.worker(), thread, source)
	turn(t, a, "1", `echo more >>src/a; git rm -q src/b; echo kept >forced.log; git add -f forced.log; git commit -qam mine
		echo staged >staged; git add staged; echo unstaged >>staged; echo x >stashed; git stash -qu -- stashed; git branch other`)
	turn(t, a, "1", `mkdir -p empty/deeper locked build; echo x >locked/f; chmod 555 locked; printf '\0\377' >"$(printf 'odd \n\377name')"; chmod 755 AGENTS.md
		ln -s /etc/passwd out; ln -s src in; echo x >build/out; echo x >src/debug.log; head -c 9000000 /dev/urandom >big; touch .git/index.lock; mkfifo pipe; rm pipe`)
	const state = everything + `; rm -f .git/index.lock; git status --short; git log --all --format=%H; git stash list; git fsck 2>&1; cat forced.log`
	want := shell(t, a.Dir, state)
	a.Release()

	b, arrival := open(t, f.worker(), thread, source)
	wantShell(t, b.Dir, "ls .git/*.lock 2>/dev/null || true;"+state, want)
	if !slices.Equal(arrival.Missing, []string{"build", "src/debug.log"}) || arrival.ID == "" || arrival.Old {
		t.Errorf("arrived with %+v", arrival)
	}
}

func TestAStaleCopyIsBroughtUpToDateWithoutFollowingLinks(t *testing.T) {
	f, source, outside := newFleet(t), repository(t), t.TempDir()
	first, second := f.worker(), f.worker()
	a, _ := open(t, first, thread, source)
	turn(t, a, "1", "echo 1 >n; mkdir build; echo x >build/out")
	// The work of a command that was cut off.
	shell(t, a.Dir, "echo half >half; rm -r src .git; ln -s "+outside+" src; ln -s "+outside+" .git; ln -sf "+outside+"/f AGENTS.md")
	a.Release()
	b, _ := open(t, second, thread, source)
	turn(t, b, "1", "echo 2 >n; echo c >src/c")
	want := shell(t, b.Dir, everything)
	b.Release()

	a, arrival := open(t, first, thread, source)
	wantShell(t, a.Dir, everything, want)
	wantShell(t, a.Dir, "cat build/out; git log --format=%s; ls -A "+outside, "x x")
	if !arrival.Old {
		t.Errorf("arrived with %+v", arrival)
	}
}

func TestTheSameDiskKeepsWhatACutOffCommandDid(t *testing.T) {
	m := newFleet(t).worker()
	l, _ := open(t, m, thread, "")
	shell(t, l.Dir, "echo half >f")
	l.Release()
	l, arrival := open(t, New(m.options), thread, "")
	if wantShell(t, l.Dir, "cat f", "half"); arrival.ID != "" {
		t.Errorf("arrived with %+v", arrival)
	}
}

func TestAChangeThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	f := newFleet(t)
	l, _ := open(t, f.worker(), thread, "")
	file, fixed := filepath.Join(l.Dir, "f"), time.Unix(1e9, 0)
	for i := range 20 {
		want := fmt.Sprintf("%02d", i)
		must(t, errors.Join(os.WriteFile(file, []byte(want), 0o644), os.Chtimes(file, fixed, fixed)))
		files, err := l.look(t.Context())
		if must(t, err); files["f"].Digest != objectID("blob", []byte(want)) {
			t.Fatalf("write %d was missed", i)
		}
	}
	// Having been looked at does not count as having been saved.
	_, err := l.Checkpoint(t.Context())
	must(t, err)
	l.Release()
	l, _ = open(t, f.worker(), thread, "")
	wantShell(t, l.Dir, "cat f", "19")
}

func TestRebuildingAfterAForcePush(t *testing.T) {
	f, source := newFleet(t), repository(t)
	shell(t, source, "git checkout -q AGENTS.md; git checkout -qb side; git commit -q --allow-empty -m side; git checkout -q main; git update-server-info")
	host, requests := serve(t, source)
	url, first := withPassword(host), f.worker()
	l, _ := open(t, first, thread, url)
	turn(t, l, "1", "echo mine >src/a")
	l.Release()
	const prune = "; git reflog expire --expire=now --all; git gc -q --prune=now; git update-server-info"

	shell(t, source, "git branch -qD side; echo theirs >src/b; git commit -qam on"+prune)
	l, arrival := open(t, f.worker(), thread, url)
	wantShell(t, l.Dir, "cat src/a src/b; git log --all --format=%s", "mine b x")
	if l.Release(); !slices.Equal(arrival.LostRefs, []string{"refs/remotes/origin/side"}) {
		t.Errorf("arrived with %+v", arrival)
	}

	shell(t, source, "git checkout -q --orphan new; git commit -qm new; git branch -M main"+prune)
	if err := prepareFails(t, f.worker(), url); !strings.Contains(err.Error(), "force-push") {
		t.Error(err)
	}
	// A mirror that has had the commit keeps it, and needs no network for it.
	other, _ := open(t, first, "other", url)
	wantShell(t, other.Dir, "git log --format=%s; git fsck --unreachable", "new")
	must(t, os.RemoveAll(first.top(thread)))
	before := requests.Load()
	l, _ = open(t, first, thread, url)
	if wantShell(t, l.Dir, "cat src/a", "mine"); requests.Load() != before {
		t.Error("the remote was asked")
	}
}

func TestACommitThatNoBranchHasIsFetchedByID(t *testing.T) {
	f, source := newFleet(t), repository(t)
	l, _ := open(t, f.worker(), thread, source)
	l.Release()
	shell(t, source, "git commit -qa --amend -m amended")
	l, _ = open(t, f.worker(), thread, source)
	wantShell(t, l.Dir, "cat AGENTS.md; git log --format=%s", "one x")
}

func TestNothingThatTheAgentWritesInGitRunsOutside(t *testing.T) {
	f, source, canary := newFleet(t), repository(t), filepath.Join(t.TempDir(), "ran")
	l, _ := open(t, f.worker(), thread, source)
	turn(t, l, "1", `printf '#!/bin/sh\ntouch `+canary+`\n' >x; chmod +x x; mkdir .git/hooks; cp x .git/hooks/post-checkout; echo '* filter=x diff=x' >.gitattributes
		for key in core.fsmonitor filter.x.smudge filter.x.clean diff.x.textconv; do git config $key "$PWD/x"; done`)
	turn(t, l, "2", "echo changed >src/a")
	l.Release()
	l, _ = open(t, f.worker(), thread, source)
	_, err := l.Diff(t.Context(), source, func(string) bool { return false })
	must(t, err)
	_, err = l.Undo(t.Context(), "r", source, anyone)
	if must(t, err); folder.Exists(canary) {
		t.Error("the agent's program ran")
	}
}

func TestLimitsAndSecrets(t *testing.T) {
	f := newFleet(t)
	m := f.worker(func(o *Options) { o.Secrets = []string{"the secret\n"} })
	l, _ := open(t, m, thread, "")
	shell(t, l.Dir, "truncate -s 1T huge; echo the secret >copy; echo x >small")
	leftOut, err := l.Checkpoint(t.Context())
	if must(t, err); !slices.Equal(leftOut, []string{"huge"}) {
		t.Errorf("left out %q", leftOut)
	}
	m.maxChanged = 3 << 20
	turn(t, l, "1", "truncate -s 2M f1")
	shell(t, l.Dir, "cp f1 f2")
	if _, err := l.Checkpoint(t.Context()); !errors.As(err, new(LimitError)) || !strings.Contains(err.Error(), "over 3 MiB") {
		t.Errorf("too much gave %v", err)
	}
	shell(t, l.Dir, "rm f?")
	l.Release()
	if evicted, err := m.Evict(t.Context(), 0); evicted != 0 || err != nil {
		t.Errorf("evicted %d copies with a file that is nowhere else: %v", evicted, err)
	}
	l, arrival := open(t, f.worker(), thread, "")
	if wantShell(t, l.Dir, "ls", "small"); !slices.Equal(arrival.Missing, []string{"copy", "huge"}) {
		t.Errorf("arrived with %+v", arrival)
	}
}

func TestChainsAreCompactedAndStillUndo(t *testing.T) {
	f := newFleet(t)
	l, _ := open(t, f.worker(), thread, "")
	turn(t, l, "1", "mkdir many; cd many; for i in $(seq 300); do echo $i >$i; done")
	if objects := f.objects(); len(objects) != 2 {
		t.Errorf("300 files took the objects %q", objects)
	}
	for i := range maxLinks {
		must(t, errors.Join(l.Begin(t.Context(), Turn{ID: fmt.Sprint(2 + i/40)}), os.WriteFile(l.Dir+"/n", fmt.Append(nil, i), 0o644)))
		_, err := l.Checkpoint(t.Context())
		must(t, err)
	}
	if objects := f.objects(); len(objects) > 8 || len(objects) != len(l.head.Links) {
		t.Errorf("%d objects for %d links", len(objects), len(l.head.Links))
	}
	l.Release()
	l, _ = open(t, f.worker(), thread, "")
	for i, want := range []string{"many n 63", "many n 39", "many", ""} {
		wantShell(t, l.Dir, "ls; cat n 2>/dev/null || true", want)
		if _, err := l.Undo(t.Context(), fmt.Sprint(i), "", anyone); err != nil && (want != "" || !errors.Is(err, ErrNothingToUndo)) {
			t.Fatal(err)
		}
	}
}

func TestSharesAndFencing(t *testing.T) {
	f := newFleet(t)
	here, there := f.worker(), f.worker()
	var sharing sync.WaitGroup
	last, _ := open(t, here, thread, "")
	for i := range 4 {
		l, _ := open(t, here, thread, "")
		sharing.Go(func() {
			defer l.Release()
			if err := os.WriteFile(filepath.Join(l.Dir, fmt.Sprint(i)), nil, 0o644); err != nil {
				t.Error(err)
			} else if _, err := l.Checkpoint(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	sharing.Wait()
	if _, err := there.Acquire(t.Context(), thread); !errors.Is(err, ErrElsewhere) {
		t.Fatalf("a held workspace gave %v", err)
	}
	must(t, f.options.Store.Release(t.Context(), last.lease.Lease, -1, time.Time{})) // as if it had lapsed
	successor, _ := open(t, there, thread, "")
	wantShell(t, successor.Dir, "ls", "0 1 2 3")
	shell(t, last.Dir, "touch late")
	if _, err := last.Checkpoint(t.Context()); !errors.Is(err, ErrLost) {
		t.Errorf("the old holder's checkpoint gave %v", err)
	}
	successor.Release()
	third, _ := open(t, f.worker(), thread, "")
	wantShell(t, third.Dir, "ls", "0 1 2 3")
}

// refusing is a bucket that takes nothing while refusal is set.
type refusing struct {
	jetstream.ObjectStore
	refusal *error
}

func TestAFailedCheckpointIsOwed(t *testing.T) {
	f := newFleet(t)
	var refusal error
	m := f.worker(func(o *Options) {
		o.Bucket = func(ctx context.Context, name string) (jetstream.ObjectStore, error) {
			bucket, err := f.options.Bucket(ctx, name)
			return refusing{bucket, &refusal}, err
		}
	})
	l, _ := open(t, m, thread, "")
	must(t, l.Begin(t.Context(), Turn{ID: "1"}))
	shell(t, l.Dir, "echo x >f")
	refusal = context.DeadlineExceeded
	if _, err := l.Checkpoint(t.Context()); !errors.Is(err, ErrAway) {
		t.Fatalf("got %v", err)
	}
	if err := l.Begin(t.Context(), Turn{ID: "1"}); err == nil {
		t.Fatal("another change could begin")
	}
	l.Release()
	if unpushed, err := f.worker().HasUnpushedWork(t.Context(), thread); !unpushed || err != nil {
		t.Errorf("unpushed: %v, %v", unpushed, err)
	}
	refusal = nil
	l, _ = open(t, m, thread, "")
	must(t, l.Begin(t.Context(), Turn{ID: "1"}))
	l.Release()
	l, arrival := open(t, f.worker(), thread, "")
	if wantShell(t, l.Dir, "cat f", "x"); arrival.Behind {
		t.Errorf("arrived with %+v", arrival)
	}
}

func TestMovingWithoutUnsavedChangesIsReported(t *testing.T) {
	f := newFleet(t)
	m := f.worker()
	m.maxChanged = 1
	l, _ := open(t, m, thread, "")
	shell(t, l.Dir, "echo too much >f; chmod 0 .")
	if _, err := l.Checkpoint(t.Context()); !errors.As(err, new(LimitError)) {
		t.Fatalf("got %v", err)
	}
	l.Release()
	if _, arrival := open(t, f.worker(), thread, ""); !arrival.Behind {
		t.Errorf("arrived with %+v", arrival)
	}
}

func (r refusing) Put(ctx context.Context, meta jetstream.ObjectMeta, content io.Reader) (*jetstream.ObjectInfo, error) {
	if *r.refusal != nil {
		return nil, *r.refusal
	}
	return r.ObjectStore.Put(ctx, meta, content)
}
