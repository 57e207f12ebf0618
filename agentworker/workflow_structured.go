package agentworker

import (
	"context"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/agentworker/workflow"
	"github.com/wilco/wilco/dispatcher/wire"
)

// maxPlainAnswers is how often an agent that owes a structured answer may give words instead.
const maxPlainAnswers = 3

// takeStructured ends an agent's work once its answer fits its schema.
func (r *run) takeStructured(ctx context.Context, p *pending, answer *tools.Structured) error {
	value := answer.Value(r.state.Schema())
	problem, err := "it is too long", error(nil)
	if len(value) <= workflow.MaxValueBytes {
		problem, err = workflow.Check(ctx, r.state.Schema(), value)
	}
	switch {
	case err != nil:
		return err
	case problem != "":
		r.refuseCall(p.index, "That does not fit the schema, so call it again: "+problem)
	default:
		r.finishCall(p.index, tools.Result{Text: "Taken."})
		r.closing = session.Closing{Status: session.Done, Text: "It gave a structured answer.", Value: value}
		r.endTurn(wire.Done)
	}
	return nil
}

func (r *run) insistOnStructure(ctx context.Context) {
	if r.state.Turn.Answers >= maxPlainAnswers {
		r.fail("It never gave its answer through " + tools.StructuredName + ".")
		return
	}
	r.remind("Words do not reach the script. Give your answer by calling " + tools.StructuredName + ".")
	r.tell(ctx, session.Told{}, nil)
}
