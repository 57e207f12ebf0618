package resident_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/tests/residence"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	goleak.VerifyTestMain(m)
}

type guest struct {
	site    *resident.Site
	process *sandbox.Process
	onClose func()
}

func (g *guest) Close() error {
	if g.onClose != nil {
		g.onClose()
	}
	return nil
}

func kindOf(name string, idle time.Duration, start func(context.Context, *guest) error) resident.Kind[*guest] {
	return resident.Kind[*guest]{Key: resident.Key{Workspace: "w", Name: name}, Idle: idle, Start: func(ctx context.Context, site *resident.Site) (*guest, error) {
		g := &guest{site: site}
		if start == nil {
			return g, nil
		}
		return g, start(ctx, g)
	}}
}

func use(t *testing.T, p *resident.Pool, kind resident.Kind[*guest]) (*guest, func()) {
	t.Helper()
	g, done, err := resident.Use(t.Context(), p, kind)
	if err != nil {
		t.Fatal(err)
	}
	return g, done
}

func everyone(resident.Key) bool { return true }

func TestOneOfAKindLivesAtATimeWhateverHappens(t *testing.T) {
	r := residence.New(t, sandbox.Options{})
	lease, err := r.Workspaces.Acquire(t.Context(), "w")
	if err != nil {
		t.Fatal(err)
	}
	var living [3]atomic.Int32
	var starts atomic.Int32
	refused := errors.New("refused")
	var users sync.WaitGroup
	for seed := range uint64(8) {
		users.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			for range 300 {
				i := random.IntN(len(living))
				kind := kindOf(fmt.Sprint(i), time.Duration(random.IntN(50))*time.Microsecond, func(_ context.Context, g *guest) error {
					if starts.Add(1)%5 == 0 {
						return refused
					} else if living[i].Add(1) > 1 {
						t.Errorf("two of kind %d live at once", i)
					}
					g.onClose = func() { living[i].Add(-1) }
					return nil
				})
				g, done, err := resident.Use(t.Context(), r.Pool, kind)
				if err != nil {
					if !errors.Is(err, refused) {
						t.Error(err)
					}
					continue
				}
				switch random.IntN(6) {
				case 0:
					g.site.End()
				case 1:
					r.Pool.End(everyone)
				case 2:
					resident.Peek[*guest](r.Pool, kind.Key)
				}
				done()
			}
		})
	}
	users.Wait()
	r.Pool.Close()
	lease.Release()
	if left := living[0].Load() + living[1].Load() + living[2].Load(); left != 0 || r.Workspaces.Holds("w") {
		t.Errorf("after %d starts, %d were never closed; the workspace is held: %v", starts.Load(), left, r.Workspaces.Holds("w"))
	}
	if _, _, err := resident.Use(t.Context(), r.Pool, kindOf("late", time.Hour, nil)); err == nil {
		t.Error("a closed pool started a resident")
	}
}

func TestAResidentInUseOutlastsItsIdleTimeAndRetirement(t *testing.T) {
	r := residence.New(t, sandbox.Options{})
	old, done := use(t, r.Pool, kindOf("a", time.Nanosecond, nil))
	same, alsoDone := use(t, r.Pool, resident.Kind[*guest]{Key: resident.Key{Workspace: "w", Name: "a"}})
	alsoDone()
	r.Pool.Retire(everyone)
	next, nextDone := use(t, r.Pool, kindOf("a", time.Nanosecond, nil))
	nextDone()
	if <-next.site.Gone(); same != old || next == old || old.site.Context().Err() != nil {
		t.Error("the first resident was not kept for its user alone")
	}
	done()
	<-old.site.Gone()
	if _, _, err := resident.Use(t.Context(), r.Pool, resident.Kind[*guest]{}); !errors.Is(err, resident.ErrAbsent) {
		t.Errorf("an absent resident gave %v", err)
	}
}

func TestAFullPoolEndsAnIdleResidentAndNeverABusyOne(t *testing.T) {
	r := residence.New(t, sandbox.Options{})
	first, done := use(t, r.Pool, kindOf("first", time.Hour, nil))
	for i := range resident.Most - 1 {
		use(t, r.Pool, kindOf(fmt.Sprint(i), time.Hour, nil))
	}
	if _, _, err := resident.Use(t.Context(), r.Pool, kindOf("more", time.Hour, nil)); err == nil {
		t.Error("a full pool took another")
	}
	done()
	use(t, r.Pool, kindOf("more", time.Hour, nil))
	<-first.site.Gone()
}

func TestClosingEndsAStartThatHangs(t *testing.T) {
	t.Parallel()
	r := residence.New(t, sandbox.Options{})
	begun, failed := make(chan struct{}), make(chan error)
	go func() {
		_, _, err := resident.Use(t.Context(), r.Pool, kindOf("slow", time.Hour, func(ctx context.Context, _ *guest) error {
			close(begun)
			<-ctx.Done()
			return ctx.Err()
		}))
		failed <- err
	}()
	<-begun
	if r.Pool.Close(); !errors.Is(<-failed, context.Canceled) || r.Workspaces.Holds("w") {
		t.Error("the start was not given up")
	}
}

func TestAProcessEndsItsResidentAndDiesWithIt(t *testing.T) {
	t.Parallel()
	r := residence.New(t, sandbox.Options{})
	r.Prepare(t, "w")
	var stderr strings.Builder
	running := func(script string, output io.Writer) resident.Kind[*guest] {
		return kindOf("p", time.Hour, func(_ context.Context, g *guest) (err error) {
			g.process, err = g.site.Start(g.site.Dirs, sandbox.Command{Script: script, Output: output})
			return err
		})
	}
	g, done := use(t, r.Pool, running(`setsid sleep 600 & echo aside >&2; `+sandbox.Exec("bash", "-c", `read -r line; echo "$0 $line"; exit 4`, "it's"), &stderr))
	read := make(chan []byte)
	g.onClose = func() { // what it wrote last can still be read here
		all, _ := io.ReadAll(g.process.Stdout)
		read <- all
	}
	if _, err := io.WriteString(g.process.Stdin, "here\n"); err != nil {
		t.Fatal(err)
	}
	line := <-read
	<-g.site.Gone()
	if exit, err := g.process.Wait(); string(line) != "it's here\n" || exit.Code != 4 || err != nil || stderr.String() != "aside\n" {
		t.Errorf("got %q, %q, %+v, %v", line, stderr.String(), exit, err)
	}
	done()

	// This one neither reads nor ends, so a large write blocks until it is killed.
	g, done = use(t, r.Pool, running(`trap '' TERM HUP; echo; sleep 600`, nil))
	defer done()
	wrote := make(chan error)
	go func() {
		_, err := g.process.Stdin.Write(make([]byte, 1<<20))
		wrote <- err
	}()
	if _, err := g.process.Stdout.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	if r.Pool.End(everyone); <-wrote == nil {
		t.Error("a write to a dead process succeeded")
	}
	if _, err := g.site.Start(g.site.Dirs, sandbox.Command{Script: ":"}); !errors.Is(err, resident.ErrAbsent) {
		t.Errorf("a site that has ended gave %v", err)
	}
	if err := r.Workspaces.Remove(t.Context(), "w"); err != nil {
		t.Errorf("the workspace cannot be removed: %v", err)
	}
}
