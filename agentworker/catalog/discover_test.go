package catalog

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func named(name string) string { return "---\nname: " + name + "\ndescription: d\n---\n" }

func namesIn(found Found) (names []string) {
	for _, entry := range found.Agents {
		names = append(names, entry.Agent.Name)
	}
	return names
}

func TestTheBundledAgents(t *testing.T) {
	agents := BundledAgents()
	if len(agents.All()) != 5 || len(agents.Notes) > 0 {
		t.Fatalf("there are %d, with the notes %v", len(agents.All()), agents.Notes)
	}
	for name, lists := range map[string][]string{"Worker": {"Agent", "PlanTask"}, "planner": {"Agent", "PlanWrite"}, "debugger": {"debug_print"}, "EXPLORER": nil, "general_purpose": nil} {
		a, err := agents.Find(name)
		if err != nil {
			t.Fatal(err)
		}
		reads := a.Name == "plan" || a.Name == "explore"
		if slices.ContainsFunc(lists, func(tool string) bool { return !a.Lists(tool) }) || lists == nil && a.Lists("Agent") || reads != (a.Mode == "plan") || reads && a.Allows("Edit") {
			t.Errorf("%+v", a)
		}
	}
	for name, want := range map[string]string{"": "no agent was named", "x": `no agent named "x"`} {
		if _, err := agents.Find(name); err == nil || !strings.Contains(err.Error(), want+"; the agents are debugger, explore") {
			t.Errorf("%q gave %v", name, err)
		}
	}
}

func TestEveryFileIsReadOrExplained(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	for name, text := range map[string]string{
		"a.md": named("one"), "deep/er/B.MD": named("two"), "z.md": named("ONE"), "README.md": "Hello", "open.md": "---\nname: x",
		"nameless.md": "---\ndescription: d\n---\n", "marks.md": named("+++"), "huge.md": strings.Repeat("x", maxFileBytes+1),
		"skills/s/SKILL.md": named("skill"), "s/SKILL.md": named("skill"), "binary.md": "\x00", "esc\x1b[2J.md": "",
	} {
		write(t, filepath.Join(dir, name), text)
	}
	write(t, filepath.Join(elsewhere, "l.md"), named("linked"))
	for link, target := range map[string]string{"link": elsewhere, "deep/loop": dir, "gone.md": "nowhere"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	if err := syscall.Mkfifo(filepath.Join(dir, "pipe.md"), 0o600); err != nil {
		t.Fatal(err)
	}
	found := ReadPath(dir, "team")
	if got := namesIn(found); !slices.Equal(got, []string{"one", "two", "linked", "ONE"}) {
		t.Errorf("it found %q", got)
	}
	notes := strings.Join(Digest(new(Set).With(found).Notes, 100), "\n")
	for _, want := range []string{
		"README.md was skipped: it does not start", "open.md was skipped: its frontmatter never ends", "nameless.md was skipped: it has no name",
		"cannot be a name", "huge.md was skipped: it is over", "binary.md was skipped",
		"gone.md was skipped", "pipe.md was skipped", "team/a.md: it is replaced by team/z.md", `esc\x1b[2J.md`,
	} {
		if !strings.Contains(notes, want) {
			t.Errorf("%q is missing from:\n%s", want, notes)
		}
	}
}

func TestLayouts(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{
		"home/.claude/plugins/p/agents/off", "home/.pi/agent/agents/pi", "plugin/agents/own", "plugin/docs/page", "plugin/stray",
		"project/.claude/agents/sub/claude", "project/.pi/agents/pi", "project/.agents/loose", "project/.agents/skills/s/notes", "project/docs/page",
	} {
		write(t, filepath.Join(dir, name+".md"), named(filepath.Base(name)))
	}
	for folder, want := range map[string]string{
		"home/.claude": "[]", "home/.pi": "[pi]", "plugin": "[own]", "plugin/agents": "[own]", "plugin/stray.md": "[stray]", "project": "[loose claude pi]",
	} {
		if found := ReadPath(filepath.Join(dir, folder), folder); fmt.Sprint(namesIn(found)) != want || (folder == "plugin") != strings.Contains(fmt.Sprint(found.Notes), "stray.md") {
			t.Errorf("%s gave %q and %v", folder, namesIn(found), found.Notes)
		}
	}
}

func TestPublishedAgents(t *testing.T) {
	file, err := os.Open(filepath.Join(os.Getenv("WILCO_SHARED"), "corpus.tar.gz"))
	if err != nil {
		t.Skip("WILCO_SHARED does not name a folder with corpus.tar.gz")
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	dir, archive := t.TempDir(), tar.NewReader(unzipped)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		if data, _ := io.ReadAll(archive); header.Typeflag == tar.TypeReg && filepath.IsLocal(header.Name) {
			write(t, filepath.Join(dir, header.Name), string(data))
		}
	}
	table, _ := os.ReadFile(filepath.Join(dir, "corpus/expected.tsv"))
	t.Chdir(filepath.Join(dir, "corpus"))
	found, got, wanted := Survey("."), map[string]string{}, 0
	for _, e := range found.Agents {
		if got[e.Path] = e.Label + "\t" + e.Agent.Model + "\t" + strings.Join(e.Written, ","); e.Agent.Description == "" || e.Agent.Prompt == "" {
			t.Errorf("%s lost its description or prompt", e.Path)
		}
	}
	for line := range strings.Lines(string(table)) {
		switch row := strings.Split(line, "\t"); row[1] {
		case "agent", "pi-agent":
			if wanted++; got[row[0]] != strings.Join(row[2:5], "\t") {
				t.Errorf("%s gave %q, want %q", row[0], got[row[0]], row[2:5])
			}
		case "not-an-agent":
			if !strings.Contains(fmt.Sprint(found.Notes), row[0]+" was skipped") {
				t.Errorf("nothing says why %s was skipped", row[0])
			}
		}
	}
	if wanted == 0 || len(got) != wanted {
		t.Errorf("it found %d agents, want %d: %q", len(got), wanted, namesIn(found))
	}
}

// BenchmarkRepository times reading a repository's agents, and what each model
// request then spends on them.
func BenchmarkRepository(b *testing.B) {
	for _, count := range []int{20, 200, 2000} {
		files := fstest.MapFS{}
		for i := range count {
			files[fmt.Sprintf(".claude/agents/%d.md", i)] = &fstest.MapFile{Data: []byte(named(fmt.Sprint("a", i)) + strings.Repeat("Some words. ", 150))}
		}
		b.Run(fmt.Sprint("read/", count), func(b *testing.B) {
			for b.Loop() {
				ReadRepository(files)
			}
		})
		b.Run(fmt.Sprint("order/", count), func(b *testing.B) {
			for found := ReadRepository(files); b.Loop(); {
				BundledAgents().With(found).InOrder([]string{"worker"})
			}
		})
	}
}
