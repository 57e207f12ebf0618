package session

import (
	"encoding/json"

	"github.com/wilco/wilco/internal/lazyre"
)

// Workflow makes a child a run of a script. That child has no turns: its tasks
// are the script's calls of agent(), and their Endings are its journal.
type Workflow struct {
	ID     string          `json:"id"`
	Name   string          `json:"name"`
	Plugin string          `json:"plugin,omitempty"` // that the script came from
	Phases []WorkflowPhase `json:"phases,omitempty"`
	Script string          `json:"script"`
	Args   json.RawMessage `json:"args,omitempty"`
	Budget int64           `json:"budget,omitempty"` // output tokens
	Resume int             `json:"resume,omitempty"` // the parent's task whose results it may reuse
}

// WorkflowPhase is one that a script declares.
type WorkflowPhase struct {
	Title string `json:"title"`
	Model string `json:"model,omitempty"`
}

// Step marks an order as a workflow's call of agent().
type Step struct {
	Key    string          `json:"key"`
	Phase  string          `json:"phase,omitempty"`
	Schema json.RawMessage `json:"schema,omitempty"`
	// With either of these, no agent starts.
	Reused  bool   `json:"reused,omitempty"`
	Refused string `json:"refused,omitempty"`
}

// Workflow gives nil unless the session is a run of one.
func (s *State) Workflow() *Workflow {
	if s.Child == nil {
		return nil
	}
	return s.Child.Workflow
}

// Schema is what the session's answer must fit, if it is a workflow's agent that has one.
func (s *State) Schema() json.RawMessage {
	if s.Child == nil || s.Child.Step == nil {
		return nil
	}
	return s.Child.Step.Schema
}

// Moves grows whenever a workflow's card would change.
func (s *State) Moves() int { return 1 + len(s.Tasks) + len(s.Endings) }

var (
	ultracode = lazyre.New(`(?i)\bultracode\b`)
	// pasted matches block quotes and code blocks, as both chats write them.
	pasted = lazyre.New("(?ms)^[ \t]*>>>.*|^[ \t]*>[^\n]*|```.*?(?:```|\\z)")
)

// AsksForWorkflow reports whether a person used the word that allows one, in words
// of their own. Payloads, forwards and history are not in a request's Text.
func AsksForWorkflow(h Heard) bool {
	text := h.Request.Text
	return h.News == "" && !h.FromParent && !h.IsRun() && ultracode.MatchString(text) && ultracode.MatchString(pasted.ReplaceAllString(text, " "))
}
