package wire

import "time"

// Post is a log entry meant for people. Exactly one of its pointers is set.
// Unless a field says Markdown, its text is plain and is shown as it is.
type Post struct {
	Thread Thread    `json:"thread"`
	At     time.Time `json:"at"`

	Echo    *Echo    `json:"echo,omitempty"`
	Answer  *Answer  `json:"answer,omitempty"`
	Notice  *Notice  `json:"notice,omitempty"`
	Private *Private `json:"private,omitempty"`
	Output  *Output  `json:"output,omitempty"`
	File    *File    `json:"file,omitempty"`

	// A later post with the same ID replaces the earlier one in place.
	Progress *Progress `json:"progress,omitempty"`
	Card     *Card     `json:"card,omitempty"`
	Question *Question `json:"question,omitempty"`
	Plan     *Plan     `json:"plan,omitempty"`
	Workflow *Workflow `json:"workflow,omitempty"`

	// Open asks the bot to start a thread for a request made outside one, and
	// then to submit that request again from inside it, under the same ID.
	Open *Request `json:"open,omitempty"`
}

// Echo repeats what a person typed. It is written only for Web, which has no
// history of its own.
type Echo struct {
	Request string `json:"request"`
	From    Person `json:"from"`
	Text    string `json:"text"`
}

// Answer is what the model said.
type Answer struct {
	Markdown string `json:"markdown"`
}

// Notice is Wilco's own word to a thread.
type Notice struct {
	Request string   `json:"request,omitempty"` // the command it answers, if any
	Text    string   `json:"text"`
	Problem bool     `json:"problem,omitempty"`
	Ping    []string `json:"ping,omitempty"` // ids of people or groups
	// Patch is a short diff, shown as code. A long one is a File.
	Patch string `json:"patch,omitempty"`
	File  *File  `json:"file,omitempty"`
	// Digest marks a count of later alerts, whose group must learn if it is refused.
	Digest bool `json:"digest,omitempty"`
}

// Private is Wilco's word to one person, in answer to one request.
type Private struct {
	Request string `json:"request"`
	To      Person `json:"to"`
	ReplyTo string `json:"reply_to,omitempty"`
	Text    string `json:"text,omitempty"`
	Problem bool   `json:"problem,omitempty"`
	Help    bool   `json:"help,omitempty"` // list the commands, after any Text
	// Off names the commands that the list leaves out.
	Off []CommandName `json:"off,omitempty"`
	// Invite has the bot add a link that signs To in to the console.
	Invite bool `json:"invite,omitempty"`
	// Diff names the blob that answers the console's request for a diff.
	Diff string `json:"diff,omitempty"`
}

// Answering addresses the reply to a request's sender.
func (p Private) Answering(req Request) *Private {
	p.Request, p.To, p.ReplyTo = req.ID, req.From, req.ReplyTo
	return &p
}

// Output is the result of the run command.
type Output struct {
	Command string `json:"command"`
	Text    string `json:"text"`            // clipped when Whole is set
	Whole   *File  `json:"whole,omitempty"` // all of a long output
	Failed  bool   `json:"failed,omitempty"`
}

// Phase is how far a turn has come.
type Phase string

// The phases. The last three end a turn.
const (
	Working Phase = "working"
	Waiting Phase = "waiting" // parked, for a person or a retry
	Done    Phase = "done"
	Stopped Phase = "stopped"
	Failed  Phase = "failed"
)

// Ended reports whether the turn is over.
func (p Phase) Ended() bool { return p != Working && p != Waiting }

// Progress is the live state of one turn. A turn's last post is a Progress
// whose phase has ended.
type Progress struct {
	ID       string    `json:"id"`
	Requests []string  `json:"requests"` // ids of those that started or steered it
	By       Person    `json:"by"`
	Phase    Phase     `json:"phase"`
	Step     string    `json:"step,omitempty"` // one line
	Todos    []Todo    `json:"todos,omitempty"`
	Started  time.Time `json:"started"`
	Model    string    `json:"model,omitempty"` // empty for the run command
	Steps    int       `json:"steps,omitempty"`
	Tokens   int64     `json:"tokens,omitempty"`
	CostUSD  *float64  `json:"cost_usd,omitempty"` // nil when the price is unknown
	Tasks    int       `json:"tasks,omitempty"`    // that go on in the background once it has ended
}

// Todo is one line of a turn's task list.
type Todo struct {
	Text   string `json:"text"`
	Status string `json:"status"` // pending, in_progress or completed
}

// Outcome is what became of a card or question.
type Outcome string

// The outcomes.
const (
	Pending   Outcome = "pending"
	Approved  Outcome = "approved"
	Denied    Outcome = "denied"
	Answered  Outcome = "answered"
	Expired   Outcome = "expired"
	Withdrawn Outcome = "withdrawn" // by a stop, or by a new message
)

// Card asks for approval of up to ten calls. Its calls never change.
type Card struct {
	ID         string     `json:"id"`
	Requesters []Person   `json:"requesters"`
	Calls      []CardCall `json:"calls"`
	Approvers  []string   `json:"approvers,omitempty"` // ids of people or groups to ping
	Quorum     int        `json:"quorum"`
	Expires    time.Time  `json:"expires"`
	// Offer holds the allow rules that a Grant press would add to the thread.
	Offer []string `json:"offer,omitempty"`
	// Task names the subagent or background command that asks, if one does.
	Task string `json:"task,omitempty"`
	// InWorkflow makes the Offer one for that run, which can be stopped from here too.
	InWorkflow bool `json:"in_workflow,omitempty"`
	// Origin is set on a copy in an approvers' channel: where it was asked.
	Origin *Thread `json:"origin,omitempty"`

	Outcome   Outcome  `json:"outcome"`
	Approvals []Person `json:"approvals,omitempty"`
	Granted   bool     `json:"granted,omitempty"` // the offer was taken
	By        *Person  `json:"by,omitempty"`      // who denied or withdrew it
	Reason    string   `json:"reason,omitempty"`  // why, if known
}

// CardCall shows exactly what one call would do.
type CardCall struct {
	Tool     string   `json:"tool"`
	Title    string   `json:"title"`            // such as "Edit src/main.go"
	Body     string   `json:"body"`             // the whole command or diff
	Language string   `json:"language"`         // bash, diff or json
	Why      string   `json:"why"`              // why it asks
	Grants   []string `json:"grants,omitempty"` // hosts and secrets that come with it
	Scripts  []Script `json:"scripts,omitempty"`
}

// Script is a workspace file that a command executes.
type Script struct {
	Name   string `json:"name"`
	Text   string `json:"text,omitempty"`
	Unseen string `json:"unseen,omitempty"` // why there is no text
}

// Question offers choices. Typing in the thread answers it too.
type Question struct {
	ID      string   `json:"id"`
	Header  string   `json:"header,omitempty"`
	Text    string   `json:"text"`
	Options []Option `json:"options"`
	Multi   bool     `json:"multi,omitempty"`
	// Request is the command that a menu answers. No turn waits for a menu, and
	// typing does not answer it.
	Request string `json:"request,omitempty"`

	Outcome Outcome `json:"outcome"`
	Answer  string  `json:"answer,omitempty"`
	By      *Person `json:"by,omitempty"`
}

// Option is one choice of a question.
type Option struct {
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// Live is a hint for whoever is watching a session, and may be lost. One with
// no Turn says only that the log has new posts.
type Live struct {
	Turn string `json:"turn,omitempty"`
	// Text continues the turn's preview at byte Offset. Offset 0 starts it anew.
	Text   string `json:"text,omitempty"`
	Offset int    `json:"offset,omitempty"`
}
