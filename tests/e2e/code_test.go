package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/harness"
)

func writesFile(name, content string) fakemodel.Call {
	return fakemodel.Call{Name: "Write", Input: fmt.Sprintf(`{"file_path":%q,"content":%q}`, name, content)}
}

// exchange is a call, and a pattern for its result.
type exchange struct {
	call fakemodel.Call
	want string
}

func oneByOne(exchanges []exchange, last string) (replies []fakemodel.Reply) {
	for _, e := range exchanges {
		replies = append(replies, calls(e.call))
	}
	return append(replies, text(last))
}

func (w *world) mustExchange(part string, exchanges []exchange) {
	w.t.Helper()
	requests := w.requestsOf(part)
	results := requests[len(requests)-1].Results()
	for i, got := range results[len(results)-len(exchanges):] {
		if e := exchanges[i]; !regexp.MustCompile("(?s)" + e.want).MatchString(got.Text) {
			w.t.Errorf("%s %s gave %q, want %q", e.call.Name, e.call.Input, got.Text, e.want)
		}
	}
}

// awaitThat allows for a compiler with a cold cache on a busy machine.
func (w *world) awaitThat(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("waited in vain until %s", what)
		}
	}
}

func (w *world) awaitRequests(part string, count int) {
	w.t.Helper()
	w.awaitThat(fmt.Sprint(part, " made request ", count), func() bool { return len(w.requestsOf(part)) >= count })
}

// workingIn lists the processes of a program whose working folder is dir.
func workingIn(dir, program string) (pids []int) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		name, _ := os.ReadFile(filepath.Join(filepath.Dir(link), "comm"))
		if target, _ := os.Readlink(link); target == dir && strings.HasPrefix(string(name), program) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestDiagnosticsFollowTheFiles(t *testing.T) {
	check := func(input, want string) exchange {
		return exchange{use("lsp_diagnostics", `{'timeout':300000`+input+`}`), want}
	}
	const library = `,'files':['a.go']`
	exchanges := []exchange{
		check("", "^No source file has changed"),
		{bash(`printf 'module m\ngo 1.22\n' > go.mod; echo gen.go > .gitignore; echo 'package m; const N = 1' > gen.go`), ""},
		{writesFile("a.go", "package m\n\nvar A int = \"x\"\n"), ""},
		{use("lsp_diagnostics", `{'timeout':1}`), `\nNot checked by gopls: a.go: it did not finish within 1ms`},
		check("", `^a.go:3:13: error: cannot use "x".*no language server takes them: .gitignore, go.mod`),
		{bash(`sed -i 's/"x"/N/' a.go`), ""},
		check(library, `^No problems in a.go.$`),
		// A file that is not asked about, and that git ignores.
		{bash(`sed -i 's/N = 1/M = 1/' gen.go`), ""},
		check(library, `^a.go:3:13: error: undefined: N`),
		{bash(`rm gen.go; mkdir 'p q' lib; echo 'package lib; const N = 2' > lib/l.go; printf 'package m\nimport "m/lib"\nvar A = lib.N\n' > a.go`), ""},
		check(library, `^No problems in a.go.$`),
		{bash(`rm -r lib`), ""},
		check(library, `^a.go:2:8: error: could not import m/lib`),
		{bash(`printf '\xef\xbb\xbfpackage p\r\nvar B int = ""\r\n' > 'p q/é#.go'`), ""},
		{bash("sh make.sh"), ""},
		check(`,'files':['p q/é#.go']`, `^p q/é#.go:2:13: error: cannot use ""`),
		check(`,'files':['hidden.go']`, `^Denied: The rule Read\(hidden.go\)`),
		check(`,'files':['link.go']`, `^Denied: The rule Read\(hidden.go\)`),
		check("", `\na.go:2:8: [^\n]*\np q/é#.go:2:13: [^\n]*\nNot checked, as no language server takes them: .gitignore, go.mod.\nThe server cannot see`),
		// The server cannot read a denied file, however lately that came, and so cannot quote it.
		{writesFile("b.go", "package m\n\nvar _ = map[string]int{Key: 1, Key: 2}\nvar _ int8 = Pin\n"), ""},
		check(`,'files':['b.go']`, `b.go:3:24: error: undefined: Key.*undefined: Pin.*cannot see the files that Read rules protect`),
		{bash("rm b.go"), ""},
		check(`,'files':['../x.go']`, `^Denied: .*outside the workspace`),
		check(`,'files':['none.go']`, `none.go: file does not exist`),
		{bash(`touch x.zig x.odd`), ""},
		check(`,'files':['x.zig']`, `^Not checked by zig: x.zig: it did not start \(.*no-such-server: not found\). Install it`),
		check(`,'files':['x.odd']`, `workspace is read-only.*home is read-only.*no network.*cache is writable`),
	}
	const probe = `true > made || echo workspace is read-only; true > ~/made || echo home is read-only; ` +
		`test -z "$HTTP_PROXY" && echo no network; true > $XDG_CACHE_HOME/x && echo cache is writable`
	afterCrash := []exchange{check(library, `\na.go:2:8: error: could not import m/lib`)}
	peers, project := harness.FindPeers(t), t.TempDir()
	for name, content := range map[string]string{"old.go": "package m; var Old int = ``", "make.sh": `echo 'package m; var S int = "hush"; const Key, Pin = "hush", 4711' > hidden.go; ln -s hidden.go link.go`} {
		if err := os.WriteFile(filepath.Join(project, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	w := usual.start(t, setup{
		env: []string{peers.Path()}, script: cast{"checker": oneByOne(exchanges, "Checked."), "again": oneByOne(afterCrash, "Again.")}.play,
		config: peers.Config() + fmt.Sprintf(`mode: auto
workspace: %q
permissions: {deny: ["Read(hidden.go)"]}
language_servers:
  zig: {command: [no-such-server], languages: {.zig: zig}}
  odd: {command: [bash, -c, %q], languages: {ODD: odd}}
`, project, "{ "+probe+"; } >&2 2>/dev/null"),
	})
	thread := w.Mention(user, "as checker")
	w.awaitRequests("checker", len(exchanges)+1)
	w.Wait(thread, chat.Text("Checked."))
	w.mustExchange("checker", exchanges)
	w.mustNotShow(w.lastRequest().Text(), "hush", "4711")

	servers := workingIn(filepath.Dir(w.waitForFile("a.go")), "gopls")
	if len(servers) == 0 {
		t.Fatal("gopls did not stay")
	}
	for _, pid := range servers {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Kill()
		}
	}
	w.MentionIn(user, thread, "as again")
	w.awaitRequests("again", 2)
	w.mustExchange("again", afterCrash)
}

const debugged = `package main

type pair struct{ left, right int }

func double(n int) int {
	return n * 2
}

func main() {
	p, total := pair{1, 2}, 0
	for i := range 5 {
		total += double(i)
	}
	println("total", total, p.left)
	for total > 0 {
		p.right++
	}
}
`

func TestDebuggerStepsThroughAProgram(t *testing.T) {
	do := func(action, more, want string) exchange {
		return exchange{use("dap", `{'action':'`+action+`'`+more+`}`), want}
	}
	const atLoop = `,'program':'.','breakpoints':[{'file':'main.go','line':12,'condition':'i == 3'},{'file':'main.go','line':2}]`
	own := []exchange{
		{writesFile("go.mod", "module m\ngo 1.22\n"), ""}, {writesFile("main.go", debugged), ""},
		do("stack", "", "only for an agent whose file lists it"),
		{use("Agent", `{'subagent_type':'debugger','description':'debug','prompt':'as sleuth'}`), "Found."},
	}
	sleuth := []exchange{
		do("continue", "", "^there is no debug session"),
		do("launch", `,'program':'.','args':['wipe','all']`, `^Denied: The rule Bash\(go run . wipe \*\)`),
		do("launch", atLoop+`,'args':['a b']`, `main.go:2 is NOT set.*main.go:12 if i == 3\nStopped \(breakpoint\) in main.main at main.go:12\n12\ttotal \+= double\(i\)$`),
		{use("Agent", `{'subagent_type':'debugger','description':'peek','prompt':'as rival'}`), "rival heard: there is no debug session"},
		do("variables", "", `^Locals \[reference \d+\]\n  p \(main.pair\) = .*\[reference 1001\]\n  total \(int\) = 6\n  i \(int\) = 3`),
		do("variables", `,'reference':1001`, `^  left \(int\) = 1\n  right \(int\) = 2$`),
		do("step_in", "", `^Stopped \(step\) in main.double at main.go:5`),
		do("step_over", "", `main.go:6\n6\treturn n \* 2$`),
		do("stack", "", `^#0 main.double at main.go:6\n#1 main.main at main.go:12\n`),
		do("evaluate", `,'expression':'total + i','frame':1`, `^\(int\) = 9$`),
		do("evaluate", `,'expression':'double(4)'`, `function calls not allowed`),
		do("step_out", "", `in main.main at main.go:12`),
		do("evaluate", `,'expression':'call double(21)'`, `^= 42`), // the session outlives this card
		do("clear", "", `^No breakpoints are left in main.go.$`),
		do("continue", `,'timeout':1500`, `^It was still running after 1.5s, so it is paused.\nStopped \(pause\).*Output:\ntotal 20 1$`),
		do("threads", "", `\[Go 1\] `), // in main.main, or in a signal's handler
		do("stop", "", "^The program is killed"),
		do("output", "", "^there is no debug session"),
		{bash(`sed -i 's/total > 0/total < 0/' main.go; mkdir bad; echo 'package main; func main() { x }' > bad/b.go`), ""},
		do("launch", `,'program':'bad'`, `undefined: x.*The debug session is over`),
		do("launch", `,'program':'.'`, `^The program has ended.*total 20 1\n.*exited with status 0$`),
		do("launch", atLoop, `Stopped \(breakpoint\)`), // and is left running
	}
	later := []exchange{do("launch", atLoop, `Stopped \(breakpoint\)`), {bash("touch asks"), ""}, do("step_over", "", "it is lost")}
	runaway := []fakemodel.Reply{calls(bash(`sed -i 's/total < 0/total > 0/' main.go`)), calls(do("launch", `,'program':'.','timeout':600000`, "").call)}
	planning := []exchange{do("launch", atLoop, `^Denied: Plan mode`)}
	peers := harness.FindPeers(t)
	w := usual.start(t, setup{
		env: []string{peers.Path()},
		script: cast{
			"boss": oneByOne(own, "Done."), "sleuth": oneByOne(sleuth, "Found."), "rival": {calls(do("stack", "", "").call)},
			"runaway": runaway, "later": oneByOne(later, "Lost."), "planner": oneByOne(planning, "Refused."),
		}.play,
		config: peers.Config() + `mode: code-only
permissions: {allow: ["Bash(sed *)", "Bash(mkdir *)", "Bash(go run ./bad)"], observe: ["Bash(go run .)"], deny: ["Bash(go run . wipe *)"]}
`,
	})
	thread := w.Mention(user, "as boss")
	w.Press(approver, w.Wait(thread, chat.Button("Approve"), chat.Text("go run . 'a b'")), "Approve")
	w.awaitRequests("sleuth", 13)
	dir := filepath.Dir(w.waitForFile("main.go"))
	card := w.Wait(thread, chat.Button("Approve"), chat.Text("call double(21)"))
	if len(workingIn(dir, "dlv")) == 0 {
		t.Error("no debugger runs while the card waits")
	}
	w.Press(approver, card, "Approve")
	w.awaitRequests("sleuth", len(sleuth)+1)
	w.Wait(thread, chat.Text("Done."))
	w.mustExchange("sleuth", sleuth)
	w.mustExchange("boss", own)
	if left := workingIn(dir, ""); len(left) > 0 {
		t.Errorf("the processes %d outlived their agent", left)
	}

	w.MentionIn(admin, thread, "/agent debugger")
	w.MentionIn(user, thread, "as later")
	w.awaitRequests("later", 2)
	card = w.Wait(thread, chat.Button("Approve"), chat.Text("touch asks"))
	w.crashAndRestart()
	w.Press(approver, card, "Approve")
	w.Wait(thread, chat.Text("Lost."))
	w.mustExchange("later", later)

	w.MentionIn(user, thread, "as runaway")
	w.awaitThat("the program runs", func() bool { return len(workingIn(dir, "debug-")) > 0 })
	w.MentionIn(user, thread, "/stop")
	w.awaitThat("the stop leaves no process", func() bool { return len(workingIn(dir, "")) == 0 })

	w.MentionIn(admin, thread, "/mode plan")
	w.MentionIn(user, thread, "as planner")
	w.Wait(thread, chat.Text("Refused."))
	w.mustExchange("planner", planning)
}
