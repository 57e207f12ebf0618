package session

import (
	"slices"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/dispatcher/wire"
)

// Trigger is why a history is compacted.
type Trigger string

// The triggers.
const (
	NearlyFull Trigger = "nearly-full"
	Overflowed Trigger = "overflowed"
	TaskDone   Trigger = "task-done"
	Requested  Trigger = "requested"
)

// Compaction says how far the summarising of a history has come. The history
// stays as it is until an Epoch ends the compaction.
type Compaction struct {
	Trigger Trigger `json:"trigger"`
	Room    int     `json:"room"` // the most that the model is believed to read, in bytes
	Cut     int     `json:"cut"`  // the messages before this one are replaced
	// Piece is how many bytes of transcript the model is given at a time, and
	// Read how many entries Summary covers. With no Piece, it is asked within
	// the conversation.
	Piece   int    `json:"piece,omitempty"`
	Read    int    `json:"read,omitempty"`
	Summary string `json:"summary,omitempty"`
	Written bool   `json:"written,omitempty"` // the summary is complete
	Failed  bool   `json:"failed,omitempty"`
}

// Summarised is the cost of one request for a summary, usable or not.
type Summarised struct {
	Model model.Ref   `json:"model"`
	Usage model.Usage `json:"usage"`
}

// Recall is what compaction needs to know about the history.
type Recall struct {
	// AtBoundary says that a task was finished since the model last replied.
	AtBoundary bool
	Compacted  bool // ever
	Words      []Words
	Summary    string // of what has left the history
	Recalled   []int  // the saved notes that the model was given since then
	// Tried is the history's length when a compaction last ended, however it did.
	Tried int

	// Counted is the provider's figure for the first countedTo messages and the
	// prefix, in tokens. It is zero until one is given in this epoch.
	Counted   int64
	countedTo int
}

// Words are what a person, or a parent agent, said to the model. They come from
// the log's own facts and never from the history's text, which tools can imitate.
type Words struct {
	Heard
	Turn    string `json:"turn"`
	At      int    `json:"at"`                // the message of the history that holds them
	Answers string `json:"answers,omitempty"` // the question or card that they reply to
}

// Tokens is the size of the next request: counted as far as the provider has
// done so, and estimated from there.
func (s *State) Tokens() int64 {
	bytes := model.Weight(s.History[s.Context.countedTo:]...)
	if s.Context.Counted == 0 {
		bytes += s.Prefix.Weight()
	}
	return s.Context.Counted + int64(bytes/model.BytesPerToken)
}

// count follows a reply's being added to the history.
func (s *State) count(usage model.Usage) {
	c := &s.Context
	if c.AtBoundary = false; usage.Prompt() > 0 {
		c.Counted, c.countedTo = usage.Prompt()+usage.Output, len(s.History)
	}
}

// keepWords follows a message's being added to the history.
func (s *State) keepWords(h Heard) {
	if h.News == "" {
		h.Request.Earlier, h.Request.Cited = nil, nil
		s.Context.Words = append(s.Context.Words, Words{Heard: h, Turn: s.Turn.ID, At: len(s.History) - 1})
	}
}

// keepAnswer keeps the words that reach the model inside a call's result.
func (s *State) keepAnswer(settled Settled) {
	var about string
	switch t := s.Turn; {
	case settled.By == nil || settled.Text == "" || t.First.IsRun():
	case settled.Outcome == wire.Denied && t.Card != nil && len(t.Card.Calls) > 0:
		about = "Denied: " + t.Card.Calls[0].Title
	case settled.Outcome == wire.Answered && t.Question != nil && t.Question.Call != Confirmation:
		about = "Asked: " + t.Question.Text
	}
	if about != "" {
		heard := Heard{Request: wire.Request{From: *settled.By, Text: settled.Text}}
		s.Context.Words = append(s.Context.Words, Words{Heard: heard, Turn: s.Turn.ID, At: len(s.History), Answers: about})
	}
}

// setTodos sees a boundary where a task is newly done and others remain.
func (s *State) setTodos(todos []wire.Todo) {
	newlyDone := func(t wire.Todo) bool { return t.Status == "completed" && !slices.Contains(s.Todos, t) }
	open := func(t wire.Todo) bool { return t.Status != "completed" }
	if slices.ContainsFunc(todos, newlyDone) && slices.ContainsFunc(todos, open) {
		s.Context.AtBoundary = true
	}
	s.Todos, s.Turn.HasTodos = todos, true
}

func (s *State) compacting(c *Compaction) {
	t := s.Turn
	t.Compaction, t.Deferred, t.Retries = c, nil, 0
	if c.Failed {
		t.Compaction, s.Context.Tried, s.Context.AtBoundary = nil, len(s.History), false
	}
}

// dropHistory ends a compaction.
func (s *State) dropHistory(e *Epoch) {
	t, c := s.Turn, &s.Context
	s.History = append([]model.Message{{Role: model.User, Text: e.Instead}}, s.History[e.Drop:]...)
	for i := range c.Words {
		c.Words[i].At = max(0, c.Words[i].At-e.Drop+1)
	}
	if t.Compaction != nil {
		c.Summary = t.Compaction.Summary
	}
	c.Tried, c.AtBoundary, c.Recalled, c.Compacted = len(s.History), false, nil, true
	t.Compaction = nil
	t.Compactions++
}
