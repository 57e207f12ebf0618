package hooks

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/redact"
)

func about(tool, input string) Subject {
	return Subject{Event: PreToolUse, Name: tool, Call: &gate.Call{Tool: tool, Input: []byte(input)}, Where: func() gate.Workspace { return gate.Workspace{Root: "/w"} }}
}

func TestMatchersAndRules(t *testing.T) {
	bash, write := about("Bash", `{"command":"cd a && FOO=1 git push origin"}`), about("Write", `{"file_path":"src/a.go","content":""}`)
	for _, c := range []struct {
		matcher, rule string
		subject       Subject
		want          bool
	}{
		{"", "", bash, true}, {"*", "", bash, true}, {"Edit | bash", "", bash, true}, {"Edit,Bash", "", bash, true}, {"Bas", "", bash, false},
		{"Bas.", "", bash, true}, {"^(?!Bash)", "", bash, false}, {"^(?!Bash)", "", write, true}, {"(", "", bash, true},
		{"mcp__.*__write", "", about("mcp__fs__write_file", `{}`), true}, {"mcp__fs", "", about("mcp__fs__write_file", `{}`), false},
		{"Task", "", about("Agent", `{}`), true}, {"MultiEdit", "", about("Edit", `{}`), true}, {"Edit", "", about("debug_print", `{}`), true},
		{`^(a|aa)+\1$`, "", about(strings.Repeat("a", 80)+"b", `{}`), true}, // too slow to tell
		{"", "Bash(git push *)", bash, true}, {"", "Bash(git commit *)", bash, false}, {"", "Bash(git push *)", write, false},
		{"", "Bash(git push *)", about("Bash", `{"command":"$PROGRAM push"}`), true}, {"", "Bash(git", bash, true},
		{"", "Write(*.go)", write, true}, {"", "Write(*.ts)", write, false}, {"", "Edit(src/**)", write, true}, {"", "Write(*.go)", bash, false},
		{"", "Task(explore)", about("Agent", `{"subagent_type":"explore"}`), true},
	} {
		handlers := []Handler{{Hook: catalog.Hook{Event: PreToolUse, Matcher: c.matcher, If: c.rule}}}
		if got := len(Select(handlers, c.subject)) == 1; got != c.want {
			t.Errorf("matcher %q, if %q, on %s %s: got %v", c.matcher, c.rule, c.subject.Name, c.subject.Call.Input, got)
		}
	}
}

func TestARepeatedHandlerRunsOnceUnlessItNamesAnotherFile(t *testing.T) {
	from := func(root, command string) Handler {
		return Handler{Hook: catalog.Hook{Origin: catalog.Origin{Root: root}, Event: Stop, Command: command}}
	}
	picked := Select([]Handler{from("/a", "date"), from("/b", "date"), from("/a", ".claude/x"), from("/b", ".claude/x"), from("/b", ".claude/x")}, Subject{Event: Stop})
	if len(picked) != 3 || picked[1].Ref.ID == picked[2].Ref.ID {
		t.Errorf("got %+v", picked)
	}
}

func TestEndings(t *testing.T) {
	specific := func(fields string) string { return `{"hookSpecificOutput":{` + fields + `}}` }
	for _, c := range []struct {
		event          string
		code           int
		stdout, stderr string
		want           Answer
	}{
		{PreToolUse, 0, "fine", "noise", Answer{}},
		{PreToolUse, 0, specific(`"permissionDecision":"allow"`), "", Answer{}},
		{PreToolUse, 2, specific(`"permissionDecision":"allow"`), "no\r\n", Answer{Block: "no"}},
		{PreToolUse, 2, `{"reason":"this"}`, "that", Answer{Block: "this"}},
		{PreToolUse, 0, "\uFEFF\r\n" + specific(`"permissionDecision":"Deny"`), "", Answer{Block: noReason}},
		{PreToolUse, 0, `{"decision":"block","reason":"old"}`, "", Answer{Block: "old"}},
		{PreToolUse, 0, `{"decision":"deny","hookSpecificOutput":{"permissionDecision":"allow"}}`, "", Answer{Block: noReason}},
		{PreToolUse, 0, `{"permissionDecision":"deny","permissionDecisionReason":"misplaced"}`, "", Answer{Block: "misplaced"}},
		{PreToolUse, 0, specific(`"permissionDecision":"defer"`), "", Answer{Ask: noReason}},
		{PreToolUse, 0, specific(`"permissionDecision":"never"`), "", Answer{Failure: `its decision, "never", is not allow, ask or deny.`}},
		{PreToolUse, 0, specific(`"updatedInput":"ls"`), "", Answer{Failure: "its updatedInput is not an object."}},
		{PreToolUse, 0, `{"decision":`, "", Answer{Failure: "it printed broken JSON (unexpected end of JSON input)."}},
		{PreToolUse, 1, `{"decision":"block"}`, "oops", Answer{Block: "oops", Failure: "it exited with code 1: oops"}},
		{PermissionRequest, 2, "", "no", Answer{}},
		{PermissionRequest, 0, specific(`"decision":{"behavior":"deny","message":"no"}`), "", Answer{Block: "no"}},
		{PostToolUse, 0, specific(`"updatedToolOutput":{"stdout":"a","stderr":"b"}`), "", Answer{Output: new("ab")}},
		{PostToolUse, 0, specific(`"updatedMCPToolOutput":[{"type":"text","text":"a"}]`), "", Answer{Output: new("a")}},
		{SessionStart, 0, "facts\n", "", Answer{Context: "facts"}},
		{SessionStart, 2, "facts", "look", Answer{Notice: "look"}},
		{Notification, 2, "", "no", Answer{}},
		{Stop, 0, `{"continue":false,"stopReason":"enough","systemMessage":"hi"}`, "", Answer{Halt: "enough", Notice: "hi"}},
	} {
		got := ending{c.code, []byte(c.stdout), []byte(c.stderr)}.read(c.event)
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s, code %d, %s: %s", c.event, c.code, c.stdout, diff)
		}
	}
}

func TestASecretIsRedactedBeforeATextIsCut(t *testing.T) {
	const secret = "plum-otter-41-velvet"
	a := Answer{Context: strings.Repeat("é", maxTextChars-12) + secret + strings.Repeat("x", 1000)}.tidy(redact.New(map[string]string{"KEY": secret}))
	if strings.Contains(a.Context, "plum") || utf8.RuneCountInString(a.Context) != maxTextChars+1 {
		t.Errorf("it ends in %q", a.Context[len(a.Context)-30:])
	}
}

func TestOnlyTheStrictestAnswerCounts(t *testing.T) {
	a, b := Ref{ID: "a", Name: "a"}, Ref{ID: "b", Name: "b"}
	handlers := []Handler{{Ref: a}, {Ref: b}}
	rounds := Rounds{{{Ref: a, Input: []byte(`{"n":1}`)}, {Ref: b}}}
	if owed := rounds.Owed(handlers); len(owed) != 1 || owed[0].Ref != b {
		t.Errorf("after a's change, %v are owed", owed)
	}
	rounds = append(rounds, []Answer{{Ref: b, Input: []byte(`{"n":2}`)}}, []Answer{{Ref: a, Input: []byte(`{"n":1}`)}})
	if say := rounds.Say(PreToolUse, nil); len(rounds.Owed(handlers)) > 0 || say.Ask != Disagreement || string(say.Input) != `{"n":2}` {
		t.Errorf("hooks that undo each other give %+v", say)
	}
	if say := (Rounds{{{Ref: a, Block: "go on"}, {Ref: b, Halt: "enough"}}}).Say(Stop, nil); say.Block+say.Halt != "" || !strings.Contains(say.Notice, "enough") {
		t.Errorf("continue: false gives %+v", say)
	}
}

func TestAHandlerSeesTheInputThatTheToolWillRead(t *testing.T) {
	for input, want := range map[string]string{
		`{"file_path":"a/../b"}`:                     `{"file_path":"/w/b"}`,
		`{"file_path":"a","content":null}`:           `{"file_path":"/w/a"}`,
		`{"file_path":"output://1","content":"<&>"}`: `{"content":"<&>","file_path":"output://1"}`,
		`{"content":"a \u0026\u0026 \u0072m"}`:       `{"content":"a && rm"}`,
	} {
		if got := string(encode(toolInput("Write", []byte(input), "/w"))); got != want {
			t.Errorf("%s is shown as %s, want %s", input, got, want)
		}
	}
	shown := toolInput("Write", []byte(`{"file_path":"a","content":"é"}`), "/w")
	if same := changedInput("Write", shown, []byte(`{"content": "\u00e9", "file_path": "/w/a"}`), "/w"); same != nil {
		t.Errorf("an echo counts as the change %s", same)
	}
	if got := string(changedInput("Write", shown, []byte(`{"file_path":"/w/b"}`), "/w")); got != `{"file_path":"b"}` {
		t.Errorf("a change is stored as %s", got)
	}
}

func TestATranscriptHasClaudeCodesShapeAndEndsWithTheLatest(t *testing.T) {
	history := []model.Message{
		{Role: model.User, Text: strings.Repeat("old", 100)}, {Role: model.User, Text: strings.Repeat("x", 1000)},
		{Role: model.Assistant, Text: "Looking.", Calls: []model.Call{{ID: "1", Name: "Read", Input: []byte(`{"file_path":"a"}`)}}},
		{Role: model.User, Results: []model.Result{{CallID: "1", Text: "it"}}},
	}
	lines := strings.Split(string(transcript(history, &Input{SessionID: "s", Cwd: "/w"}, 1000)), "\n")
	const lead = `"sessionId":"s","cwd":"/w","isSidechain":false,"message":`
	if diff := cmp.Diff([]string{
		`{"type":"assistant",` + lead + `{"role":"assistant","content":[{"type":"text","text":"Looking."},{"type":"tool_use","id":"1","name":"Read","input":{"file_path":"/w/a"}}]}}`,
		`{"type":"user",` + lead + `{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"it"}]}}`, "",
	}, lines[1:]); diff != "" {
		t.Error(diff)
	}
}

func rootWith(t testing.TB, names ...string) string {
	root := t.TempDir()
	for _, name := range names {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(filepath.Join(root, name), nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestScriptsAreTakenFromTheTrustedCopy(t *testing.T) {
	root := rootWith(t, ".claude/hooks/x.sh", ".claude/hooks/y.py", ".claude/notes.md", "scripts/z.sh")
	const x, y, refused = "'R/.claude/hooks/x.sh'", "'R/.claude/hooks/y.py'", "refused"
	for command, want := range map[string]string{
		`"$CLAUDE_PROJECT_DIR"/.claude/hooks/x.sh a`:           x + " a",
		`"${CLAUDE_PROJECT_DIR:-.}/.claude/hooks/x.sh"`:        x,
		`$(git rev-parse --show-toplevel)/.claude/hooks/x.sh`:  x,
		`A=1 ./.claude//hooks/x.sh | tee -a log > .claude/log`: "A=1 " + x + " | tee -a log > .claude/log",
		`exec -- '/w/.claude/hooks/x.sh'`:                      "exec -- " + x,
		`~/.claude/hooks/x.sh; $HOME/.claude/hooks/x.sh`:       x + "; " + x,
		`uv run --with requests .claude/hooks/y.py`:            "uv run --with requests " + y,
		`S=.claude/hooks/x.sh; sh <$S; sh <.claude/hooks/x.sh`: "S=" + x + "; sh <$S; sh <" + x,
		`echo "$(.claude/hooks/x.sh)"`:                         `echo "$(` + x + `)"`,
		`bash -c '.claude/hooks/x.sh'`:                         `bash -c ''\''R/.claude/hooks/x.sh'\'''`,
		`cd .claude/hooks && python3 y.py`:                     "cd 'R/.claude/hooks' && python3 " + y,
		`cd "$CLAUDE_PROJECT_DIR" && timeout 5 scripts/z.sh`:   `cd "$CLAUDE_PROJECT_DIR" && timeout 5 'R/scripts/z.sh'`,
		`shellcheck scripts/z.sh; cat .claude/notes.md`:        "",
		`npx prettier --write src/a.js; python -m pytest a.py`: "",
		`./node_modules/.bin/eslint . && /usr/bin/true`:        "",
		`.claude/hooks/new.sh`:                                 refused,
		`node tools/check.js`:                                  refused,
		`echo "`:                                               refused,
	} {
		got, err := pin(command, catalog.Origin{Source: catalog.Repository, Root: root}, "/w")
		if got = strings.ReplaceAll(got, root, "R"); err != nil {
			got = refused
		}
		if want == "" && got != command || want != "" && got != want {
			t.Errorf("%s became %s (%v)", command, got, err)
		}
	}
	for _, inside := range []string{"", "/.claude", "/.claude/hooks"} {
		got, err := pin("~/.claude/hooks/x.sh; ./own.sh", catalog.Origin{Source: catalog.Folder, Root: root + inside}, "/w")
		if want := strings.Replace(x, "R", root, 1) + "; ./own.sh"; got != want {
			t.Errorf("with the root at %q, got %s (%v)", inside, got, err)
		}
	}
}

func TestAPluginsCommandGetsItsRootAndOptions(t *testing.T) {
	h := Handler{Hook: catalog.Hook{
		Origin: catalog.Origin{Plugin: "p", Root: "/p"}, Options: map[string]string{"level": "low", "tone": "dry"},
		Command: "${CLAUDE_PLUGIN_ROOT}/x", Args: []string{"${user_config.level} ${user_config.tone}; $HOME"},
	}}
	grant := h.grant(binding.Place{Bindings: map[string]binding.Binding{"hooks:p": {Env: map[string]string{"LEVEL": "high"}}}})
	if got, err := h.script(grant, "/w"); got != `exec -- '/p/x' 'high dry; $HOME'` {
		t.Errorf("got %s (%v)", got, err)
	}
	h.Args = []string{"${TOKEN}"}
	if _, err := h.script(grant, "/w"); err == nil || !strings.Contains(err.Error(), "bindings.hooks:p") {
		t.Errorf("an unbound variable gives %v", err)
	}
}

func FuzzHandlers(f *testing.F) {
	f.Add(`{"hookSpecificOutput":{"updatedInput":{"file_path":"a"},"updatedToolOutput":{"content":[]}}}`, `cd a; sh -c "$HOME/.claude/hooks/x.sh" <x`)
	origin := catalog.Origin{Source: catalog.Repository, Root: rootWith(f, ".claude/hooks/x.sh")}
	f.Fuzz(func(t *testing.T, stdout, command string) {
		for _, event := range []string{PreToolUse, PostToolUse, SessionStart} {
			a := ending{stdout: []byte(stdout)}.read(event).tidy(nil)
			if a.Input != nil {
				a.Input = changedInput("Write", nil, a.Input, "/w")
			}
			if !json.Valid(encode(a)) || !utf8.ValidString(a.Context) {
				t.Errorf("%+v cannot be stored", a)
			}
		}
		if pinned, err := pin(command, origin, "/w"); err == nil && pinned != command && !strings.Contains(pinned, origin.Root) {
			t.Errorf("%q became %q", command, pinned)
		}
	})
}
