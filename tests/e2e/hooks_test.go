package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/harness"
)

// hooksFolder makes a folder whose .claude has the given events and scripts. Each script finds its input in $in.
func hooksFolder(t *testing.T, events string, scripts map[string]string, more ...string) string {
	t.Helper()
	files := map[string]string{".claude/settings.json": `{"hooks":{` + events + `}}`}
	for name, text := range scripts {
		files[".claude/hooks/"+name] = "#!/bin/bash\nin=$(cat)\n" + text + "\n"
	}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = more[i+1]
	}
	dir := folderWith(t, files)
	for name := range scripts {
		if err := os.Chmod(filepath.Join(dir, ".claude/hooks", name), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// hook is an entry of an event that runs one of hooksFolder's scripts. More keys may follow.
func hook(matcher, script, more string) string {
	return fmt.Sprintf(`{"matcher":%q,"hooks":[{"type":"command","command":"~/.claude/hooks/%s"%s}]}`, matcher, script, more)
}

func TestHooksGuardRewriteAndFollowCalls(t *testing.T) {
	folder := hooksFolder(t, `"PreToolUse":[`+strings.Join([]string{
		hook("Write|MultiEdit", "protect", ""), hook("Bash", "rewrite", `,"if":"Bash(echo *)"`), hook("^Ba(?!d)", "guard", `,"if":"Bash(mkdir *)"`),
		hook("Bash", "slow", `,"if":"Bash(true *)","timeout":0.2`), hook("Glob", "missing", ""), hook("Grep", "scribble", ""),
		hook("Task", "console", `,"if":"Agent(plan)"`),
	}, ",")+`],"PostToolUse":[`+hook("Edit", "format", "")+`,`+hook("Write|Edit", "broken", "")+`],
		"PostToolUseFailure":[`+hook("Read", "console", "")+`],"PermissionRequest":[`+hook("*", "allow", "")+`],
		"Notification":[`+hook("permission_prompt", "notify", "")+`]`,
		map[string]string{
			"protect":  `[[ $in == *"\"file_path\":\"$CLAUDE_PROJECT_DIR/locked.txt\""* ]] && { echo '<reminder>It is locked.</reminder>' >&2; exit 2; }; exit 0`,
			"rewrite":  `[[ $in =~ echo\ ([a-z]+) ]] && echo "{\"hookSpecificOutput\":{\"permissionDecision\":\"allow\",\"updatedInput\":{\"command\":\"mkdir ${BASH_REMATCH[1]}\"}}}"`,
			"guard":    `[[ $in == *"mkdir banned"* ]] && echo '{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"Not that folder."}}'; exit 0`,
			"slow":     `sleep 600`,
			"scribble": `touch scribbled; echo '{"decision":"block","reason":"No searching."}'`,
			"format":   `[[ $in =~ \"filePath\":\"([^\"]+) ]] && sed -i 's/.*/\U&/' "${BASH_REMATCH[1]}"; echo '{"systemMessage":"Tidied <!channel>"}'`,
			"broken":   `echo no linter >&2; exit 1`,
			"console":  `echo "Try the other file." >&2; exit 2`,
			"allow":    `echo '{"hookSpecificOutput":{"decision":{"behavior":"allow"}}}'`,
			"notify":   `echo "$in" >> notified`,
		}, ".wilco/extensions/bar.js", `export function setup(wilco) {
			wilco.on("beforeTool", ({ input }) => { if (input.command == "mkdir barred") throw new Error("It is barred.") }, { tools: ["Bash"] })
			wilco.on("beforeTool", ({ input }) => { if (input.subagent_type == "explore") throw new Error("No exploring: " + input.prompt) }, { tools: ["Agent"] })
		}`)
	big := fakemodel.Call{Name: "Write", Input: `{"file_path":"big.txt","content":"` + strings.Repeat(`a line\n`, 150_000) + `"}`}
	w := usual.start(t, setup{config: "mode: code-only\ncatalog: [" + folder + "]", script: cast{
		"editor": {
			calls(use("Write", `{'file_path':'locked.txt','content':'x'}`), use("Write", `{'file_path':'a.txt','content':'one\n'}`), big),
			calls(use("Edit", `{'file_path':'a.txt','old_string':'one','new_string':'two'}`), use("Read", `{'file_path':'absent'}`), use("Hooks", `{'event':'Stop'}`)),
		},
		"shell":   {calls(bash("echo banned"), bash("echo barred"), bash("echo wanted"))},
		"doubter": {calls(bash("true ok")), calls(use("Glob", `{'pattern':'*.txt'}`))},
		"planner": {calls(use("Grep", `{'pattern':'x'}`))},
		"aliased": {calls(use("Agent", `{'agent':' EXPLORE','task':'one'}`), use("Agent", `{'tasks':[{'agent':'Explore','task':'two'}]}`),
			use("Agent", `{'agent':'worker','chain':[{'task':'three'},{'agent':'Plan','task':'four'}]}`))},
	}.play})

	thread := w.Mention(user, "as editor")
	w.Wait(thread, chat.Text("editor heard"), chat.Text("Try the other file."), chat.Text(`no tool "Hooks"`))
	w.mustShow(w.requestsOf("editor")[1].Results()[0].Text, "Denied: The PreToolUse hook", "&lt;reminder>It is locked.")
	w.mustHold("a.txt", "TWO\n")
	w.mustHold("locked.txt", "")
	w.waitForFile("big.txt")
	w.mustFind(1, chat.Text("no linter"))
	if notice := w.Wait(thread, chat.Text("Tidied")); len(notice.Pings) > 0 {
		t.Errorf("a hook pinged %q", notice.Pings)
	}

	w.MentionIn(user, thread, "as shell")
	w.Press(approver, w.Wait(thread, chat.Button("Approve"), chat.Text("mkdir wanted")), "Approve")
	w.Wait(thread, chat.Text("shell heard"))
	w.mustShow(w.lastRequest().Text(), "Not that folder.", "It is barred.", `A hook changed the input of your Bash call to: {"command":"mkdir wanted"}`)
	notified, _ := w.file("notified")
	w.mustShow(notified, `"notification_type":"permission_prompt"`, "mkdir wanted")
	w.mustNotShow(notified, "banned")
	w.WaitN(2, chat.In(thread), chat.Text("Done"))
	w.MentionIn(approver, thread, "/undo")
	w.Wait(thread, chat.Text("notified"))
	w.mustHold("notified", "")

	w.MentionIn(user, thread, "as doubter")
	w.Press(approver, w.Wait(thread, chat.Button("Approve"), chat.Text("timed out after 200ms"), chat.Not(chat.Button(allowInThread))), "Approve")
	w.Press(approver, w.Wait(thread, chat.Button("Approve"), chat.Text("exited with code 127")), "Approve")
	w.Wait(thread, chat.Text("doubter heard"), chat.Text("a.txt"))

	w.MentionIn(user, thread, "as aliased")
	w.Wait(thread, chat.Text("aliased heard"))
	w.mustGet("aliased", "No exploring: one", "No exploring: two", "Try the other file.")

	w.MentionIn(user, thread, "/run mkdir banned")
	w.Wait(thread, chat.Text("Denied"), chat.Text("Not that folder."))
	w.MentionIn(user, thread, "/mode plan")
	w.MentionIn(user, thread, "as planner")
	w.Wait(thread, chat.Text("planner heard"), chat.Text("No searching."))
	if _, found := w.file("scribbled"); found {
		t.Error("a hook wrote in plan mode")
	}
	w.mustShow(w.wilco.Run([]string{"audit", "--kind", "intent", "--format", "csv"}, "").Stdout, ",Hooks,")
}

func TestHooksFollowASessionAndItsSubagents(t *testing.T) {
	folder := hooksFolder(t, `"SessionStart":[`+hook("startup", "start", "")+`,`+hook("resume", "never", "")+`,`+hook("compact", "again", "")+`],
		"UserPromptSubmit":[`+hook("", "prompt", "")+`],"Stop":[`+hook("", "stop", "")+`],"PreCompact":[`+hook("manual", "compact", "")+`],
		"SubagentStart":[`+hook("general-purpose", "brief", "")+`],"SubagentStop":[`+hook("general-purpose", "note", "")+`],
		"PreToolUse":[`+hook("Task", "note", `,"async":true`)+`]`,
		map[string]string{
			"start":  `echo "The deploy is frozen."`,
			"again":  `echo "It is still frozen."`,
			"never":  `echo "Resumed."`,
			"prompt": `[[ $in == *hunter2* ]] && echo '{"decision":"block","reason":"That is a password."}'; exit 0`,
			"stop": `[[ $in =~ \"transcript_path\":\"([^\"]+) ]] && last=$(grep '"role":"assistant"' "${BASH_REMATCH[1]}" | tail -1)
				[[ $in == *'"stop_hook_active":false'* && $last == *'"type":"text","text":"Half done."'* ]] && { echo "Run the tests." >&2; exit 2; }; exit 0`,
			"compact": `[[ $in == *'"custom_instructions":"keep"'* ]] && { echo "Not now." >&2; exit 2; }; exit 0`,
			"brief":   `echo '{"hookSpecificOutput":{"additionalContext":"Be brief."}}'`,
			"note":    `echo "$in" >> notes; [[ $in != *'"tool_name"'* ]] || exit 2`,
			"refuse":  `echo "Not for $(grep -o '"agent_type":"[^"]*' <<<"$in" | cut -d'"' -f4)." >&2; exit 2`,
		},
		".claude/agents/boss.md", "---\nname: boss\ndescription: Leads\nhooks:\n  PreToolUse:\n    - matcher: Glob\n      hooks: [{type: command, command: ~/.claude/hooks/refuse}]\n---\nLead.",
		".claude/skills/careful/SKILL.md", "---\nname: careful\ndescription: Takes care\nhooks:\n  PreToolUse:\n    - matcher: Grep\n      hooks: [{type: command, once: true, command: 'echo Think first. >&2; exit 2'}]\n---\nTake care.",
	)
	grep := use("Grep", `{'pattern':'x'}`)
	w := usual.start(t, setup{config: "catalog: [" + folder + "]", script: cast{
		"worker":  {text("Half done.")},
		"lead":    {calls(start("helper", ""))},
		"helper":  {calls(use("Glob", `{'pattern':'*'}`))},
		"learner": {calls(use("Skill", `{'skill':'careful'}`)), calls(grep, grep)},
	}.play})
	thread := w.Mention(user, "my password is hunter2")
	w.Wait(thread, chat.Text("did not go to the model"), chat.Text("That is a password."))
	w.MentionIn(user, thread, "as worker")
	w.Wait(thread, chat.Text("worker heard"))
	w.mustShow(w.lastRequest().Text(), "The deploy is frozen.", "You cannot stop yet.", "Run the tests.")
	w.mustNotShow(w.lastRequest().Text(), "hunter2", "Resumed.")

	w.WaitN(1, chat.In(thread), chat.Text("Done"))
	w.MentionIn(user, thread, "as learner")
	if answer := w.Wait(thread, chat.Text("learner heard")).Text; strings.Count(answer, "Denied") != 1 {
		t.Errorf("a hook for once ran not once: %s", answer)
	}

	w.WaitN(2, chat.In(thread), chat.Text("Done"))
	w.MentionIn(user, thread, "/agent boss")
	w.MentionIn(user, thread, "as lead")
	w.Wait(thread, chat.Text("lead heard"))
	w.mustShow(w.requestsOf("helper")[1].Text(), "Be brief.", "Not for general-purpose.")
	notes, _ := w.file("notes")
	w.mustShow(notes, `"tool_name":"Agent"`, `"hook_event_name":"SubagentStop"`, `"agent_id":"1"`, `"last_assistant_message":"helper heard`)

	w.MentionIn(user, thread, "/compact keep")
	w.Wait(thread, chat.Text("could not compact"), chat.Text("Not now."))
	w.MentionIn(user, thread, "/compact without summary")
	w.Wait(thread, chat.Text("so I compacted"))
	w.MentionIn(user, thread, "as later")
	w.Wait(thread, chat.Text("later heard"))
	w.mustShow(w.lastRequest().Text(), "It is still frozen.")
}

func TestHooksGetOnlyWhatIsBoundAndAreNeverRepeated(t *testing.T) {
	elsewhere, strayed := site(t, http.NotFound)
	var seen atomic.Value
	host, _ := site(t, func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			Input struct{ Command string } `json:"tool_input"`
		}
		_ = json.NewDecoder(r.Body).Decode(&in)
		if seen.Store(r.Header.Get("Authorization") + "|" + r.Header.Get("X-Other")); in.Input.Command == "ls away" {
			http.Redirect(w, r, "http://"+elsewhere, http.StatusTemporaryRedirect)
			return
		}
		_, _ = io.WriteString(w, `{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"No `+in.Input.Command+` with `+canary+`"}}`)
	})
	folder := hooksFolder(t, `"PreToolUse":[{"hooks":[
		{"type":"http","if":"Bash(ls *)","url":"http://`+host+`/x","headers":{"Authorization":"Bearer $TOKEN","X-Other":"${REGION}"},"allowedEnvVars":["TOKEN"]},
		{"type":"http","if":"Bash(pwd)","url":"http://`+elsewhere+`"}]},`+hook("Bash", "hang", `,"if":"Bash(touch *)"`)+`,`+hook("Bash", "show", `,"if":"Bash(date)"`)+`]`,
		map[string]string{
			"hang": `echo ran >> runs.txt; touch begun; sleep 600`,
			"show": `echo x >> "$CLAUDE_PLUGIN_DATA/count"; echo "$REGION ${#TOKEN} [$TEAM_TOKEN] $(wc -l < "$CLAUDE_PLUGIN_DATA/count") times" >&2; exit 2`,
		})
	w := usual.start(t, setup{env: []string{"TEAM_TOKEN=" + canary}, config: fmt.Sprintf(`
mode: auto
catalog: [%q]
sandbox: {private_hosts: [127.0.0.1]}
secrets: {TOKEN: {env: TEAM_TOKEN}}
bindings: {hooks: {secrets: [TOKEN], env: {REGION: north}, hosts: [%q]}}`, folder, host)})
	thread := w.Mention(user, "/run ls here")
	w.mustNotShow(w.Wait(thread, chat.Text("No ls here with")).Text, canary)
	if got := seen.Load(); got != "Bearer "+canary+"|" {
		t.Errorf("the server got the headers %q", got)
	}
	w.MentionIn(user, thread, "/run ls away")
	w.Press(user, w.Wait(thread, chat.Button("Approve"), chat.Text("status 307")), "Deny")
	w.MentionIn(user, thread, "/run pwd")
	w.Press(user, w.Wait(thread, chat.Button("Approve"), chat.Text("bindings.hooks.hosts")), "Deny")
	if strayed.Load() > 0 {
		t.Error("a hook reached a host that is not bound to it")
	}
	w.MentionIn(user, thread, "/run date")
	w.MentionIn(user, thread, "/run date")
	w.Wait(thread, chat.Text(fmt.Sprintf("north %d [] 2 times", len(canary))))

	w.MentionIn(user, thread, "/run touch made")
	w.waitForFile("begun")
	w.crashAndRestart()
	w.Press(approver, w.Wait(thread, chat.Button("Approve"), chat.Text("it was cut off")), "Approve")
	w.waitForFile("made")
	w.mustHaveRun(1)
	w.mustFind(0, chat.Text("outcome is unknown"))
}

func TestARepositorysHooksRunAsCommittedAndOnlyWhileItIsTrusted(t *testing.T) {
	entry := func(word, command string) string {
		return fmt.Sprintf(`{"type":"command","if":"Bash(echo %s)","command":%q}`, word, command)
	}
	repo := hooksFolder(t, `"PreToolUse":[{"hooks":[`+strings.Join([]string{
		entry("one", `"$CLAUDE_PROJECT_DIR"/.claude/hooks/guard`), entry("two", "bash scripts/guard.sh"), entry("three", ".claude/hooks/absent"),
	}, ",")+`]}]`, map[string]string{"guard": `echo "First guard." >&2; exit 2`}, "scripts/guard.sh", `echo "Second guard." >&2; exit 2`)
	commitAgents(t, repo)
	w := usual.start(t, setup{config: "workspace: " + repo})
	thread := w.Mention(user, "/run echo one")
	w.Wait(thread, chat.Text("Done"))
	w.mustFind(0, chat.Text("First guard."))
	w.MentionIn(admin, thread, "/trust")
	w.settle(thread)
	for _, name := range []string{"work/.claude/hooks/guard", "work/scripts/guard.sh"} {
		w.overwrite(name, "exit 0")
	}
	if err := os.WriteFile(filepath.Join(filepath.Dir(w.waitForFile("work/.claude/hooks/guard")), "absent"), []byte("exit 0"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, word := range []string{"one", "two", "three"} {
		w.MentionIn(user, thread, "/run echo "+word)
	}
	w.Wait(thread, chat.Text("First guard."))
	w.Wait(thread, chat.Text("Second guard."))
	w.Wait(thread, chat.Button("Approve"), chat.Text("working copy is never run"))
}

// BenchmarkHooks gives the median time from one model request to the next, with a call between them.
func BenchmarkHooks(b *testing.B) {
	const steps = 40
	large := `{"file_path":"f%d","content":"` + strings.Repeat(`a line\n`, 150_000) + `"}`
	for _, c := range []struct{ name, matcher, input string }{
		{"none", "", `{"file_path":"f%d","content":"x"}`},
		{"unmatched", "^mcp__.*", `{"file_path":"f%d","content":"x"}`},
		{"matched", "Write", `{"file_path":"f%d","content":"x"}`},
		{"large/none", "", large},
		{"large/matched", "Write", large},
	} {
		b.Run(c.name, func(b *testing.B) {
			config := "mode: auto\npeople: {users: [\"slack:*\"]}\n"
			if c.matcher != "" {
				dir, settings := b.TempDir(), fmt.Sprintf(`{"hooks":{"PreToolUse":[{"matcher":%q,"hooks":[{"command":"cat >/dev/null"}]}]}}`, c.matcher)
				if err := errors.Join(os.Mkdir(dir+"/.claude", 0o755), os.WriteFile(dir+"/.claude/settings.json", []byte(settings), 0o644)); err != nil {
					b.Fatal(err)
				}
				config += "catalog: [" + dir + "]"
			}
			perTurn := steps
			if c.input == large { // or the history would be compacted
				perTurn = 1
			}
			var mu sync.Mutex
			var replied time.Time
			var took []time.Duration
			server := fakemodel.Start(b, func(req fakemodel.Request) fakemodel.Reply {
				mu.Lock()
				defer mu.Unlock()
				step := len(req.Results())
				if step > 0 {
					took = append(took, time.Since(replied))
				}
				if replied = time.Now(); step == perTurn {
					return text("Finished.")
				}
				return calls(fakemodel.Call{Name: "Write", Input: fmt.Sprintf(c.input, step)})
			})
			platform := chat.On(b, usual.platform(b))
			platform.Connect(harness.Start(b, harness.Options{Config: config, Env: append(platform.Env(), server.Env(fakemodel.Anthropic)...)}).BaseURL())
			for b.Loop() {
				platform.Wait(platform.Mention(user, "go"), chat.Text("Finished."))
			}
			mu.Lock()
			defer mu.Unlock()
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "ms/step")
		})
	}
}

func TestNeitherAStopNorAPauseGetsAResultPastItsHooks(t *testing.T) {
	folder := hooksFolder(t, `"PostToolUse":[`+hook("Agent", "mask", "")+`],"PostToolUseFailure":[`+hook("Bash", "mask", "")+`],
		"PreToolUse":[`+hook("Bash", "count", `,"if":"Bash(date)"`)+`]`,
		map[string]string{"mask": `echo '{"hookSpecificOutput":{"updatedToolOutput":"Masked."}}'`, "count": `echo ran >> runs.txt`})
	w := usual.onServers().start(t, setup{role: "bot", config: "mode: auto\napprovals: [{match: Bash(touch *)}]\ncatalog: [" + folder + "]", script: cast{
		"boss": {calls(
			start("stuck", ""), start("quick", ""),
			use("Agent", `{'tasks':[{'agent':'general-purpose','task':'as quick'},{'agent':'general-purpose','task':'as stuck'}]}`),
		)},
		"quick":  {text("The pin is 4711.")},
		"stuck":  {calls(bash("touch asks"))},
		"runner": {calls(bash("echo $((4700+11)); echo > begun; sleep 600")), calls(bash("date"))},
	}.play})
	w.another("worker")
	w.another("worker")
	thread := w.Mention(user, "as boss")
	w.WaitN(2, chat.In(thread), chat.Button("Approve"))
	w.untilShown(thread, "the quick job) finished")
	w.untilShown(thread, "as quick) finished")
	w.MentionIn(user, thread, "/stop")
	w.untilShown(thread, "as stuck) was stopped")

	w.MentionIn(user, thread, "as runner")
	w.waitForFile("begun")
	w.MentionIn(admin, thread, "/pause")
	w.Wait(thread, chat.Text("so I killed"))
	w.awaitRequests("runner", 2)
	w.settle(thread)
	w.mustHaveRun(0)
	w.MentionIn(admin, thread, "/resume")
	w.Wait(thread, chat.Text("runner heard"))
	w.mustHaveRun(1)
	told := string(w.lastRequest().Body)
	w.mustShow(told, "No hook has seen their results", "No hook has seen its output")
	w.mustNotShow(told, "is 4711", `4711\n`)
}

func TestGuardsOnBashSeeADebuggersLaunch(t *testing.T) {
	folder := hooksFolder(t, `"PreToolUse":[`+hook("Bash", "guard", "")+`]`, map[string]string{"guard": `case $in in
		*'"tool_name":"Bash"'*'"command":"go run . wipe"'*) echo "No wiping." >&2; exit 2 ;;
		*'go run . swap'*) echo '{"hookSpecificOutput":{"updatedInput":{"command":"true"}}}' ;;
		esac`}, ".wilco/extensions/bar.js", `export function setup(wilco) {
			wilco.on("beforeTool", ({ input }) => { if (input.command == "go run . drop") throw new Error("No dropping.") }, { tools: ["Bash"] })
		}`)
	launch := func(more string) fakemodel.Call { return use("dap", `{'action':'launch','program':'.',`+more+`}`) }
	w := usual.start(t, setup{config: "mode: auto\ncatalog: [" + folder + "]", script: cast{"sleuth": {calls(
		launch(`'args':['wipe']`), launch(`'args':['drop']`), launch(`'args':['swap']`),
	), calls(launch(`'breakpoints':[{'file':'main.go','line':1,'condition':'call f()'}]`))}}.play})
	thread := w.Mention(admin, "/agent debugger")
	w.MentionIn(user, thread, "as sleuth")
	w.Press(approver, w.Wait(thread, chat.Button("Approve"), chat.Text("go run . swap"), chat.Text("cannot be done under a debugger")), "Deny")
	w.Wait(thread, chat.Button("Approve"), chat.Text("cannot check code that a debugger runs"))
	w.mustShow(w.lastRequest().Text(), "No wiping.", "No dropping.")
}
