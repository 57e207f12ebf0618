package gate

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newWorkspace(tb testing.TB) Workspace {
	tb.Helper()
	root := filepath.Join(tb.TempDir(), "ws")
	for name := range strings.FieldsSeq(`README.md notes.txt go.mod .env .env.example src/main.go src/util.go src/pkg/a.go
		secrets/token config/prod.json tools/deploy.sh tools/build.sh gen.py`) {
		must(tb, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		must(tb, os.WriteFile(filepath.Join(root, name), []byte("b a\na b\n"), 0o644))
	}
	must(tb, os.MkdirAll(filepath.Join(root, "spaced", "a .."), 0o755))
	for link, target := range map[string]string{
		"inside-link": "README.md", "env-link": ".env", "outside-link": "../elsewhere", "up": "..", "deep-link": "src/pkg", "loop": "loop",
	} {
		must(tb, os.Symlink(target, filepath.Join(root, link)))
	}
	return Workspace{root, os.DirFS(root)}
}

func bash(command string, hosts ...string) Call {
	input, _ := json.Marshal(bashInput{Command: command, Hosts: hosts})
	return Call{Tool: "Bash", Input: input}
}

// parsePolicy reads "MODE; LIST RULE; ...".
func parsePolicy(tb testing.TB, text string) (Mode, *Policy) {
	tb.Helper()
	items := strings.Split(text, "; ")
	var rules Rules
	lists := map[string]*[]string{"allow": &rules.Allow, "observe": &rules.Observe, "ask": &rules.Ask, "deny": &rules.Deny, "host": &rules.Hosts}
	for _, item := range items[1:] {
		list, rule, _ := strings.Cut(item, " ")
		*lists[list] = append(*lists[list], rule)
	}
	return Mode(items[0]), mustCompile(tb, rules)
}

type commandCase struct {
	mode    Mode
	policy  *Policy
	want    Verdict
	command string
}

func commandCases(tb testing.TB) (cases []commandCase) {
	tb.Helper()
	data, err := os.ReadFile("testdata/commands.txt")
	must(tb, err)
	var c commandCase
	for line := range strings.Lines(string(data)) {
		switch head, rest, _ := strings.Cut(strings.TrimSpace(line), " "); head {
		case "", "#":
		case "=":
			c.mode, c.policy = parsePolicy(tb, rest)
		default:
			c.want, c.command = Verdict(head), strings.ReplaceAll(rest, "⏎", "\n")
			cases = append(cases, c)
		}
	}
	return cases
}

func TestCommands(t *testing.T) {
	ws := newWorkspace(t)
	for _, c := range commandCases(t) {
		if d := c.policy.Decide(c.mode, bash(c.command), ws); d.Verdict != c.want {
			t.Errorf("%s: %q: got %s, want %s: %s", c.mode, c.command, d.Verdict, c.want, d.Reason)
		}
	}
}

func git(t *testing.T, ws Workspace, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	cmd := exec.Command("git", append([]string{"-c", "user.name=a", "-c", "user.email=a@example.com"}, args...)...)
	cmd.Dir, cmd.Env = ws.Root, []string{"PATH=/usr/bin:/bin"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v: %s", args, err, out)
	}
}

func TestGitDiffAsksOnlyWhenAProtectedFileIsTracked(t *testing.T) {
	ws := newWorkspace(t)
	_, p := parsePolicy(t, "manual; deny Read(.env)")
	git(t, ws, "init")
	for _, step := range []struct {
		add  string
		want Verdict
	}{{".env.example", Allow}, {".env", Ask}} {
		git(t, ws, "add", step.add)
		if d := p.Decide(Manual, bash("git diff --cached"), ws); d.Verdict != step.want {
			t.Errorf("after adding %s: got %+v, want %s", step.add, d, step.want)
		}
	}
}

func TestOversizedCommandsAreNeverAllowed(t *testing.T) {
	_, p := parsePolicy(t, "auto; deny Bash(rm *)")
	ws := newWorkspace(t)
	for name, command := range map[string]string{
		"long":      "echo " + strings.Repeat("a", 1<<20),
		"nested":    strings.Repeat("echo $(", 5000) + "rm x" + strings.Repeat(")", 5000),
		"wrapped":   strings.Repeat("nice ", 20000) + "rm x",
		"evals":     strings.Repeat("eval ", 20000) + "rm x",
		"chained":   strings.Repeat("ls && ", 10000) + "rm x",
		"loops":     strings.Repeat("for i in 1 2 3 4 5 6 7 8; do ", 30) + "rm x" + strings.Repeat("; done", 30),
		"functions": strings.Repeat("f() { ", 40) + "rm x" + strings.Repeat("; }", 40),
		"brackets":  strings.Repeat("( ", 30000) + "rm x" + strings.Repeat(" )", 30000),
		"path":      "echo > " + strings.Repeat("a/", 60000),
		"braces":    "{1..999999}{1..999999} x",
	} {
		if d := p.Decide(Auto, bash(command), ws); d.Verdict == Allow {
			t.Errorf("%s: %s", name, d.Reason)
		}
	}
	long := bash("echo " + strings.Repeat("a", maxProven))
	if manual, auto := p.Decide(Manual, long, ws), p.Decide(Auto, long, ws); manual.Verdict != Ask || auto.Verdict != Allow {
		t.Errorf("a long harmless command: %+v in manual, %+v in auto", manual, auto)
	}
}

func FuzzDecide(f *testing.F) {
	for _, c := range commandCases(f) {
		f.Add(c.command)
	}
	ws := newWorkspace(f)
	_, p := parsePolicy(f, "auto; deny Bash(rm *); deny Read(.env); ask Edit(config/**); allow Bash(go test *)")
	strictness := map[Verdict]int{Allow: 1, Ask: 2, Deny: 3}
	f.Fuzz(func(t *testing.T, command string) {
		last := strictness[Deny]
		for _, mode := range modes {
			d := p.Decide(mode, bash(command), ws)
			if strictness[d.Verdict] > last || d.Reason == "" || mode == Plan && d.Verdict == Allow && !d.ReadOnly {
				t.Fatalf("%s: %+v", mode, d)
			}
			last = strictness[d.Verdict]
		}
		NarrowRules(bash(command), ws)
	})
}
