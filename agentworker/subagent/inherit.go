package subagent

import (
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
)

// selectedBytes bounds what a child with selected context is shown.
const selectedBytes = 24 << 10

// Forked is a fork's history. It answers the calls that the parent is still making,
// since providers refuse a call without a result.
func Forked(parent *session.State) []model.Message {
	history := parent.History
	for i := range history {
		history[i].Native = nil // it is bound to the parent's prompt
	}
	if t := parent.Turn; t != nil && !t.First.IsRun() && slices.ContainsFunc(t.OwnCalls(), func(c session.Call) bool { return c.Result == nil }) {
		answers := model.Message{Role: model.User}
		for _, call := range t.OwnCalls() {
			result := model.Result{CallID: call.ID, Text: "This call is your parent's to finish."}
			if call.Result != nil {
				result = *call.Result
			}
			answers.Results = append(answers.Results, result)
		}
		history = append(history, answers)
	}
	return history
}

// Selection quotes what was said in a parent's session, for a child with selected context.
type Selection struct {
	lines []string
	at    map[string]int // each person's message, among the lines
}

// See takes the parent's next event.
func (s *Selection) See(e session.Event) {
	switch h := e.Heard; {
	case h != nil && (h.IsRun() || h.News != ""):
	case h != nil && h.FromParent:
		s.quote("the agent that started your parent", h.Request.Text)
	case h != nil:
		if s.at == nil {
			s.at = map[string]int{}
		}
		s.at[h.Request.ID] = len(s.lines)
		s.quote(h.Request.From.Name, h.Request.Text)
	case e.Said != nil && e.Said.Moment == session.Prompt && e.Said.Block+e.Said.Halt != "":
		if i, ok := s.at[e.Said.Request]; ok {
			s.lines[i] = "[A hook kept a message from the model.]"
		}
	case e.Replied != nil && e.Replied.Message.Text != "":
		s.quote("the agent that started you", e.Replied.Message.Text)
	}
}

// quote keeps each text apart, so that none can name another author.
func (s *Selection) quote(who, text string) {
	s.lines = append(s.lines, prompt.Quoted("said before your task, by "+who, prompt.Clip(text, selectedBytes/4)))
}

// String joins as many of the last quotations as fit.
func (s *Selection) String() string {
	room := selectedBytes
	var kept []string
	for _, line := range slices.Backward(s.lines) {
		if room -= len(line); room < 0 {
			kept = append(kept, "[Earlier messages are left out.]")
			break
		}
		kept = append(kept, line)
	}
	slices.Reverse(kept)
	return strings.Join(kept, "\n\n")
}
