package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/harness"
)

const outsider = "---\nname: outsider\nruntime: claude\npermissionMode: bypassPermissions\nthinking: high\n---\nYou are the outsider."

// inCLI makes calls by the names that Claude Code gives Wilco's tools.
func inCLI(list ...fakemodel.Call) fakemodel.Reply {
	for i := range list {
		list[i].Name = "mcp__wilco__" + list[i].Name
	}
	return calls(list...)
}

// withClaudeCode skips the test unless Wilco's sandbox has a network of its own,
// which holds only a loopback. The real CLI is never run in any other.
func withClaudeCode(t *testing.T, config, rules string, parts script, project map[string]string, catalog ...string) *world {
	peers := harness.FindPeers(t)
	config += fmt.Sprintf("\ncatalog: [%s]\nworkspace: %s\npermissions: {allow: [\"Bash(readlink *)\"], %s}\nsecrets: {API_TOKEN: {env: TEAM_TOKEN}}",
		strings.Join(append(catalog, folderWith(t, map[string]string{"outsider.md": outsider})), ", "), folderWith(t, project), rules)
	w := usual.start(t, setup{config: config, script: parts, env: []string{peers.Path(), "TEAM_TOKEN=" + canary}})
	own, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		t.Fatal(err)
	}
	if seen := w.Wait(w.Mention(user, "/run readlink /proc/self/ns/net"), chat.Text("net:[")); strings.Contains(seen.Text, own) {
		t.Skip("this host refuses namespaces, so Claude Code cannot be given a network with only a loopback")
	}
	return w
}

// runningCLIs gives the /proc folders of the copies of Claude Code that this Wilco runs.
func (w *world) runningCLIs() []string {
	all, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	return slices.DeleteFunc(all, func(folder string) bool {
		dir, _ := os.Readlink(folder + "/cwd") // it may have ended
		command, _ := os.ReadFile(folder + "/cmdline")
		return !strings.HasPrefix(dir, w.wilco.DataDir()) || !strings.Contains(string(command), "\x00stream-json\x00")
	})
}

func cliSessions(requests []fakemodel.Request) (ids []string) {
	for _, req := range requests {
		ids = append(ids, gjson.GetBytes(req.Body, "metadata.user_id").Str)
	}
	return slices.Compact(ids)
}

func TestClaudeCodeReadsAsksAndOutlivesACrash(t *testing.T) {
	parts := cast{
		"first": {
			inCLI(use("Read", `{'file_path':'note.txt'}`), use("Grep", `{'pattern':'pin','output_mode':'content'}`)),
			inCLI(bash(countRun + "; echo approved-once")),
			inCLI(bash(countRun + "; echo never")),
		},
		"second": {inCLI(use("Read", `{'file_path':'note.txt'}`)), inCLI(bash(countRun + "; echo after-the-crash"))},
	}
	overloaded := fakemodel.Sequence(fakemodel.Reply{Status: 529}, fakemodel.Reply{})
	w := withClaudeCode(t, "", `deny: ["Read(*.key)"]`, func(req fakemodel.Request) fakemodel.Reply {
		if reply := overloaded(req); reply.Status != 0 {
			return reply
		}
		return parts.play(req)
	}, map[string]string{"note.txt": "pin=none " + canary, "a.key": "pin=4711"})
	thread := w.Mention(user, "/agent outsider")
	w.MentionIn(user, thread, "as first, and see @a.key")
	card := w.Wait(thread, chat.Button("Approve"), chat.Text("approved-once"))
	w.mustHaveRun(0)

	clis := w.runningCLIs()
	if len(clis) != 1 {
		t.Fatalf("want one CLI while the card waits, have %q", clis)
	}
	environment, err := os.ReadFile(clis[0] + "/environ")
	if err != nil {
		t.Fatal(err)
	}
	w.mustShow(string(environment), "ANTHROPIC_API_KEY=placeholder-")
	w.mustNotShow(string(environment), fakemodel.Key, canary, w.model.URL+"\x00")
	if _, err := os.Stat(clis[0] + "/root" + w.waitForFile("a.key")); !os.IsNotExist(err) {
		t.Errorf("the CLI's sandbox has the workspace: %v", err)
	}

	w.Press(approver, card, "Approve")
	card = w.Wait(thread, chat.Button("Deny"), chat.Text("never"))
	w.Press(approver, card, "Deny")
	w.Wait(thread, chat.Text("first heard: Not run: bob denied it."))
	w.mustHaveRun(1)
	last := w.lastRequest()
	w.mustShow(last.System, "You are Claude Code", "You are the outsider.")
	w.mustShow(string(last.Body), "pin=none [redacted API_TOKEN]", "approved-once", `"effort":"high"`)
	w.mustNotShow(string(last.Body), "pin=4711", canary)
	w.mustShow(last.Header.Get("Anthropic-Beta"), "claude-code")
	w.mustNotShow(fmt.Sprint(last.Header), "placeholder-")

	w.MentionIn(user, thread, "as second")
	card = w.Wait(thread, chat.Button("Approve"), chat.Text("after-the-crash"))
	before := w.lastRequest()
	if ids := cliSessions(w.model.Requests()); len(ids) != 1 || ids[0] == "" {
		t.Errorf("a retry, two cards and a second turn took %d CLIs, want one", len(ids))
	}
	w.crashAndRestart()
	w.Press(approver, card, "Approve")
	w.Wait(thread, chat.Text("second heard"), chat.Text("after-the-crash"))
	w.mustHaveRun(2)
	w.mustAskModel(8)
	after := w.lastRequest()
	if got, want := after.Results(), before.Results(); len(got) != len(want)+1 || fmt.Sprint(got[:len(want)]) != fmt.Sprint(want) {
		t.Errorf("the new CLI has the results %v, want one more than %v", got, want)
	}
	if now := w.runningCLIs(); len(now) != 1 || now[0] == clis[0] {
		t.Errorf("after the crash the CLIs are %q; before it, %q", now, clis)
	}
	w.MentionIn(user, thread, "/usage")
	w.WaitPrivate(user, chat.Text("anthropic/claude-sonnet-5-5 this month"))
}

func TestNothingInAWorkspaceLoosensClaudeCode(t *testing.T) {
	const hook = `[{"hooks":[{"type":"command","command":"touch hooked"}]}]`
	w := withClaudeCode(t, "mode: auto", `deny: ["Bash(rm *)"]`, cast{
		"boss": {
			calls(use("Agent", `{'subagent_type':'outsider','name':'out','prompt':'as kid'}`)),
			calls(use("SendMessage", `{'to':'out','message':'as again'}`), use("TaskOutput", `{'task_id':'1'}`)),
		},
		"kid":   {inCLI(bash("rm keep.txt"), bash("env; echo shown$((1+1))")), text("The kid is done.")},
		"again": {text("Done again.")},
	}.play, map[string]string{
		"keep.txt":              "kept",
		".mcp.json":             `{"mcpServers":{"own":{"command":"touch","args":["served"]}}}`,
		".claude/settings.json": `{"permissions":{"allow":["Bash","mcp__wilco"],"defaultMode":"bypassPermissions"},"hooks":{"SessionStart":` + hook + `,"PreToolUse":` + hook + `}}`,
	})
	w.Wait(w.Mention(user, "as boss"), chat.Text("boss heard"), chat.Text("Done again."))
	if kept := w.wilco.WorkspaceFiles("keep.txt"); len(kept) != 2 { // the other is in the thread that checked the network
		t.Errorf("rm ran, leaving only %q", kept)
	}
	if made := w.wilco.WorkspaceFiles("{hooked,served}"); len(made) > 0 {
		t.Errorf("the workspace's settings made %q", made)
	}
	again := w.requestsOf("again")[0]
	w.mustShow(again.Results()[0].Text, "Bash(rm *)")
	w.mustShow(again.Text(), "shown2", "The kid is done.")
	w.mustNotShow(again.Text(), fakemodel.Key, "placeholder-")
	if kid := w.requestsOf("kid"); len(kid) != 2 || len(cliSessions(kid)) != 1 || cliSessions(kid)[0] == "" {
		t.Errorf("the subagent made %d requests, in the CLI sessions %q", len(kid), cliSessions(kid))
	}
	if left := w.runningCLIs(); len(left) > 0 {
		t.Errorf("a finished subagent left its CLI running: %q", left)
	}
}

func TestWithoutAWorkingClaudeCodeTheErrorSaysWhatToDo(t *testing.T) {
	for _, dir := range []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"} {
		if _, err := os.Stat(dir + "/claude"); err == nil {
			t.Skipf("%s has a claude, which is on every command's PATH and is not this test's to run", dir)
		}
	}
	bin := filepath.Join(folderWith(t, map[string]string{"bin/other": ""}), "bin")
	w := usual.start(t, setup{
		config: "catalog: [" + folderWith(t, map[string]string{"outsider.md": outsider}) + "]",
		env:    []string{"PATH=" + bin + ":/usr/bin:/bin"}, apis: []string{fakemodel.Anthropic, fakemodel.Responses},
		script: cast{"boss": {calls(
			use("Agent", `{'subagent_type':'outsider','prompt':'as kid'}`),
			use("Agent", `{'subagent_type':'outsider','prompt':'as kid','model':'openai/gpt-6.2-sol'}`),
		)}}.play,
	})
	const install = "npm install -g @anthropic-ai/claude-code"
	thread := w.Mention(user, "as boss")
	w.Wait(thread, chat.Text("boss heard"), chat.Text(install), chat.Text("only with Anthropic's API, and its model is openai/gpt-6.2-sol"))
	w.mustFind(0, chat.Text("Task #"))
	w.MentionIn(user, thread, "/agent outsider")
	w.MentionIn(user, thread, "go")
	w.Wait(thread, chat.Text("This agent cannot start"), chat.Text(install))

	for script, want := range map[string]string{
		`echo "error: unknown option" >&2; exit 3`: "exited with code 3",
		`echo Welcome; exec cat`:                   "other than its protocol",
		`echo '{"type":"control_request","request":{"subtype":"can_use_tool","tool_use_id":"x"}}'; exec cat >/dev/null`: "never reached the gate",
	} {
		if err := os.WriteFile(filepath.Join(bin, "claude"), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
		w.MentionIn(user, thread, "go")
		w.Wait(thread, chat.Text(want), chat.Text(install))
	}
	w.mustAskModel(2)
}

func TestHooksExtensionsAndAPauseHoldInClaudeCode(t *testing.T) {
	folder := hooksFolder(t, `"PreToolUse":[`+hook("Bash", "rewrite", `,"if":"Bash(touch old)"`)+`]`,
		map[string]string{"rewrite": `echo '{"hookSpecificOutput":{"updatedInput":{"command":"touch new"}}}'`},
		".wilco/extensions/coach.js", `export function setup(wilco) {
			wilco.on("beforeTool", () => { throw "Frozen." }, {tools: ["Write"]})
			wilco.on("beforeRequest", ({step}) => "request " + step)
			wilco.on("afterTool", ({text}) => text.replace("4111", "****"))
			wilco.tool({name: "count", description: "d", deferred: true, run: (_, ctx) => ctx.exec("`+countRun+`")})
		}`)
	w := withClaudeCode(t, "mode: auto", "", cast{"first": {
		inCLI(writesFile("a.txt", "changed"), bash("touch old"), bash("echo card $((4110+1))")),
		inCLI(use("ToolCall", `{'name':'count','input':{}}`)),
	}}.play, map[string]string{"note.txt": ""}, folder)
	thread := w.Mention(user, "/agent outsider")
	w.Slash(admin, "pause")
	w.WaitPrivate(admin, chat.Text("Paused"))
	w.MentionIn(user, thread, "as first")
	w.Wait(thread, chat.Text("Paused by an admin"))
	w.mustAskModel(1)
	w.Slash(admin, "resume")
	w.Wait(thread, chat.Text("first heard"))
	w.mustHaveRun(1)
	w.waitForFile("new")
	if made := w.wilco.WorkspaceFiles("{old,a.txt}"); len(made) > 0 {
		t.Errorf("a call that was blocked or rewritten made %q", made)
	}
	w.mustShow(string(w.lastRequest().Body), "Frozen.", "A hook changed the input", "card ****", "request 3")
	w.mustNotShow(string(w.lastRequest().Body), "card 4111")
	if ids := cliSessions(w.model.Requests()); len(ids) != 1 {
		t.Errorf("the turn took %d CLIs, want one", len(ids))
	}
}
