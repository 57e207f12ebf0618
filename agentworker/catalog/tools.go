package catalog

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/clip"
)

const (
	agentTool = "Agent"
	everyTool = "*"
	maxTools  = 1000
)

// toolNames maps each spelling, folded, to Wilco's own.
var toolNames = func() map[string]string {
	names := map[string]string{"all": everyTool}
	for line := range strings.SplitSeq(`Read NotebookRead,Write,Edit MultiEdit,Glob find ls,Grep,Bash,PostFile,PullRequest,NotebookEdit,
		WebFetch fetch_content,WebSearch,TodoWrite,AskUserQuestion,ToolSearch,Skill,Workflow,lsp_diagnostics LSP,dap,
		Agent Task subagent explore,TaskOutput BashOutput,TaskStop KillShell KillBash,SendMessage,ask_master,
		browser_navigate,browser_allow_host,browser_read,browser_screenshot,browser_click,browser_type,
		browser_select,browser_key,browser_scroll,browser_back,browser_tabs,browser_sign_in,
		PlanWrite,PlanTask,Memory,ListMcpResourcesTool,ReadMcpResourceTool,debug_print`, ",") {
		spellings := strings.Fields(line)
		for _, spelling := range spellings {
			names[fold(spelling)] = spellings[0]
		}
	}
	return names
}()

// IsTool reports whether a name is some spelling of one of Wilco's tools.
func IsTool(name string) bool { return toolNames[fold(name)] != "" }

// companions come with any of the tools that they serve.
var companions = map[string][]string{"TaskOutput": {agentTool, "Bash"}, "TaskStop": {agentTool, "Bash"}, "SendMessage": {agentTool}}

// toolKeys takes in the key that skills have, which people also write in agents.
var toolKeys = []string{"tools", "allowed-tools"}

// readTools leaves out the entries that only a deny rule could be, such as Write(docs/**), which gives the agent less.
func (a *Agent) readTools(d Document) (notes []string, err error) {
	if a.Disallowed, err = disallowedIn(d); err != nil {
		return nil, err
	}
	keys := slices.Concat(toolKeys, d.keysLike(toolsKey))
	if f := d.Field(keys...); f.Nested && !f.Repeated {
		notes, err = a.readNestedTools(f)
	} else {
		a.Tools, err = toolList(d, keys...)
	}
	a.Tools = slices.DeleteFunc(a.Tools, func(entry string) bool {
		problem := gate.CheckRule(gate.Allow, entry)
		if problem == nil || !strings.Contains(entry, "(") {
			return false
		}
		notes = append(notes, "tools gives nothing by "+clip.Fit(problem.Error(), 300))
		return true
	})
	return notes, err
}

// disallowedIn pools disallowedTools and the keys that mean the same.
func disallowedIn(d Document) (all []string, err error) {
	for _, key := range d.keysLike(disallowedKey) {
		entries, err := toolList(d, key)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

func toolList(d Document, keys ...string) ([]string, error) {
	field, err := single(d, keys...)
	words := field.Words()
	if words == nil || err != nil {
		return nil, err
	}
	return toolEntries(keys[0], words)
}

// toolEntries checks the words under a key, and gives them Wilco's spelling.
func toolEntries(key string, words []string) ([]string, error) {
	if len(words) > maxTools {
		return nil, fmt.Errorf("%s has over %d entries; name a whole server, as in mcp__github", key, maxTools)
	}
	entries, seen := []string{}, map[string]bool{}
	for _, word := range words {
		if len(word) > 1 && word[0] == '*' {
			return nil, fmt.Errorf("%s: %.40q is not a tool; write each tool's name", key, word)
		} else if inner, ok := strings.CutSuffix(word, ":"); ok && (IsTool(inner) || denying.MatchString(fold(inner))) {
			return nil, fmt.Errorf("%s holds keys of its own, but is not valid YAML; give it a list of names", key)
		}
		entry := ownSpelling(word)
		if name, _ := split(entry); entry != name {
			if err := gate.CheckRule(gate.Deny, entry); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
		}
		if !seen[entry] {
			entries, seen[entry] = append(entries, entry), true
		}
	}
	return entries, nil
}

func ownSpelling(entry string) string {
	name, pattern, narrowed := strings.Cut(entry, "(")
	if rest, ok := strings.CutPrefix(name, "mcp:"); ok {
		name = "mcp__" + strings.Replace(rest, "/", "__", 1)
	}
	if name = cmp.Or(toolNames[fold(name)], name); !narrowed || strings.TrimSpace(pattern) == "*)" {
		return name
	}
	return name + "(" + pattern
}

// split gives an entry's tool, and what is in its parentheses.
func split(entry string) (name, pattern string) {
	name, pattern, _ = strings.Cut(entry, "(")
	return name, strings.TrimSpace(strings.TrimSuffix(pattern, ")"))
}

func unknownTools(lists ...[]string) (notes []string) {
	for _, entry := range slices.Concat(lists...) {
		if name, _ := split(entry); toolNames[fold(name)] == "" && !strings.HasPrefix(name, "mcp__") && !strings.Contains(name, "*") {
			notes = append(notes, fmt.Sprintf("Wilco has no tool %.60q", name))
		}
	}
	return notes
}

// names reports whether an entry's name takes in a tool.
func names(name, tool string) bool {
	matched, _ := path.Match(name, tool)
	return matched || name == tool || strings.HasPrefix(name, "mcp__") && strings.HasPrefix(tool, name+"__")
}

// about picks a list's entries for a tool: whether one takes in all of it, and
// otherwise those with a pattern.
func about(list []string, tool string) (whole bool, narrowed []string) {
	for _, entry := range list {
		if name, pattern := split(entry); names(name, tool) {
			if pattern == "" {
				return true, nil
			}
			narrowed = append(narrowed, entry)
		}
	}
	return false, narrowed
}

// Allows reports whether the agent may make any use of a tool. A nil agent is
// Wilco itself, which has them all.
func (a *Agent) Allows(tool string) bool {
	if a == nil || tool == "ToolSearch" || tool == "ask_master" {
		return true
	}
	if removed, _ := about(a.Disallowed, tool); removed {
		return false
	}
	whole, narrowed := about(a.Tools, tool)
	return a.Tools == nil || whole || narrowed != nil || slices.ContainsFunc(companions[tool], a.Allows)
}

// Lists reports whether the agent allows a tool by its very name.
func (a *Agent) Lists(tool string) bool {
	return a != nil && a.Allows(tool) && slices.ContainsFunc(a.Tools, func(entry string) bool {
		name, _ := split(entry)
		return name == tool
	})
}

// MaySpawn reports whether the agent's entries for the Agent tool, such as
// Agent(a, b), let it start the named agent.
func (a *Agent) MaySpawn(name string) bool {
	if a == nil || !a.Allows(agentTool) {
		return a == nil
	}
	mentions := func(entry string) bool {
		_, pattern := split(entry)
		return slices.ContainsFunc(Field{Text: pattern}.Words(), func(word string) bool {
			return names(identity(word), identity(name)) || names(fold(word), fold(bare(name)))
		})
	}
	_, barred := about(a.Disallowed, agentTool)
	_, only := about(a.Tools, agentTool)
	return !slices.ContainsFunc(barred, mentions) && (only == nil || slices.ContainsFunc(only, mentions))
}

// Refuses says why a call is outside the agent's tools, if it is. Which agents
// it may start is left to MaySpawn.
func (a *Agent) Refuses(call gate.Call, where gate.Workspace) error {
	switch {
	case !a.Allows(call.Tool):
		return fmt.Errorf("the agent %s does not have the tool %s", a.Name, call.Tool)
	case a == nil || call.Tool == agentTool:
		return nil
	}
	if _, only := about(a.Tools, call.Tool); only != nil && !gate.Within(only, call, where) {
		return fmt.Errorf("the agent %s may use %s only as in %s", a.Name, call.Tool, strings.Join(only, ", "))
	}
	if barred := a.barred(); barred != nil && gate.MayMatch(barred, call, where) {
		return fmt.Errorf("the agent %s may not use %s", a.Name, strings.Join(barred, " or "))
	}
	return nil
}

// barred gives the disallowed entries that have a pattern, bar those for Agent.
func (a *Agent) barred() (rules []string) {
	for _, entry := range a.Disallowed {
		if name, pattern := split(entry); pattern != "" && name != agentTool {
			rules = append(rules, entry)
		}
	}
	return rules
}

// GuardsFiles is false if the agent keeps no file out of searches.
func (a *Agent) GuardsFiles() bool { return a != nil && a.barred() != nil }

// Unreadable tells which files the agents' searches must leave out.
func Unreadable(agents ...*Agent) func(rel string) bool {
	var rules []string
	for _, a := range agents {
		if a != nil {
			rules = append(rules, a.barred()...)
		}
	}
	if rules == nil {
		return func(string) bool { return false }
	}
	policy, err := gate.Compile(gate.Rules{Deny: rules})
	if err != nil {
		return func(string) bool { return true }
	}
	return policy.Unreadable
}
