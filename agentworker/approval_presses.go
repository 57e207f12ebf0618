package agentworker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// press judges a button, records the attempt either way, and acts on it. The
// lease makes this the only place where a card can be decided, and the log
// orders presses, so the first that settles it wins.
func (r *run) press(ctx context.Context, heard session.Heard) error {
	req, press := heard.Request, *heard.Request.Press
	t := r.state.Turn
	if t != nil && expired(t, time.Now()) {
		r.settle(session.Settled{Outcome: wire.Expired})
	}
	voted := session.Voted{Press: press, By: req.From, Role: heard.Role}
	err := r.mayPress(press, session.Requester{Person: req.From, Role: heard.Role})
	if err == nil && r.pressedBeforeRestore(req) {
		err = errPressedBeforeRestore
	}
	if err != nil {
		voted.Refused = err.Error()
		r.record(session.Event{Voted: &voted})
		r.whisper(req, sentence(err))
		return nil
	}
	r.record(session.Event{Voted: &voted})
	switch press.Action {
	case wire.StopTurn:
		if run := r.stopsFlow(press); run > 0 {
			r.stopFlow(run, req.From)
		} else {
			r.stop(req)
		}
	case wire.Choose:
		r.settle(session.Settled{Outcome: wire.Answered, By: &req.From, Text: chosen(t.Question, press)})
	case wire.Deny:
		r.settle(session.Settled{Outcome: wire.Denied, By: &req.From, Text: press.Text})
	case wire.Grant:
		r.grant(session.Granted{Rules: t.Card.Offer, By: req.From})
		r.settle(session.Settled{Outcome: wire.Approved, By: &req.From, Granted: true})
	case wire.Approve:
		if r.ballot(t.Card.Needs, t.Approvals).Approved() {
			r.settle(session.Settled{Outcome: wire.Approved, By: &req.From})
		} else {
			r.postCard(session.Settled{Outcome: wire.Pending})
		}
	case wire.RunPlan, wire.EditPlan, wire.DiscardPlan:
		return r.pressPlan(ctx, heard)
	}
	return nil
}

func (r *run) mayPress(press wire.Press, by session.Requester) error {
	t := r.state.Turn
	if settled, ok := r.state.Closed[press.Target]; ok {
		return tooLate(settled)
	}
	onCard := t != nil && t.Card != nil && t.Card.ID == press.Target
	switch {
	case onCard && (press.Action == wire.Approve || (press.Action == wire.Grant && len(t.Card.Offer) > 0)):
		return r.ballot(t.Card.Needs, t.Approvals).MayApprove(voter(by))
	case onCard && press.Action == wire.Deny:
		return r.ballot(t.Card.Needs, t.Approvals).MayDeny(voter(by))
	case by.Role == gate.Nobody:
		return errors.New("you may not use Wilco here; ask an admin to add you under people: in wilco.yaml")
	case press.Action == wire.RunPlan, press.Action == wire.EditPlan, press.Action == wire.DiscardPlan:
		return r.mayPressPlan(press)
	case press.Action == wire.StopTurn && (t != nil && t.ID == press.Target || r.stopsFlow(press) > 0):
		return nil
	case press.Action == wire.StopTurn:
		return errors.New("that turn has already ended")
	case press.Action == wire.Choose && t != nil && t.Question != nil && t.Question.ID == press.Target:
		if chosen(t.Question, press) == "" {
			return errors.New("choose one of the options, or type an answer in the thread")
		}
		return nil
	}
	return errors.New("that button belongs to nothing that is waiting in this thread")
}

func tooLate(settled session.Settled) error {
	switch {
	case settled.Outcome == wire.Expired:
		return errors.New("that has expired, and nothing was run; ask again if it is still wanted")
	case settled.Granted && settled.Outcome == wire.Withdrawn:
		return fmt.Errorf("a grant by %s has already covered that", settled.By.Name)
	case settled.By == nil || settled.Outcome == wire.Withdrawn:
		return errors.New("that was withdrawn, and nothing was run")
	}
	return fmt.Errorf("that was already %s by %s", settled.Outcome, settled.By.Name)
}

// chosen is the answer that a press gives, or "" if it gives no valid one.
func chosen(q *session.Question, press wire.Press) string {
	var labels []string
	for i, option := range q.Options {
		if slices.Contains(press.Options, i) {
			labels = append(labels, option.Label)
		}
	}
	switch {
	case len(labels) == 0 && q.Call != session.Confirmation:
		return strings.TrimSpace(press.Text)
	case len(labels) > 1 && !q.Multi:
		return ""
	}
	return strings.Join(labels, ", ")
}

func (r *run) ballot(needs []gate.Need, approvals []session.Requester) gate.Ballot {
	b := gate.Ballot{Needs: needs, Requesters: r.state.Turn.RequesterIDs(), Links: r.Directory.Configured.Links}
	for _, approval := range approvals {
		b.Approvals = append(b.Approvals, voter(approval))
	}
	return b
}

func voter(r session.Requester) gate.Voter {
	return gate.Voter{Identity: dispatcher.IdentityOf(r.Person), Role: r.Role}
}

// settle closes whichever of a card and a question is open.
func (r *run) settle(settled session.Settled) {
	if r.state.Turn.Card != nil {
		r.settleCard(settled)
	} else {
		r.settleQuestion(settled)
	}
}
