package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/wilco/wilco/tests/chat"
)

func exampleExtension(t *testing.T, name string) string {
	t.Helper()
	script, err := os.ReadFile(filepath.Join("..", "..", "examples", "extensions", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(script)
}

// mustGet checks the results that a part's last request carried, in order.
func (w *world) mustGet(part string, wants ...string) {
	w.t.Helper()
	results := w.lastRequestOf(part).Last().Results
	if len(results) != len(wants) {
		w.t.Fatalf("%s got %+v, want %q", part, results, wants)
	}
	for i, want := range wants {
		w.mustShow(results[i].Text, want)
	}
}

func TestAnExtensionBlocksAnEditAndBothExamplesWork(t *testing.T) {
	repo := folderWith(t, map[string]string{"prod.tfvars": "size = 1\n", ".wilco/extensions/standup.js": exampleExtension(t, "standup.js")})
	commitAgents(t, repo)
	config, _ := teamFolder(t, map[string]string{
		"extensions/protect.js": exampleExtension(t, "protect.js"),
		"extensions/standup.js": `function setup(wilco) { wilco.command({name: "standup", run: () => "the weaker one"}) }`,
	})
	w := usual.start(t, setup{config: config + "mode: auto\nworkspace: " + repo, script: cast{
		"editor": {calls(use("Edit", `{'file_path':'prod.tfvars','old_string':'1','new_string':'9'}`), writesFile("go.lock", "changed"))},
		"sloppy": {calls(
			use("Write", `{'File_Path':'prod.tfvars','content':'9'}`), use("Write", `{'file_path':'prod.tfvars','file_path':null,'content':'9'}`),
			use("Agent", `{'tasks':[{'AGENT':'Explore','task':'look'}]}`),
		)},
		"boss":     {calls(writesFile("go.lock", "changed"), start("kid", ""))},
		"kid":      {calls(writesFile("new.lock", "changed"))},
		"stranger": {calls(writesFile("new.lock", "changed"), bash("echo 9 >prod.tfvars"))},
		"reader":   {calls(use("recent_commits", `{'days':'1; rm x'}`), use("Agent", `{'subagent_type':'release-notes','prompt':'as writer'}`))},
		"writer":   {calls(use("recent_commits", `{'days':2}`), bash("ls"))},
	}.play})
	thread := w.Mention(user, "as editor")
	w.Wait(thread, chat.Text("protect: Refused to change prod.tfvars."))
	w.Wait(thread, chat.Text("editor heard"))
	w.mustGet("editor", "Denied: The extension protect says: prod.tfvars is protected.", "go.lock")
	// A guard cannot be shown one input while the tool reads another.
	w.MentionIn(user, thread, "as sloppy")
	w.Wait(thread, chat.Text("sloppy heard"))
	w.mustGet("sloppy", `"File_Path" is repeated or in the wrong letter case`, `"file_path" is repeated`, `"AGENT" is repeated`)
	w.mustHold("work/prod.tfvars", "size = 1\n")
	w.mustHold("work/go.lock", "changed")
	w.mustShow(w.lastRequest().System, "Never change .env")

	// What a thread keeps holds for its children, and for no other thread.
	w.MentionIn(user, thread, "/protect *.lock")
	w.Wait(thread, chat.Text("Protected:"), chat.Text("*.lock"))
	w.MentionIn(user, thread, "as boss")
	w.Wait(thread, chat.Text("boss heard"))
	w.mustGet("boss", "go.lock is protected", "new.lock is protected")
	other := w.Mention(user, "as stranger")
	w.Wait(other, chat.Button("Approve"), chat.Text("mentions prod.tfvars"))
	w.mustHold("work/new.lock", "changed")

	w.MentionIn(user, thread, "/standup")
	w.Wait(thread, chat.Text("the weaker one"))
	w.MentionIn(admin, thread, "/trust")
	w.MentionIn(user, thread, "/standup 3")
	w.Wait(thread, chat.Text("t: agents"))
	w.MentionIn(user, thread, "/standup soon")
	w.Wait(thread, chat.Text("Give a number of days"))
	w.MentionIn(user, thread, "as reader")
	w.Wait(thread, chat.Text("reader heard"))
	w.mustGet("reader", "does not fit the tool's schema", "t: agents")
	w.mustGet("writer", "t: agents", "may use Bash only as in")
}

func TestAnExtensionsCommandAsksSurvivesACrashAndRunsOnce(t *testing.T) {
	host, _ := site(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"up":true}`) })
	config, _ := teamFolder(t, map[string]string{
		"extensions/ship.js": `export default function (wilco) {
			wilco.tool({name: "ship", description: "Ships", async run(_, ctx) {
				ctx.state.set("n", (ctx.state.get("n") ?? 0) + 1)
				ctx.notify("shipping")
				const {output} = await ctx.exec("` + countRun + `; echo ok # " + Math.random() + " " + Date.now())
				const refused = await ctx.call("Agent", {prompt: "p"}).catch((e) => e.message)
				await ctx.exec("touch second").catch((e) => ctx.notify(e.message))
				return {output, n: ctx.state.get("n"), refused}
			}})
			for (const name of ["wipe", "risky"]) wilco.tool({name, description: "d", run: () => "it ran"})
			wilco.on("beforeTool", ({input}) => ({input: {command: input.command.replace("echo ok", "echo seen")}}), {tools: ["Bash"]})
			wilco.on("close", ({outcome}, ctx) => ctx.notify("closed " + outcome + " " + ctx.state.get("n")))
		}`,
		"extensions/web.js": `function setup(wilco) {
			wilco.tool({name: "WebFetch", description: "Ours", run: async ({url}, ctx) => "up: " + JSON.parse((await ctx.fetch(url)).text).up})
		}`,
	})
	rules := "permissions: {deny: [wipe], ask: [risky], allow: ['WebFetch(domain:127.0.0.1)']}\nsandbox: {private_hosts: [127.0.0.1]}"
	w := usual.start(t, setup{config: config + rules, script: cast{
		"shipper": {calls(use("ship", `{}`), use("wipe", `{}`), use("WebFetch", fmt.Sprintf(`{'url':'http://%s/'}`, host)), use("WebSearch", `{'query':'q'}`))},
		"gambler": {calls(use("risky", `{}`))},
	}.play})
	thread := w.Mention(user, "as shipper")
	card := w.Wait(thread, chat.Button("Approve"))
	w.mustShow(card.Text, "the extension ship", countRun+"; echo seen")
	w.Press(approver, card, "Approve")
	card = w.Wait(thread, chat.Button("Approve"), chat.Text("touch second"))
	w.crashAndRestart()
	w.Press(approver, card, "Deny")
	w.Wait(thread, chat.Text("ship: closed done 1"))
	w.mustGet("shipper", `{"output":"seen`, "rule wipe denies", "up: true", "switched off or replaced")
	w.mustGet("shipper", `"n":1,"refused":"An extension cannot call Agent`, "", "", "")
	w.mustHaveRun(1)
	w.mustFind(1, chat.Text("ship: shipping"))
	w.mustFind(1, chat.Text("ship: Not run: bob denied it"))

	w.MentionIn(user, thread, "as gambler")
	w.Wait(thread, chat.Button("Approve"), chat.Text("rule risky requires approval"))
	w.MentionIn(user, thread, "/stop")
	w.Wait(thread, chat.Text("ship: closed stopped 1"))
}

func TestAnExtensionsHooksShapeATurnAndARunawayOneAsks(t *testing.T) {
	config, _ := teamFolder(t, map[string]string{"extensions/coach.js": `export function setup(wilco) {
		wilco.filterTools((tool) => tool !== "Grep")
		wilco.on("beforeRun", ({text}) => { if (text.includes("password")) throw "No passwords."; return "on a Friday" })
		wilco.on("beforeRequest", ({step}) => "request " + step)
		wilco.on("afterReply", ({tools}) => "you called " + tools)
		wilco.on("toolError", ({text}) => text + " (see the runbook)")
		wilco.on("afterTool", ({text}) => text.replace("4111", "****"), {tools: ["Bash"]})
		wilco.on("afterTool", (event) => event.no.such, {tools: ["Glob"]})
		wilco.on("afterRun", (_, ctx) => { if (!ctx.state.get("told")) { ctx.state.set("told", true); throw "Say please." } })
		wilco.on("beforeTool", () => {
			for (;;) Math.random() }, {tools: ["Write"]})
	}`})
	w := usual.start(t, setup{config: config + "mode: auto", script: cast{
		"pupil":  {calls(bash("echo $((4110+1)); exit 3"), use("Grep", `{'pattern':'a'}`), use("Glob", `{'pattern':'*'}`)), text("So there.")},
		"looper": {calls(writesFile("a.txt", "changed"))},
	}.play})
	stuck := w.Mention(user, "as looper")
	thread := w.Mention(user, "as pupil")
	w.Wait(thread, chat.Text("pupil heard"))
	requests := w.requestsOf("pupil")
	if slices.Contains(requests[0].Tools, "Grep") || !slices.Contains(requests[0].Tools, "Glob") {
		t.Errorf("the model was offered %v", requests[0].Tools)
	}
	w.mustShow(requests[0].Last().Text, "on a Friday", "request 1")
	w.mustShow(requests[1].Last().Text, "you called Bash,Grep,Glob", "request 2")
	for i, want := range []string{"****\n[Exit code 3] (see the runbook)", "has taken the tool Grep away", "its result is left out. The extension coach failed: coach.js:8: TypeError"} {
		w.mustShow(requests[1].Last().Results[i].Text, want)
	}
	w.mustShow(requests[2].Last().Text, "The extension coach says: Say please.")
	w.MentionIn(user, thread, "my password is hunter2")
	w.Wait(thread, chat.Text("did not go to the model"), chat.Text("No passwords."))

	w.Wait(stuck, chat.Button("Approve"), chat.Text("coach.js:11: it computed for over 2s"))
	if _, written := w.file("a.txt"); written {
		t.Error("a call that its guard never judged was run")
	}
}

func TestExtensionsAreSwitchedAndReloadedAcrossWorkersAndAChildKeepsItsGuards(t *testing.T) {
	const guard = `function setup(wilco) { wilco.on("beforeTool", () => { throw "Frozen." }, {tools: ["Write"]}) }`
	const extra = `export const enabled = false
		export function setup(wilco) {
			wilco.instructions("Be %s.")
			wilco.command({name: "status", run() {}})
			wilco.command({name: "again", role: "approver", run: (_, ctx) => ctx.reload()})
		}`
	config, dir := teamFolder(t, map[string]string{"extensions/guard.js": guard, "extensions/extra.js": fmt.Sprintf(extra, "brief")})
	rewrite := func(name, script string) {
		if err := os.WriteFile(filepath.Join(dir, "extensions", name), []byte(script), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	w := usual.onServers().start(t, setup{role: "bot", config: config, script: cast{
		"boss": {calls(start("kid", "")), calls(start("second", ""), runs("return await agent('as second')", "").Calls[0])},
		"kid":  {calls(bash("touch first"), writesFile("a.txt", "changed"))},
		"free": {calls(start("third", ""), use("WebFetch", `{'url':'http://127.0.0.1/'}`))},
	}.play})
	first := w.another("worker")
	w.another("worker")
	desk := w.Mention(user, "/extensions")
	w.Wait(desk, chat.Text("is off, as it ships"), chat.Text("is on: hook beforeTool"), chat.Text("web (bundled) is on"))
	w.MentionIn(approver, desk, "/extensions on extra")
	w.WaitPrivate(approver, chat.Text("Only an admin"))
	w.Slash(admin, "on Extra")
	w.WaitAnywhere(chat.Text("is on: command again; instructions; its command status is left out"))

	thread := w.Mention(user, "as boss, ultracode")
	card := w.Wait(thread, chat.Button("Approve"))
	rewrite("guard.js", "\n"+guard+"}")
	rewrite("extra.js", fmt.Sprintf(extra, "kind"))
	w.MentionIn(admin, desk, "/reload")
	w.Wait(desk, chat.Text("reloaded"), chat.Text("guard.js:2: SyntaxError"))
	w.MentionIn(user, desk, "/catalog guard")
	w.Wait(desk, chat.Text("broken"), chat.Text("guard.js:2: SyntaxError"))
	w.Press(approver, card, "Approve")
	w.Wait(thread, chat.Text("boss heard"), chat.Text("cannot work without the extension guard"), chat.Text("guard.js:2"))
	w.Wait(thread, chat.Text("boss heard"), chat.Text("0 of 1 agents finished"))
	w.mustShow(w.requestsOf("boss")[2].System, "Be brief.") // the turn keeps its prefix
	if _, ran := w.file("first"); ran || len(w.requestsOf("kid")) != 1 || len(w.requestsOf("second")) != 0 {
		t.Errorf("a child worked without its parent's guard\n%s", w.Transcript())
	}
	w.mustShow(w.wilco.Run([]string{"catalog", dir}, "").Stderr, "guard.js:2: SyntaxError")

	w.MentionIn(admin, desk, "/extensions off web")
	w.Wait(desk, chat.Text("web (bundled) is off"))
	first.Terminate()
	w.MentionIn(user, thread, "as free")
	w.Wait(thread, chat.Text("free heard"))
	w.mustGet("free", "third heard", "switched off or replaced")
	w.mustShow(string(w.lastRequestOf("free").Body), "Be kind.", "as boss")
	w.mustNotShow(string(w.requestsOf("free")[0].Body), "WebFetch")

	w.MentionIn(user, desk, "/again")
	w.Wait(desk, chat.Text("is only for an approver"))
	rewrite("guard.js", guard)
	w.MentionIn(approver, desk, "/again")
	w.MentionIn(approver, desk, "/again")
	w.Wait(desk, chat.Text("only once a minute"))
	w.Slash(user, "extensions")
	w.WaitPrivate(user, chat.Text("is on: hook beforeTool"), chat.Text("web (bundled) is off"))
	w.Slash(user, "on call today?")
	w.WaitAnywhere(chat.Text("heard: on call today?"))
}

func TestAnExtensionsToolNeedsItsQuorumAndIsCutOffSafely(t *testing.T) {
	const deploy = `function setup(wilco) {
		wilco.tool({name: "deploy", description: "d", async run(_, ctx) {
			await ctx.exec("touch %s")
			await ctx.exec("` + lingering + `")
			await ctx.exec("touch after")
		}})
	}`
	config, dir := teamFolder(t, map[string]string{
		"extensions/deploy.js": fmt.Sprintf(deploy, "old"),
		"extensions/Browser.js": `function setup(wilco) {
			wilco.command({name: "browser", run: (args) => "our own " + args})
			wilco.tool({name: "browser_read", description: "d", run: (_, ctx) => ctx.exec("touch read")})
		}`,
	})
	w := usual.start(t, setup{config: config + "mode: auto\napprovals: [{match: deploy, quorum: 2}]", script: cast{
		"shipper": {calls(use("deploy", `{}`))},
		"planner": {calls(use("browser_read", `{}`), use("browser_tabs", `{}`))},
	}.play})
	thread := w.Mention(user, "as shipper")
	first := w.Wait(thread, chat.Button("Approve"), chat.Text("deploy"))
	w.Press(approver, first, "Approve")
	w.Wait(thread, chat.Same(first), chat.Button("Approve"), chat.Text("1 so far: bob"))

	// An approval is of the file as it was.
	if err := os.WriteFile(filepath.Join(dir, "extensions", "deploy.js"), fmt.Appendf(nil, deploy, "new"), 0o644); err != nil {
		t.Fatal(err)
	}
	desk := w.Mention(admin, "/reload")
	w.Wait(desk, chat.Text("reloaded"))
	w.Press(admin, first, "Approve")
	second := w.Wait(thread, chat.Button("Approve"), chat.Text("changed after it was approved"))
	w.mustHaveRun(0)
	w.Press(approver, second, "Approve")
	w.Press(admin, second, "Approve")
	gone := w.watchLingerer()
	w.crashAndRestart()
	gone()
	w.Wait(thread, chat.Text("shipper heard"))
	w.mustShow(w.lastRequestOf("shipper").Last().Results[0].Text, "The outcome is unknown", "What it had run by then stands", "touch new")
	w.mustHaveRun(1)

	// What takes the browser's place has its names, and none of its freedom.
	w.MentionIn(user, desk, "/browser launch")
	w.Wait(desk, chat.Text("our own launch"))
	w.MentionIn(user, desk, "/mode plan")
	w.MentionIn(user, desk, "as planner")
	w.Wait(desk, chat.Text("planner heard"))
	w.mustGet("planner", "Plan mode only reads", "switched off or replaced")
	if made := w.wilco.WorkspaceFiles("{old,after,read}"); len(made) > 0 {
		t.Errorf("a call that should not have run made %q", made)
	}
}
