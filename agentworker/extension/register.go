package extension

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/lazyre"
	"github.com/wilco/wilco/internal/schema"
)

const (
	maxRegistered = 200
	maxTextBytes  = 32 << 10 // of a file's instructions, and of a tool's description with its schema
)

var (
	toolName    = lazyre.New(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	commandName = lazyre.New(`^[a-z][a-z0-9_-]{0,31}$`)

	toolPoints = []string{BeforeTool, ToolError, AfterTool}
	points     = []string{BeforeRun, BeforeRequest, AfterReply, BeforeTool, ToolError, AfterTool, AfterRun, Close, FilterTools}
)

// handler is what the host must know of a function that the prelude keeps.
type handler struct {
	point  string          // empty for a tool or a command
	schema json.RawMessage // of a tool
}

func (m *machine) register(what, text string) error {
	switch {
	case m.ended || m.state != nil:
		return errors.New("it can be called only while setup runs")
	case len(m.handlers)+len(m.gives.Agents) >= maxRegistered:
		return fmt.Errorf("an extension may register at most %d things", maxRegistered)
	}
	switch what {
	case "wilco.tool":
		return m.addTool(text)
	case "wilco.command":
		return m.addCommand(text)
	case "wilco.subagent":
		return m.addAgent(text)
	case "wilco.instructions":
		return m.addInstructions(text)
	}
	return m.addHook(text)
}

func (m *machine) addInstructions(text string) error {
	words, err := decode[string](text, "a string")
	if words = strings.TrimSpace(words); words != "" {
		m.gives.Instructions = append(m.gives.Instructions, words)
	}
	if len(strings.Join(m.gives.Instructions, "")) > maxTextBytes {
		return fmt.Errorf("they are over %d KiB; put long guidance in a skill", maxTextBytes>>10)
	}
	return err
}

func (m *machine) addTool(text string) error {
	tool, err := decode[catalog.ExtensionTool](text, "{name, description, schema, deferred, run}")
	if tool.Schema == nil {
		tool.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	switch {
	case err != nil:
		return err
	case !toolName.MatchString(tool.Name):
		return fmt.Errorf("%.70q cannot be a name; use up to 64 letters, digits, _ and -, starting with a letter", tool.Name)
	case strings.TrimSpace(tool.Description) == "":
		return errors.New("it needs a description, which tells the model when to use it")
	case len(tool.Description)+len(tool.Schema) > maxTextBytes:
		return fmt.Errorf("its description and schema are over %d KiB", maxTextBytes>>10)
	case m.Input != nil: // the rest was checked when the file was loaded
	case !mayReplace(tool.Name) && isWilcos(tool.Name):
		return fmt.Errorf("%s is, or is too like, the name of one of Wilco's tools; only the web and browser tools can be replaced", tool.Name)
	case slices.ContainsFunc(m.gives.Tools, func(t catalog.ExtensionTool) bool { return t.Name == tool.Name }):
		return fmt.Errorf("%s is registered twice", tool.Name)
	default:
		if err := checkSchema(tool.Schema); err != nil {
			return err
		}
	}
	tool.Handler = len(m.handlers)
	m.gives.Tools, m.handlers = append(m.gives.Tools, tool), append(m.handlers, handler{schema: tool.Schema})
	return nil
}

func mayReplace(tool string) bool { return BundledOf(tool) != "" }

func isWilcos(tool string) bool {
	return gate.Reserves(tool) || catalog.IsTool(tool) || tool == CommandTool || tool == model.Carrier
}

func checkSchema(text json.RawMessage) error {
	resolved, err := schema.Resolve(text)
	if err != nil {
		return err
	}
	switch top := resolved.Schema(); {
	case top.Type != "object":
		return errors.New(`schema must have type: "object"`)
	case len(top.AnyOf)+len(top.OneOf)+len(top.AllOf) > 0:
		return errors.New("some providers refuse anyOf, oneOf and allOf at the top of a schema; put them under a property")
	}
	return nil
}

func (m *machine) addCommand(text string) error {
	command, err := decode[catalog.ExtensionCommand](text, "{name, description, role, run}")
	command.Name = strings.ToLower(strings.TrimPrefix(command.Name, "/"))
	switch {
	case err != nil:
		return err
	case !commandName.MatchString(command.Name):
		return fmt.Errorf("%.70q cannot be a name; use up to 32 letters, digits, _ and -, starting with a letter", command.Name)
	case RoleFor(command) == gate.Nobody:
		return fmt.Errorf("role is %.40q; use user, approver or admin", command.Role)
	}
	command.Handler = len(m.handlers)
	m.gives.Commands, m.handlers = append(m.gives.Commands, command), append(m.handlers, handler{})
	return nil
}

// RoleFor gives the least role that may use a command.
func RoleFor(command catalog.ExtensionCommand) gate.Role {
	for _, role := range []gate.Role{gate.User, gate.Approver, gate.Admin} {
		if role.String() == cmp.Or(command.Role, gate.User.String()) {
			return role
		}
	}
	return gate.Nobody
}

func (m *machine) addHook(text string) error {
	hook, err := decode[catalog.ExtensionHook](text, "a hook's name, a function, and perhaps {tools: [names]}")
	switch {
	case err != nil:
		return err
	case !slices.Contains(points, hook.Point):
		return fmt.Errorf("there is no hook %.40q; the hooks are %s", hook.Point, strings.Join(points[:len(points)-1], ", "))
	case hook.Tools != nil && (len(hook.Tools) == 0 || !slices.Contains(toolPoints, hook.Point)):
		return fmt.Errorf("tools takes at least one name, and is only for %s", strings.Join(toolPoints, ", "))
	}
	for _, pattern := range hook.Tools {
		if _, err := path.Match(pattern, ""); err != nil || strings.ContainsAny(pattern, "(|, ") {
			return fmt.Errorf("%.70q in tools is not one tool's name, or a pattern such as mcp__*", pattern)
		}
	}
	hook.Handler = len(m.handlers)
	m.gives.Hooks, m.handlers = append(m.gives.Hooks, hook), append(m.handlers, handler{point: hook.Point})
	return nil
}

// addAgent has the definition read as a file's would be.
func (m *machine) addAgent(text string) error {
	if m.Input != nil {
		return nil
	}
	def, err := decode[struct {
		Name           string   `json:"name"`
		Description    string   `json:"description"`
		Prompt         string   `json:"prompt"`
		Tools          []string `json:"tools,omitzero"`
		Disallowed     []string `json:"disallowedTools,omitzero"`
		Model          string   `json:"model,omitempty"`
		Thinking       string   `json:"thinking,omitempty"`
		PermissionMode string   `json:"permissionMode,omitempty"`
		MaxTurns       uint32   `json:"maxTurns"`
		MaxContext     uint32   `json:"maxContext"`
		Timeout        uint32   `json:"timeoutSeconds,omitempty"`
		Background     bool     `json:"background"`
		Isolation      string   `json:"isolation,omitempty"`
	}](text, "{name, description, prompt, tools, disallowedTools, model, thinking, permissionMode, maxTurns, maxContext, timeoutSeconds, background, isolation}")
	if err != nil {
		return err
	} else if def.Name == "" || strings.TrimSpace(def.Description) == "" || strings.TrimSpace(def.Prompt) == "" {
		return errors.New("it needs a name, a description and a prompt")
	}
	var fields map[string]json.RawMessage
	data, _ := json.Marshal(def) // strings and numbers always encode
	_ = json.Unmarshal(data, &fields)
	delete(fields, "prompt")
	delete(fields, "description")
	front := "---\n"
	for key, value := range fields {
		front += key + ": " + string(value) + "\n"
	}
	document, err := catalog.Parse([]byte(front + "---\n"))
	if err != nil {
		return err
	}
	agent, _, err := catalog.ParseAgent(document, catalog.Operator)
	if err != nil {
		return err
	}
	agent.Description, agent.Prompt, agent.Timeout = def.Description, def.Prompt, time.Duration(def.Timeout)*time.Second
	m.gives.Agents = append(m.gives.Agents, agent)
	return nil
}
