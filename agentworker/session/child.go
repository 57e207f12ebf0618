package session

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
)

// Child is what a session knows of being one.
type Child struct {
	Order
	Ancestors  []*catalog.Agent
	Requesters []Requester // of all its assignments, so none is forgotten between turns
	ThreadTurn string      // the thread's turn that undo takes its changes back with
	Copied     bool        // it has its worktree
	Round      int
	Steps      int       // model replies in the work that it owes, over all its turns
	Owes       bool      // its parent is waiting for an outcome
	Deadline   time.Time // of the work that it owes, if it has a limit
	Last       *Closing  // how its latest turn ended

	// Of a workflow only.
	Origin  Origin
	Granted []Grant // for this run alone
	Shown   int     // the Moves that its card shows
	ShownAt time.Time
}

// Assigned takes on work from the parent. Unless that is a workflow, a Heard follows.
type Assigned struct {
	Round      int     `json:"round"`
	Order      *Order  `json:"order,omitempty"`
	ThreadTurn string  `json:"thread_turn,omitempty"`
	Origin     *Origin `json:"origin,omitempty"` // of a workflow, which hears nothing
	// History and Words are the parent's, for a fork.
	History []model.Message `json:"history,omitempty"`
	Words   []Words         `json:"words,omitempty"`
}

// Closing is how a child's turn ended.
type Closing struct {
	Status Status          `json:"status"`
	Text   string          `json:"text"`
	Value  json.RawMessage `json:"value,omitempty"`
}

func (s *State) assign(a *Assigned, at time.Time) {
	if a.Order != nil {
		s.Child, s.History, s.Context.Words = &Child{Order: *a.Order}, a.History, a.Words
		s.Agent, s.Model, s.Skills = a.Order.Agent, a.Order.Model, slices.Clone(a.Order.Skills)
	}
	c := s.Child
	if a.Origin != nil {
		s.Thread, c.Origin, c.Requesters = a.Origin.Request.Thread, *a.Origin, a.Origin.Requesters
	}
	if !c.Owes {
		c.ThreadTurn = a.ThreadTurn
	}
	if !c.Owes || s.Turn == nil || s.Turn.StoppedBy != nil { // its limits start afresh
		if c.Steps = 0; c.Timeout > 0 {
			c.Deadline = at.Add(c.Timeout)
		}
	}
	c.Round, c.Owes = a.Round, true
}

func (s *State) bind(b *Bounds) {
	s.Mode, s.AtMost, s.Grants, s.Child.Ancestors = b.Mode, b.AtMost, slices.Concat(b.Grants, s.Child.Granted), b.Agents
	s.Wary = s.Wary || b.Wary
	s.Browser, s.Triggered = b.Browser, s.Triggered || b.Triggered
	s.Spoken = max(s.Spoken, b.Spoken)
	s.doubt(b.Unknown...)
	s.Extensions.inherit(b)
}

// Command gives nil unless the session is there to run one in the background.
func (s *State) Command() *Command {
	if s.Child == nil {
		return nil
	}
	return s.Child.Command
}

// applyToTree folds the events that join a session to its parent and children.
func (s *State) applyToTree(e Event) error {
	switch {
	case e.Joined != nil:
		s.Thread = *e.Joined
	case e.Ordered != nil:
		s.order(e.Ordered)
	case e.Sent != nil:
		s.send(e.Sent, e.At)
	case e.Mailed != nil:
		s.Outbox = nil
	case e.Returned != nil:
		s.takeBack(e.Returned, e.At)
	case e.Shelved != nil:
		s.shelve(*e.Shelved)
	case e.Removed != nil:
		for _, id := range *e.Removed {
			s.Task(id).Removed = true
		}
	case e.Waits != nil:
		s.Turn.Calls[e.Waits.Call].Wait = e.Waits
		if e.Waits.Own {
			s.Task(e.Waits.Tasks[0]).Group.Watched = e.Waits.Watched
		}
	case e.Assigned != nil:
		s.assign(e.Assigned, e.At)
	case e.Bound != nil:
		s.bind(e.Bound)
	case e.Copied != nil:
		s.Child.Copied, s.Workspace = *e.Copied, nil
	case e.Closed != nil:
		if s.Child.Last = e.Closed; e.Closed.Status != Done { // so that no news starts it again
			s.Queue = slices.DeleteFunc(s.Queue, func(h Heard) bool { return h.News != "" })
		}
		if s.Turn != nil {
			s.Child.Requesters = Union(s.Child.Requesters, s.Turn.Requesters)
		}
	default:
		return ErrUnknownEvent
	}
	return nil
}
