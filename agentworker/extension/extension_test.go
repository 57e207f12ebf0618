package extension

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/internal/apart"
)

// here answers in this process, which is quicker where no limit is at stake.
func here(script string, in *Input) answer {
	return new(host).serve(question{Name: "x", File: "x.js", Script: &script, Input: in})
}

func inSetup(body string) string { return "export function setup(wilco) {\n" + body + "\n}" }

func file(name string, source catalog.Source, script string) catalog.Extension {
	return catalog.Extension{Origin: catalog.Origin{Path: "/e/" + name + ".js", Source: source}, Name: name, Script: script}
}

func load(tb testing.TB, set *catalog.Set) (*Pool, *catalog.Set) {
	pool := new(Pool)
	tb.Cleanup(pool.Close)
	loaded, err := pool.Load(tb.Context(), set, []string{"status"})
	if err != nil {
		tb.Fatal(err)
	}
	return pool, loaded
}

func TestEveryWayToWriteSetup(t *testing.T) {
	const say = `w.instructions("export const a")`
	for _, script := range []string{
		"function setup(w) {" + say + "}",
		"\ufeff// export it\r\nexport function setup(w) {\r\n" + say + "\r\n}\r\n",
		"export async function setup(w) { await 1; " + say + "}",
		"export const enabled = true\nexport const setup = (w) => " + say,
		"export default function (w) {" + say + "}",
		"export\ndefault\n(w) => " + say,
		"export default { setup(w) {" + say + "} }",
		"const s = `\nexport ${1}`, é = /export/; function setup(w) {" + say + "}\nexport { setup };\n//# sourceMappingURL=x.js.map",
	} {
		if got := here(script, nil).Setup; !cmp.Equal(got, &catalog.Contribution{Instructions: []string{"export const a"}}) {
			t.Errorf("%s\ngave %+v", script, got)
		}
	}
	for _, script := range []string{"export const enabled = false\nfunction setup() { throw 1 }", "export default { enabled: false, setup() { throw 1 } }"} {
		if got := here(script, nil).Setup; !cmp.Equal(got, &catalog.Contribution{Off: true}) {
			t.Errorf("%s\ngave %+v", script, got)
		}
	}
}

func TestABrokenFileGivesOnlyItsProblem(t *testing.T) {
	tool := func(fields string) string { return inSetup(`wilco.tool({description: "d", run() {}, ` + fields + `})`) }
	for script, want := range map[string]string{
		inSetup("wilco.instructions('a')\r\nlet = ;"):                            "x.js:3: SyntaxError",
		inSetup("wilco.instructions('a')\nnope()"):                               "x.js:3: ReferenceError: nope is not defined",
		inSetup("\n\nthrow new Error('no key')"):                                 "x.js:4: no key",
		"let a\nlet a":                                                           "x.js:2: SyntaxError",
		"\nrequire('fs')":                                                        "x.js:2: ReferenceError: require",
		"\nimport fs from 'fs'":                                                  "x.js:2: SyntaxError: an extension is one file",
		"throw {toString() { throw 1 }}":                                         "x.js:1: it threw",
		"":                                                                       "x.js: TypeError: it has no setup",
		"const enabled = 'no'; function setup() {}":                              "enabled is true or false",
		"const setup = () => new Promise(() => {})":                              "nothing will settle",
		"function setup() {\nsetup() }":                                          "x.js:2: its calls nest",
		strings.Repeat(" ", maxScriptBytes+1):                                    "over 1 MiB",
		inSetup("wilco.on('beforeToll', () => {})"):                              `x.js:2: TypeError: wilco.on: there is no hook "beforeToll"`,
		inSetup("wilco.on('beforeTool')"):                                        "x.js:2: TypeError: wilco.on: it needs a function",
		inSetup("wilco.on('beforeTool', () => {}, {tool: 'Edit'})"):              `unknown field "tool"`,
		inSetup("wilco.on('beforeTool', () => {}, {tools: ['Edit|Write']})"):     "not one tool's name",
		inSetup("wilco.command({name: 'a', role: 'boss', run() {}})"):            "use user, approver or admin",
		inSetup("wilco.subagent({name: 'a', description: 'd', maxturn: 1})"):     `unknown field "maxturn"`,
		inSetup("for (;;) wilco.on('close', () => {})"):                          "at most 200",
		tool("name: 'Bash'"):                                                     "one of Wilco's tools",
		tool("name: 'bash'"):                                                     "one of Wilco's tools",
		tool("name: 'mcp__github__merge'"):                                       "one of Wilco's tools",
		tool("name: 'a b'"):                                                      "cannot be a name",
		tool("name: 'a', parameters: {}"):                                        `unknown field "parameters"`,
		tool("name: 'a', schema: {type: 'string'}"):                              `type: "object"`,
		tool("name: 'a', schema: {type: 'object', $ref: 'file:///schema.json'}"): "not a JSON Schema",
	} {
		got := here(script, nil).Setup
		if !strings.Contains(got.Problem, want) || !cmp.Equal(got, &catalog.Contribution{Problem: got.Problem}) {
			t.Errorf("%.200s\ngave %+v, want %q", script, got, want)
		}
	}
}

func TestWhatAHookMayReturn(t *testing.T) {
	for body, want := range map[string]Step{
		"":                          {},
		"return e":                  {},
		"return {input: e.input}":   {},
		"e.input.a = 2":             {Value: Value{Input: json.RawMessage(`{"a":2}`)}},
		"return {ask: 'sure?'}":     {Value: Value{Ask: "sure?"}},
		"return {ask: true}":        {Value: Value{Ask: "It gave no reason."}},
		"throw 'no'":                {Failure: &Failure{Thrown, "no"}},
		"throw new Error()":         {Failure: &Failure{Thrown, "It gave no reason."}},
		"e.nothing.here":            {Failure: &Failure{Bug, "x.js:2: TypeError: Cannot read property 'here' of undefined"}},
		"return false":              {Failure: &Failure{Bug, "x.js: TypeError: beforeTool returns nothing, {input} or {ask: reason}, and throws to block"}},
		"return {block: 'no'}":      {Failure: &Failure{Bug, "x.js: TypeError: beforeTool returns nothing, {input} or {ask: reason}, and throws to block"}},
		"wilco.instructions('a')":   {Failure: &Failure{Bug, "x.js:2: TypeError: wilco.instructions: it can be called only while setup runs"}},
		"await new Promise(()=>{})": {Failure: &Failure{Aborted, "x.js: it waits for a promise that nothing will settle"}},
		"ctx.state.set('a', 'a'.repeat(17000))": {
			Failure: &Failure{Bug, "x.js:2: TypeError: ctx.state.set: an extension may keep at most 16 KiB in a thread"},
		},
	} {
		script := inSetup("wilco.on('beforeTool', async (e, ctx) => {" + body + "})")
		if diff := cmp.Diff(want, here(script, &Input{Event: json.RawMessage(`{"tool":"T","input":{"a":1}}`)}).Step); diff != "" {
			t.Errorf("%s: %s", body, diff)
		}
	}
}

func TestExecReadsHowACommandEnded(t *testing.T) {
	script := inSetup("wilco.tool({name: 'a', description: 'd', run: (_, ctx) => ctx.exec('x').catch((e) => e.message)})")
	key := here(script, &Input{Event: json.RawMessage("{}")}).Step.Key
	for past, want := range map[Past]string{
		{Ran: true, Text: "(no output)"}:                                    `{"ok":true,"output":"","code":0}`,
		{Ran: true, Text: "[Exit code 3]"}:                                  `{"ok":true,"output":"[Exit code 3]","code":0}`,
		{Ran: true, IsError: true, Text: "[Exit code 1]\nb\n[Exit code 2]"}: `{"ok":false,"output":"[Exit code 1]\nb","code":2}`,
		{Ran: true, IsError: true, Text: "[Killed]"}:                        `{"ok":false,"output":"[Killed]","code":null}`,
		{IsError: true, Text: "Denied"}:                                     "Denied",
	} {
		past.Key = key
		if got := here(script, &Input{Event: json.RawMessage("{}"), Past: []Past{past}}).Step; got.Value.Text == nil || *got.Value.Text != want {
			t.Errorf("%+v gave %+v, want %s", past, got, want)
		}
	}
	got := here(script, &Input{Event: json.RawMessage("{}"), Past: []Past{{Key: "another", Ran: true}}}).Step
	if got.Call != nil || got.Failure == nil || !strings.Contains(got.Failure.Text, "call 1 was not the one") {
		t.Errorf("a replay that went another way gave %+v", got)
	}
}

// However a handler mixes calls, time and chance, each call, notice and write happens once.
func TestReplayRepeatsNothing(t *testing.T) {
	const mark = "(++n + ' ' + Math.random() + ' ' + Date.now())"
	moves := []struct {
		code           string
		calls, notices int
	}{
		{"await ctx.exec(" + mark + ")", 1, 0},
		{"ctx.fetch(" + mark + ")", 1, 0},
		{"await Promise.all([1, 2].map(async () => { await ctx.exec(" + mark + "); ctx.notify(" + mark + ") }))", 2, 2},
		{"await Promise.race([ctx.exec(" + mark + "), ctx.exec(" + mark + ")])", 2, 0},
		{"ctx.notify(" + mark + "); ctx.state.set('n', ctx.state.get('n') + 1)", 0, 1},
	}
	rapid.Check(t, func(t *rapid.T) {
		var body string
		var want, got struct{ Calls, Notices, Writes int }
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(moves)-1), 0, 4).Draw(t, "moves") {
			body += moves[i].code + ";"
			want.Calls, want.Notices, want.Writes = want.Calls+moves[i].calls, want.Notices+moves[i].notices, want.Writes+i/4
		}
		script := "let n = 0;" + inSetup("wilco.command({name: 'a', async run(_, ctx) {"+body+"}})")
		in := Input{Event: json.RawMessage(`""`), Seed: "s", State: map[string]json.RawMessage{"n": json.RawMessage("0")}, Now: time.Unix(1, 0)}
		for {
			step := here(script, &in).Step
			if step.Failure != nil {
				t.Fatal(step.Failure)
			}
			if got.Notices += len(step.Notices); step.Writes != nil {
				_ = json.Unmarshal(step.Writes["n"], &got.Writes)
			}
			if step.Call == nil {
				break
			}
			got.Calls++
			in.Past, in.Now = append(in.Past, Past{Key: step.Key, At: in.Now, Ran: true}), in.Now.Add(time.Hour)
		}
		if got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestNamesGoToTheStrongestAndTheRestIsReported(t *testing.T) {
	both := inSetup(`wilco.tool({name: "WebFetch", description: "d", run() {}})
		for (const name of ["status", "/Hello"]) wilco.command({name, run() {}})
		wilco.subagent({name: "scout", description: "d", prompt: "p", tools: [], maxTurns: 3, timeoutSeconds: 60})`)
	_, set := load(t, &catalog.Set{Switches: map[string]bool{"opt": true, "gone": false, Web: false}, Extensions: []catalog.Extension{
		file("a", catalog.Folder, both), file("b", catalog.Repository, both), file("Gone", catalog.Folder, "nonsense("),
		file("opt", catalog.Folder, "const enabled = false;"+inSetup("wilco.on('beforeTool', () => {})")),
	}})
	var lines []string
	for _, name := range Names(set) {
		lines = append(lines, Describe(set, name))
	}
	const status = "its command status is left out, because one of Wilco's own has that name"
	if diff := cmp.Diff([]string{
		"b (repository, /e/b.js) is on: tool WebFetch; command hello; subagent scout; " + status,
		"a (catalog, /e/a.js) is on: its tool WebFetch is left out, because the extension b has that name; " + status +
			"; its command hello is left out, because the extension b has that name; its subagent scout is left out, because the extension b has that name",
		"Gone (catalog, /e/Gone.js) is off",
		"opt (catalog, /e/opt.js) is on: hook beforeTool",
		"web (bundled) is off",
		"browser (bundled) is on: tools browser_*; command browser; subagent browser",
	}, lines); diff != "" {
		t.Error(diff)
	}
	scout, _ := set.Find("scout")
	if diff := cmp.Diff(&catalog.Agent{Name: "scout", Description: "d", Prompt: "p", Tools: []string{}, MaxTurns: 3, Timeout: time.Minute, Source: catalog.Repository}, scout); diff != "" {
		t.Error(diff)
	}
	for name, want := range map[string]string{"opt": "", "gone": "", "never": "it is missing", "a": "it no longer guards anything"} {
		if got := Lost(set, name); got != want {
			t.Errorf("Lost(%s) = %q, want %q", name, got, want)
		}
	}
}

func TestHandlersShareNothingAndAreBounded(t *testing.T) {
	pool, set := load(t, &catalog.Set{Extensions: []catalog.Extension{file("x", catalog.Folder, "let seen = [];"+inSetup(`
		wilco.command({name: "keep", run(word) { seen.push(word); Object.prototype.left = (({}).left ?? "") + word; return seen + ({}).left }})
		wilco.command({name: "eat", run() { const all = []; for (;;) all.push(new ArrayBuffer(1 << 28)) }})`))}})
	run := func(handler int, word string) Step {
		step, err := pool.Run(t.Context(), set.Extensions[0], Input{Handler: handler, Event: json.RawMessage(`"` + word + `"`)})
		if err != nil {
			t.Fatal(err)
		}
		return step
	}
	for _, word := range []string{"a", "b"} {
		if got := run(0, word).Value.Text; got == nil || *got != word+word {
			t.Errorf("the run for %s saw something of another", word)
		}
	}
	if got := run(1, "").Failure; got == nil || got.Kind != Aborted || got.Text != "x.js: "+apart.ErrMemory.Error() && got.Text != "x.js: "+apart.ErrCrashed.Error() {
		t.Errorf("a handler that eats memory gave %+v", got)
	}
	if got := run(0, "c"); got.Failure != nil {
		t.Errorf("the next handler failed: %+v", got.Failure)
	}
}

func TestNoExtensionsCostNothing(t *testing.T) {
	set := new(catalog.Set)
	if pool, loaded := load(t, set); loaded != set || pool.idle != nil {
		t.Error("a set with no extensions was copied, or started a process")
	}
}

func FuzzCompile(f *testing.F) {
	for _, seed := range []string{"export default 1", "export export", "`${export}`", "export\r\ndefault{", "import a", "\xff export"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if program, err := compile("x.js", script); (program == nil) == (err == nil) || err != nil && !strings.HasPrefix(err.Error(), "x.js") {
			t.Errorf("gave %v, %v", program, err)
		}
	})
}

// BenchmarkHook times the first example's guard on a Write, through the pipe.
func BenchmarkHook(b *testing.B) {
	script, err := os.ReadFile("../../examples/extensions/protect.js")
	if err != nil {
		b.Fatal(err)
	}
	pool, set := load(b, &catalog.Set{Extensions: []catalog.Extension{file("protect", catalog.Folder, string(script))}})
	for _, size := range []int{100, 100_000} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			in := Input{Event: json.RawMessage(`{"tool":"Write","input":{"file_path":"a.go","content":"` + strings.Repeat("a", size) + `"}}`)}
			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				if step, err := pool.Run(b.Context(), set.Extensions[0], in); err != nil || step.Failure != nil {
					b.Fatal(step.Failure, err)
				}
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2].Microseconds()), "median-µs")
		})
	}
}
