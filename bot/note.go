package bot

import (
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
)

// note is all that delivery remembers of a session. It holds positions in the
// log, never content.
type note struct {
	Cursor int64  `json:"cursor"`         // posts up to here are dealt with
	Part   int    `json:"part,omitempty"` // how many parts of the next are out
	Ref    string `json:"ref,omitempty"`  // the last of those parts
	attempt

	Slots  []*slot `json:"slots,omitempty"`
	Stream *stream `json:"stream,omitempty"`
	Status *status `json:"status,omitempty"`

	Requester string `json:"requester,omitempty"` // whom to tell of a refusal
	Told      string `json:"told,omitempty"`      // the cause they last heard of, or the audit trail did
}

// attempt is the state of a message that is on its way.
type attempt struct {
	// Sending is saved before a message goes out. While it is set, the message
	// may or may not be there.
	Sending time.Time `json:"sending,omitzero"`
	// Missed is when a search first failed to find it.
	Missed   time.Time `json:"missed,omitzero"`
	Failures int       `json:"failures,omitempty"` // in a row

	notBefore time.Time
}

// slot is a message that later posts replace: progress, a card or a question.
// It is forgotten once its last version shows.
type slot struct {
	Key   string `json:"key"`
	Ref   string `json:"ref,omitempty"`   // empty for progress not yet posted
	Seq   int64  `json:"seq"`             // its newest version that the cursor has passed
	Shown int64  `json:"shown,omitempty"` // the version that people see
	Dead  bool   `json:"dead,omitempty"`  // deleted or refused, so left alone
	attempt

	version   entry // the post at Seq
	busy      bool  // a call is in flight
	shownAt   time.Time
	shownText string // of the preview
}

func (s *slot) replace(e entry) { s.Seq, s.version = e.seq, e }

// entry is a post and its place in the log.
type entry struct {
	wire.Post
	seq int64
}

// key is what the versions of an editable post share, and empty for other posts.
func (e entry) key() string {
	switch {
	case e.Progress != nil:
		return "turn:" + e.Progress.ID
	case e.Card != nil && e.Card.Origin != nil:
		return "card:" + e.Card.ID + ":" + e.Thread.Channel
	case e.Card != nil:
		return "card:" + e.Card.ID
	case e.Question != nil:
		return "question:" + e.Question.ID
	case e.Workflow != nil:
		return "workflow:" + e.Workflow.ID
	case e.Plan != nil:
		return "plan:" + e.Plan.ID
	}
	return ""
}

// final reports whether no version will follow.
func (e entry) final() bool {
	return e.Progress != nil && e.Progress.Phase.Ended() ||
		e.Card != nil && e.Card.Outcome != wire.Pending ||
		e.Plan != nil && !e.Plan.Open() || e.Workflow != nil && e.Workflow.Ended != "" ||
		e.Question != nil && e.Question.Outcome != wire.Pending
}

func (e entry) working() bool { return e.Progress != nil && e.Progress.Phase == wire.Working }
