package catalog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func write(t testing.TB, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// folderOf writes files, or for a text that starts with "->", links.
func folderOf(t testing.TB, files map[string]string) string {
	t.Helper()
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	for name, text := range files {
		name = filepath.Join(dir, name)
		if target, ok := strings.CutPrefix(text, "->"); !ok {
			write(t, name, text)
		} else if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.Symlink(target, name)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// mustHold checks what was found, as "kind name" joined by commas, and that each text is in a note.
func mustHold(t *testing.T, found Found, want string, noted ...string) {
	t.Helper()
	var got []string
	set := new(Set).With(found)
	for _, row := range slices.Concat(set.Contents().rows()) {
		got = append(got, row.kind+" "+row.name)
	}
	notes := strings.Join(NoteLines(set.Notes, 100), "\n")
	if strings.Join(got, ", ") != want || len(noted) == 0 && notes != "" {
		t.Errorf("it found %s\nwant     %s\n%s", strings.Join(got, ", "), want, notes)
	}
	for _, text := range noted {
		if !strings.Contains(notes, text) {
			t.Errorf("%q is missing from:\n%s", text, notes)
		}
	}
}

const (
	aSkill   = "---\ndescription: d\n---\nDo it."
	aServer  = `{"s": {"command": "serve"}}`
	aHook    = `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/stop"}]}]}}`
	aChecker = `{"go": {"command": "gopls", "extensionToLanguage": {"GO": "go"}}}`
)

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
	notes := strings.Join(NoteLines(new(Set).With(found).Notes, 100), "\n")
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

func TestAProjectBringsEveryKindAndNothingFromOutside(t *testing.T) {
	dir := folderOf(t, map[string]string{
		"secret/SKILL.md": aSkill, "secret.json": aHook,
		"p/.claude/agents/a.md": named("a"), "p/.claude/commands/gh/fix.md": "Fix $1", "p/.claude/skills/s/SKILL.md": aSkill,
		"p/.claude/skills/s/reference.md": "More.", "p/.claude/skills/out": "->../../../secret", "p/.claude/settings.local.json": "->../../secret.json",
		"p/.claude/workflows/w.js": "", "p/.claude/settings.json": aHook, "p/.mcp.json": aServer, "p/.lsp.json": aChecker,
		"p/.agents/skills/shared/SKILL.md": aSkill, "p/.claude/skills/shared": "->../../.agents/skills/shared",
		"p/.pi/prompts/is.md": "Look at $@", "p/.pi/skills/flat.md": aSkill, "p/.pi/skills/README.md": "Hello", "p/.pi/extensions/x.ts": "",
		"p/.wilco/extensions/guard.js": "", "p/.wilco/extensions/_draft.js": "", "p/.wilco/extensions/wilco.d.ts": "", "p/docs/page.md": named("page"),
	})
	found := ReadProject(dir+"/p", ".", Repository)
	mustHold(t, found, "server s, hook Stop, extension guard, language server go, workflow w, agent a, command gh:fix, command is, skill flat, skill s, skill shared",
		".claude/skills/out was skipped: it is behind a link", "settings.local.json was skipped: it is behind a link",
		"x.ts was skipped: pi's own", "_draft.js was skipped", "README.md was skipped")
	s := new(Set).With(found).Skill("S")
	if len(found.Notes) != 5 || s.Dir != dir+"/p/.claude/skills/s" || s.Source != Repository || found.Hooks[0].Root != dir+"/p" || found.LanguageServers[0].Languages[".go"] != "go" {
		t.Errorf("%+v\n%+v", s, found)
	}
}

func TestNoFolderWithCredentialsIsShownToASandbox(t *testing.T) {
	dir := folderOf(t, map[string]string{
		"home/SKILL.md": aSkill, "home/.mcp.json": aServer, "home/.claude/settings.json": aHook, "home/.claude/hooks/stop": "", "home/.claude/.mcp.json": aServer,
		"home/.claude/SKILL.md": aSkill, "home/.claude/skills/keys/SKILL.md": aSkill, "home/.claude/skills/keys/.env": "", "home/.claude/skills/all": "->../..",
		"bare/.claude/settings.json": aHook, "linked/settings.json": aHook, "linked/hooks": "->../home/.claude", "linked/wilco.yaml": "",
		"cloned/hooks/hooks.json": aHook, "cloned/.git/config": "url = https://me:token@example.com/a.git", "team/settings.json": aHook,
	})
	t.Setenv("HOME", dir+"/home")
	for folder, want := range map[string]string{
		"home/.claude": "/home/.claude/hooks", "home": "/home/.claude/hooks", "bare/.claude": "", "bare": "/bare", "linked": "", "cloned": "", "team": "/team",
	} {
		found := ReadPath(dir+"/"+folder, folder)
		shown := ""
		for _, s := range found.Skills {
			shown += s.Dir + s.Root
		}
		for _, s := range found.Servers {
			shown += s.Root
		}
		if shown += found.Hooks[0].Root; strings.TrimPrefix(shown, dir) != want {
			t.Errorf("%s shows %q, want %q", folder, shown, want)
		}
	}
	mustHold(t, ReadPath(dir+"/home/.claude/skills", "skills"), "skill all, skill keys", "holds .env", "a home folder is never shown")
}

func TestATeamsFolder(t *testing.T) {
	files := map[string]string{
		"reviewer.md": named("reviewer"), "skills/s/SKILL.md": aSkill, "extensions/e.js": "", "plugins/p/hooks/hooks.json": aHook,
		"tests/fixture/.claude/settings.json": aHook,
		"settings.json":                       `{"permissions": {"deny": ["Read(.env)"]}, "statusLine": {}, "enabledPlugins": {"a@b": true}}`,
	}
	mustHold(t, ReadPath(folderOf(t, files), "team"), "plugin p, hook Stop, extension e, agent reviewer, skill s",
		"permission rules are not applied, deny rules included; copy them under permissions:", "not used: statusLine", "enabledPlugins installs nothing")
	files[".claude/settings.json"], files[".claude/settings.local.json"], files[".mcp.json"] = aHook, `{"disableAllHooks": true, "disabledMcpjsonServers": ["s"]}`, aServer
	mustHold(t, ReadPath(folderOf(t, files), "team"), "extension e, skill s",
		"team/reviewer.md was skipped", "team/plugins/p was skipped", "as disableAllHooks is set", "the server s is left out")
}

func TestLinksToFoldersOfLinksDoNotMultiply(t *testing.T) {
	files := map[string]string{"20/a.md": named("far"), "4/near.md": named("near")}
	for i := range 20 {
		files[fmt.Sprint(i, "/x")], files[fmt.Sprint(i, "/y")] = fmt.Sprint("->../", i+1), fmt.Sprint("->../", i+1)
	}
	found := ReadPath(folderOf(t, files)+"/0", ".")
	if mustHold(t, found, "agent near", "x/x/x/x/x was skipped: it is behind more than 4 links"); len(found.Notes) != 32 {
		t.Errorf("there are %d notes", len(found.Notes))
	}
}
