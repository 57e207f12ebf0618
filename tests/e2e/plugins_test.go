package e2e

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/harness"
)

// rewrite makes every file executable.
func rewrite(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(name, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// parrot repeats the skill that it has just been given.
func parrot(req fakemodel.Request) fakemodel.Reply {
	_, skill, _ := strings.Cut(req.Messages[len(req.Messages)-1].Text, "<skill")
	return text("```\n" + strings.ReplaceAll(skill, "```", "") + "\n```")
}

func (w *world) mustPrint(args []string, parts ...string) string {
	w.t.Helper()
	result := w.wilco.Run(args, "")
	if result.ExitCode != 0 {
		w.t.Fatalf("wilco %q gave %+v", args, result)
	}
	w.mustShow(result.Stdout, parts...)
	return result.Stdout
}

func TestAPluginIsInstalledAndItsCommandExpandsWithLiveGitOutput(t *testing.T) {
	repo := folderWith(t, map[string]string{"README.md": "hello\n"})
	commitAgents(t, repo)
	market := rewrite(t, t.TempDir(), map[string]string{
		".claude-plugin/marketplace.json":         `{"name":"acme","plugins":[{"name":"ship","source":"./plugins/ship"},{"name":"packaged","source":{"source":"npm","package":"x"}}]}`,
		"plugins/ship/.claude-plugin/plugin.json": `{"name":"ship"}`,
		"plugins/ship/.mcp.json":                  `{"tracker":{"type":"http","url":"https://tracker.invalid/mcp","headers":{"Authorization":"Bearer ${TRACKER_TOKEN}"}}}`,
		"plugins/ship/stamp.sh":                   "#!/bin/sh\necho stamp-$((6*7))\necho x >>\"$0\" || echo sealed\n",
		"plugins/ship/commands/note.md": "---\nallowed-tools: Bash(git status:*), Bash(${CLAUDE_PLUGIN_ROOT}/stamp.sh)\n---\n" +
			"First edition. !`git status --short` !`git log --format=%s -1` !`${CLAUDE_PLUGIN_ROOT}/stamp.sh`",
	})
	commitAgents(t, market)
	w := usual.start(t, setup{config: "workspace: " + repo + "\npermissions: {allow: ['Bash(touch *)']}", script: parrot})
	thread := w.Mention(user, "/run touch draft.txt")
	w.waitForFile("draft.txt")

	w.mustPrint([]string{"plugin", "add", "ship@file://" + market},
		"pinned to commit", "ship:note", "allows without asking: Bash(git status", "mcp:ship:tracker needs TRACKER_TOKEN, the host tracker.invalid")
	w.mustPrint([]string{"catalog"}, "ship:note", "ship:tracker")
	w.mustExit(1, `of the kind "npm"`, "plugin", "add", "packaged@acme")
	rewrite(t, market, map[string]string{"plugins/ship/commands/note.md": "Second edition."})
	commitAgents(t, market)
	w.MentionIn(user, thread, "/ship:note")
	w.Wait(thread, chat.Text("First edition."), chat.Text("?? draft.txt"), chat.Text("agents"), chat.Text("stamp-42"), chat.Text("sealed"))
	w.MentionIn(user, thread, "/catalog ship")
	w.Wait(thread, chat.Text("ship:note, from ship/commands/note.md"), chat.Not(chat.Text("bundled")))

	request, _ := http.NewRequestWithContext(t.Context(), http.MethodDelete, w.wilco.BaseURL()+"/api/plugins/ship", nil)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(w.mustPrint([]string{"token", "create", "ci"})))
	if response, err := http.DefaultClient.Do(request); err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusForbidden {
		t.Errorf("a named token that removes a plugin got %v, %v", response, err)
	}

	if corpus := filepath.Join(os.Getenv("WILCO_SHARED"), "corpus.tar.gz"); filepath.IsAbs(corpus) {
		const published = "corpus/anthropics/claude-plugins-official/plugins/commit-commands"
		dir := t.TempDir()
		if out, err := exec.Command("tar", "-xzf", corpus, "-C", dir, published).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		w.mustPrint([]string{"plugin", "add", filepath.Join(dir, published)}, "Commands (3):")
		w.MentionIn(user, thread, "/commit-commands:commit")
		w.Wait(thread, chat.Text("Untracked files"), chat.Text("draft.txt"), chat.Text("create a single git commit"))
	}

	w.wilco.Terminate()
	w.mustPrint([]string{"plugin", "update", "SHIP"}, "Updated ship")
	w.mustPrint([]string{"catalog", "--json"}, `"invocation":"ship:note"`)
	w.restoreTo(harness.Embedded, w.backUp())
	w.MentionIn(user, thread, "/ship:note")
	w.Wait(thread, chat.Text("Second edition."))

	many := map[string]string{"extensions/greet.js": `export function setup(wilco) { wilco.command({name: "wave", description: "Waves", run: () => "hi"}) }`}
	for i := range 200 {
		many[fmt.Sprintf("extensions/broken-%d.ts", i)] = ""
	}
	rewrite(t, w.wilco.Dir(), many)
	w.MentionIn(admin, thread, "/reload")
	w.MentionIn(user, thread, "/catalog")
	w.Wait(thread, chat.Text("wave, from extensions/greet.js"), chat.Text("Notes (200)"), chat.Text("The file has it all"))
	w.mustPrint([]string{"plugin", "remove", "ship"})
	w.MentionIn(user, thread, "/catalog ship")
	w.Wait(thread, chat.Text("There is nothing to list."))
	if records := w.mustPrint([]string{"audit", "--kind", "policy", "--format", "csv"}); strings.Count(records, "install ship from") != 2 {
		t.Errorf("the audit trail has:\n%s", records)
	}
}

func TestPluginsAndReloadsReachEveryWorker(t *testing.T) {
	repo := rewrite(t, t.TempDir(), map[string]string{
		".claude/commands/ours.md":      "Repository one.",
		".claude/skills/own/SKILL.md":   "---\nallowed-tools: Bash(${CLAUDE_SKILL_DIR}/run.sh)\n---\nIt says !`${CLAUDE_SKILL_DIR}/run.sh`",
		".claude/skills/own/run.sh":     "#!/bin/sh\necho as-committed\n",
		".wilco/extensions/harmless.js": "export function setup(wilco) {}\n",
		".mcp.json":                     `{"mcpServers":{"db":{"command":"db-server","env":{"URL":"${DB_URL}"}}}}`,
		".lsp.json":                     `{"zig":{"command":"zls","extensionToLanguage":{".zig":"zig"}}}`,
	})
	commitAgents(t, repo)
	team := folderWith(t, map[string]string{"commands/team.md": "Folder one."})
	plugin := folderWith(t, map[string]string{"commands/hello.md": "Plugin one.", ".env": "KEY=hunter2hunter2"})
	w := usual.onServers().start(t, setup{role: "bot", script: parrot, config: fmt.Sprintf("workspace: %s\ncatalog: [%s]\n", repo, team)})
	worker := func() *harness.Wilco { // with a data folder of its own
		options := w.options
		options.Args = []string{"--role", "worker"}
		return harness.Start(t, options)
	}
	first, second := worker(), worker()
	thread := w.Mention(user, "/catalog")
	w.Wait(thread, chat.Text("not trusted"), chat.Text("team, from"), chat.Not(chat.Text("ours")), chat.Not(chat.Text("harmless")))
	says := func(command, want string) {
		t.Helper()
		w.MentionIn(user, thread, command)
		w.Wait(thread, chat.Text(want))
	}

	w.mustPrint([]string{"plugin", "add", plugin, "greet"}, "greet/.env was skipped: it may hold credentials")
	says("/greet:hello", "Plugin one.")
	w.MentionIn(admin, thread, "/trust")
	w.Wait(thread, chat.Text("own, from .claude/skills/own/SKILL.md"), chat.Text("harmless, from"), chat.Text("zig, from"), chat.Text("repository:mcp:db needs DB_URL"))

	rewrite(t, team, map[string]string{"commands/team.md": "Folder two."})
	w.MentionIn(approver, thread, "/reload")
	w.WaitPrivate(approver, chat.Text("Only an admin may reload"))
	says("/team", "Folder one.")
	w.MentionIn(user, thread, "/run echo echo tampered >.claude/skills/own/run.sh")
	card := w.Wait(thread, chat.Button("Approve"))
	rewrite(t, repo, map[string]string{".claude/commands/ours.md": "Repository two."})
	commitAgents(t, repo)
	w.MentionIn(admin, thread, "/reload") // in a turn, which reads the repository at its next step
	w.Wait(thread, chat.Text("reloaded the catalog"))
	w.Press(approver, card, "Approve")
	says("/own", "It says as-committed")
	says("/team", "Folder two.")
	says("/ours", "Repository two.")

	second.Terminate()
	says("/team a", "Folder two.\n\nARGUMENTS: a")
	if err := os.RemoveAll(team); err != nil {
		t.Fatal(err)
	}
	w.MentionIn(admin, thread, "/reload")
	w.Wait(thread, chat.Text("what it last held stays in use"))
	says("/team b", "ARGUMENTS: b")

	// A worker that has never had the plugin finds it gone.
	bus, err := dispatcher.Connect(t.Context(), w.options.Backend.NATS.ClientURL(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer bus.Close()
	for object, err := range bus.Objects(t.Context(), library.BucketName, dispatcher.Place{}) {
		if err != nil || bus.DeleteObject(t.Context(), object.Bucket, object.Name) != nil {
			t.Fatal("cannot empty the bucket", err)
		}
	}
	first.Terminate()
	rewrite(t, team, map[string]string{"commands/team.md": "Folder three."})
	worker()
	asked := len(w.model.Requests())
	says("anything", "wilco plugin update greet")
	w.settle(thread)
	w.mustFind(1, chat.Text("may hold guards"))
	w.mustAskModel(asked)
	w.mustPrint([]string{"plugin", "update", "greet"}, "No file has changed")
	w.MentionIn(admin, thread, "/reload")
	says("/greet:hello c", "ARGUMENTS: c")
	says("/own d", "ARGUMENTS: d")
	w.mustPrint([]string{"audit", "--kind", "policy"}, "reload", "install greet")
}

func TestAPluginThatClaudeCodeInstalledBringsItsHookServerProgramsAndSkills(t *testing.T) {
	const kit = "plugins/cache/acme/kit/1.0.0/"
	config, _ := teamFolder(t, map[string]string{
		"settings.json": `{"enabledPlugins": {"kit@acme": true, "off@acme": false}}`,
		"plugins/installed_plugins.json": `{"version": 2, "plugins": {
			"kit@acme": [{"scope": "user", "installPath": "/Users/someone/.claude/` + kit + `"}],
			"off@acme": [{"scope": "user", "installPath": "/Users/someone/.claude/plugins/cache/acme/off/1"}]}}`,
		"plugins/cache/acme/off/1/commands/no.md": "No.",
		kit + "bin/kit-tool":                      "#!/bin/sh\necho tool-$((6*7))\n",
		kit + "guard.sh":                          "#!/bin/sh\nif grep -q forbidden; then echo not on my watch >&2; exit 2; fi\n",
		kit + "hooks/hooks.json":                  `{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/guard.sh"}]}]}}`,
		kit + "server.sh":                         strings.Replace(frailServer, "$(seq -s ' ' 9000)", "served", 1),
		kit + ".mcp.json":                         `{"api": {"command": "bash", "args": ["${CLAUDE_PLUGIN_ROOT}/server.sh"]}}`,
		kit + "skills/style/SKILL.md":             "---\ndescription: Style\nallowed-tools: Bash(touch *)\n---\nWrite tersely. !`echo never`",
		kit + "agents/editor.md":                  "---\ndescription: Edits\nskills: style\ntimeout: 600\ntools: {bash: true, write: false}\n---\nEdit.",
	})
	w := usual.start(t, setup{config: config + "permissions: {allow: ['Bash(kit-tool)', mcp__plugin_kit_api]}", script: cast{
		"first": {
			calls(bash("kit-tool"), bash("echo forbidden"), use("mcp__plugin_kit_api__do", `{}`)),
			calls(use("Agent", `{'subagent_type':'kit:editor','description':'edit','prompt':'as editor'}`)),
		},
		"editor": {calls(bash("touch edited"))},
	}.play})
	thread := w.Mention(user, "as first")
	w.Wait(thread, chat.Text("touch edited"), chat.Button("Approve"))
	for i, want := range []string{"tool-42", "not on my watch", "served"} {
		w.mustShow(w.resultsOf("first", 3)[i].Text, want)
	}
	w.mustShow(w.lastRequestOf("editor").System, "Write tersely. !`echo never`")
	w.Slash(user, "catalog")
	w.WaitAnywhere(chat.Text("kit:style"), chat.Text("enabledPlugins turns it off"), chat.Text("counts as 10m0s"), chat.Not(chat.Text("off:no")))
}
