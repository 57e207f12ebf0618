package gate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

// rule is one compiled entry of a list. With no spec it covers the whole tool.
type rule struct {
	text string
	tool wildcard
	need *Need // set in approvals rules
	// added says that it came through With, not from the configuration.
	added bool

	bare    bool
	command *commandPattern
	path    *pathPattern
	class   class // of the tool that a path was given to
	domain  *hostPattern
	subject *commandPattern // an agent's type, or a skill's name and arguments
	param   string
	value   wildcard
}

var (
	toolName   = lazyre.New(`^[A-Za-z0-9_.*-]+$`)
	secondRule = lazyre.New(`\)[\s,;]+(Bash|Read|Edit|Write|WebFetch|Agent|Skill)\(`)
	paramSpec  = lazyre.New(`^(-?[A-Za-z_][A-Za-z0-9_]*)\s*:\s*(.*)$`)

	mainFields = []string{"command", "file_path", "path", "notebook_path", "url"}
	// params lists inputs for the tools in whose specs a colon may mean something else.
	params = map[string][]string{
		"Bash":     {"timeout", "description", "run_in_background", "dangerouslyDisableSandbox"},
		"Agent":    {"description", "prompt", "subagent_type", "model", "run_in_background", "name", "isolation"},
		"Skill":    {"skill", "args"},
		"Workflow": {"script", "scriptPath", "name", "args", "budget", "resumeFromRunId"},
	}
)

// CheckRule says what is wrong with a rule of the given list. Approvals rules
// count as Ask.
func CheckRule(list Verdict, text string) error {
	_, err := parseRule(list, text)
	return err
}

// CheckObserveRule says what is wrong with an observe rule.
func CheckObserveRule(text string) error {
	r, err := parseRule(Allow, text)
	if err == nil && classes[r.tool[0]] == pushes {
		return fmt.Errorf("rule %q: a push changes something, so it cannot be an observe rule: move it to allow", text)
	}
	if err == nil && classes[r.tool[0]] == edits {
		return fmt.Errorf("rule %q: an edit changes something, so it cannot be an observe rule: move it to allow", text)
	}
	return err
}

func parseRule(list Verdict, text string) (*rule, error) {
	r := &rule{text: strings.TrimSpace(text)}
	if err := r.parse(list != Allow); err != nil {
		return nil, fmt.Errorf("rule %q: %w", text, err)
	}
	return r, nil
}

func (r *rule) parse(restricts bool) error {
	name, spec, hasSpec := strings.Cut(r.text, "(")
	name = currentName(strings.TrimSpace(name))
	spec, closed := strings.CutSuffix(spec, ")")
	spec = strings.TrimSpace(spec)
	server, isMCP := strings.CutPrefix(name, "mcp__")
	server, mcpTool, hasTool := strings.Cut(server, "__")
	switch {
	case hasSpec && !closed:
		return errors.New("it must end with a closing parenthesis, as in Bash(go test *)")
	case !toolName.MatchString(name):
		return errors.New("write a tool's name, or a name and a pattern as in Bash(go test *)")
	case secondRule.MatchString(spec):
		return errors.New("this is two rules in one entry: list each by itself")
	case hasSpec && spec == "":
		return fmt.Errorf("the parentheses are empty: write %s to cover every call", name)
	case isMCP && (server == "" || hasTool && mcpTool == ""):
		return errors.New("write mcp__server or mcp__server__tool")
	case !restricts && strings.Contains(name, "*") && (!isMCP || strings.Contains(server, "*")):
		return errors.New("a rule that allows may use * in a tool's name only after mcp__server__: name each tool")
	}
	if meant := misspelt(name); meant != "" && !strings.Contains(name, "*") {
		return fmt.Errorf("there is no tool %s: did you mean %s?", name, meant)
	}
	if isMCP && !hasTool && !strings.HasSuffix(name, "*") {
		name += "__*"
	}
	r.tool = newWildcard(name)
	if r.bare = !hasSpec || spec == "*"; r.bare {
		return nil
	}
	return r.parseSpec(name, spec, restricts)
}

func (r *rule) parseSpec(name, spec string, restricts bool) (err error) {
	c := classes[name]
	if m := paramSpec.FindStringSubmatch(spec); m != nil {
		key, value := m[1], m[2]
		known, listed := params[name]
		switch {
		case c == fetch && key == "domain":
			domain, err := parseHost(value)
			r.domain = &domain
			return err
		case c == runs && value == "*" && (key == "timeout" || key == "command"): // a prefix rule for that program
		case c != other && slices.Contains(mainFields, key):
			return fmt.Errorf("%s cannot be matched by name: write Bash(rm *), Read(a/b) or WebFetch(domain:example.com)", key)
		case listed && !slices.Contains(known, key), c == fetch && key != "prompt", c == runs && !listed:
		case !restricts:
			return fmt.Errorf("only deny and ask rules can match an input by name: write %s to allow the whole tool", name)
		default:
			r.param, r.value = key, newWildcard(value)
			return nil
		}
	}
	switch {
	case spec == ":*":
		return fmt.Errorf("nothing comes before the colon: write %s to cover every call", name)
	case c == runs:
		r.command = newCommandPattern(spec)
	case c == edits && name != "Edit" && !restricts:
		err = fmt.Errorf("only Edit rules allow changes to a path: write Edit(%s), which covers %s too", spec, name)
	case c == reads || c == edits:
		r.class = c
		r.path, err = newPathPattern(spec, restricts)
	case name == "Agent" || name == "Skill" || name == "Workflow":
		r.subject = newCommandPattern(strings.TrimPrefix(spec, "/"))
	case c == fetch:
		err = errors.New("name a host, as in WebFetch(domain:example.com)")
	default:
		err = fmt.Errorf("%s takes no pattern: write %[1]s, or %[1]s(input:value) in a deny or ask rule", name)
	}
	return err
}
