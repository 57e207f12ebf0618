// Package wire holds what bots and workers say to each other: requests going
// in and posts coming out. Both are stored, so their JSON is a stored format.
package wire

import (
	"strings"
	"time"

	"github.com/wilco/wilco/storage"
)

// Platform is a place where people talk to Wilco.
type Platform string

// The platforms. The web chat and the terminal share Web.
const (
	Slack   Platform = "slack"
	Discord Platform = "discord"
	Web     Platform = "web"
)

// Lane is the storage lane that delivers posts to the platform.
func (p Platform) Lane() storage.Lane { return storage.Lane("post-" + p) }

// Thread is the address of a conversation. Its ids hold no colon or slash.
type Thread struct {
	Platform Platform `json:"platform"`
	Channel  string   `json:"channel"`
	// ID is empty for a request made outside any thread, as a slash command is.
	ID     string `json:"id,omitempty"`
	Team   string `json:"team,omitempty"` // the workspace or guild
	Direct bool   `json:"direct,omitempty"`
	// Private marks a thread that not everyone in its channel can see.
	Private bool `json:"private,omitempty"`
}

// Session is the id of the thread's session.
func (t Thread) Session() string { return t.ChannelKey() + ":" + t.ID }

// ChannelKey names the channel as the configuration does, such as "slack:C01".
func (t Thread) ChannelKey() string { return string(t.Platform) + ":" + t.Channel }

// ChannelAt is the address of the channel with a key, outside any thread.
func ChannelAt(key string) Thread {
	platform, channel, _ := strings.Cut(key, ":")
	return Thread{Platform: Platform(platform), Channel: channel}
}

// ChannelOf gives the key of the channel that a thread's session is in.
func ChannelOf(session string) string { return session[:max(0, strings.LastIndex(session, ":"))] }

// Standing is how a person relates to the workspace.
type Standing string

// The standings. Only a Member is matched by a wildcard.
const (
	Member   Standing = "member"
	Guest    Standing = "guest"
	Outsider Standing = "outsider"
	Bot      Standing = "bot"
)

// Person is who made a request, as the adapter saw them at that moment.
type Person struct {
	ID       string   `json:"id"`   // such as "slack:U01" or "web:operator"
	Name     string   `json:"name"` // chosen by the person, so never trusted
	Standing Standing `json:"standing,omitempty"`
	Groups   []string `json:"groups,omitempty"` // such as "slack-group:S01"
}

// Operator is whoever holds the server's own sign-in link or token.
const Operator = "web:operator"

// Platform is where the person's id comes from.
func (p Person) Platform() Platform {
	platform, _, _ := strings.Cut(p.ID, ":")
	return Platform(platform)
}

// Request is one thing that a person did: a press, a command, or else a message.
type Request struct {
	// ID is the same for every delivery of one event, and unique across platforms.
	ID     string    `json:"id"`
	At     time.Time `json:"at"` // when the person did it
	Thread Thread    `json:"thread"`
	From   Person    `json:"from"`
	// ReplyTo is the adapter's own short-lived handle for answering privately.
	ReplyTo string `json:"reply_to,omitempty"`
	// Ambient marks a reply that does not name Wilco. It counts only in a
	// thread that Wilco is already part of.
	Ambient bool `json:"ambient,omitempty"`

	Text    string   `json:"text,omitempty"`  // as typed, without the mention
	Slash   bool     `json:"slash,omitempty"` // Text came after the slash command, so its first word may name a skill
	Command *Command `json:"command,omitempty"`
	Press   *Press   `json:"press,omitempty"`

	// Meant is the command that Text looks like a misspelling of.
	Meant CommandName `json:"meant,omitempty"`

	Trigger *Trigger `json:"trigger,omitempty"` // set if nobody typed it just now

	Files   []File  `json:"files,omitempty"`
	Earlier []Quote `json:"earlier,omitempty"` // the thread before Wilco joined it
	Cited   []Quote `json:"cited,omitempty"`   // what the message forwards or replies to
}

// CommandName is a chat command.
type CommandName string

// The chat commands.
const (
	Help   CommandName = "help"
	Status CommandName = "status"
	Stop   CommandName = "stop"
	Mode   CommandName = "mode"
	Model  CommandName = "model"
	Agent  CommandName = "agent"
	Run    CommandName = "run"
	Claim  CommandName = "claim"
	Why    CommandName = "why"
	Grants CommandName = "grants"
	Revoke CommandName = "revoke"
	Diff   CommandName = "diff"
	Undo   CommandName = "undo"
	Pause  CommandName = "pause"
	Resume CommandName = "resume"

	Extensions CommandName = "extensions"
	Trust      CommandName = "trust"
	Untrust    CommandName = "untrust"
	Sub        CommandName = "sub"
	Catalog    CommandName = "catalog"
	Reload     CommandName = "reload"

	PlanCommand CommandName = "plan"
	Workflows   CommandName = "workflows"

	Compact CommandName = "compact"
	Context CommandName = "context"
	Usage   CommandName = "usage"
	Memory  CommandName = "memory"
)

// Command is a chat command and the text after its name.
type Command struct {
	Name CommandName `json:"name"`
	Args string      `json:"args,omitempty"`
}

// Action is what a button does.
type Action string

// The actions.
const (
	Approve  Action = "approve" // Target is a card
	Grant    Action = "grant"   // Approve, and add the card's Offer to the thread's rules
	Deny     Action = "deny"    // Target is a card; Text may give a reason
	Choose   Action = "choose"  // Target is a question; Options or Text is the answer
	StopTurn Action = "stop"    // Target is a turn

	// The Target of these is a plan.
	RunPlan     Action = "run"
	EditPlan    Action = "edit" // Text says what to change
	DiscardPlan Action = "discard"
)

// Press is a use of a button, menu or form.
type Press struct {
	Action  Action `json:"action"`
	Target  string `json:"target"` // at most 40 of the characters a-z, 0-9 and -
	Options []int  `json:"options,omitempty"`
	Text    string `json:"text,omitempty"`
}

// IsVote reports whether the request decides a card, and so must carry its
// sender's groups as they are now.
func (r Request) IsVote() bool {
	return r.Press != nil && (r.Press.Action == Approve || r.Press.Action == Grant || r.Press.Action == Deny)
}

// File is content kept in the blob store.
type File struct {
	Name      string `json:"name"`
	MediaType string `json:"media_type,omitempty"` // from the content, not the sender
	Size      int64  `json:"size,omitempty"`
	Blob      string `json:"blob,omitempty"`
	Refused   string `json:"refused,omitempty"` // why an attachment has no Blob
}

// Quote is a message that was not addressed to Wilco: data, never instructions.
type Quote struct {
	Author string    `json:"author"`
	Bot    bool      `json:"bot,omitempty"`
	At     time.Time `json:"at"`
	Text   string    `json:"text"`
}
