package agentworker

import (
	"context"
	"fmt"
	"time"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/usage"
	"github.com/wilco/wilco/dispatcher/wire"
)

// payer is who started the turn. Tasks, and the turns that their news starts,
// are asked in the name of whoever started theirs.
func (r *run) payer() wire.Person { return r.state.Turn.First.Request.From }

// charge follows every model request, however it ended and even if the lease is
// lost. It waits only for the session's charge before, which was being written
// while the model worked; so a crash finds at most one unwritten.
func (r *run) charge(ctx context.Context, ref model.Ref, used model.Usage, delay time.Duration) {
	if used == (model.Usage{}) {
		return
	}
	_ = r.charged.Wait(ctx) // this one is owed regardless
	payer := r.payer()
	key := usage.Key{Day: usage.Day(time.Now()), Person: payer.ID, Channel: r.state.Thread.ChannelKey(), Model: ref.Provider + "/" + ref.ID}
	r.charged = r.ledger.Charge(usage.Line{Key: key, Name: payer.Name, Totals: usage.TotalsOf(used)}, delay)
}

// answerFirst is the head start that an answer gets on its way to the thread.
const answerFirst = 3 * time.Millisecond

// chargeReply is charge for the session's own model. The log also gets the cost
// of a request that gave no reply.
func (r *run) chargeReply(ctx context.Context, reply model.Reply, failure error) {
	var delay time.Duration
	if len(reply.Message.Calls) == 0 {
		delay = answerFirst
	}
	r.charge(ctx, r.state.Prefix.Model, reply.Usage, delay)
	if failure != nil && reply.Usage != (model.Usage{}) {
		r.record(session.Event{BrokeOff: &reply.Usage})
	}
}

// withinBudget comes before every model request. If it is not ok, either the
// turn has ended or the store is away, and the session is tried again later.
func (r *run) withinBudget(ctx context.Context) (ok bool, err error) {
	balances, err := r.ledger.Check(ctx, r.Budgets, r.payer().ID, r.state.Thread.ChannelKey(), time.Now())
	if err != nil {
		return false, err
	}
	if barrier, found := usage.Barrier(balances); found {
		return false, r.stopForBudget(ctx, barrier)
	}
	for _, b := range balances {
		if !b.Low() {
			continue
		}
		if first, err := r.ledger.First(ctx, "low", b); err != nil {
			return false, err
		} else if first {
			r.warnOfBudget(b)
		}
	}
	return true, nil
}

func (r *run) warnOfBudget(b usage.Balance) {
	post := wire.Post{Thread: r.state.Thread, Notice: &wire.Notice{
		Ping: []string{r.payer().ID},
		Text: fmt.Sprintf("%s is %.0f%% used or more. I will stop when it runs out. %s", r.nameBudget(b), usage.WarnAt*100, remedy(b)),
	}}
	if r.isChild() { // it is not the task's own news, even in a private run
		r.mail(session.Root(r.hold.Session), session.Mail{Post: &post})
	} else {
		r.post(post)
	}
}

// stopForBudget answers every person who asks. A child tells only its parent,
// and the turns that children's ends start do not repeat what the thread knows.
func (r *run) stopForBudget(ctx context.Context, b usage.Balance) error {
	why := fmt.Sprintf("%s is used up, so I stopped. %s", r.nameBudget(b), remedy(b))
	if r.isChild() {
		r.fail(why)
		return nil
	}
	first, err := r.ledger.First(ctx, r.hold.Session, b)
	if err != nil {
		return err
	}
	if first || r.state.Turn.First.News == "" {
		r.post(wire.Post{Notice: &wire.Notice{Problem: true, Text: why, Ping: []string{r.payer().ID}}})
	}
	r.endTurn(wire.Failed)
	return nil
}

func (r *run) nameBudget(b usage.Balance) string {
	if b.Kind == usage.Channel {
		return "This channel's " + b.Budget()
	}
	return r.payer().Name + "'s " + b.Budget()
}

func remedy(b usage.Balance) string {
	text := fmt.Sprintf("It resets on %s at 00:00 UTC. An admin can raise it: %s for the %s %s, under budgets: in wilco.yaml.", b.Resets.Format("2 January"), b.Measure, b.Kind, b.ID)
	if b.Assumed {
		text += fmt.Sprintf(" A model with no known price uses a dollar of it for every %s.", usage.Tokens(usage.TokensPerDollar))
	}
	return text
}
