package library

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/internal/folder"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/sqlite"
)

type countingStore struct {
	storage.Records
	reads int
}

func (c *countingStore) Get(ctx context.Context, key string) (storage.Record, error) {
	c.reads++
	return c.Records.Get(ctx, key)
}

func newLibrary(t testing.TB) Library {
	dir := scratch(t)
	store, err := sqlite.Open(t.Context(), filepath.Join(dir, "wilco.db"))
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	bus, err := dispatcher.Embed(t.Context(), filepath.Join(dir, "nats"))
	must(t, err)
	t.Cleanup(bus.Close)
	return Library{&countingStore{Records: store}, bus, filepath.Join(dir, "library")}
}

func add(t testing.TB, l Library, name string, files map[string]string) {
	t.Helper()
	must(t, Installer{Registry: l, Out: io.Discard}.Add(t.Context(), Wish{Source: write(t, t.TempDir(), files), Name: name}))
}

func stockOf(t testing.TB, s *Shelf, local *Local, repository string) *Stock {
	t.Helper()
	stock, err := s.Stock(t.Context(), local, repository)
	must(t, err)
	return stock
}

func nothing() error { return nil }

func reload(t testing.TB, l Library, id string) {
	must(t, Change(t.Context(), l.Store, id, func(r *Record) error { r.Generation++; return nil }, nothing))
}

func trust(t testing.TB, l Library, id string, on bool) {
	_, err := l.SetTrust(t.Context(), "repo", id, on, nothing)
	must(t, err)
}

func TestSourcesAreMergedInOrderAndOnlyWhenSomethingChanges(t *testing.T) {
	l, ctx := newLibrary(t), t.Context()
	team := write(t, t.TempDir(), map[string]string{"p/.claude-plugin/plugin.json": `{"name":"p"}`, "p/commands/c.md": "team", ".wilco/extensions/e.js": "team"})
	own := write(t, t.TempDir(), map[string]string{"e.js": "operator"})
	local := NewLocal(catalog.BundledAgents()).With(ExtensionsFolder(own)).With(CatalogFolder(filepath.Join(team, "p"))).With(CatalogFolder(team))
	s := NewShelf(l)
	has := func(command, extension string) *Stock {
		t.Helper()
		stock := stockOf(t, s, local, "repo")
		if set := stock.Set; set.Skill("p:c").Body != command || set.Extensions[0].Script != extension || stock.Missing != nil {
			t.Fatalf("want %s and %s, got %+v and %+v, lacking %q", command, extension, set.Skill("p:c"), set.Extensions, stock.Missing)
		}
		return stock
	}
	has("team", "operator")
	add(t, l, "p", map[string]string{"commands/c.md": "installed"})
	base := fstest.MapFS{".wilco/extensions/e.js": {Data: []byte("repository")}}
	must(t, l.Offer(ctx, "repo", base, strings.ToUpper))
	has("installed", "operator")
	trust(t, l, "1", true)
	must(t, l.Offer(ctx, "repo", base, strings.ToUpper))
	first := has("installed", "REPOSITORY")

	store := l.Store.(*countingStore)
	if store.reads = 0; has("installed", "REPOSITORY") != first || store.reads != 2 {
		t.Errorf("a step merged again, or read the store %d times", store.reads)
	}
	if store.reads = 0; stockOf(t, s, local, "").Trusted || store.reads != 1 {
		t.Errorf("without a repository, a step read the store %d times", store.reads)
	}

	trust(t, l, "2", false)
	trust(t, l, "1", true) // read again after a crash
	write(t, own, map[string]string{"e.js": "edited"})
	has("installed", "operator")
	root := first.Set.Skill("p:c").Root
	must(t, errors.Join(os.Chmod(root+"/commands/c.md", 0o600), os.Truncate(root+"/commands/c.md", 0))) // as a power cut may leave it
	reload(t, l, "r")
	reload(t, l, "r")
	if stock := has("installed", "edited"); stock.Set.Generation != 1 {
		t.Errorf("one reload made generation %d", stock.Set.Generation)
	}
	must(t, os.RemoveAll(own))
	reload(t, l, "later")
	if stock := has("installed", "edited"); len(stock.Unread) != 1 {
		t.Errorf("a vanished folder gave the notes %q", stock.Unread)
	}
}

func TestABundleThatIsAwayIsAnErrorAndOneThatIsWrongIsMissing(t *testing.T) {
	l, ctx, local := newLibrary(t), t.Context(), NewLocal(catalog.BundledAgents())
	add(t, l, "p", map[string]string{"commands/c.md": "x", "two-parts": strings.Repeat("x", partBytes)})
	installed, _ := l.Plugins(ctx)
	ref := installed[0].Bundle
	bundle, err := l.fetch(ctx, ref)
	must(t, err)
	must(t, l.Bus.RestoreObject(ctx, dispatcher.Object{Bucket: BucketName, Name: partName(ref, 1)}, strings.NewReader("other")))
	s := NewShelf(l)
	if stock := stockOf(t, s, local, ""); len(stock.Missing) != 1 || stock.Set.Skill("p:c") != nil {
		t.Errorf("a damaged bundle gave %+v", stock)
	}
	_, err = l.Put(ctx, bundle)
	if stock := stockOf(t, s, local, ""); err != nil || stock.Missing != nil || stock.Set.Skill("p:c") == nil {
		t.Errorf("once it was stored again: %v, %q", err, stock.Missing)
	}
	must(t, folder.Remove(l.Dir))
	l.Bus.Close()
	if stock, err := NewShelf(l).Stock(ctx, local, ""); err == nil {
		t.Errorf("without NATS there was %+v", stock)
	}
}

func TestABundleIsCollectedADayAfterItsLastName(t *testing.T) {
	l, ctx, local := newLibrary(t), t.Context(), NewLocal(catalog.BundledAgents())
	for _, name := range []string{"kept", "removed", "back"} {
		add(t, l, name, map[string]string{"commands/c.md": name})
	}
	trust(t, l, "1", true)
	must(t, l.Offer(ctx, "repo", fstest.MapFS{}, nil))
	stockOf(t, NewShelf(l), local, "repo")
	after := func(hours time.Duration, want int) {
		t.Helper()
		must(t, l.Collect(ctx, time.Now().Add(hours*time.Hour)))
		stored := 0
		for range l.Bus.Objects(ctx, BucketName, dispatcher.Place{}) {
			stored++
		}
		if unpacked, _ := os.ReadDir(l.Dir); stored != want || len(unpacked) != want {
			t.Fatalf("after %d hours %d are stored and %d unpacked, want %d", hours, stored, len(unpacked), want)
		}
	}
	installed, _ := l.Plugins(ctx)
	back, err := l.fetch(ctx, installed[0].Bundle)
	must(t, errors.Join(err, l.Remove(ctx, "removed"), l.Remove(ctx, "back")))
	after(100, 4)
	after(123, 4)
	_, err = l.Put(ctx, back) // and is about to be named
	must(t, err)
	after(125, 3)
	trust(t, l, "2", false)
	after(150, 2)
	after(175, 1)
}

func TestARepositorysSettingsOutlastAFolderThatIsTooLarge(t *testing.T) {
	l := newLibrary(t)
	repo := write(t, t.TempDir(), map[string]string{
		settingsFile: `{"permissions":{"allow":["Bash(ls)"]},"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"guard"}]}]}}`,
		".claude/" + strings.Repeat("d/", 21) + "f": "", ".wilco/extensions/e.js": "", ".wilco/extensions/out.js": "->../token", ".wilco/token": "SECRET",
	})
	base, err := workspace.New(workspace.Options{DataDir: scratch(t)}).LatestBase(t.Context(), repo)
	must(t, err)
	trust(t, l, "1", true)
	must(t, l.Offer(t.Context(), "repo", base, nil))
	stock := stockOf(t, NewShelf(l), NewLocal(new(catalog.Set)), "repo")
	if set := stock.Set; len(set.Hooks) != 1 || len(stock.Allow) != 1 || len(set.Extensions) != 1 || len(set.Notes) != 2 {
		t.Errorf("got %s", Describe(stock.Offered, stock.Allow, All))
	}
}

// BenchmarkStock gives the cost of a step at which nothing has changed, and of a reload.
func BenchmarkStock(b *testing.B) {
	for _, plugins := range []int{0, 10, 100} {
		l, local := newLibrary(b), NewLocal(catalog.BundledAgents())
		for p := range plugins {
			files := map[string]string{}
			for i := range 10 {
				files[fmt.Sprintf("skills/s%d/SKILL.md", i)] = fmt.Sprintf("---\ndescription: Skill %d\n---\n%s", p, strings.Repeat("words ", 700))
			}
			add(b, l, fmt.Sprint("p", p), files)
		}
		s := NewShelf(l)
		stockOf(b, s, local, "")
		b.Run(fmt.Sprintf("step/plugins=%d", plugins), func(b *testing.B) {
			for b.Loop() {
				stockOf(b, s, local, "")
			}
		})
		b.Run(fmt.Sprintf("reload/plugins=%d", plugins), func(b *testing.B) {
			for b.Loop() {
				reload(b, l, time.Now().String())
				stockOf(b, s, local, "")
			}
		})
	}
}
