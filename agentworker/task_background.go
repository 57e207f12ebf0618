package agentworker

import (
	"context"
	"fmt"
	"strings"

	"github.com/wilco/wilco/agentworker/auditing"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/stream"
	"github.com/wilco/wilco/agentworker/subagent"
	"github.com/wilco/wilco/agentworker/tools"
)

const maxLiveCommands = 16

// goesToBackground is false in the child that runs the command.
func (r *run) goesToBackground(p *pending) bool {
	return tools.InBackground(p.tool) && r.state.Command() == nil
}

// startCommand hands a call that may run to a session of its own, which keeps
// its lease and the workspace's while this one parks.
func (r *run) startCommand(p *pending) {
	r.recordDecision(p)
	commands := 0
	for _, task := range r.state.Live {
		if task.Command != nil {
			commands++
		}
	}
	if commands >= maxLiveCommands {
		r.refuseCall(p.index, fmt.Sprintf("Not run: %d commands are already in the background. Stop one with TaskStop.", commands))
		return
	}
	command := session.Command{Call: p.call.Call, Approved: p.call.Approved, Cleared: p.call.Cleared, AuditID: auditing.CallID(&r.state, p.index)}
	order := session.Order{Title: strings.TrimPrefix(p.title, tools.BackgroundTitle), Command: &command, Private: r.isPrivate()}
	r.follow(p.index, r.orderTasks(session.Ordered{Orders: []session.Order{order}, Origin: r.origin()}), true)
}

// outputSoFar says how a live task is going.
func (r *run) outputSoFar(ctx context.Context, task *session.Task) (string, error) {
	id := session.ChildID(r.hold.Session, task.ID)
	if task.Command != nil {
		tail, err := stream.ReadTail(ctx, r.Store, id)
		if tail == "" {
			return "It has printed nothing so far.", err
		}
		return "The end of its output so far:\n" + tail, err
	}
	child, err := r.replay(ctx, id, wholeLog, nil)
	if err == nil && task.Workflow != nil {
		return subagent.Tally(child.Tasks), nil
	} else if err != nil || child.Turn == nil {
		return "It has not said anything yet.", err
	}
	t := child.Turn
	line := fmt.Sprintf("It has taken %d steps", t.Steps)
	if t.Card != nil {
		line += ", and waits for approval of " + t.Card.Calls[0].Title
	} else if t.Next() >= 0 {
		line += ", and is at " + r.titleOf(t.Calls[t.Next()])
	}
	if text := lastSaid(child.History, t.Steps); text != "" {
		return line + ". Its latest words: " + prompt.Clip(text, stream.TailBytes), nil
	}
	return line + ".", nil
}
