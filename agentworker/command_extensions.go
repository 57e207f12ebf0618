package agentworker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/extension"
	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

func (r *run) extensionsCommand(ctx context.Context, heard session.Heard) error {
	req := heard.Request
	known, err := r.freshCatalog(ctx, req)
	if err != nil {
		return err
	}
	switch words := strings.Fields(strings.ToLower(req.Command.Args)); {
	case len(words) == 0, slices.Equal(words, []string{"list"}):
		var lines []string
		for _, name := range extension.Names(known) {
			lines = append(lines, extension.Describe(known, name))
		}
		r.answer(req, prompt.Clip(strings.Join(lines, "\n"), 16<<10)+"\nAn admin can switch one with /wilco extensions on NAME, or off.")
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
			known, err = r.catalogIn(ctx, req.Thread)
		}
		if err == nil {
			r.answer(req, fmt.Sprintf("%s switched %s %s, in every thread.\n%s", req.From.Name, name, way, extension.Describe(known, name)))
		}
	}
	return err
}

// switchExtension turns an extension on or off in every thread, from its next
// step. The caller checks the name and the sender's role. It fails only if a
// server is away.
func (r *run) switchExtension(ctx context.Context, req wire.Request, name string, on bool) error {
	outcome := "extension-off"
	if on {
		outcome = "extension-on"
	}
	return r.changeLibrary(ctx, req, outcome, name, func(record *library.Record) { record.Switch(name, on) })
}
