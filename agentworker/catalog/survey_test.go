package catalog

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// surveyed gives each file's kind, name, model and tools, with tabs between.
func surveyed(t *testing.T, paths ...string) (got map[string]string, notes string) {
	t.Helper()
	got = map[string]string{}
	put := func(path string, columns ...string) {
		if got[path] != "" {
			t.Errorf("%s is listed twice", path)
		}
		got[path] = strings.Join(columns, "\t")
	}
	for _, path := range paths {
		found := Survey(path)
		for _, l := range found.lines() {
			put(l.Path, l.Kind, l.Name, l.Model, strings.Join(l.Tools, ","))
		}
		for _, c := range found.Configs {
			put(c.Path, c.Kind, strings.Join(c.Names, ","), c.Model, "")
		}
		notes += fmt.Sprintln(found.Notes)
	}
	return got, notes
}

// mustSurvey names the files of the current folder as one tree, by repository, and one by one.
func mustSurvey(t *testing.T, want map[string]string) {
	t.Helper()
	repositories, _ := filepath.Glob("*/*")
	for _, paths := range [][]string{{"."}, repositories, slices.Collect(maps.Keys(want))} {
		got, notes := surveyed(t, paths...)
		for path, columns := range want {
			if got[path] != columns || columns == "" && !strings.Contains(notes, path+" was skipped") {
				t.Errorf("of %d paths, %s gave %q, want %q", len(paths), path, got[path], columns)
			}
			delete(got, path)
		}
		if len(got) > 0 {
			t.Errorf("of %d paths, it also found %q", len(paths), got)
		}
	}
}

func TestAFilesKindAndNameComeFromItsPlace(t *testing.T) {
	files, want := map[string]string{"o/skills/s/reference.md": named("attached"), "o/r/commands/notes.txt": "", "o/broken/" + manifestFile: "{"}, map[string]string{}
	for _, c := range [][3]string{
		{"o/agents/top.md", named("top"), "agent top"},
		{"o/agents/plugins/p/commands/c.md", "C", "command c"},
		{"o/agents/plugins/p/agents/nameless.md", "A", "agent nameless"},
		{"o/agents/plugins/p/skills/s/SKILL.md", named("label"), "skill label"},
		{"o/r/.claude/commands/agents/spawn.md", named("ignored"), "command agents:spawn"},
		{"o/r/.claude/commands/plugins/list.md", "C", "command plugins:list"},
		{"o/r/.claude/agents/commands/a.md", named("a"), "agent a"},
		{"o/r/.claude/agents/nameless.md", aSkill, ""},
		{"o/r/commands/agents/b.md", "C", "command agents:b"},
		{"o/r/.pi/agent/prompts/plain.md", "C", "command plain"},
		{"o/r/.pi/skills/flat.md", aSkill, "skill flat"},
		{"o/r/loose/review.md", "---\nargument-hint: [x]\n---\nC", "command review"},
		{"o/r/.github/ISSUE_TEMPLATE/bug.md", "---\nname: Bug\nabout: Report one\n---\n", ""},
		{"o/skills/s/skill.md", "S", "skill s"},
		{"o/skills/s/inner/SKILL.md", "S", "skill inner"},
		{"o/broken/commands/c.md", "C", "command c"},
		{"o/p/" + manifestFile, `{"name": "p", "commands": ["./x"], "agents": "./team"}`, "plugin p"},
		{"o/p/x/y/z.md", "C", "command y:z"},
		{"o/p/team/t.md", aSkill, "agent t"},
	} {
		if files[c[0]], want[c[0]] = c[1], ""; c[2] != "" {
			want[c[0]] = strings.Replace(c[2], " ", "\t", 1) + "\t\t"
		}
	}
	t.Chdir(folderOf(t, files))
	mustSurvey(t, want)
	if _, notes := surveyed(t, "o/r/commands/notes.txt"); !strings.Contains(notes, "notes.txt was skipped") {
		t.Errorf("the notes are %s", notes)
	}
	if notes := NotLoaded(Survey("o/skills"), "o/skills"); !strings.Contains(fmt.Sprint(notes), "leave out 1 of these, such as o/skills/s/inner/SKILL.md") {
		t.Errorf("the notes are %s", notes)
	}
}

func TestPublishedFiles(t *testing.T) {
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
	t.Chdir(filepath.Join(dir, "corpus"))
	table, _ := os.ReadFile("expected.tsv")
	want, kinds := map[string]string{}, strings.NewReplacer("pi-agent", "agent", "pi-prompt", "command")
	for line := range strings.Lines(string(table)) {
		if row := strings.Split(line, "\t"); row[1] == "not-an-agent" {
			want[row[0]] = ""
		} else if row[1] != "kind" {
			want[row[0]] = kinds.Replace(row[1]) + "\t" + strings.Join(row[2:5], "\t")
		}
	}
	if len(want) < 100 {
		t.Fatalf("the table has %d rows", len(want))
	}
	mustSurvey(t, want)
}
