package agentworker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/storage"
)

// selectedBytes bounds what a child with selected context is shown.
const selectedBytes = 24 << 10

// replay folds the first entries of another session's log, and shows each event
// to see, which may be nil.
func (w *Worker) replay(ctx context.Context, id string, length int64, see func(session.Event)) (*session.State, error) {
	j := journal{see: see}
	for more := true; more; {
		entries, err := w.Store.Read(ctx, id, j.length, false)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Seq > length {
				return &j.state, nil
			} else if err := j.fold(entry); err != nil {
				return nil, fmt.Errorf("entry %d of %s: %w", entry.Seq, id, err)
			}
		}
		more = len(entries) == storage.Page
	}
	return &j.state, nil
}

// inherit gives a new child its parent's whole history, or a quotation of what
// was said there, as the order asks.
func (r *run) inherit(ctx context.Context, assigned *session.Assigned) (seen string, err error) {
	order := assigned.Order
	if order.Context == "" {
		return "", nil
	}
	var lines []string
	quote := func(who, text string) { // each apart, so that no text can name another author
		lines = append(lines, prompt.Quoted("said before your task, by "+who, clipMiddle(text, selectedBytes/4)))
	}
	at := map[string]int{} // each person's message, among the lines
	id, _ := session.ParentOf(r.hold.Session)
	parent, err := r.replay(ctx, id, order.ContextAt, func(e session.Event) {
		switch h := e.Heard; {
		case h != nil && (h.IsRun() || h.News != ""):
		case h != nil && h.FromParent:
			quote("the agent that started your parent", h.Request.Text)
		case h != nil:
			at[h.Request.ID] = len(lines)
			quote(h.Request.From.Name, h.Request.Text)
		case e.Said != nil && e.Said.Moment == session.Prompt && e.Said.Block+e.Said.Halt != "":
			if i, ok := at[e.Said.Request]; ok {
				lines[i] = "[A hook kept a message from the model.]"
			}
		case e.Replied != nil && e.Replied.Message.Text != "":
			quote("the agent that started you", e.Replied.Message.Text)
		}
	})
	switch {
	case err != nil:
		return "", err
	case order.Context == session.Fork:
		assigned.History, assigned.Words = forked(parent), parent.Context.Words
		return prompt.Reminder("You are a fork: the conversation so far was your parent's, which goes on with it. Do only the task below."), nil
	}
	return latest(lines, selectedBytes), nil
}

// forked answers the calls that the parent is still making, since providers
// refuse a call without a result.
func forked(parent *session.State) []model.Message {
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

// latest joins as many of the last lines as fit.
func latest(lines []string, room int) string {
	var kept []string
	for _, line := range slices.Backward(lines) {
		if room -= len(line); room < 0 {
			kept = append(kept, "[Earlier messages are left out.]")
			break
		}
		kept = append(kept, line)
	}
	slices.Reverse(kept)
	return strings.Join(kept, "\n\n")
}
