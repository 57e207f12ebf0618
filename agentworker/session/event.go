// Package session is a session's log and the pure fold that turns it into
// state. Events are stored, so their JSON is a stored format.
package session

import (
	"encoding/json"
	"time"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// Event is one fact in a log. Exactly one of its pointers is set. Calls are
// named by their index in the turn's current batch.
type Event struct {
	At time.Time `json:"at"`

	// What became of the store.
	Restored *time.Time `json:"restored,omitempty"` // from a backup, at this time
	Expired  *Expired   `json:"expired,omitempty"`

	// What people did.
	Heard    *Heard       `json:"heard,omitempty"`
	ModeSet  *ModeSet     `json:"mode_set,omitempty"`
	ModelSet *ModelSet    `json:"model_set,omitempty"`
	AgentSet *AgentSet    `json:"agent_set,omitempty"`
	Voted    *Voted       `json:"voted,omitempty"`
	Granted  *Granted     `json:"granted,omitempty"`
	Revoked  *Granted     `json:"revoked,omitempty"`
	Stopped  *wire.Person `json:"stopped,omitempty"`
	Browser  *Browser     `json:"browser,omitempty"`

	// The course of a turn.
	Began    *Began         `json:"began,omitempty"`
	Epoch    *Epoch         `json:"epoch,omitempty"`
	Noted    *string        `json:"noted,omitempty"` // goes to the model with the next Told
	Told     *Told          `json:"told,omitempty"`
	Replied  *model.Reply   `json:"replied,omitempty"`
	BrokeOff *model.Usage   `json:"broke_off,omitempty"` // the cost of a request that gave no reply
	Deferred *Deferred      `json:"deferred,omitempty"`
	Paused   *bool          `json:"paused,omitempty"` // the turn began or ceased to wait for an admin
	Queued   *Queued        `json:"queued,omitempty"`
	Moved    *string        `json:"moved,omitempty"` // the workspace is now on the disk with this id
	Todos    *[]wire.Todo   `json:"todos,omitempty"`
	Opened   *Opened        `json:"opened,omitempty"`
	Ended    *wire.Progress `json:"ended,omitempty"`

	// Plans.
	Planning *Planning `json:"planning,omitempty"`
	Planned  *Plan     `json:"planned,omitempty"`

	// The tree of sessions, as a parent and as a child.
	Joined   *wire.Thread `json:"joined,omitempty"` // by a command, before any message
	Ordered  *Ordered     `json:"ordered,omitempty"`
	Waits    *Wait        `json:"waits,omitempty"`
	Returned *Returned    `json:"returned,omitempty"`
	Shelved  *string      `json:"shelved,omitempty"`
	Removed  *[]int       `json:"removed,omitempty"`
	Sent     *Mail        `json:"sent,omitempty"`
	Mailed   *int         `json:"mailed,omitempty"` // all that was Sent is in its inbox
	Assigned *Assigned    `json:"assigned,omitempty"`
	Bound    *Bounds      `json:"bound,omitempty"`
	Copied   *bool        `json:"copied,omitempty"` // a child's own workspace was made, or removed
	Closed   *Closing     `json:"closed,omitempty"`

	// The way of a compaction, which an Epoch ends.
	Compacting *Compaction `json:"compacting,omitempty"`
	Summarised *Summarised `json:"summarised,omitempty"`

	// The way of a call.
	Listed   *Listed   `json:"listed,omitempty"`
	Decided  *Decided  `json:"decided,omitempty"`
	Judged   *Judged   `json:"judged,omitempty"`
	Reminded *string   `json:"reminded,omitempty"` // of the card with this id
	Carded   *Card     `json:"carded,omitempty"`
	Asked    *Question `json:"asked,omitempty"`
	Settled  *Settled  `json:"settled,omitempty"`
	Intended *Intended `json:"intended,omitempty"`
	Ran      *Ran      `json:"ran,omitempty"`
	Finished *Finished `json:"finished,omitempty"`

	// What a team has added.
	Aside    *Aside    `json:"aside,omitempty"`
	Handled  *Handled  `json:"handled,omitempty"`
	Guarded  *[]string `json:"guarded,omitempty"`  // the new Extensions.Guards
	Filtered *[]string `json:"filtered,omitempty"` // the new Extensions.Hidden
	Said     *Said     `json:"said,omitempty"`
	Loaded   *Loaded   `json:"loaded,omitempty"`
	Expanded *Expanded `json:"expanded,omitempty"`

	AgentMenu *AgentMenu `json:"agent_menu,omitempty"`
}

// Heard is a message or a run command, queued until a turn takes it.
type Heard struct {
	Request wire.Request `json:"request"`
	Role    gate.Role    `json:"role"`
	Stale   bool         `json:"stale,omitempty"` // it was already old when it arrived

	// No person wrote the text if either of these is set. Request.From is then
	// whoever started the work.
	News       string `json:"news,omitempty"` // names the task that it is a report from
	FromParent bool   `json:"from_parent,omitempty"`
	// With lists everyone else whose work it is.
	With []Requester `json:"with,omitempty"`

	// Call is what a skill's or an extension's command begins its turn with.
	Call *model.Call `json:"call,omitempty"`
	// Expansion is the skill that the message invoked, ready for the model.
	Expansion string `json:"-"`
}

// IsRun tells a command that takes a turn, such as run or compact, from a message for the model.
func (h Heard) IsRun() bool { return h.Request.Command != nil }

// IsCompact tells the compact command from a run command.
func (h Heard) IsCompact() bool {
	return h.IsRun() && h.Call == nil && h.Request.Command.Name == wire.Compact
}

// ModeSet overrides the configured mode for this thread.
type ModeSet struct {
	// AtMost marks a user's choice, which can only ever tighten the mode that
	// would hold without it, whatever that later becomes.
	AtMost bool        `json:"at_most,omitempty"`
	Mode   gate.Mode   `json:"mode"`
	By     wire.Person `json:"by"`
}

// ModelSet overrides the configured model from the next turn on, or at once if
// the turn is waiting to try its model again.
type ModelSet struct {
	Model model.Ref   `json:"model"`
	By    wire.Person `json:"by"`
}

// Voted is a press, counted or not.
type Voted struct {
	Press   wire.Press  `json:"press"`
	By      wire.Person `json:"by"`
	Role    gate.Role   `json:"role"`
	Refused string      `json:"refused,omitempty"`
}

// Granted names allow rules that hold for the rest of the thread.
type Granted struct {
	Rules []string    `json:"rules"`
	By    wire.Person `json:"by"`
}

// Began starts a turn for the head of the queue.
type Began struct {
	Turn  string      `json:"turn"`
	Model *model.Ref  `json:"model,omitempty"` // nil for a run command, or if none is usable
	Run   *model.Call `json:"run,omitempty"`
}

// Epoch fixes the prefix of the requests that follow, and drops the thinking
// that was bound to the last one.
type Epoch struct {
	Prefix model.Prefix `json:"prefix"`
	// Drop messages leave the start of the history, and Instead replaces them.
	Drop    int    `json:"drop,omitempty"`
	Instead string `json:"instead,omitempty"`
}

// Told adds a user message, made of the notes and the queued messages named.
type Told struct {
	Message  model.Message `json:"message"`
	Requests []string      `json:"requests,omitempty"`
	Facts    string        `json:"facts,omitempty"` // the changing facts that the model now knows
	// Recalled numbers the saved notes that it now knows, if they have changed.
	Recalled *[]int `json:"recalled,omitempty"`
}

// Deferred puts off a failed model request.
type Deferred struct {
	Until time.Time `json:"until"`
	Why   string    `json:"why"`
}

// Queued says that no worker has room for the turn. At place 0, one has.
type Queued struct {
	Place int       `json:"place,omitempty"`
	Rank  time.Time `json:"rank,omitzero"` // the queue is in this order
}

// Opened records that the thread's workspace was made, or rebuilt.
type Opened struct {
	Source string `json:"source,omitempty"` // a hash, as the address may hold a password
	Guide  string `json:"guide,omitempty"`  // the project's conventions, ready for the model
	// Origin and Arrival are those of the workspace.Arrival that the model knows of.
	Origin  string `json:"origin,omitempty"`
	Arrival string `json:"arrival,omitempty"`
}

// Listed replaces a call's input with one that names every file it touches.
type Listed struct {
	Call  int             `json:"call"`
	Input json.RawMessage `json:"input"`
}

// Decided is the gate's word on a call.
type Decided struct {
	Call     int           `json:"call"`
	Mode     gate.Mode     `json:"mode"`
	Decision gate.Decision `json:"decision"`
}

// Judged is the judge's word on a call.
type Judged struct {
	Call    int         `json:"call"`
	Model   model.Ref   `json:"model"`
	Cleared string      `json:"cleared,omitempty"` // the digest that it covers, if it found the call safe
	P       float64     `json:"p"`
	Why     string      `json:"why,omitempty"`
	Usage   model.Usage `json:"usage"`
}

// Card is an ask for approval.
type Card struct {
	wire.Card
	Needs  []gate.Need   `json:"needs,omitempty"`
	Covers []Cover       `json:"covers"`
	Copies []wire.Thread `json:"copies,omitempty"` // the approvers' channels that show it too
}

// Cover ties an approval to a digest of all that the card showed of one call.
type Cover struct {
	Call   int    `json:"call"`
	Digest string `json:"digest"`
}

// Confirmation is the Call of a question that asks whether a stale request is
// still wanted.
const Confirmation = -1

// Question is one question that waits for an answer.
type Question struct {
	wire.Question
	Call    int       `json:"call"`
	Expires time.Time `json:"expires"`
}

// Settled closes the open card or question.
type Settled struct {
	Outcome wire.Outcome `json:"outcome"`
	By      *wire.Person `json:"by,omitempty"`
	Text    string       `json:"text,omitempty"` // the reason, or the answer
	Granted bool         `json:"granted,omitempty"`
}

// Intended says that a side effect is about to start. Without a Finished
// after it, its outcome is unknown.
type Intended struct {
	Call int `json:"call"`
}

// Finished gives a call its result.
type Finished struct {
	Call   int          `json:"call"`
	Result model.Result `json:"result"`
	NotRun bool         `json:"not_run,omitempty"`
	// Unknown is the call's key if nobody saw how it ended.
	Unknown string `json:"unknown,omitempty"`
}
