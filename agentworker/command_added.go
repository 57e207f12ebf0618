package agentworker

import (
	"context"
	"fmt"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/skill"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/lazyre"
)

// invocation matches a message that may be a command which the team has added.
var invocation = lazyre.New(`(?s)^(/?)([\pL\pN_][\pL\pN\pM_.:-]*)(?:\s+(.*))?$`)

// hearOrInvoke gives a skill's or an extension's command a turn of its own,
// which begins with a call. Anything else is a message.
func (r *run) hearOrInvoke(ctx context.Context, heard session.Heard) error {
	req := heard.Request
	parts := invocation.FindStringSubmatch(req.Text)
	if parts == nil || parts[1] == "" && !req.Slash {
		r.hear(heard)
		return nil
	}
	known, err := r.catalogIn(ctx, req.Thread)
	if err != nil {
		return err
	}
	name, args := parts[2], strings.TrimSpace(parts[3])
	if isSwitch(name) && hasExtension(known, args) { // anything else, such as "on call today?", is a sentence
		return r.turnExtension(ctx, heard, known, name, args)
	}
	switch call, err := r.invokedCall(known, name, args); {
	case err != nil:
		r.whisper(req, sentence(err))
		return nil
	case call == nil && req.Meant != "":
		r.whisper(req, fmt.Sprintf("There is no command /%s. Did you mean /%s? To say it to the model, leave out the slash.", name, req.Meant))
		return nil
	case call != nil:
		heard = invoking(heard, call, name, args)
	}
	r.hear(heard)
	return nil
}

func invoking(heard session.Heard, call *model.Call, name, args string) session.Heard {
	heard.Call, heard.Request.Text = call, ""
	heard.Request.Command = &wire.Command{Name: wire.CommandName(name), Args: args}
	return heard
}

// scheduledCommand gives no name unless a schedule's prompt is /NAME or /wilco NAME, with any arguments.
func scheduledCommand(prompt string) (name, args string) {
	parts := invocation.FindStringSubmatch(strings.TrimSpace(prompt))
	if parts == nil || parts[1] == "" {
		return "", ""
	} else if strings.EqualFold(parts[2], "wilco") {
		if parts = invocation.FindStringSubmatch(parts[3]); parts == nil {
			return "", ""
		}
	}
	return parts[2], strings.TrimSpace(parts[3])
}

// invokedCall gives nil for a name that nothing has.
func (r *run) invokedCall(known *catalog.Set, name, args string) (*model.Call, error) {
	switch found := known.Skill(strings.TrimPrefix(name, "skill:")); {
	case found == nil:
		return extensionCommandCall(known, name, args), nil
	case found.OnlyModel:
		return nil, fmt.Errorf("the skill %s is only for the model to load; ask for it in words", found.Name)
	default:
		return &model.Call{ID: "invoked", Name: skill.ToolName, Input: skill.Input{Skill: found.Name, Args: args}.JSON()}, nil
	}
}

// endInvocation goes on from the result of the call that a turn began with.
func (r *run) endInvocation() {
	call := r.state.Turn.Calls[0]
	switch {
	case call.Result.IsError:
		r.fail(call.Result.Text)
	case call.Name == skill.ToolName:
		r.startSkillTurn(call)
	default:
		if call.Result.Text != "" {
			r.post(wire.Post{Answer: &wire.Answer{Markdown: call.Result.Text}})
		}
		r.endTurn(wire.Done)
	}
}
