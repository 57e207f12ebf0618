package agentworker

import (
	"fmt"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
)

// staleAfter is well past Slack's last ordinary retry, at five minutes.
const staleAfter = 15 * time.Minute

const goAhead = "Go ahead"

// askNextQuestion puts a call's questions one at a time, then gives its result.
func (r *run) askNextQuestion(index int, ask *tools.AskUserQuestion) {
	answers := r.state.Turn.Calls[index].Answers
	var lines []string
	for i, answer := range answers {
		if answer.Outcome != wire.Answered {
			r.refuseCall(index, strings.Join(append(lines, fmt.Sprintf("%q got no answer: it was %s.", ask.Questions[i].Text, answer.Outcome)), "\n"))
			return
		}
		lines = append(lines, fmt.Sprintf("%q: %s answered %q", ask.Questions[i].Text, answer.By.Name, answer.Text))
	}
	if len(answers) == len(ask.Questions) {
		r.finishCall(index, tools.Result{Text: strings.Join(lines, "\n")})
		return
	}
	r.openQuestion(index, ask.Questions[len(answers)])
}

func (r *run) openQuestion(call int, question wire.Question) {
	question.ID, question.Outcome = newID(), wire.Pending
	r.record(session.Event{Asked: &session.Question{Question: question, Call: call, Expires: time.Now().Add(r.settings().ApprovalTimeout)}})
	r.post(wire.Post{Question: &question})
}

func (r *run) settleQuestion(settled session.Settled) {
	t := r.state.Turn
	open := *t.Question
	r.record(session.Event{Settled: &settled})
	open.Outcome, open.By = settled.Outcome, settled.By
	if settled.Outcome == wire.Answered {
		open.Answer = settled.Text
	}
	r.post(wire.Post{Question: &open.Question})

	// When someone writes instead of choosing, the model reads both messages.
	wanted := open.Answer == goAhead || (settled.Outcome == wire.Withdrawn && !t.First.IsRun())
	switch {
	case open.Call != session.Confirmation || wanted || t.StoppedBy != nil:
	case settled.Outcome == wire.Withdrawn:
		r.refuseCall(0, "Not run: nobody confirmed that it is still wanted.")
	case settled.By != nil:
		r.stopTurn(*settled.By)
	default:
		r.stopTurn(wire.Person{Name: "Wilco"})
	}
}

func isStale(req wire.Request) bool { return !req.At.IsZero() && time.Since(req.At) > staleAfter }

// confirmIfStale keeps a request that was made during an outage from acting on
// a situation that has moved on. Time spent behind another turn is no outage.
func (r *run) confirmIfStale(heard session.Heard) {
	if !heard.Stale {
		return
	}
	r.openQuestion(session.Confirmation, wire.Question{
		Text:    fmt.Sprintf("%s asked this %s ago, while I was away. Is it still wanted?", heard.Request.From.Name, roughly(time.Since(heard.Request.At))),
		Options: []wire.Option{{Label: goAhead}, {Label: "Skip it"}},
	})
}
