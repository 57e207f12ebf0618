// Package extension runs a team's JavaScript extensions, in processes apart.
//
// Every run of a handler gets a new interpreter, in which the file and its setup
// run again. So nothing passes between threads, and a handler is a pure function
// of its Input: one that waits for a call is simply run again with the result.
package extension

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/wilco/wilco/agentworker/catalog"
)

// The points at which a hook can run.
const (
	BeforeRun     = "beforeRun"
	BeforeRequest = "beforeRequest"
	AfterReply    = "afterReply"
	BeforeTool    = "beforeTool"
	ToolError     = "toolError"
	AfterTool     = "afterTool"
	AfterRun      = "afterRun"
	Close         = "close"
	FilterTools   = "filterTools"
)

// Input is all that a run of a handler can see.
type Input struct {
	Handler int             `json:"handler"`
	Event   json.RawMessage `json:"event"`
	Context Context         `json:"context"`
	// State is the extension's in this thread, as it was when the handler began.
	State map[string]json.RawMessage `json:"state,omitempty"`
	Seed  string                     `json:"seed"`
	// Past has the calls that the handler has made so far.
	Past []Past    `json:"past,omitempty"`
	Now  time.Time `json:"now"`
}

// Event is what a hook is told. Each point has some of the fields.
type Event struct {
	Tool    string          `json:"tool,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	Text    *string         `json:"text,omitempty"`
	OK      *bool           `json:"ok,omitempty"`
	From    *User           `json:"from,omitempty"`
	Step    int             `json:"step,omitempty"`
	Tools   []string        `json:"tools,omitzero"`
	Outcome string          `json:"outcome,omitempty"`
}

// Context says where a handler runs, and for whom.
type Context struct {
	Thread   string `json:"thread"`
	Channel  string `json:"channel"`
	Mode     string `json:"mode"`
	Agent    string `json:"agent,omitempty"`
	Subagent bool   `json:"isSubagent"`
	User     User   `json:"user"`
}

// User is whoever began the turn.
type User struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Role string `json:"role"`
}

// Past is a call that a handler made, and what came of it.
type Past struct {
	Key     string    `json:"key"`
	At      time.Time `json:"at"` // the handler's clock when it had to wait for the call
	Text    string    `json:"text"`
	IsError bool      `json:"isError"`
	Ran     bool      `json:"ran"` // false if it was refused, or its outcome is unknown
}

// Call is a use of one of Wilco's tools that a handler waits for.
type Call struct {
	Tool  string          `json:"tool"`
	Input json.RawMessage `json:"input"`
}

func (c Call) key() string {
	sum := sha256.Sum256(append([]byte(c.Tool+" "), c.Input...))
	return hex.EncodeToString(sum[:12])
}

// Notice is a line for the thread.
type Notice struct {
	Text    string `json:"text"`
	Problem bool   `json:"problem,omitempty"`
}

// Step is what a handler did after the last of its past calls. It has a Call, a
// Failure, or else has ended with a Value.
type Step struct {
	Notices []Notice                   `json:"notices,omitempty"`
	Writes  map[string]json.RawMessage `json:"writes,omitempty"` // null deletes a key
	Reload  bool                       `json:"reload,omitempty"`

	Call    *Call    `json:"call,omitempty"`
	Key     string   `json:"key,omitempty"` // tells whether a replay makes the same Call
	Failure *Failure `json:"failure,omitempty"`
	Value   Value    `json:"value,omitzero"`
}

// Value is what a handler returned.
type Value struct {
	Text  *string         `json:"text,omitempty"`
	Input json.RawMessage `json:"input,omitempty"` // from BeforeTool
	Ask   string          `json:"ask,omitempty"`   // likewise
	Hide  []string        `json:"hide,omitempty"`  // from FilterTools
}

// Failure is why a handler did not return.
type Failure struct {
	Kind FailureKind `json:"kind"`
	Text string      `json:"text"`
}

// FailureKind tells what a handler meant from what befell it.
type FailureKind string

// The kinds of failure. The text of the last two says where in the file it was.
const (
	Thrown  FailureKind = "thrown"  // on purpose
	Bug     FailureKind = "bug"     // a TypeError or the like
	Aborted FailureKind = "aborted" // it passed a limit, or its replay went another way
)

// question asks for a run of a handler, or with no Input for a setup.
type question struct {
	Digest string `json:"digest"`
	Name   string `json:"name"`
	File   string `json:"file"`
	// Script is left out once the process has it.
	Script *string `json:"script,omitempty"`
	// SwitchedOn has a file set up although it ships switched off.
	SwitchedOn bool   `json:"switched_on,omitempty"`
	Input      *Input `json:"input,omitempty"`
}

type answer struct {
	Setup *catalog.Contribution `json:"setup,omitempty"`
	Step  Step                  `json:"step,omitzero"`
}
