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

func (r *run) extensionsCommand(ctx context.Context, heard session.Heard) error {
	req := heard.Request
	known, err := r.freshAgents(ctx, req)
	if err != nil {
		return err
	}
	switch words := strings.Fields(strings.ToLower(req.Command.Args)); {
	case len(words) == 0, slices.Equal(words, []string{"list"}):
		var lines []string
		for _, name := range extension.Names(known) {
			lines = append(lines, extension.Describe(known, name))
		}
		r.answer(req, clipMiddle(strings.Join(lines, "\n"), 16<<10)+"\nAn admin can switch one with /wilco extensions on NAME, or off.")
	case len(words) == 2 && isSwitch(words[0]):
		return r.turnExtension(ctx, heard, known, words[0], words[1])
	default:
		r.whisper(req, "Type /wilco extensions to list them, or /wilco extensions on NAME, or off NAME.")
	}
	return nil
}

func isSwitch(word string) bool {
	return strings.EqualFold(word, "on") || strings.EqualFold(word, "off")
}

func hasExtension(known *catalog.Set, name string) bool {
	return slices.ContainsFunc(extension.Names(known), func(has string) bool { return strings.EqualFold(has, name) })
}

func (r *run) turnExtension(ctx context.Context, heard session.Heard, known *catalog.Set, way, name string) (err error) {
	req, way := heard.Request, strings.ToLower(way)
	switch {
	case heard.Role < gate.Admin:
		r.whisper(req, "Only an admin may switch an extension, since that holds in every thread.")
	case !hasExtension(known, name):
		r.whisper(req, fmt.Sprintf("There is no extension %.70q here. They are: %s.", name, strings.Join(extension.Names(known), ", ")))
	default:
		if err = r.switchExtension(ctx, req, extension.SwitchName(name), way == "on"); err == nil {
			known, err = r.agentsIn(ctx, req.Thread)
		}
		if err == nil {
			r.answer(req, fmt.Sprintf("%s switched %s %s, in every thread.\n%s", req.From.Name, name, way, extension.Describe(known, name)))
		}
	}
	return err
}

// noteGuards keeps on record the guards that this turn has had, for its children.
// A child keeps them for good. Only an admin's switch lifts one.
func (r *run) noteGuards() {
	var guards []string
	if t := r.state.Turn; r.isChild() || t != nil && t.Steps+t.Told > 0 || r.known == nil {
		guards = slices.DeleteFunc(slices.Clone(r.state.Extensions.Guards), func(name string) bool {
			return r.known != nil && extension.SwitchedOff(r.known, name)
		})
	}
	for _, e := range r.extensions() {
		if extension.Guards(e) {
			guards = append(guards, e.Name)
		}
	}
	slices.Sort(guards)
	if guards = slices.Compact(guards); !slices.Equal(guards, r.state.Extensions.Guards) {
		r.record(session.Event{Guarded: new(append([]string{}, guards...))}) // nil would be stored as no event at all
	}
}

// lostGuard says why a child may not go on, if it lacks a guard that its parent had.
func (r *run) lostGuard() string {
	if r.state.Child == nil || r.state.Command() != nil {
		return ""
	}
	for _, name := range r.state.Extensions.Guards {
		if why := extension.Lost(r.known, name); why != "" {
			return fmt.Sprintf("It cannot work without the extension %s, which guarded its parent, and %s. Mend that and reload, or have an admin switch it off.", name, why)
		}
	}
	return ""
}

// failUnguarded drops the unread messages too, or each would begin another turn.
func (r *run) failUnguarded(why string) {
	for _, heard := range r.state.Messages() {
		if heard.News != "" {
			r.shelve(said(heard))
		}
		unread := session.Occasion{Moment: session.Prompt, Request: heard.Request.ID}
		r.record(session.Event{Said: &session.Said{Occasion: unread, Watcher: "guards", Say: session.Say{Halt: why}}})
	}
	r.fail(why)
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

func (c *extensionCall) advance(ctx context.Context, p *plan) error {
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
		result.Text = clipMiddle(*step.Value.Text, maxOutcomeBytes)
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
