package agentworker

import (
	"context"
	"fmt"
	"time"

	"github.com/wilco/wilco/agentworker/auditing"
	"github.com/wilco/wilco/agentworker/browser"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
)

// signIn parks the turn on a question, which the link's Done button answers.
type signIn struct {
	*run
	caller browser.Caller
}

func (signIn) Title() string { return "Wait for a person to sign in" }

func (s signIn) advance(ctx context.Context, p *pending) error {
	if s.bench == nil { // which brings the session to its browser's worker
		return s.openBenchFor(ctx, p.index)
	}
	id, person := s.hold.Session+" "+auditing.CallID(&s.state, p.index), s.solePerson()
	switch {
	case len(p.call.Answers) > 0:
		return s.resume(ctx, p, id)
	case person.ID == "":
		s.end(p, "Nobody can sign in here: that takes a turn which one person started, and which nobody else, and no schedule or webhook, has steered.", true)
		return nil
	}
	question := wire.Question{ID: newID(), Outcome: wire.Pending, Options: []wire.Option{{Label: "I have signed in"}, {Label: "Skip it"}}}
	browsers, thread, waiter := s.browsers(), s.state.Thread, s.hold.Session
	press := &wire.Press{Action: wire.Choose, Target: question.ID, Options: []int{0}}
	done := func(ctx context.Context) error {
		req := wire.Request{ID: "signed-in-" + press.Target, At: time.Now(), Thread: thread, From: person.Person, Press: press}
		return dispatcher.Enqueue(ctx, browsers.Store, browsers.Bus, waiter, req.ID, dispatcher.Input{Request: &req, Role: person.Role})
	}
	expires := time.Now().Add(browser.LinkLife)
	if s.isChild() {
		if err := dispatcher.RouteCard(ctx, s.Store, question.ID, waiter, expires); err != nil {
			return err
		}
	}
	var invited browser.Invitation
	var problem error
	if err := s.await(ctx, nil, func(ctx context.Context) { invited, problem = browsers.Invite(ctx, s.caller, id, done) }); err != nil || s.state.Turn.StoppedBy != nil {
		return err
	} else if problem != nil {
		s.end(p, sentence(problem), true)
		return nil
	} else if s.state.Steered() { // too late to answer a question that was not yet open
		_, _ = browsers.EndSignIn(ctx, s.caller, id)
		s.end(p, "Nobody was asked to sign in, because a new message came first.", true)
		return nil
	}
	question.Text = fmt.Sprintf("%s wants a sign-in. %s, please sign in, in your browser's own window. Never type a password here.", invited.Host, person.Name)
	if invited.Link != "" {
		question.Text = fmt.Sprintf("%s wants a sign-in, so I have sent %s a private link. Never type a password here.", invited.Host, person.Name)
		// The link stays off the first line, which Discord shows in public if direct messages are closed.
		s.post(wire.Post{Private: &wire.Private{To: person.Person, ReplyTo: s.state.Turn.First.Request.ReplyTo, Text: fmt.Sprintf(
			"Sign in to %s for Wilco.\n%s\nThe link is yours alone, and works in one window for %.0f minutes.", invited.Host, invited.Link, browser.LinkLife.Minutes())}})
	}
	s.record(session.Event{Asked: &session.Question{Question: question, Call: p.index, Expires: expires}})
	s.post(wire.Post{Question: &question})
	return nil
}

func (s signIn) resume(ctx context.Context, p *pending, id string) error {
	answer := p.call.Answers[0]
	text := fmt.Sprintf("The request to sign in got no answer: it was %s.", answer.Outcome)
	if answer.Outcome == wire.Answered {
		text = fmt.Sprintf("The person was asked to sign in, and %s answered %q.", answer.By.Name, answer.Text)
	}
	var state string
	var problem error
	browsers := s.browsers()
	if err := s.await(ctx, nil, func(ctx context.Context) { state, problem = browsers.EndSignIn(ctx, s.caller, id) }); err != nil {
		return err
	} else if problem != nil {
		state = sentence(problem)
	}
	s.end(p, text+" "+state, problem != nil)
	return nil
}

// end also tells the model of a sign-in that it did not ask for.
func (s signIn) end(p *pending, text string, failed bool) {
	if p.call.IsAside() {
		s.remind(text)
	}
	s.finishCall(p.index, tools.Result{Text: text, IsError: failed})
}
