package session

import (
	"errors"
	"slices"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/dispatcher/wire"
)

// ErrUnknownEvent means that a newer release wrote the log. Skipping the event
// could repeat an effect, so the session waits for a worker that knows it.
var ErrUnknownEvent = errors.New("the session's log holds an event that this release does not know; upgrade this worker")

// maxNotes keeps a long string of run commands from filling the context.
const maxNotes = 10

// Apply folds one event into the state.
func (s *State) Apply(e Event) error {
	switch {
	case e.Heard != nil:
		s.Thread = e.Heard.Request.Thread
		s.Queue = append(s.Queue, *e.Heard)
		s.Ultracode = s.Ultracode || AsksForWorkflow(*e.Heard)
		if e.Heard.News == "" {
			s.Unattended = 0
			s.Triggered = e.Heard.Request.Trigger != nil || s.Triggered && s.Child != nil
		}
		s.heed(e.Heard)
	case e.Restored != nil:
		s.restore(*e.Restored)
	case e.Expired != nil:
		*s = State{Expired: true, AtMost: e.Expired.AtMost, Agent: e.Expired.Agent, Unknown: e.Expired.Unknown}
	case e.ModeSet != nil && e.ModeSet.AtMost:
		s.AtMost = e.ModeSet.Mode
	case e.ModeSet != nil:
		s.Mode, s.AtMost, s.OldMode = e.ModeSet.Mode, "", false
	case e.AgentSet != nil:
		s.setAgent(e.AgentSet)
	case e.AgentMenu != nil:
		s.openAgentMenu(e.AgentMenu)
	case e.ModelSet != nil:
		s.Model, s.AgentOverModel = &e.ModelSet.Model, false
		if t := s.Turn; t != nil && t.Deferred != nil { // another model need not wait
			t.Model, t.Deferred, t.Retries = s.Model, nil, 0
		}
	case e.Browser != nil:
		s.Browser = *e.Browser
	case e.Voted != nil:
		s.vote(e.Voted)
	case e.Granted != nil:
		s.grant(e.Granted)
	case e.Revoked != nil:
		s.revoke(e.Revoked.Rules)
	case e.Stopped != nil:
		s.stop(e.Stopped)
	case e.Began != nil:
		s.begin(e)
	case e.Epoch != nil:
		s.newEpoch(e.Epoch)
	case e.Compacting != nil:
		s.compacting(e.Compacting)
	case e.Summarised != nil:
		s.spend(e.Summarised.Usage)
	case e.Noted != nil:
		s.Notes = append(s.Notes[max(0, len(s.Notes)+1-maxNotes):], *e.Noted)
	case e.Told != nil:
		s.tell(e.Told)
	case e.Replied != nil:
		s.reply(e.Replied)
	case e.BrokeOff != nil:
		s.spend(*e.BrokeOff)
	case e.Deferred != nil:
		s.Turn.Deferred = e.Deferred
		s.Turn.Retries++
	case e.Paused != nil:
		s.Turn.Paused = *e.Paused
	case e.Queued != nil && e.Queued.Place == 0:
		s.Turn.Queued = nil
	case e.Queued != nil:
		s.Turn.Queued = e.Queued
	case e.Moved != nil:
		s.Disk = *e.Moved
	case e.Todos != nil:
		s.setTodos(*e.Todos)
	case e.Opened != nil:
		s.Workspace = e.Opened
	case e.Ended != nil:
		s.keepPlanners()
		s.Turn = nil
	case e.Listed != nil:
		s.Turn.Calls[e.Listed.Call].Input = e.Listed.Input
	case e.Decided != nil:
		s.Turn.Calls[e.Decided.Call].Decision = &e.Decided.Decision
	case e.Judged != nil:
		call := &s.Turn.Calls[e.Judged.Call]
		call.Judged, call.Cleared = true, e.Judged.Cleared
		s.spend(e.Judged.Usage)
	case e.Carded != nil:
		s.Turn.Card, s.Turn.Approvals, s.Turn.Carded, s.Turn.Pinged = e.Carded, nil, e.At, e.At
	case e.Reminded != nil:
		s.Turn.Pinged = e.At
	case e.Asked != nil:
		s.Turn.Question = e.Asked
	case e.Settled != nil:
		s.settle(*e.Settled)
	case e.Intended != nil:
		s.Turn.Calls[e.Intended.Call].Intended = true
	case e.Finished != nil:
		s.finish(e.Finished)
	case e.Planning != nil:
		s.Planning, s.Planners = e.Planning.On, nil
	case e.Planned != nil:
		s.setPlan(e.Planned)
	case e.Ran != nil:
		call := &s.Turn.Calls[e.Ran.Call]
		call.Ran, call.Wait, s.Turn.Paused = new(*e.Ran), nil, false
	case e.Aside != nil:
		s.Turn.Calls = append(s.Turn.Calls, Call{Call: e.Aside.Call, Purpose: e.Aside.Purpose})
	case e.Handled != nil:
		s.handle(e.Handled)
	case e.Guarded != nil:
		s.Extensions.Guards = *e.Guarded
	case e.Filtered != nil:
		s.Extensions.Hidden = *e.Filtered
	case e.Said != nil:
		s.hearWatcher(e.Said)
	case e.Loaded != nil:
		s.load(*e.Loaded)
	case e.Expanded != nil:
		s.expand(e.Expanded)
	default:
		return s.applyToTree(e)
	}
	return nil
}

func (s *State) begin(e Event) {
	first := s.Queue[0]
	s.Turn = &Turn{ID: e.Began.Turn, Started: e.At, First: first, Model: e.Began.Model}
	s.Turn.include(first)
	s.joinPlan()
	if s.Child != nil {
		s.Turn.Requesters = Union(s.Turn.Requesters, s.Child.Requesters)
		s.Child.Requesters = Union(s.Child.Requesters, s.Turn.Requesters)
	}
	if first.News != "" {
		s.Unattended++
	} else {
		s.countMessage()
	}
	if e.Began.Run != nil {
		s.Turn.Calls = []Call{{Call: *e.Began.Run}}
	}
	if first.IsRun() {
		s.Queue = s.Queue[1:]
	}
	if c := s.Command(); c != nil {
		if !first.Request.At.Before(s.Restored) {
			s.Turn.Calls[0].Approved, s.Turn.Calls[0].Cleared = c.Approved, c.Cleared
		}
	}
}

func (t *Turn) include(h Heard) {
	if !slices.Contains(t.Requests, h.Request.ID) {
		t.Requests = append(t.Requests, h.Request.ID)
	}
	t.steeredBy(Requester{h.Request.From, h.Role})
	t.Requesters = Union(t.Requesters, h.With)
}

func (t *Turn) steeredBy(person Requester) {
	t.Requesters = Union(t.Requesters, []Requester{person})
}

// vote counts an answer or a reason as steering, since the model acts on it.
func (s *State) vote(v *Voted) {
	switch action := v.Press.Action; {
	case v.Refused != "":
	case action == wire.Approve, action == wire.Grant:
		s.Turn.Approvals = append(s.Turn.Approvals, Requester{v.By, v.Role})
	case action == wire.Choose, action == wire.Deny && v.Press.Text != "":
		s.Turn.steeredBy(Requester{v.By, v.Role})
	}
}

// stop ends what was queued along with the turn.
func (s *State) stop(by *wire.Person) {
	s.Turn.StoppedBy = by
	for _, h := range s.Queue {
		s.Turn.include(h)
	}
	s.Queue = nil
}

func (s *State) newEpoch(e *Epoch) {
	s.Prefix = e.Prefix
	s.Epochs++
	s.Facts = ""
	if e.Drop > 0 {
		s.dropHistory(e)
		s.Greeted = nil
	}
	s.Context.Counted, s.Context.countedTo = 0, 0
	for i := range s.History {
		s.History[i].Native = nil
	}
}

func (s *State) tell(told *Told) {
	s.History = append(s.History, told.Message)
	s.Notes, s.Shelved, s.Facts = nil, nil, told.Facts
	if told.Recalled != nil {
		s.Context.Recalled = *told.Recalled
	}
	s.Queue = slices.DeleteFunc(s.Queue, func(h Heard) bool {
		if !slices.Contains(told.Requests, h.Request.ID) {
			return false
		}
		s.Turn.include(h)
		s.keepWords(h)
		if h.News == "" && s.Turn.Steps > 0 {
			s.Turn.Skills = nil
			s.countMessage()
		}
		s.Turn.trail = nil // someone has spoken, so doing it again may be right
		return true
	})
	s.Turn.Answered = false
	s.Turn.Told++
}

func (s *State) reply(r *model.Reply) {
	t := s.Turn
	s.History = append(s.History, r.Message)
	s.spend(r.Usage)
	s.count(r.Usage)
	if t.Steps++; s.Child != nil {
		s.Child.Steps++
	}
	t.Context = r.Usage.Prompt() + r.Usage.Output
	t.Deferred, t.Retries, t.Compactions = nil, 0, 0
	t.Answered = len(r.Message.Calls) == 0 && r.Stop != model.Paused
	if t.Answered {
		t.Answers++
	}
	t.Calls, t.Consulted = make([]Call, len(r.Message.Calls)), nil
	for i, call := range r.Message.Calls {
		t.Calls[i].Call = call.Unwrapped() // so the gate, cards and audit see the real tool
	}
}

func (s *State) spend(usage model.Usage) {
	s.Spent.add(usage)
	s.Turn.Spent.add(usage)
}

func (s *State) grant(granted *Granted) {
	s.revoke(granted.Rules)
	for _, rule := range granted.Rules {
		s.Grants = append(s.Grants, Grant{rule, granted.By})
		if s.Workflow() != nil {
			s.Child.Granted = append(s.Child.Granted, Grant{rule, granted.By})
		}
	}
}

func (s *State) revoke(rules []string) {
	s.Grants = slices.DeleteFunc(s.Grants, func(g Grant) bool { return slices.Contains(rules, g.Rule) })
}

func (s *State) settle(settled Settled) {
	t := s.Turn
	s.keepAnswer(settled)
	if s.Closed == nil {
		s.Closed = map[string]Settled{}
	}
	if card := t.Card; card != nil {
		s.Closed[card.ID] = settled
		for _, cover := range card.Covers {
			if settled.Outcome == wire.Approved {
				t.Calls[cover.Call].Approved = cover.Digest
			}
		}
	} else {
		s.Closed[t.Question.ID] = settled
		if i := t.Question.Call; i != Confirmation {
			t.Calls[i].Answers = append(t.Calls[i].Answers, settled)
		}
	}
	t.Card, t.Approvals, t.Question = nil, nil, nil
}

// finish adds a batch's results to the history together, once it has them
// all, since providers refuse anything between a call and its result.
func (s *State) finish(f *Finished) {
	t := s.Turn
	call := &t.Calls[f.Call]
	call.Result, call.NotRun, call.Ran, t.Paused = &f.Result, f.NotRun, nil, false
	if f.Unknown != "" {
		call.Unseen = true
		s.doubt(f.Unknown)
	}
	own := t.OwnCalls()
	if call.IsAside() || t.First.IsRun() || slices.ContainsFunc(own, func(c Call) bool { return c.Result == nil }) {
		return
	}
	results := make([]model.Result, len(own))
	for i, call := range own {
		results[i] = *call.Result
	}
	s.History = append(s.History, model.Message{Role: model.User, Results: results})
	t.leaveFootprint()
}
