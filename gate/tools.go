package gate

import (
	"maps"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/spelling"
)

// class is how the gate treats a tool.
type class int

const (
	other  class = iota // may do anything
	runs                // takes a shell command
	reads               // reads a path
	edits               // writes a path
	fetch               // takes a URL
	pushes              // publishes commits, so no mode frees it
	inert               // changes nothing, and never asks
	starts              // never asks, since what it starts is gated itself
	looks               // moves about in a browser, within the hosts that are open
	keeps               // changes only notes, which the thread is shown
	debugs              // comes with a Debugging
)

var classes = func() map[string]class {
	all := map[string]class{}
	for c, names := range map[class]string{
		runs:   "Bash Monitor",
		reads:  "Read PostFile Grep Glob LSP lsp_diagnostics LS NotebookRead",
		edits:  "Edit Write MultiEdit NotebookEdit debug_print",
		fetch:  "WebFetch browser_navigate browser_allow_host",
		looks:  "browser_scroll browser_back browser_tabs",
		pushes: "PullRequest",
		debugs: "dap",
		keeps:  "Memory",
		inert: `TodoWrite AskUserQuestion ToolSearch TaskGet TaskList TaskOutput BashOutput CronList
			StructuredOutput browser_read browser_screenshot browser_sign_in Diagnostics ListMcpResourcesTool`,
		starts: "Skill Agent Task Workflow TaskCreate TaskUpdate TaskStop KillShell SendMessage EnterPlanMode ExitPlanMode ask_master PlanWrite PlanTask",
		other:  "WebSearch browser_click browser_type browser_select browser_key PowerShell EnterWorktree ExitWorktree CronCreate CronDelete ReadMcpResourceTool",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = c
		}
	}
	return all
}()

// pathTool names the tool whose rules govern a class's paths.
var pathTool = map[class]string{reads: "Read", edits: "Edit"}

// currentName maps a tool's old spelling to today's.
func currentName(tool string) string {
	if tool == "Task" {
		return "Agent"
	}
	return tool
}

var toolNames = slices.Sorted(maps.Keys(classes))

// Reserves reports whether rules would take a name for that of a built-in or MCP tool.
func Reserves(name string) bool {
	_, known := classes[name]
	return known || strings.HasPrefix(name, "mcp__") || misspelt(name) != ""
}

// misspelt gives the built-in tool that an unknown name was probably meant for.
func misspelt(name string) string {
	if _, known := classes[name]; known || strings.HasPrefix(name, "mcp__") {
		return ""
	}
	if tool, edits := spelling.Nearest(name, toolNames); edits <= min(len(tool)/4, 2) {
		return tool
	}
	return ""
}
