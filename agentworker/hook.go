package agentworker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/hooks"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/skill"
	"github.com/wilco/wilco/agentworker/tools"
)

// maxContinued is how often watchers may keep one turn from ending.
const maxContinued = 8

// endsTurn lists the tools whose result, a fixed text, comes too late for watchers.
var endsTurn = []string{askMasterTool, planWriteTool, tools.StructuredName}

// manySpellings lists the tools whose calls are tools.Respelled, which spares parsing the rest.
var manySpellings = []string{agentTool, askMasterTool, skill.ToolName}

// A watcher is a hook or an extension. Each has its say once on each occasion,
// in turn, and sees what those before it have changed. If another changes a
// call's input, it has its say on that call again.
type watcher interface {
	// name is the same on every worker, and unique among a session's watchers.
	name() string
	// watches is asked often, so it is quick and has no effect.
	watches(m moment) bool
	// consult gives nil if the watcher is to be consulted again: after an aside
	// that it has added, or because the run was interrupted. The aside's For is
	// the given owner. Its error ends the run, so it is only for a server that is away.
	consult(ctx context.Context, m moment, owner string) (*session.Say, error)
}

// moment is an occasion, with what it is about.
type moment struct {
	session.Occasion
	call  session.Call  // for BeforeTool, BeforeCard and AfterTool; the last has Ran
	heard session.Heard // for Prompt
}

type consultation struct {
	moment
	watcher watcher
}

// watchers are those of the session as it is now.
func (r *run) watchers() []watcher {
	if r.known == nil || r.state.Command() != nil { // its parent's watchers have seen the command
		return nil
	}
	return r.withLaunchWatchers(slices.Concat(r.extensionWatchers(), r.hookWatchers()))
}

func (r *run) momentOf(kind session.Moment, index int) moment {
	return moment{Occasion: session.Occasion{Moment: kind, Call: index}, call: r.state.Turn.Calls[index]}
}

// respelled is a call as watchers are shown it, so that no other spelling gets past a guard.
func (r *run) respelled(call session.Call) session.Call {
	if slices.Contains(manySpellings, call.Name) {
		parsed, _ := r.parse(call) // an invalid call is refused
		if tool, ok := parsed.(tools.Respelled); ok {
			call.Input = tool.Canonical()
		}
	}
	return call
}

// dueAt gives the first say that is still owed on a moment of a call, or nil.
func (r *run) dueAt(kind session.Moment, index int) *consultation {
	return r.firstDue(r.watchers(), r.momentOf(kind, index))
}

// firstDue gives the first say that is still owed on any of some moments, or nil.
func (r *run) firstDue(watchers []watcher, moments ...moment) *consultation {
	if len(watchers) == 0 {
		return nil
	}
	for _, m := range moments {
		if m.call.ByWatcher || m.call.Blocked != "" || m.Moment == session.AfterTool && slices.Contains(endsTurn, m.call.Name) {
			continue
		}
		m.call = r.respelled(m.call)
		for _, w := range watchers {
			if r.state.HasHeard(session.Consultation{Occasion: m.Occasion, Watcher: w.name()}) || !w.watches(m) {
				continue
			} else if m.Moment == session.BeforeTool {
				if _, err := r.parse(m.call); err != nil { // it will be refused
					break
				}
			}
			return &consultation{m, w}
		}
	}
	return nil
}

// dueConsultation gives what must be asked of a watcher before the turn goes on, or nil.
func (r *run) dueConsultation() *consultation {
	watchers := r.watchers()
	if len(watchers) == 0 {
		return nil
	}
	t, next := r.state.Turn, r.state.Turn.Next()
	at := func(kind session.Moment) moment { return moment{Occasion: session.Occasion{Moment: kind}} }
	var moments []moment
	if t.Steps > 0 && (next < 0 || !t.Calls[next].IsAside()) {
		moments = append(moments, at(session.AfterReply))
	}
	switch messages := r.state.Messages(); {
	case next >= 0:
		moments = append(moments, r.momentsOfCall(next)...)
	case t.Compaction != nil:
		moments = append(moments, moment{Occasion: session.Occasion{Moment: session.BeforeCompact, Call: t.Compactions, Request: string(t.Compaction.Trigger)}})
	case t.First.IsRun():
	case len(messages) > 0 && t.Steps < r.settings().MaxSteps:
		moments = append(moments, at(session.Start))
		for _, heard := range messages {
			if heard.News == "" {
				moments = append(moments, moment{Occasion: session.Occasion{Moment: session.Prompt, Request: heard.Request.ID}, heard: heard})
			}
		}
	case !t.Answered:
		moments = append(moments, at(session.Start), at(session.BeforeRequest))
	case t.Continued < maxContinued:
		moments = append(moments, at(session.Stop))
	}
	return r.firstDue(watchers, moments...)
}

// momentsOfCall looks ahead only along delegations, which start side by side.
// Any other call is shown to the watchers once those before it have had their effect.
func (r *run) momentsOfCall(index int) (moments []moment) {
	t := r.state.Turn
	switch call := t.Calls[index]; {
	case call.Ran != nil:
		return []moment{r.momentOf(session.AfterTool, index)}
	case call.Wait != nil:
		return nil
	}
	moments = append(moments, r.momentOf(session.BeforeTool, index))
	for own := t.OwnCalls(); index+1 < len(own) && own[index].Name == agentTool && own[index+1].Name == agentTool; index++ {
		if behind := own[index+1]; !behind.Done() && behind.Wait == nil {
			moments = append(moments, r.momentOf(session.BeforeTool, index+1))
		}
	}
	return moments
}

// consult records a watcher's say, and acts on what the fold does not.
func (r *run) consult(ctx context.Context, c consultation) error {
	t, by := r.state.Turn, session.Consultation{Occasion: c.Occasion, Watcher: c.watcher.name()}
	given, err := c.watcher.consult(ctx, c.moment, fmt.Sprint(by, r.state.Epochs, len(c.call.Rewriters)))
	if given == nil || err != nil || t.StoppedBy != nil {
		return err
	}
	if c.Moment == session.Prompt && !slices.ContainsFunc(r.state.Queue, func(h session.Heard) bool { return h.Request.ID == c.Request }) {
		return nil
	}
	say := vetted(*given, by, c.call)
	r.record(session.Event{Said: &session.Said{Occasion: c.Occasion, Watcher: by.Watcher, Say: say}})
	if say.Notice != "" {
		r.notify(say.Notice)
	}
	if dropped := c.Moment == session.Prompt && say.Block+say.Halt != ""; say.Context != "" && c.Moment != session.AfterTool && !dropped {
		r.shelve(prompt.Reminder(say.Context))
	}
	if say.Input != nil && !c.call.IsAside() {
		r.tellOfRewrite(t.Calls[c.Call])
	}
	switch {
	case say.Halt != "":
		if c.Moment == session.AfterTool && r.dueAt(session.AfterTool, c.Call) == nil {
			r.releaseResult(c.Call)
		}
		r.fail(say.Halt)
	case say.Block == "":
	case c.Moment == session.Prompt:
		r.dropMessage(say.Block)
	case c.Moment == session.BeforeCompact:
		r.giveUpCompaction(*t.Compaction, errors.New(say.Block))
	case c.Moment == session.Stop:
		if t.Continued == maxContinued {
			r.notify(fmt.Sprintf("Hooks have kept this turn going %d times, so its next answer ends it.", maxContinued))
		}
		r.tell(ctx, session.Told{}, []string{prompt.Reminder("You cannot stop yet. " + say.Block)})
	}
	return nil
}

// vetted keeps a say from imitating Wilco's tags, from holding what cannot be
// stored, and from changing an input back and forth for ever.
func vetted(say session.Say, by session.Consultation, call session.Call) session.Say {
	if by.Moment == session.AfterTool || by.Moment.PrecedesCall() { // these texts become a result
		if say.Block, say.Context = prompt.Inert(say.Block), prompt.Inert(say.Context); say.Output != nil {
			say.Output = new(prompt.Inert(*say.Output))
		}
	}
	switch input := bytes.TrimSpace(say.Input); {
	case say.Input == nil:
		return say
	case !by.Moment.PrecedesCall(), say.Block+say.Halt != "", bytes.Equal(input, call.Input):
	case !bytes.HasPrefix(input, []byte("{")) || !json.Valid(input):
		say.Ask = strings.TrimSpace(say.Ask + " A hook tried to change its input to something that is no JSON object.")
	case slices.Contains(call.Rewriters, by):
		say.Ask = strings.TrimSpace(say.Ask + " " + hooks.Disagreement)
	default:
		return say
	}
	say.Input = nil
	return say
}

// tellOfRewrite tells whoever made a call what became of it.
func (r *run) tellOfRewrite(call session.Call) {
	if r.state.Turn.First.IsRun() {
		r.notify("A hook changed that to: " + r.titleOf(call))
	} else {
		r.shelve(prompt.Reminder(fmt.Sprintf("A hook changed the input of your %s call to: %s", call.Name, prompt.Clip(string(call.Input), runNoteBytes))))
	}
}

// dropMessage ends a turn that has nothing left to work on.
func (r *run) dropMessage(why string) {
	why = "That message did not go to the model. " + why
	if t := r.state.Turn; t.Steps == 0 && t.Told == 0 && len(r.state.Messages()) == 0 {
		r.fail(why)
	} else {
		r.notifyOfProblem(why)
	}
}
