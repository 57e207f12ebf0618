package session

import (
	"slices"

	"github.com/wilco/wilco/agentworker/model"
)

// Aside is a call that the model did not make, such as a template's embedded
// command or a hook. It takes the path of any other, and never enters the history.
type Aside struct {
	Call model.Call `json:"call"`
	Purpose
}

// Purpose says what an aside is for. It is zero for any other call.
type Purpose struct {
	For string `json:"for"` // names whatever waits for the result
	By  string `json:"by"`  // for people, such as "the skill commit"
	// ByWatcher keeps it from being shown to watchers, which could go on for ever.
	ByWatcher bool `json:"by_watcher,omitempty"`
}

// IsAside tells an aside from a call of the model or of a command.
func (p Purpose) IsAside() bool { return p.For != "" }

// OwnCalls leaves out the asides, which come last.
func (t *Turn) OwnCalls() []Call {
	if i := slices.IndexFunc(t.Calls, Call.IsAside); i >= 0 {
		return t.Calls[:i]
	}
	return t.Calls
}

// Asides lists those made for something since the latest reply, in order.
func (t *Turn) Asides(owner string) (asides []Call) {
	for _, call := range t.Calls {
		if call.For == owner {
			asides = append(asides, call)
		}
	}
	return asides
}
