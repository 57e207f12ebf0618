package agentworker

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

func (r *run) command(ctx context.Context, heard session.Heard) error {
	req := heard.Request
	switch req.Command.Name {
	case wire.Run:
		if strings.TrimSpace(req.Command.Args) == "" {
			r.whisper(req, "Say what to run, as in: /wilco run ls -la")
			return nil
		}
		r.hear(heard)
	case wire.Stop:
		r.stop(req)
	case wire.Mode:
		return r.modeCommand(ctx, heard)
	case wire.Agent:
		return r.agentCommand(ctx, req)
	case wire.Model:
		r.setModel(req)
	case wire.Workflows:
		return r.workflowsCommand(ctx, heard)
	case wire.Sub:
		return r.sub(ctx, heard)
	case wire.PlanCommand:
		return r.planCommand(ctx, heard)
	case wire.Schedule:
		return r.scheduleCommand(ctx, heard)
	case wire.Diff, wire.Undo:
		return r.takeErrand(ctx, heard)
	case wire.Why:
		if err := r.checkTrust(ctx, req.Thread); err != nil {
			return err
		}
		r.why(req)
	case wire.Trust, wire.Untrust:
		return r.setTrust(ctx, req, heard.Role)
	case wire.Extensions:
		return r.extensionsCommand(ctx, heard)
	case wire.Catalog:
		return r.catalogCommand(ctx, req)
	case wire.Reload:
		return r.reloadCommand(ctx, req, heard.Role)
	case wire.Usage:
		return r.usageCommand(ctx, heard)
	case wire.Memory:
		return r.memoryCommand(ctx, heard)
	case wire.Browser:
		return r.browserCommand(ctx, heard)
	case wire.Grants:
		r.listGrants(req)
	case wire.Revoke:
		r.revoke(req)
	case wire.Compact:
		r.askToCompact(heard)
	case wire.Context:
		r.showContext(req)
	case wire.Status:
		r.answer(req, r.status(heard))
	default:
		off, err := library.CommandsOff(ctx, r.Store)
		if err != nil {
			return err
		}
		r.post(wire.Post{Thread: req.Thread, Private: wire.Private{Help: true, Off: off}.Answering(req)})
	}
	return nil
}

func (r *run) setMode(heard session.Heard) {
	req := heard.Request
	current := r.threadMode(req.Thread)
	if req.Command.Args == "" {
		r.answer(req, fmt.Sprintf("The mode is %s: %s. The modes are plan, manual, code-only and auto.", current, prompt.DescribeMode(current))+r.heldByAgent(req.Thread))
		return
	}
	mode, err := gate.ParseMode(req.Command.Args)
	switch {
	case err != nil:
		r.whisper(req, sentence(err))
	case mode.Looser(current) && heard.Role < gate.Approver:
		r.whisper(req, fmt.Sprintf("Only an approver may loosen the mode from %s to %s. Ask one to type it in this thread.", current, mode))
	default:
		r.record(session.Event{ModeSet: &session.ModeSet{Mode: mode, By: req.From, AtMost: heard.Role < gate.Approver}})
		r.answer(req, fmt.Sprintf("%s set this thread's mode to %s: %s.", req.From.Name, mode, prompt.DescribeMode(mode))+r.heldByAgent(req.Thread))
	}
}

func (r *run) setModel(req wire.Request) {
	if req.Command.Args == "" {
		text := r.describeModel(req.Thread)
		if usable := r.Models.Usable(); len(usable) > 0 {
			text += "\nChange it with /wilco model PROVIDER/ID. Providers: " + strings.Join(usable, ", ") + "."
		}
		r.answer(req, text)
		return
	}
	ref, err := model.ParseRef(req.Command.Args)
	if err == nil {
		err = r.Models.Check(ref)
	}
	if err != nil {
		r.whisper(req, sentence(err))
		return
	}
	r.record(session.Event{ModelSet: &session.ModelSet{Model: ref, By: req.From}})
	r.answer(req, fmt.Sprintf("%s set this thread's model to %s, from the next turn on.", req.From.Name, ref))
}

func (r *run) describeModel(thread wire.Thread) string {
	ref, err := r.modelIn(thread)
	if err != nil {
		return "Model: none. " + sentence(err)
	}
	return "Model: " + ref.String()
}

func (r *run) status(heard session.Heard) string {
	req := heard.Request
	now := "Nothing is running."
	if t := r.state.Turn; t != nil {
		now = fmt.Sprintf("On a request from %s for %s: %s.", t.First.Request.From.Name, time.Since(t.Started).Round(time.Second), r.liveProgress().Step)
	}
	if req.Thread.ID == "" && r.state.Thread.ID != "" {
		now = "Your latest thread in this channel: " + now
	}
	lines := []string{now, r.agentStatus(), "Mode: " + string(r.modeIn(req.Thread)), r.describeModel(req.Thread)}
	if r.state.Planning {
		lines = append(lines, "Planning, until the plan is run or /wilco plan off.")
	}
	if live := len(r.state.Live); live > 0 {
		lines = append(lines, fmt.Sprintf("Tasks queued or running: %d", live))
	}
	if r.state.Spent.Tokens > 0 {
		lines = append(lines, describeSpent(r.state.Spent))
	}
	return strings.Join(append(lines, fmt.Sprintf("%s (%s) has the role %s.", req.From.Name, req.From.ID, heard.Role)), "\n")
}

func describeSpent(spent session.Spent) string {
	if spent.Cost() == nil {
		return fmt.Sprintf("Used: %d tokens", spent.Tokens)
	}
	return fmt.Sprintf("Used: %d tokens, $%.4f", spent.Tokens, spent.CostUSD)
}

// sentence dresses an error's text for chat.
func sentence(err error) string {
	text := strings.TrimSpace(err.Error())
	if first, _, _ := strings.Cut(text, " "); !strings.ContainsAny(first, "/:._\"") && first != "" && first[0] < 0x80 {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}
