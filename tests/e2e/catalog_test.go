package e2e

import (
	"testing"

	"github.com/wilco/wilco/tests/chat"
)

func TestAPluginsNamesWorkWhereverNamesAreUsed(t *testing.T) {
	folder := folderWith(t, map[string]string{
		".claude-plugin/plugin.json": `{"name": "kit"}`, "rules.txt": "Mind the gap.", "commands/go.md": "Go.", "skills/a/notes.md": "",
		"agents/lint.md": "---\ndescription: Lints\ntools: Read\n---\nFollow ${CLAUDE_PLUGIN_ROOT}/rules.txt", "agents/ship.md": "Ship.",
		"workflows/look.js": metaLine + "return 6*7", "workflows/wipe.js": "export const meta = {name: 'erase', description: 'd'}",
	})
	w := usual.start(t, setup{config: "mode: auto\npermissions: {deny: ['Agent(kit:ship)', 'Workflow(kit:erase)']}\ncatalog: [" + folder + "]", script: cast{
		"boss":   {calls(use("Agent", `{'subagent_type':'kit:lint','description':'d','prompt':'as reader'}`))},
		"reader": {calls(use("Read", `{'file_path':'`+folder+`/rules.txt'}`))},
		"sly":    {calls(use("Agent", `{'subagent_type':'Ship','description':'d','prompt':'go'}`))},
		"saved":  {calls(use("Workflow", `{'name':'kit:survey','run_in_background':false}`))},
		"wiper":  {calls(use("Workflow", `{'name':'KIT:wipe'}`))},
	}.play})
	thread := w.Mention(user, "as boss")
	w.Wait(thread, chat.Text("boss heard"), chat.Text("Mind the gap."))
	w.mustShow(w.requestsOf("reader")[0].System, "Follow "+folder+"/rules.txt")
	for _, step := range [][2]string{{"sly", "Agent(kit:ship)"}, {"saved", "It returned: 42"}, {"wiper", "Workflow(kit:erase)"}} {
		w.Reply(user, thread, "as "+step[0])
		w.Wait(thread, chat.Text(step[0]+" heard"), chat.Text(step[1]))
	}
	w.MentionIn(user, thread, "/agent kit:lint")
	w.Wait(thread, chat.Text("agent to kit:lint"))

	listed := w.wilco.Run([]string{"catalog", "--json"}, "")
	w.mustShow(listed.Stdout, `/commands/go.md","kind":"command","name":"go","model":"","tools":null,"invocation":"kit:go"}`)
	w.mustShow(listed.Stderr, "workflow\tkit:look", "notes.md was skipped")
}
