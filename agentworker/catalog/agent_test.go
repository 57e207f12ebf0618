package catalog

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/wilco/wilco/gate"
)

func parseText(text string) (*Agent, []string, error) {
	d, err := Parse([]byte(text))
	if err != nil {
		return nil, nil, err
	}
	return ParseAgent(d, Folder)
}

func with(t testing.TB, keys string) *Agent {
	t.Helper()
	a, _, err := parseText("---\nname: a\n" + keys + "\n---\nPrompt.")
	if err != nil {
		t.Fatalf("%q: %v", keys, err)
	}
	return a
}

const clean = `---
name: reviewer
description: Reviews a diff
tools: Read, Bash(git diff *)
disallowedTools:
  - Write
model: opus
thinking: off
permissionMode: plan
maxTurns: 7
timeout: 10m
max_context: 50k
background: yes
isolation: worktree
---
Be strict.

---
Even here.
`

func TestAFileAsPeopleSaveAndTypeItGivesTheSameAgent(t *testing.T) {
	want := &Agent{
		Name: "reviewer", Description: "Reviews a diff", Prompt: "Be strict.\n\n---\nEven here.",
		Tools: []string{"Read", "Bash(git diff *)"}, Disallowed: []string{"Write"}, Model: "opus", Thinking: "off", Mode: gate.Plan,
		MaxTurns: 7, Timeout: 10 * time.Minute, MaxContext: 50_000, Background: true, Isolation: "worktree", Source: Folder,
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	texts := []string{clean, utf16, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), "\n \n" + clean}
	texts = append(texts, strings.Replace(clean, "disallowedTools:\n  - Write", "x: &w [Write]\ndisallowedTools: *w", 1))
	const tools = "tools: Read, Bash(git diff *)"
	for _, change := range [][2]string{
		{"---\nname", "--- \nname"}, {"name: reviewer", `Name : "reviewer"  `}, {"name: ", "name:\u00a0"}, {"name: ", "name:\t"},
		{"  - Write", "\t- Write"}, {"  - Write", "- write"}, {"  - Write", "  * Write"}, {"disallowedTools", "disallowed-tools"},
		{"  - Write", "\t- Write # or: Edit"}, {tools, "tools = Read, Bash(git diff *)"},
		{tools, "tools:Read, Bash(git diff *)"}, {tools, " " + tools}, {tools, "\t" + tools}, {tools, "TOOLS: read bash (git diff *),"},
		{tools, `tools: ["Read", 'Bash(git diff *)']`}, {tools, `tools: "Read", "Bash(git diff *)"`}, {tools, "tools: [Read, Bash(git diff *)"},
		{tools, "tools: Read,\n  Bash(git diff *)"}, {tools, "tools: Read,\nBash(git diff *)"}, {tools, tools + " # no Edit"},
		{tools, "allowed-tools: Read, Bash(git diff *)"}, {tools, "tools: “Read”, “Bash(git diff *)”"}, {tools, "tools：Read, Bash(git diff *)"},
		{"Reviews a diff", ">-\n  Reviews\n  a diff"}, {"thinking", "effort"}, {"plan", "Plan"}, {"maxTurns: 7", "maxTurns: 7\nmaxTurns: 7"},
	} {
		changed := strings.Replace(clean, change[0], change[1], 1)
		texts = append(texts, changed, strings.Replace(changed, "model:", "hint: [a] [b]: c\nmodel:", 1))
	}
	for _, text := range texts {
		if got, _, err := parseText(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q\ngave %+v, %v", text, got, err)
		}
	}
}

func TestDescriptionsKeepTheirWords(t *testing.T) {
	for written, want := range map[string]string{
		`Use when: asked.\n<example>user: "hi"</example>`: "Use when: asked.\n<example>user: \"hi\"</example>",
		"|\n  tools: none\n  two":                         "tools: none\ntwo",
		"*Fast* checks":                                   "*Fast* checks",
		"!important work":                                 "!important work",
		"[beta] checks":                                   "[beta] checks",
	} {
		if a := with(t, "description: "+written+"\ntools: Read"); a.Description != want || len(a.Tools) != 1 {
			t.Errorf("%q gave %+v", written, a)
		}
	}
}

func TestALimitThatCannotBeReadSkipsTheFile(t *testing.T) {
	for keys, want := range map[string]string{
		"tools: Read\ntools: Bash":         "given twice",
		"tools: Bash(git *":                "closing parenthesis",
		"disallowedTools: Bash()":          "parentheses are empty",
		"tools:\n  profile: safe":          "holds keys",
		"tools:\n\tdenied: [Bash] [x]":     "holds keys",
		"permissions: {deny: ['Bash(rm']}": "closing parenthesis",
		"timeout: soon":                    "with its unit",
		"maxTurns: many":                   "whole number",
		"maxContext: -1":                   "whole number",
		"isolation: worktre":               "worktree or remote",
		"disallowedTools: *w":              "not a tool",
		strings.Repeat("a: b\n", 2e4):      "over 64 KiB",
	} {
		if a, _, err := parseText("---\nname: a\n" + keys + "\n---\n"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %+v, %v", keys, a, err)
		}
	}
}

func TestLimitsInOtherShapesAreKept(t *testing.T) {
	for written, meant := range map[string]string{
		"timeout: 600":                       "timeout: 10m",
		"timeout: 600000":                    "timeout: 10m",
		"timeout: 10 Minutes":                "timeout: 10m",
		"maxTurns: unbounded\ntimeout: none": "",
		"isolation: true":                    "isolation: worktree",
		"tool: Read":                         "tools: Read",
		"disalowedTools: Bash\nrestricted_tools: [Task]":                       "disallowedTools: Bash, Agent",
		"tools: {write: false, bash: no}":                                      "disallowedTools: Bash, Write",
		"tools: {read: true, grep: true, bash: false}":                         "tools: Grep, Read\ndisallowedTools: Bash",
		"tools: {'*': false}":                                                  "tools: []",
		"tools: {allowed: [], blocked: []}":                                    "tools: []",
		"tools: {allowed: [Read], blocked: [Bash]}":                            "tools: Read\ndisallowedTools: Bash",
		"tools: {allowed: {read: to look}, forbidden: {task: never}}":          "tools: Read\ndisallowedTools: Agent",
		"tools: [{name: Read, description: Reads}, Grep]":                      "tools: Read, Grep",
		"tools: [{name: Write, permission: confirm}]":                          "tools: Write\npermissionMode: plan",
		"permissionMode: readOnly":                                             "permissionMode: plan",
		"permissionMode: careful":                                              "permissionMode: plan",
		"readonly: true\npermissionMode: auto":                                 "permissionMode: plan",
		"permissions: acceptEdits":                                             "permissionMode: acceptEdits",
		"permissions: {allow: [Read], defaultMode: default}":                   "permissionMode: manual",
		"tools: {bash: false}\npermission: {bash: deny}":                       "disallowedTools: Bash",
		"permissions: [read, grep]":                                            "tools: Read, Grep",
		"tools: Read\npermissions: {allow: ['Bash(*)']}":                       "tools: Read",
		"permissions: {deny: ['Bash(rm *)'], ask: []}":                         "disallowedTools: Bash(rm *)",
		"permissions: {profile: allowlist}":                                    "permissionMode: plan",
		"permission:\n  *: deny":                                               "permissionMode: plan",
		"permission: {edit: deny, task: {'*': deny}}":                          "disallowedTools: Edit, Write, NotebookEdit, Agent",
		"permission: {edit: {'*.env': deny}}":                                  "disallowedTools: Edit(*.env), Write(*.env), NotebookEdit(*.env)",
		"permission: {bash: {'rm *': deny, '*': ask}}":                         "disallowedTools: Bash(rm *)\npermissionMode: manual",
		"tools: Read, Bash\npermission: {'*': deny, read: allow, edit: allow}": "tools: Read",

		"readonly: strictly":                  "permissionMode: plan",
		"sandbox_mode: read-only":             "permissionMode: plan",
		"forbidden_paths: [secrets/**]":       "permissionMode: manual",
		"capabilities: [review, write_tests]": "",
		"capabilities: {languages: [go], tools: [jest], restricted_tools: [], read_only: false}": "",
		"capabilities:\n  allowed_tools: [Read, Bash]\n  restricted_tools:\n    - Task # no":     "tools: Read, Bash\ndisallowedTools: Agent",
		"tools: Read, Bash\ncapabilities: {allowed_tools: 'Read, Edit'}":                         "tools: Read",
		"tools: Read\ncapabilities: {allowed_tools: all}":                                        "tools: Read",
		"capabilities: {allowed_tools: []}":                                                      "tools: []",
		"capabilities: {tools: {bash: false}}":                                                   "disallowedTools: Bash",
		"capabilities: {bash: false, read: true}":                                                "disallowedTools: Bash",
		"capabilities: {filesystem: read-only}":                                                  "permissionMode: plan",
		"capabilities: {can_push: false}":                                                        "permissionMode: manual",
		"capabilities:\n\tallowed_tools: [Read] [x]":                                             "permissionMode: plan",
		"security: {permissions: {deny: [Bash]}}":                                                "disallowedTools: Bash",
		"constraints: {allowed_paths: ['src/**']}":                                               "permissionMode: manual",
		"behavior: {confirmation_required: false}":                                               "",
	} {
		if got, want := with(t, written), with(t, meant); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, want %+v", written, got, want)
		}
	}
}

func TestToolLists(t *testing.T) {
	for keys, want := range map[string]string{ // + is allowed, ! is also listed, - is neither
		"":                                 "+Bash +Agent +mcp__a__b",
		"tools:":                           "+Bash",
		"tools: []":                        "-Read -TaskStop +ToolSearch +ask_master",
		"tools: *, Agent":                  "+Bash !Agent",
		"tools: All tools":                 "+Bash",
		"tools: find, ls, subagent":        "!Glob !Agent +SendMessage +TaskOutput -Read",
		"tools: bash, fetch_content":       "+TaskStop -SendMessage !WebFetch",
		"tools: plan_write, plan_task":     "!PlanWrite !PlanTask -debug_print",
		"tools: mcp__a, mcp:b/x":           "+mcp__a__y -mcp__ab__y !mcp__b__x -mcp__b__y",
		"disallowedTools: Task, mcp__*":    "-Agent -mcp__a__b +Read",
		"disallowedTools: Bash(rm *)":      "+Bash",
		"tools: Edit\ndisallowedTools: *":  "-Edit +ToolSearch",
		"tools: Task(a)\ndisallowedTools:": "!Agent",
	} {
		a := with(t, keys)
		for word := range strings.FieldsSeq(want) {
			if tool := word[1:]; a.Allows(tool) != (word[0] != '-') || a.Lists(tool) != (word[0] == '!') {
				t.Errorf("%q: %s does not hold", keys, word)
			}
		}
	}
	only, barred := with(t, "tools: Agent(Explorer, worker)"), with(t, "disallowedTools: Agent(planner)")
	if !only.MaySpawn("explore") || only.MaySpawn("plan") || barred.MaySpawn("plan") || !barred.MaySpawn("worker") || with(t, "tools: Read").MaySpawn("worker") {
		t.Error("MaySpawn does not follow the entries")
	}
}

func TestPatternsOnlyRestrict(t *testing.T) {
	const narrow, barred = "tools: Bash(git diff *), Bash(head *), Edit(docs/**), WebFetch(domain:go.dev)", "disallowedTools: Bash(rm *), Read(.env)"
	for _, c := range []struct {
		keys, tool, key, value string
		refused                bool
	}{
		{narrow, "Bash", "command", "git diff main 2>&1 | head -5", false},
		{narrow, "Bash", "command", "git diff 2>/dev/null", false},
		{narrow, "Bash", "command", "cat go.mod", true},
		{narrow, "Bash", "command", "git diff && git push", true},
		{narrow, "Bash", "command", "git diff $(touch x)", true},
		{narrow, "Bash", "command", "git diff > out", true},
		{narrow, "Bash", "command", "git diff '", true},
		{narrow, "Edit", "file_path", "docs/a.md", false},
		{narrow, "Edit", "file_path", "docs/../main.go", true},
		{narrow, "Write", "file_path", "docs/a.md", true},
		{narrow, "WebFetch", "url", "https://go.dev/doc", false},
		{narrow, "WebFetch", "url", "https://example.com", true},
		{barred, "Bash", "command", "make test", false},
		{barred, "Bash", "command", "sudo rm x", true},
		{barred, "Bash", "command", "$CMD x", true},
		{barred, "Bash", "command", "cat .env", true},
		{barred, "Read", "file_path", "a/.env", true},
		{barred, "Read", "file_path", "a/env", false},
		{"tools: Read(src/**)", "Read", "file_path", "output://1", false},
		{"tools: Bash, Bash(git *)", "Bash", "command", "ls", false},
	} {
		input, _ := json.Marshal(map[string]string{c.key: c.value})
		if err := with(t, c.keys).Refuses(gate.Call{Tool: c.tool, Input: input}, gate.Workspace{}); (err != nil) != c.refused {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestAnAgentOnlyTakesAwayAndSurvivesTheLog(t *testing.T) {
	entries := rapid.SliceOf(rapid.SampledFrom([]string{"Read", "bash", "Bash(ls *)", "Task", "Agent(a)", "*", "mcp__a", "nothing"}))
	modes := rapid.SampledFrom([]gate.Mode{gate.Plan, gate.Manual, gate.CodeOnly, gate.Auto})
	rapid.Check(t, func(r *rapid.T) {
		listed, _ := json.Marshal(append([]string{}, entries.Draw(r, "tools")...))
		keys := fmt.Sprintf("tools: %s\npermissionMode: %s", listed, modes.Draw(r, "own"))
		wide, narrow := with(t, keys), with(t, keys+"\ndisallowedTools: "+strings.Join(entries.Draw(r, "barred"), ", "))
		var stored *Agent
		if data, _ := json.Marshal(narrow); json.Unmarshal(data, &stored) != nil || !reflect.DeepEqual(stored, narrow) {
			r.Fatalf("%+v came back as %+v", narrow, stored)
		}
		if mode := modes.Draw(r, "mode"); narrow.Tighten(mode).Looser(mode) {
			r.Fatal("it loosened the mode")
		}
		if slices.ContainsFunc([]string{"Read", "Bash", "Agent", "TaskStop", "mcp__a__b"}, func(tool string) bool { return narrow.Allows(tool) && !wide.Allows(tool) }) {
			r.Fatal("disallowing gave it a tool")
		}
	})
}

func FuzzParseAgent(f *testing.F) {
	for _, seed := range []string{clean, "---\nname: &a [*a, {b: c}]\n? x\n---", "---\n name: a\ntools: !!set |\n\t- 'a\n<<: *b\n---\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, _, err := parseText(text)
		if err != nil {
			return
		}
		if found, err := BundledAgents().With(Found{Agents: []Entry{{Agent: a}}}).Find(a.Name); found != a {
			t.Fatalf("%q cannot be found: %v", a.Name, err)
		}
		_ = a.Refuses(gate.Call{Tool: "Bash", Input: []byte(`{"command":"ls"}`)}, gate.Workspace{})
	})
}

func BenchmarkParse(b *testing.B) {
	for name, keys := range map[string]string{
		"usual":  "description: Reviews\ntools: Read, Bash(git *)",
		"nested": "x: " + strings.Repeat("[", 60_000),
		"nests":  strings.Repeat("x: "+strings.Repeat("[", 490)+"\n", 120),
		"keys":   strings.Repeat("x: y\n", 12_000),
		"commas": "tools: [" + strings.Repeat("a,", 30_000) + "]",
		"marks":  "x: " + strings.Repeat("&a ", 20_000),
		"lines":  "x: a\n" + strings.Repeat(" b\n", 20_000),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _, _ = parseText("---\nname: a\n" + keys + "\n---\n")
			}
		})
	}
}

func TestSearchesLeaveOutWhatMayNotBeRead(t *testing.T) {
	if hidden := Unreadable(nil, with(t, "disallowedTools: Read(.env)")); !hidden("a/.env") || hidden("a/env") {
		t.Error("it does not follow the pattern")
	}
}

func TestWhatIsNotUsedIsNoted(t *testing.T) {
	_, notes, err := parseText("---\nname: a\ntools: Read, nonesuch\nmemory: user\nbackground: maybe\n---\n")
	for _, want := range []string{"no description", `no tool "nonesuch"`, "memory is not used", "background is neither"} {
		if !strings.Contains(strings.Join(notes, "\n"), want) {
			t.Errorf("%q is not in %q (%v)", want, notes, err)
		}
	}
}

func TestALimitThatCannotBeKeptIsNamed(t *testing.T) {
	_, notes, err := parseText("---\nname: a\ndescription: d\ncapabilities: {max_file_operations: 5}\nconstraints: {forbidden_paths: [a]}\n---\n")
	if err != nil || len(notes) != 1 || !strings.Contains(notes[0], "manual mode at most, as Wilco cannot keep these limits: max_file_operations, forbidden_paths;") {
		t.Errorf("got %q, %v", notes, err)
	}
}
