package catalog

import (
	"cmp"
	"fmt"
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
