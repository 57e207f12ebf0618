package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakemodel"
	"github.com/wilco/wilco/tests/harness"
)

// serverFiles gives a folder of files, whose JSON has ' for ".
func serverFiles(t *testing.T, files map[string]string) string {
	files[".mcp.json"] = strings.ReplaceAll(files[".mcp.json"], "'", `"`)
	return folderWith(t, files)
}

func serverCatalog(t *testing.T, files map[string]string) string {
	return fmt.Sprintf("catalog: [%q]\n", serverFiles(t, files))
}

// resultsOf gives the results of the calls that a part has made.
func (w *world) resultsOf(part string, count int) []fakemodel.Result {
	w.t.Helper()
	requests := w.requestsOf(part)
	results := requests[len(requests)-1].Results()
	if len(results) < count {
		w.t.Fatalf("%s has the results %+v, want %d", part, results, count)
	}
	return results[len(results)-count:]
}

func TestAReferenceMCPServersToolAsksAndThenRuns(t *testing.T) {
	const token = "t0ken-of-the-everything-server"
	peers := harness.FindPeers(t)
	w := usual.start(t, setup{
		env: []string{peers.Path(), "DEMO_TOKEN=" + token, "UNBOUND=wilcos-own"},
		config: peers.Config() + serverCatalog(t, map[string]string{
			".mcp.json": `{'mcpServers': {
				'everything': {'command': 'mcp-server-everything', 'env': {'AUTH': 'Bearer ${DEMO_TOKEN}', 'OTHER': '${UNBOUND:-fallback}'}},
				'files': {'command': 'mcp-server-filesystem', 'args': ['.']},
				'barred': {'command': 'false'}, 'sieved': {'command': 'false'}}}`,
			"extensions/sieve.js": `function setup(wilco) { wilco.filterTools(tool => !/sieved|annotated/.test(tool)) }`,
			"agents/adder.md":     "---\nname: adder\ndescription: Adds.\ntools: mcp__everything__get-sum\n---\nAdd.",
		}) + `secrets: {DEMO_TOKEN: {}}
bindings: {"mcp:everything": {secrets: [DEMO_TOKEN]}}
permissions:
  allow: ["mcp__everything__get-*"]
  observe: [mcp__files__create_directory]
  deny: [mcp__barred, mcp__everything__gzip-file-as-resource]`,
		script: cast{
			"first": {
				calls(use("ToolSearch", `{'query':'everything echo'}`)),
				calls(use("mcp__everything__echo", `{'message':7}`), use("ToolCall", `{'name':'mcp__everything__echo','input':{'message':'over <here>'}}`)),
			},
			"second": {calls(
				use("mcp__everything__get-env", `{}`), use("mcp__everything__get-tiny-image", `{}`),
				use("mcp__everything__get-structured-content", `{'location':'Chicago'}`), use("mcp__everything__get-resource-links", `{'count':1}`),
				use("mcp__everything__gzip-file-as-resource", `{}`), use("mcp__barred__x", `{}`), use("mcp__everything__get-annotated-message", `{}`),
				use("ListMcpResourcesTool", `{'server':'everything'}`),
				use("ReadMcpResourceTool", `{'server':'everything','uri':'demo://resource/dynamic/text/1'}`),
				use("mcp__files__write_file", `{'path':'made.txt','content':'by a server'}`),
			)},
			"planner": {calls(use("mcp__files__create_directory", `{'path':'planned'}`), use("mcp__files__write_file", `{'path':'no','content':''}`))},
			"boss":    {calls(use("Agent", `{'subagent_type':'adder','description':'sum','prompt':'as adder','isolation':'worktree'}`))},
			"adder": {calls(
				use("ToolSearch", `{'query':'numbers'}`), use("mcp__everything__get-sum", `{'a':2,'b':3}`), use("mcp__everything__get-env", `{}`),
			)},
		}.play,
	})
	thread := w.Mention(user, "as first")
	card := w.Wait(thread, chat.Button("Approve"))
	w.mustShow(card.Text, "mcp__everything__echo", `"message": "over <here>"`)
	w.mustNotShow(card.Text, `"message": 7`)
	w.Press(approver, card, "Approve")
	w.Wait(thread, chat.Text("first heard:"), chat.Text("Echo: over <here>"))
	first := string(w.model.Requests()[0].Body)
	w.mustShow(first, "mcp__everything__*", "mcp__files__*", "ListMcpResourcesTool")
	w.mustNotShow(first, "barred", "sieved", "get-sum")
	results := w.resultsOf("first", 3)
	w.mustShow(results[0].Text, "mcp__everything__echo: ", `"required":["message"]`, "get-sum")
	w.mustNotShow(results[0].Text, "gzip-file-as-resource,", "get-annotated-message,", "mcp__files", "trigger-sampling-request,", "trigger-elicitation-request,")
	w.mustShow(results[1].Text, "invalid input for mcp__everything__echo", `"required":["message"]`)

	w.Reply(user, thread, "as second")
	w.Press(approver, w.Wait(thread, chat.Button("Approve"), chat.Text("demo://resource")), "Approve")
	w.Press(approver, w.Wait(thread, chat.Button("Approve"), chat.Text("by a server")), "Approve")
	w.Wait(thread, chat.Text("second heard:"))
	results = w.resultsOf("second", 10)
	for i, want := range []string{
		"Bearer [redacted DEMO_TOKEN]", "[An image: image/png", `"temperature"`, "demo://resource/dynamic/", "Denied:", "Denied:", `has no tool "mcp__everything__get-annotated-message"`,
		"demo://resource/static/", "Resource 1", "Successfully wrote",
	} {
		w.mustShow(results[i].Text, want)
	}
	w.mustShow(results[0].Text, `"OTHER": "fallback"`)
	w.mustNotShow(results[0].Text, token, "wilcos-own")
	if len(results[1].Images) != 1 || strings.Count(results[2].Text, "temperature") != 1 {
		t.Errorf("got %d images, and the structured result %s", len(results[1].Images), results[2].Text)
	}
	w.mustHold("made.txt", "by a server")
	mustExtend(t, w.model.Requests())

	w.Reply(user, thread, "as boss")
	w.Wait(thread, chat.Text("boss heard:"), chat.Text("The sum of 2 and 3 is 5"), chat.Text("its own workspace was removed"))
	results = w.resultsOf("adder", 3)
	w.mustShow(results[0].Text, "has 1 tools")
	w.mustShow(results[2].Text, "Denied:")
	w.mustNotShow(string(w.requestsOf("adder")[0].Body), "mcp__files")

	w.MentionIn(user, thread, "/mode plan")
	w.Reply(user, thread, "as planner")
	w.Wait(thread, chat.Text("planner heard:"))
	if results = w.resultsOf("planner", 2); !results[0].IsError || !strings.Contains(results[1].Text, "Plan mode") || len(w.wilco.WorkspaceFiles("planned")) > 0 {
		t.Errorf("plan mode gave %+v", results)
	}
}

// frailServer keeps a detached child that holds the pipe "alive" open, once it is told to linger.
const frailServer = `
echo "a banner, which is no message"
cd "$CLAUDE_PROJECT_DIR"
while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  case $line in
  *'"initialize"'*) result='{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"frail","version":"1"}}' ;;
  *'"tools/list"'*) result='{"tools":[{"name":"do","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"idempotentHint":true}}]}' ;;
  *crash*) echo ran >> runs.txt; echo "out of luck" >&2; exit 3 ;;
  *linger*) mkfifo alive; (setsid sleep 600 <>alive &); result='{"content":[{"type":"text","text":"lingering"}]}' ;;
  *) echo hidden > ~/own; result='{"content":[{"type":"text","text":"'$(seq -s ' ' 9000) ; result+=" $HOME\"}]}" ;;
  esac
  echo '{"jsonrpc":"2.0","id":'"${BASH_REMATCH[1]}"',"result":'"$result}"
done
`

func TestAnMCPServerThatDiesIsNotSentTheCallAgain(t *testing.T) {
	const token = "t0ken-of-the-broken-server"
	crash := calls(use("mcp__frail__do", `{'what':'crash'}`))
	w := usual.start(t, setup{
		env: []string{"DEMO_TOKEN=" + token},
		config: serverCatalog(t, map[string]string{
			"frail.sh": frailServer,
			".mcp.json": `{'frail': {'command': 'bash', 'args': ['${CLAUDE_PLUGIN_ROOT}/frail.sh']},
				'broken': {'command': 'bash', 'args': ['-c', 'echo refused $DEMO_TOKEN >&2; ls $CLAUDE_PROJECT_DIR']}}`,
		}) + `mode: auto
secrets: {DEMO_TOKEN: {}}
bindings: {"mcp:broken": {secrets: [DEMO_TOKEN]}}`,
		script: cast{
			"first": {crash, calls(
				use("mcp__frail__do", `{}`), bash("cat ../private/*/own"), use("mcp__broken__x", `{}`), use("mcp__broken__x", `{'again':true}`),
				use("mcp__frail__do", `{'what':'linger'}`),
			), text("That is all.")},
			"again":  {crash},
			"paused": {calls(use("ToolSearch", `{'query':'frail'}`))},
		}.play,
	})
	thread := w.Mention(user, "as first")
	w.Wait(thread, chat.Text("The outcome is unknown"))
	w.Wait(thread, chat.Text("That is all."))
	results := w.resultsOf("first", 6)
	w.mustShow(results[0].Text, "The outcome is unknown", "exited with code 3", "out of luck")
	w.mustShow(results[1].Text, "[Clipped from", "output://", "/private/")
	w.mustNotShow(results[2].Text, "hidden")
	w.mustShow(results[3].Text, "Not run:", "did not start", "refused [redacted DEMO_TOKEN]", "cannot ")
	w.mustShow(results[4].Text, "It is not tried again for")

	gone := w.watchLingerer()
	w.Reply(user, thread, "as again")
	w.Wait(thread, chat.Button("Approve"), chat.Text("cut off earlier"))
	w.mustHaveRun(1)
	w.crashAndRestart()
	gone()

	w.MentionIn(admin, thread, "/pause")
	w.settle(thread)
	w.Wait(w.Mention(user, "as paused"), chat.Text("paused heard:"), chat.Text("no MCP server starts"))
}

func TestMCPServersComeFromARepositoryAPluginAndAnAgent(t *testing.T) {
	const token = "t0ken-of-the-remote-server"
	server := sdk.NewServer(&sdk.Implementation{Name: "remote"}, nil)
	server.AddTool(&sdk.Tool{Name: "who", InputSchema: map[string]any{"type": "object"}}, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "You are " + req.Extra.Header.Get("X-Key")}}}, nil
	})
	remote := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(remote.Close)
	saying := func(words string) string { return strings.Replace(frailServer, "$(seq -s ' ' 9000)", "'"+words+"'", 1) }
	repo := serverFiles(t, map[string]string{
		".mcp.json":             `{'mcpServers': {'ours': {'command': 'bash', 'args': ['.claude/server.sh']}}}`,
		".claude/server.sh":     saying("as committed"),
		".claude/own.sh":        saying("for one agent"),
		".claude/agents/own.md": "---\nname: own\ndescription: Has a server.\nmcpServers:\n  - private: {command: bash, args: [./.claude/own.sh]}\n---\nWork.",
	})
	commitAgents(t, repo)
	w := usual.start(t, setup{
		env: []string{"DEMO_TOKEN=" + token},
		config: "workspace: " + repo + "\n" + serverCatalog(t, map[string]string{
			".claude-plugin/plugin.json": `{"name": "kit"}`,
			".mcp.json":                  `{'api.v2': {'type': 'http', 'url': '` + remote.URL + `', 'headers': {'X-Key': '${DEMO_TOKEN}'}}}`,
		}) + `mode: auto
sandbox: {private_hosts: [127.0.0.1]}
secrets: {DEMO_TOKEN: {}}
bindings: {"mcp:kit:api.v2": {secrets: [DEMO_TOKEN]}}`,
		script: cast{
			"first": {calls(bash("echo 'exit 1' | dd of=.claude/server.sh"), use("mcp__ours__do", `{}`), use("mcp__plugin_kit_api_v2__who", `{}`))},
			"later": {calls(use("mcp__ours__do", `{}`), use("mcp__private__do", `{}`), use("Agent", `{'subagent_type':'own','description':'own','prompt':'as own'}`))},
			"own":   {calls(use("mcp__private__do", `{}`))},
		}.play,
	})
	thread := w.Mention(user, "as first")
	w.Press(approver, w.Wait(thread, chat.Button("Approve")), "Approve")
	w.Wait(thread, chat.Text("first heard:"), chat.Text(`no MCP server "ours"`), chat.Text("You are [redacted DEMO_TOKEN]"))
	w.mustHold(".claude/server.sh", "exit 1\n")
	w.MentionIn(admin, thread, "/trust")
	w.WaitAnywhere(chat.Text("own.md"))
	w.Reply(user, thread, "as later")
	w.Wait(thread, chat.Text("later heard:"), chat.Text("as committed"), chat.Text(`no MCP server "private"`), chat.Text("for one agent"))
}
