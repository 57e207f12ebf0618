package session

import (
	"slices"
	"time"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// State is everything that a log says. Only Apply changes it.
type State struct {
	Thread wire.Thread
	Mode   gate.Mode  // empty unless an approver set it in the thread
	AtMost gate.Mode  // empty unless a user did
	Model  *model.Ref // nil unless set in the thread
	Grants []Grant
	Todos  []wire.Todo
	Spent  Spent

	Agent          *catalog.Agent // nil for Wilco itself
	AgentOverModel bool           // Agent was set after Model, and so has its say
	AgentMenu      *AgentMenu     // nil unless one is open

	Prefix  model.Prefix
	Epochs  int
	History []model.Message
	Context Recall
	Notes   []string
	Facts   string

	Workspace *Opened
	Disk      string             // where it was last used
	Unknown   map[string]bool    // keys of calls whose outcome was never seen
	Closed    map[string]Settled // past cards and questions, by id

	Skills  []string        // loaded so far, so that their folders can be read
	Spoken  int             // how many messages the thread has taken up, bar news; each ends what skills grant
	Greeted map[string]bool // the watchers that have had the Start moment
	Marks   map[string]bool // see Say.Marks

	Extensions Extensions
	Browser    Browser
	Triggered  bool // a schedule or webhook, not a person, was the last to ask; in a child, ever was

	Planning bool
	Planners []Requester // of the turns since planning began
	Plan     *Plan

	Child      *Child   // nil in a thread's own session
	Tasks      []*Task  // by number, from 1
	Live       []*Task  // those that are yet to end
	Shelved    []string // news from them that starts no turn, for the next Told
	Outbox     []Mail   // that may not have reached its inbox
	Unattended int      // turns that tasks have started since anyone last wrote
	Endings    []int    // the numbers of tasks, in the order that they ended
	Ultracode  bool     // someone has asked for workflows

	Expired  bool      // the log was removed, and nobody has been told yet
	Restored time.Time // the latest restore that the log knows of
	Wary     bool      // the work in hand was asked for before that
	OldMode  bool      // so was Mode, which may have been taken back since, and so only tightens

	// Queue is never left waiting without a Turn.
	Queue []Heard
	Turn  *Turn
}

// Grant is an allow rule that someone added to the thread.
type Grant struct {
	Rule string
	By   wire.Person
}

// Spent adds up usage.
type Spent struct {
	Tokens   int64
	Output   int64 // of Tokens
	CostUSD  float64
	Unpriced bool // some of it had no known price
}

// Cost is nil unless all of it is known.
func (s Spent) Cost() *float64 {
	if s.Unpriced || s.Tokens == 0 {
		return nil
	}
	return &s.CostUSD
}

func (s *Spent) add(u model.Usage) {
	s.Tokens += u.Input + u.Output + u.CacheRead + u.CacheWrite
	s.Output += u.Output
	if u.CostUSD != nil {
		s.CostUSD += *u.CostUSD
	} else if u != (model.Usage{}) {
		s.Unpriced = true
	}
}

// Turn is the work between a request and its answer.
type Turn struct {
	ID         string
	Started    time.Time
	First      Heard
	Model      *model.Ref
	Requests   []string
	Requesters []Requester
	Told       int // how often the model has been told something
	Steps      int
	Context    int64 // tokens, as of the latest reply
	Spent      Spent
	HasTodos   bool

	Skills    []Loaded              // in force, until the next message from a person
	Consulted map[Consultation]bool // since the latest reply
	Handlers  map[string]*Handler   // of extensions, by what their asides are for
	Continued int                   // how often a watcher has refused to let it end

	Calls       []Call // of the latest reply, or the one of a run command; then any asides
	Answered    bool   // the model has no more to say
	Answers     int    // how often it has come to that
	Card        *Card
	Approvals   []Requester // of Card
	Queued      *Queued
	Carded      time.Time
	Pinged      time.Time // when Card's approvers last heard of it
	Paused      bool
	Question    *Question
	Deferred    *Deferred
	Retries     int         // since the last reply
	Compactions int         // likewise
	Compaction  *Compaction // under way
	StoppedBy   *wire.Person

	trail []footprint
}

// Requester is a person and the role they had when they acted.
type Requester struct {
	wire.Person
	Role gate.Role
}

// Call is a call and how far it has come.
type Call struct {
	model.Call
	Decision *gate.Decision // the latest on record
	Judged   bool
	Cleared  string // the digest that the judge covers
	Approved string // the digest that an approval covers
	Intended bool
	Wait     *Wait
	Answers  []Settled // to an AskUserQuestion, so far
	Result   *model.Result
	Unseen   bool // it ran, and nobody saw how it ended
	NotRun   bool

	Purpose
	Blocked string // why a watcher denies it
	Doubted string // why a watcher wants it to ask
	Ran     *Ran   // its result, until the watchers have seen it
	// Rewriters have changed its input, which each may do once.
	Rewriters []Consultation
}

// Done reports whether the call is past being gated and run.
func (c Call) Done() bool { return c.Result != nil || c.Ran != nil }

// Next is the index of the call to work on, or -1: the newest aside with no
// result, since the others wait for it, or else the first call with none.
func (t *Turn) Next() int {
	for i := len(t.Calls) - 1; i >= 0 && t.Calls[i].IsAside(); i-- {
		if t.Calls[i].Result == nil {
			return i
		}
	}
	return slices.IndexFunc(t.Calls, func(c Call) bool { return c.Result == nil })
}

// RequesterIDs lists everyone who started or steered the turn.
func (t *Turn) RequesterIDs() []string {
	ids := make([]string, len(t.Requesters))
	for i, requester := range t.Requesters {
		ids[i] = requester.ID
	}
	return ids
}

// NextReminder is when the card's approvers are to be pinged again, if ever.
func (t *Turn) NextReminder() (at time.Time) {
	for _, need := range t.Card.Needs {
		if next := t.Pinged.Add(need.Remind); need.Remind > 0 && (at.IsZero() || next.Before(at)) {
			at = next
		}
	}
	return at
}

// Messages lists the queued requests that are meant for the model.
func (s *State) Messages() []Heard {
	return slices.DeleteFunc(slices.Clone(s.Queue), Heard.IsRun)
}

// Steered reports whether a person, or a child's parent, has said something
// that the model is yet to read.
func (s *State) Steered() bool {
	return slices.ContainsFunc(s.Queue, func(h Heard) bool { return !h.IsRun() && h.News == "" })
}
