package agentworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/wilco/wilco/agentworker/overview"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

const (
	maxCallsOnCard = 10
	// maxCardBytes is what an approver can still be asked to read.
	maxCardBytes = 1 << 20
)

// openCard asks about a call, and about those right behind it that need the
// same people.
func (r *run) openCard(ctx context.Context, first *pending) error {
	t, needs := r.state.Turn, first.decision.Needs
	r.recordDecision(first)
	if len(first.preview.Body) > maxCardBytes {
		r.refuseCall(first.index, "Not run: this is too large for anyone to review (over 1 MiB). Do it in smaller steps.")
		return nil
	}
	people, err := r.Directory.People(ctx)
	if err != nil {
		return err
	}
	votes := r.ballot(needs, nil)
	copies, unseen := r.whereToAsk(needs)
	if why := cmp.Or(votes.Reachable(people), unseen); why != nil {
		r.refuseCall(first.index, fmt.Sprintf("Not run: %s.", why))
		r.postUnlessRun(wire.Notice{Problem: true, Text: fmt.Sprintf("I cannot run \"%s\": %s.", first.title, why)})
		return nil
	}
	calls := r.withAsksBehind(first)
	card := session.Card{Needs: needs, Copies: copies, Card: wire.Card{
		ID: newID(), Approvers: votes.Deciders(people), Quorum: votes.Quorum(), Offer: r.grantOffer(calls),
		Expires: time.Now().Add(r.settings().ApprovalTimeout),
	}}
	card.InWorkflow = r.state.Child != nil && r.state.Child.Run != ""
	if len(copies) > 0 || r.isChild() {
		if err := dispatcher.RouteCard(ctx, r.Store, card.ID, r.hold.Session, card.Expires); err != nil {
			return err
		}
	}
	for _, requester := range t.Requesters {
		card.Requesters = append(card.Requesters, requester.Person)
	}
	if err := overview.Await(ctx, r.Store, r.state.Thread, &card); err != nil {
		return err
	}
	for _, p := range calls {
		r.recordDecision(p)
		card.Covers = append(card.Covers, session.Cover{Call: p.index, Digest: p.digest})
		card.Calls = append(card.Calls, wire.CardCall{
			Tool: p.call.Name, Title: p.title, Body: p.preview.Body, Language: p.preview.Language,
			Why: p.why(), Grants: p.decision.Grants(), Scripts: p.scripts,
		})
	}
	r.record(session.Event{Carded: &card})
	if r.state.Steered() { // behind a run command, which they cannot steer
		r.notify("I will read the waiting messages once this command is approved or denied.")
	}
	r.postCard(session.Settled{Outcome: wire.Pending})
	return nil
}

// whereToAsk gives the channels that get a copy of a card, or an error if too
// few of those who may approve could see it.
func (r *run) whereToAsk(needs []gate.Need) (copies []wire.Thread, err error) {
	thread := r.state.Thread
	var channels []string
	for _, need := range needs {
		if need.Channel != "" {
			channels = append(channels, need.Channel)
		}
	}
	private := thread.Direct || thread.Platform == wire.Web
	if private && len(channels) == 0 && !r.ballot(needs, r.state.Turn.Requesters).Approved() {
		if channels = []string{r.settings().ApproversChannel}; channels[0] == "" {
			return nil, errors.New("it needs the approval of someone who cannot see this conversation. Ask again in a channel that the approvers are in, or have an admin set approvers_channel in wilco.yaml")
		}
	}
	slices.Sort(channels)
	for _, channel := range slices.Compact(channels) {
		copies = append(copies, wire.ChannelAt(channel))
	}
	return copies, nil
}

func (r *run) withAsksBehind(first *pending) []*pending {
	calls := []*pending{first}
	for p := r.assessBehind(first); p != nil && len(calls) < maxCallsOnCard; p = r.assessBehind(p) {
		if p.refusal != "" || !p.asks() || showsForm(p.tool) || r.awaitsJudge(p) || r.dueAt(session.BeforeCard, p.index) != nil ||
			len(p.preview.Body) > maxCardBytes/maxCallsOnCard || !reflect.DeepEqual(p.decision.Needs, first.decision.Needs) {
			break
		}
		// A second diff of one file, or a script that is yet to be edited, could
		// not be shown as it will be.
		if slices.ContainsFunc(calls, func(earlier *pending) bool {
			return earlier.preview.Language == "diff" && (len(p.decision.Scripts) > 0 || earlier.title == p.title)
		}) {
			break
		}
		calls = append(calls, p)
	}
	return calls
}

func (r *run) postCard(as session.Settled) {
	t := r.state.Turn
	card := t.Card.Card
	card.Outcome, card.Reason, card.Granted = as.Outcome, as.Text, as.Granted
	if as.Outcome != wire.Approved {
		card.By = as.By
	}
	for _, approval := range t.Approvals {
		card.Approvals = append(card.Approvals, approval.Person)
	}
	own := card
	if r.state.Thread.Direct && len(t.Card.Copies) > 0 {
		own.Approvers = nil // nobody else is there to be pinged
	}
	r.post(wire.Post{Card: &own})
	card.Origin = &r.state.Thread
	for _, channel := range t.Card.Copies {
		r.post(wire.Post{Thread: channel, Card: &card})
	}
}

// remindApprovers pings where the approvers are: in their channel, if the card
// went to one.
func (r *run) remindApprovers() {
	card := r.state.Turn.Card
	r.record(session.Event{Reminded: &card.ID})
	notice := wire.Notice{Ping: card.Approvers, Text: fmt.Sprintf("Still waiting for approval: %s, asked by %s.", card.Calls[0].Title, card.Requesters[0].Name)}
	if len(card.Copies) == 0 {
		r.post(wire.Post{Notice: &notice})
	}
	for _, channel := range card.Copies {
		r.post(wire.Post{Thread: channel, Notice: &notice})
	}
}

func (r *run) settleCard(settled session.Settled) {
	covers := r.state.Turn.Card.Covers
	r.postCard(settled)
	r.record(session.Event{Settled: &settled})
	if settled.Outcome == wire.Approved || settled.Granted {
		return
	}
	var result string
	switch settled.Outcome {
	case wire.Denied:
		result = fmt.Sprintf("Not run: %s denied it.", settled.By.Name)
		if settled.Text != "" {
			result += " Their reason: " + settled.Text
		}
	case wire.Expired:
		result = "Not run: nobody approved it before the request expired."
	default:
		result = "Not run: the request for approval was withdrawn (" + settled.Text + ")."
		if r.state.Turn.StoppedBy == nil {
			r.postUnlessRun(wire.Notice{Text: "A message is not an approval, so I withdrew the waiting request without running it. I will ask again if it is still needed."})
		}
	}
	for _, cover := range covers {
		r.refuseCall(cover.Call, result)
	}
}

// postUnlessRun leaves out what a run command's own result already says.
func (r *run) postUnlessRun(notice wire.Notice) {
	if !r.state.Turn.First.IsRun() {
		r.post(wire.Post{Notice: &notice})
	}
}
