package catalog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWhoWinsAName(t *testing.T) {
	from := func(source Source, plugin string) Origin {
		return Origin{Path: string(source) + plugin, Source: source, Plugin: plugin}
	}
	hook := func(origin Origin, root, command string) Hook {
		origin.Root = root
		return Hook{Origin: origin, Event: "Stop", Type: "command", Command: command}
	}
	team, installed, repository := from(Folder, ""), from(Operator, "p"), from(Repository, "")
	set := new(Set).With(Found{
		Skills:     []*Skill{{Origin: team, Name: "a", Label: "Other Name"}, {Origin: team, Name: "A", Command: true}, {Origin: installed, Name: "p:a"}, {Origin: installed, Name: "p:b"}, {Origin: installed, Name: "p:c"}},
		Extensions: []Extension{{Origin: repository, Name: "e"}}, Servers: []Server{{Origin: team, Name: "s"}},
		Hooks: []Hook{hook(team, "/a", "date"), hook(team, "/a", "./check"), hook(installed, "/old", "old")},
	}).With(Found{
		Skills:     []*Skill{{Origin: repository, Name: "a"}, {Origin: from(Operator, "q"), Name: "q:c"}},
		Extensions: []Extension{{Origin: team, Name: "e"}}, Servers: []Server{{Origin: repository, Name: "s"}}, Plugins: []Plugin{{Name: "p"}},
		Hooks: []Hook{hook(repository, "/b", "date"), hook(repository, "/b", "./check"), hook(installed, "/new", "new")},
	})
	if a := set.Skill("A"); a.Origin != team || a.Command || set.Skill("other-name") != a || set.Skill("b").Name != "p:b" || set.Skill("c") != nil || set.Skill("") != nil {
		t.Errorf("the skills are %v", set.Listing("skill", 9))
	}
	var commands []string
	for _, h := range set.Hooks {
		commands = append(commands, h.Command)
	}
	if set.Extensions[0].Source != Repository || set.Servers[0].Source != Repository || len(set.Notes) != 3 || fmt.Sprint(commands) != "[date ./check ./check new]" {
		t.Errorf("%q\n%s", commands, set.Listing("", 9))
	}
}

func TestLayingOverLosesNothingUnnotedAndChangesNoEarlierSet(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		set, all := new(Set), []*Skill{}
		for range rapid.IntRange(1, 4).Draw(r, "layers") {
			var found Found
			for _, name := range rapid.SliceOf(rapid.SampledFrom([]string{"a", "A", "b", "p:a", "p:c", "q:c"})).Draw(r, "names") {
				s := &Skill{Name: name, Command: rapid.Bool().Draw(r, "command")}
				s.Path, s.Source = fmt.Sprint(len(all)), rapid.SampledFrom([]Source{Folder, Repository}).Draw(r, "source")
				found.Skills, all = append(found.Skills, s), append(all, s)
			}
			earlier, before := set, slices.Clone(set.Skills)
			if set = set.With(found); !slices.Equal(earlier.Skills, before) {
				r.Fatal("an earlier set changed")
			}
		}
		for _, s := range all {
			winner := set.Skill(s.Name)
			if noted := slices.ContainsFunc(set.Notes, func(n Note) bool { return n.Path == s.Path }); noted == (winner == s) || !strings.EqualFold(winner.Name, s.Name) || skillStays(s, winner) {
				r.Fatalf("%+v lost to %+v, with the notes %v", s, winner, set.Notes)
			}
		}
	})
}

func TestTheListingSaysWhatIsGrantedAndShowsNoKey(t *testing.T) {
	dir := folderOf(t, map[string]string{
		"commands/a.md": "---\nallowed-tools: Bash(git add:*)\n---\nA", "commands/b.md": "B", "commands/c.md": "C", "commands/d.md": "\x00",
		".mcp.json": `{"a": {"command": "serve", "args": ["--key=hunter2"]}, "b": {"type": "http", "url": "https://me:hunter2@example.com/hunter2"}}`,
	})
	set := new(Set).With(ReadPath(dir, "team"))
	want := `Servers (2):
• a, from team/.mcp.json; stdio serve
• b, from team/.mcp.json; http example.com
Commands (3):
• a, from team/commands/a.md; allows without asking: Bash(git add:*)
• b, from team/commands/b.md
• and 1 more
Notes (1):
team/commands/d.md was skipped: it is not text in UTF-8; save it in that encoding`
	if got := set.Listing("", 2); got != want || set.Listing(" C.md", 2) != "Commands (1):\n• c, from team/commands/c.md" {
		t.Errorf("it gave\n%s", got)
	}
}

// BenchmarkSkills times reading skills of 4 KB, and what each step of a thread then spends on them.
func BenchmarkSkills(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		files := map[string]string{}
		for i := range count {
			files[fmt.Sprintf("skills/s%d/SKILL.md", i)] = "---\nname: a\ndescription: Does a thing\nallowed-tools: Read, Bash(git diff *)\n---\n" + strings.Repeat("Some words.\n", 340)
		}
		dir := folderOf(b, files)
		found := ReadPath(dir, ".")
		set := BundledAgents().With(found)
		for _, c := range []struct {
			name string
			run  func()
		}{
			{"read", func() { ReadPath(dir, ".") }}, {"plugin", func() { ReadPlugin(dir, "p", Operator, nil) }},
			{"overlay", func() { BundledAgents().With(found) }}, {"find", func() { set.Skill("s999") }},
		} {
			b.Run(fmt.Sprint(c.name, "/", count), func(b *testing.B) {
				for b.Loop() {
					c.run()
				}
			})
		}
	}
}
