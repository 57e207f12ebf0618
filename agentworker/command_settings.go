package agentworker

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// modeCommand takes an agent's name too, if it is not also a mode's.
func (r *run) modeCommand(ctx context.Context, heard session.Heard) error {
	req := heard.Request
	_, notMode := gate.ParseMode(req.Command.Args)
	if notMode == nil || req.Command.Args == "" {
		r.setMode(heard)
		return nil
	}
	agents, err := r.freshCatalog(ctx, req)
	if err != nil {
		return err
	}
	if agent, err := agents.Find(req.Command.Args); err != nil {
		r.whisper(req, sentence(notMode)+" "+sentence(err))
	} else {
		r.switchAgent(req, agent)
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
