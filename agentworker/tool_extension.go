package agentworker

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/extension"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
)

// bundledOn reports whether a bundled extension, web or browser, is neither
// switched off nor replaced by a file. With no catalog yet, it is.
func bundledOn(known *catalog.Set, name string) bool {
	return known == nil || !extension.SwitchedOff(known, name) && extension.Find(known, name) == nil
}

// extensions are those of the latest step. One that is off or broken gives nothing.
func (r *run) extensions() []catalog.Extension {
	if r.known == nil {
		return nil
	}
	return r.known.Extensions
}

// withExtensionTools takes out of a list the bundled tools that are off or
// replaced, and adds the extensions' own.
func (r *run) withExtensionTools(offered []model.Tool) []model.Tool {
	offered = slices.DeleteFunc(offered, func(t model.Tool) bool {
		replacement, _ := r.extensionTool(t.Name)
		return replacement != nil || r.isWithdrawn(t.Name)
	})
	for _, e := range r.extensions() {
		for _, t := range e.Gives.Tools {
			offered = append(offered, model.Tool{Name: t.Name, Description: t.Description, Schema: t.Schema, Deferred: t.Deferred})
		}
	}
	return offered
}

func (r *run) isWithdrawn(tool string) bool {
	bundled := extension.BundledOf(tool)
	return bundled != "" && !bundledOn(r.known, bundled)
}

func (r *run) extensionInstructions() string {
	var text strings.Builder
	for _, e := range r.extensions() {
		for _, instructions := range e.Gives.Instructions {
			text.WriteString("\n\n" + instructions)
		}
	}
	return text.String()
}

func (r *run) extensionTool(name string) (*catalog.Extension, int) {
	for i, e := range r.extensions() {
		for _, t := range e.Gives.Tools {
			if t.Name == name {
				return &r.extensions()[i], t.Handler
			}
		}
	}
	return nil, 0
}

func extensionCommand(known *catalog.Set, name string) (*catalog.Extension, catalog.ExtensionCommand) {
	for i, e := range known.Extensions {
		for _, command := range e.Gives.Commands {
			if strings.EqualFold(command.Name, name) {
				return &known.Extensions[i], command
			}
		}
	}
	return nil, catalog.ExtensionCommand{}
}

type commandInput struct {
	Name string `json:"name"`
	Args string `json:"args"`
}

// extensionCommandCall gives nil for a name that no extension has.
func extensionCommandCall(known *catalog.Set, name, args string) *model.Call {
	if e, _ := extensionCommand(known, name); e == nil {
		return nil
	}
	input, _ := json.Marshal(commandInput{name, args}) // strings always encode
	return &model.Call{ID: "invoked", Name: extension.CommandTool, Input: input}
}

// extensionTools comes first among the toolsets, as it may replace or hide a tool of another.
type extensionTools struct{ *run }

// specs are added by withExtensionTools.
func (extensionTools) specs() []model.Tool { return nil }

func (r extensionTools) parse(call session.Call) (tools.Call, error) {
	t := r.state.Turn
	switch e, handler := r.extensionTool(call.Name); {
	case r.known == nil || t == nil:
	case call.IsAside(): // so whatever replaces WebFetch can still use ctx.fetch
		if bundled := extension.BundledOf(call.Name); bundled != "" && extension.SwitchedOff(r.known, bundled) {
			return nil, fmt.Errorf("there is no %s, because an admin switched the extension %s off", call.Name, bundled)
		}
	case t.First.IsRun():
		if call.Name == extension.CommandTool {
			return r.parseCommand(call.Input)
		}
	case slices.Contains(r.state.Extensions.Hidden, call.Name):
		return nil, fmt.Errorf("an extension has taken the tool %s away here; do without it", call.Name)
	case e != nil:
		return &extensionCall{run: r.run, extension: e, handler: handler, event: call.Input, title: call.Name}, nil
	case r.isWithdrawn(call.Name):
		return nil, fmt.Errorf("there is no %s, because the extension %s is switched off or replaced; do without it", call.Name, extension.BundledOf(call.Name))
	}
	return nil, nil
}

func (r extensionTools) parseCommand(input json.RawMessage) (tools.Call, error) {
	var in commandInput
	if err := json.Unmarshal(input, &in); err != nil {
		return nil, err
	}
	e, command := extensionCommand(r.known, in.Name)
	if e == nil {
		return nil, fmt.Errorf("no extension has the command %s any more; /wilco extensions lists them", in.Name)
	} else if role := extension.RoleFor(command); leastRole(r.state.Turn.First) < role {
		return nil, fmt.Errorf("/wilco %s is only for an %s", command.Name, role)
	}
	args, _ := json.Marshal(in.Args) // a string always encodes
	return &extensionCall{run: r.run, extension: e, handler: command.Handler, event: args, title: "/" + command.Name}, nil
}

// leastRole counts those too who had a hand in a schedule.
func leastRole(heard session.Heard) gate.Role {
	role := heard.Role
	for _, other := range heard.With {
		role = min(role, other.Role)
	}
	return role
}

// extensionCall is the driver for an extension's tool or command.
type extensionCall struct {
	run       *run
	extension *catalog.Extension
	handler   int
	event     json.RawMessage
	title     string
}

func (c *extensionCall) Title() string { return c.title }

func (*extensionCall) gatedAs(call gate.Call) ([]gate.Call, error) {
	call.Indirect = true
	return []gate.Call{call}, nil
}

func (c *extensionCall) advance(ctx context.Context, p *pending) error {
	r, by := c.run, "the extension "+c.extension.Name
	step, err := r.runHandler(ctx, c.extension, c.handler, c.event, p.purpose(by))
	if err != nil || step.Call != nil {
		return err
	}
	var result tools.Result
	switch failure := step.Failure; {
	case failure != nil && failure.Kind == extension.Thrown:
		result = tools.Result{Text: failure.Text + r.alreadyRun(p.index), IsError: true}
	case failure != nil:
		result = tools.Result{Text: failedAt(c.extension, failure) + r.alreadyRun(p.index), IsError: true}
	case step.Value.Text != nil && *step.Value.Text != "":
		result.Text = prompt.Clip(*step.Value.Text, maxOutcomeBytes)
	case p.call.Name != extension.CommandTool:
		result.Text = "(no output)"
	}
	r.finishCall(p.index, result)
	return nil
}

// alreadyRun tells of the effects that a driver had before it was cut short.
func (r *run) alreadyRun(index int) string {
	var titles []string
	for _, aside := range r.state.Turn.Asides(ownerOfCall(index)) {
		if aside.Intended {
			titles = append(titles, r.titleOf(aside))
		}
	}
	if titles == nil {
		return ""
	}
	return "\nWhat it had run by then stands: " + strings.Join(titles, "; ")
}
