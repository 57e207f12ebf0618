package agentworker

import (
	"context"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/usage"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// usageCommand answers privately. It gives no channel's figures but those of
// the one that it was typed in, since any other may be private.
func (r *run) usageCommand(ctx context.Context, heard session.Heard) (err error) {
	var lines []string
	switch req := heard.Request; {
	case req.Command.Args == "":
		if lines, err = r.ownUsage(ctx, req); heard.Role >= gate.Admin {
			lines = append(lines, "/wilco usage all shows everyone's.")
		}
	case !strings.EqualFold(req.Command.Args, "all"):
		r.whisper(req, "Type /wilco usage for your own and this channel's, or as an admin /wilco usage all.")
		return nil
	case heard.Role < gate.Admin:
		r.whisper(req, "Only an admin may see everyone's usage. /wilco usage shows your own.")
		return nil
	default:
		lines, err = r.ledger.DescribeEveryone(ctx)
	}
	if err == nil {
		r.confide(heard.Request, "Usage, by days and months in UTC:", lines)
	}
	return err
}

func (r *run) ownUsage(ctx context.Context, req wire.Request) ([]string, error) {
	now := time.Now()
	own, err := r.ledger.Month(ctx, usage.Person, req.From.ID, now)
	if err != nil {
		return nil, err
	}
	shared, err := r.ledger.Month(ctx, usage.Channel, req.Thread.ChannelKey(), now)
	if err != nil {
		return nil, err
	}
	lines := append(r.Budgets.Describe("You", usage.Person, req.From.ID, own, now), usage.ByModel(own)...)
	if spent := r.state.Spent; req.Thread.ID != "" {
		lines = append(lines, "This thread, with its finished tasks: "+totalsOf(spent))
	}
	if req.From.Platform() == wire.Token { // whose channel is all the threads that it cannot see
		return lines, nil
	}
	return append(lines, r.Budgets.Describe("This channel", usage.Channel, req.Thread.ChannelKey(), shared, now)...), nil
}

func totalsOf(spent session.Spent) string {
	if spent.Unpriced {
		return usage.Tokens(spent.Tokens) + ", not all with a known price"
	}
	return usage.Totals{Tokens: spent.Tokens, USD: spent.CostUSD}.String()
}
