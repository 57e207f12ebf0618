package workspace

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/internal/folder"
	"github.com/wilco/wilco/tests/fakegithub"
)

type pusher struct {
	*Lease
	t   testing.TB
	hub *fakegithub.Server
}

func newPusher(t testing.TB, m *Manager, files string) *pusher {
	hub := fakegithub.Start(t, files)
	l, _ := open(t, m, thread, hub.Dir)
	return &pusher{l, t, hub}
}

func (p *pusher) review(script string) (*Outgoing, Review, error) {
	p.t.Helper()
	shell(p.t, p.Dir, script)
	o, err := p.Stage(p.t.Context(), p.hub.Dir, Remote{URL: p.hub.URL + "/team/api.git", User: "x", Password: fakegithub.Token, Base: "main"})
	if err != nil {
		return nil, Review{}, err
	}
	p.t.Cleanup(o.Close)
	review, err := o.Review(p.t.Context(), func(name string) bool { return name == "private" }, func(text string) bool { return strings.Contains(text, "s3cret") })
	return o, review, err
}

func (p *pusher) stage(script string) *Outgoing {
	p.t.Helper()
	o, _, err := p.review(script)
	must(p.t, err)
	return o
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestWhatCannotBePushed(t *testing.T) {
	t.Parallel()
	p := newPusher(t, newFleet(t).worker(), "echo a >a; mkdir private; echo x >private/key")
	const commit = "; git add -A; git commit -qm x"
	for _, c := range []struct{ script, want string }{
		{"true", "no commit that main lacks"},
		{"echo b >new; rm a; chmod +x private/key", `"a", "new", "private/key"`},
		{"git mv private/key public" + commit, `hides: "private/key"`},
		{"echo y >private/more" + commit + "; rm private/more; echo b >a" + commit, `hides: "private/more"`},
		{"printf '\\0s3cret' >b" + commit + "; rm b" + commit, `"b" holds a secret`},
		{"echo b >s3cret" + commit, "the tree"},
		{"git commit -q --allow-empty -m s3cret", "the commit"},
		{"git checkout -q --orphan other" + commit, "no history in common"},
		// An object file that is not what its name says.
		{`echo real >a` + commit + `; at() { echo .git/objects/$(echo $1 | sed 's,..,&/,'); }
			cp -f $(at $(echo other | git hash-object -w --stdin)) $(at $(git rev-parse HEAD:a))`, "cannot be read whole"},
	} {
		_, _, err := p.review("git checkout -qf --detach main; git clean -qfd; " + c.script)
		wantError(t, err, c.want)
	}
}

func TestTheReviewIgnoresWhatTheWorkspaceSaysOfItself(t *testing.T) {
	t.Parallel()
	p := newPusher(t, newFleet(t).worker(), `echo a >a; echo '*.bat text eol=crlf' >.gitattributes; echo one >old.bat; echo '*.log' >.gitignore`)
	ran := filepath.Join(t.TempDir(), "ran")
	o, review, err := p.review(`git checkout -qb fix; echo passing >gone; git add .; git commit -qm one
		git rm -q gone; echo true >a; printf 'two\r\n' >new.bat; ln -s a link; echo 'a -diff' >>.gitattributes; git add .; git commit -qm 'two

closes #1'; git repack -qdl; touch x.log
		git replace HEAD:a $(echo false | git hash-object -w --stdin)
		git config diff.external 'touch ` + ran + `'; git config core.fsmonitor 'touch ` + ran + `'; git config url./nowhere.insteadOf http:`)
	must(t, err)
	for text, want := range map[string]string{review.Patch: "-a\n+true\n", review.History: "+passing\n", review.Log: "\n    closes #1\n"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
	must(t, o.Push(t.Context()))
	if got := p.hub.Shell("git show " + p.Branch() + ":a"); got != "true" || folder.Exists(ran) {
		t.Errorf("%q was pushed; a configured program ran: %v", got, folder.Exists(ran))
	}
}

func TestOnlyItsOwnPushesAreReplacedAndPushedWorkIsKnown(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	m := f.worker()
	p := newPusher(t, m, "echo a >a")
	wantUnpushed := func(want bool) {
		t.Helper()
		p.Release()
		if got, err := f.worker().HasUnpushedWork(t.Context(), thread); got != want || err != nil {
			t.Fatalf("unpushed is %v (%v), want %v", got, err, want)
		}
		p.Lease, _ = open(t, m, thread, p.hub.Dir)
	}
	turn(t, p.Lease, "1", "echo b >a; git commit -qam one")
	p.hub.Once(http.MethodPost, "git-receive-pack", fakegithub.LoseAnswer)
	if err := p.stage("true").Push(t.Context()); !errors.Is(err, ErrUnsure) {
		t.Fatalf("a lost answer gave %v", err)
	}
	wantUnpushed(true)
	o := p.stage("git commit -q --amend -m two")
	if must(t, o.Push(t.Context())); !o.Rewrites {
		t.Error("a rewrite is not said to be one")
	}
	wantUnpushed(false)
	turn(t, p.Lease, "2", "echo c >a; git commit -qam three")
	wantUnpushed(true)

	o = p.stage("true")
	p.hub.Shell("mkdir -p hooks; echo 'exit 1' >hooks/pre-receive; chmod +x hooks/pre-receive")
	wantError(t, o.Push(t.Context()), "hook declined")
	p.hub.Shell("rm hooks/pre-receive; b=" + p.Branch() + "; git branch -f $b $(git commit-tree -p $b -m theirs $b^{tree})")
	wantError(t, o.Push(t.Context()), "someone moved the branch")
	_, _, err := p.review("true")
	wantError(t, err, "did not push")
	if got := p.hub.Shell("git log --format=%s " + p.Branch()); got != "theirs\ntwo\nfirst" {
		t.Errorf("the branch has %q", got)
	}
}

// BenchmarkReview compares all the git work behind a card with git status.
func BenchmarkReview(b *testing.B) {
	for _, files := range []int{500, 50_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			hub := fakegithub.Start(b, "git fetch -q "+bigRepository(b, files)+" main; git reset -q --hard FETCH_HEAD; touch a")
			l, _ := open(b, newFleet(b).worker(), thread, hub.Dir)
			p := &pusher{l, b, hub}
			p.stage("echo b >a; git commit -qam x")
			var review, status time.Duration
			for b.Loop() {
				start := cpuTime()
				p.stage("true").Close()
				between := cpuTime()
				shell(b, l.Dir, "git status")
				review, status = review+between-start, status+cpuTime()-between
			}
			b.ReportMetric(review.Seconds()*1000/float64(b.N), "cpu-ms/op")
			b.ReportMetric(float64(review)/float64(status), "x-git-status")
		})
	}
}
