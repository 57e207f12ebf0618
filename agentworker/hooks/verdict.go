package hooks

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/session"
)

// Disagreement is why a call asks if one hook would change what another has made of its own change.
const Disagreement = "Its hooks keep changing each other's input."

// Rounds are the answers on one occasion. Handlers run side by side in a round,
// and a changed input is shown to the others in a further one.
type Rounds [][]Answer

// rewriters gives the answer whose input each round ended with. A handler may be that once.
func (rounds Rounds) rewriters() (taken []*Answer) {
	for _, round := range rounds {
		i := slices.IndexFunc(round, func(a Answer) bool {
			return a.Input != nil && !slices.ContainsFunc(taken, func(t *Answer) bool { return t.ID == a.ID })
		})
		if i >= 0 {
			taken = append(taken, &round[i])
		}
	}
	return taken
}

// Input is the call's input as the handlers have left it, or nil if none has changed it.
func (rounds Rounds) Input() json.RawMessage {
	if taken := rounds.rewriters(); len(taken) > 0 {
		return taken[len(taken)-1].Input
	}
	return nil
}

// Owed gives those of the handlers that have yet to see the input as it is now.
func (rounds Rounds) Owed(handlers []Handler) []Handler {
	if len(rounds) == 0 {
		return handlers
	}
	taken := rounds.rewriters()
	if len(taken) < len(rounds) || slices.ContainsFunc(rounds[len(rounds)-1], func(a Answer) bool { return a.Block+a.Halt != "" }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(handlers), func(h Handler) bool {
		return h.Ref.ID == taken[len(taken)-1].ID || h.Async && slices.ContainsFunc(slices.Concat(rounds...), func(a Answer) bool { return a.ID == h.Ref.ID })
	})
}

// Spent reports whether a handler that runs only once has done so.
func (h *Handler) Spent(marks map[string]bool) bool { return h.Once && marks["hook ran "+h.Ref.ID] }

// Say joins the answers, of which the strictest wins. Marks are the session's.
func (rounds Rounds) Say(event string, marks map[string]bool) *session.Say {
	say := &session.Say{Input: rounds.Input()}
	var block, ask, context, notice, halt lines
	for _, a := range slices.Concat(rounds...) {
		hook := fmt.Sprintf("The %s hook %s", event, a.Name)
		block.add(hook+" says: ", a.Block)
		ask.add(hook+" says: ", a.Ask)
		context.add(hook+" adds: ", a.Context)
		notice.add(hook+" says: ", a.Notice)
		halt.add(hook+" ended the turn: ", a.Halt)
		if a.Output != nil {
			say.Output = a.Output
		}
		switch told := "hook failed " + a.ID; {
		case a.Failure == "" && a.Once:
			say.Marks = append(say.Marks, "hook ran "+a.ID)
		case a.Failure == "":
		case event == PreToolUse && !a.Async:
			ask.add(hook+" could not check it: ", a.Failure)
		case a.CutOff:
			notice.add(hook+" failed: ", a.Failure)
		case !marks[told]:
			notice.add(hook+" failed, and I will not say so again here: ", a.Failure)
			say.Marks = append(say.Marks, told)
		}
	}
	if len(rounds.rewriters()) < len(rounds) && slices.ContainsFunc(rounds[len(rounds)-1], func(a Answer) bool { return a.Input != nil }) {
		ask.add("", Disagreement)
	}
	if event == Stop || event == SubagentStop { // the turn is ending anyway, and well
		if len(halt) > 0 {
			block, notice, halt = nil, append(notice, halt...), nil
		}
	}
	say.Block, say.Ask, say.Halt = strings.Join(block, "\n"), strings.Join(ask, " "), strings.Join(halt, "\n")
	say.Context, say.Notice = strings.Join(context, "\n\n"), strings.Join(notice, "\n")
	return say
}

// lines holds no repeats, which a second round would bring.
type lines []string

func (l *lines) add(lead, text string) {
	if text != "" && !slices.Contains(*l, lead+text) {
		*l = append(*l, lead+text)
	}
}
