package agentworker

import (
	"context"

	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/subagent"
)

// inherit gives a new child its parent's whole history, or a quotation of what
// was said there, as the order asks.
func (r *run) inherit(ctx context.Context, assigned *session.Assigned) (seen string, err error) {
	order := assigned.Order
	if order.Context == "" {
		return "", nil
	}
	var said subagent.Selection
	id, _ := session.ParentOf(r.hold.Session)
	parent, err := r.replay(ctx, id, order.ContextAt, said.See)
	switch {
	case err != nil:
		return "", err
	case order.Context == session.Fork:
		assigned.History, assigned.Words = subagent.Forked(parent), parent.Context.Words
		return prompt.Reminder("You are a fork: the conversation so far was your parent's, which goes on with it. Do only the task below."), nil
	}
	return said.String(), nil
}
