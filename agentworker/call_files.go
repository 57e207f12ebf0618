package agentworker

import (
	"context"
	"encoding/json"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
)

// listFiles makes a call name every file that it would touch, so that the gate,
// the card and the audit cover each of them.
func (r *run) listFiles(ctx context.Context, p *pending, call tools.Unlisted) error {
	env := r.toolEnv(p)
	r.doing = "Finding the files for " + p.call.Name
	var input json.RawMessage
	var failure error
	err := r.await(ctx, r.hold.Draining, func(ctx context.Context) { input, failure = call.List(ctx, env) })
	switch {
	case err != nil || r.interrupted():
	case failure != nil:
		r.refuseCall(p.index, "Not run: "+failure.Error())
	default:
		r.record(session.Event{Listed: &session.Listed{Call: p.index, Input: input}})
	}
	return err
}
