// Package audit keeps the hash-chained record of every call, decision, vote and
// change of policy, and lists, verifies and replays it.
package audit

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/wilco/wilco/gate"
)

// Kind says what a record is about.
type Kind string

// The kinds.
const (
	Decision     Kind = "decision" // the gate's word on a call, with its input
	Vote         Kind = "vote"
	RefusedPress Kind = "refused-press"
	Settlement   Kind = "settlement" // a card's outcome, one for each call on it
	Intent       Kind = "intent"
	Result       Kind = "result" // ends a call; Detail is the start of the output
	Policy       Kind = "policy" // mode, model, grant, revoke, pause, resume, claim, undo, remember, forget or configuration
	RefusedAlert Kind = "refused-alert"
)

// The outcomes of a Result.
const (
	OK      = "ok"
	Error   = "error"
	Unknown = "unknown"
	NotRun  = "not-run"
)

// ThreadMode is the Outcome of a Decision made in a mode that the thread had
// set for itself, and that the configuration therefore did not choose.
const ThreadMode = "thread-mode"

// Record is one fact in the trail.
type Record struct {
	At         time.Time       `json:"at"` // the time of writing, if zero
	Kind       Kind            `json:"kind"`
	Session    string          `json:"session,omitempty"`
	Channel    string          `json:"channel,omitempty"` // as the configuration names it, such as slack:C01
	Turn       string          `json:"turn,omitempty"`
	Call       string          `json:"call,omitempty"` // unique; ties a call's records together
	Actor      string          `json:"actor,omitempty"`
	ActorName  string          `json:"actor_name,omitempty"`
	Requesters []string        `json:"requesters,omitempty"`
	Tool       string          `json:"tool,omitempty"`
	Input      json.RawMessage `json:"input,omitempty"`
	Workspace  string          `json:"workspace,omitempty"` // the root that the gate saw
	Mode       gate.Mode       `json:"mode,omitempty"`
	Verdict    gate.Verdict    `json:"verdict,omitempty"`
	Card       string          `json:"card,omitempty"`
	Outcome    string          `json:"outcome,omitempty"`
	Deciders   []string        `json:"deciders,omitempty"`
	Grants     []string        `json:"grants,omitempty"`
	Detail     string          `json:"detail,omitempty"`
}

func (r Record) encode() ([]byte, error) {
	if r.At.IsZero() {
		r.At = time.Now()
	}
	r.At = r.At.UTC()
	data, err := marshal(r)
	if err != nil { // a model's malformed arguments are kept as text
		r.Input, _ = marshal(string(r.Input))
		return marshal(r)
	}
	return data, nil
}

// marshal leaves <, > and & as they are, since commands are full of them.
func marshal[T Record | string](value T) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(data.Bytes()), err
}
