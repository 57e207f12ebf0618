package wire

import "time"

// Console is the chat command that asks for a link to the console.
const Console CommandName = "console"

// ViaConsole is the ReplyTo of a request made in the console. Private answers
// to it stay in the log, where the console reads them, and go to no chat.
const ViaConsole = "console"

// Place is a thread or a channel, with what is needed to tell who may see it.
type Place struct {
	Thread Thread `json:"thread"`
	Owner  string `json:"owner,omitempty"` // whose direct message it is
}

// PlaceOf is a thread in which the given person asked for something.
func PlaceOf(thread Thread, asker Person) Place {
	if thread.Direct {
		return Place{thread, asker.ID}
	}
	return Place{Thread: thread}
}

// Sight reports whether one person may see a place.
type Sight func(Place) bool

// Shelf is a list of threads.
type Shelf string

// The shelves.
const (
	AllThreads      Shelf = "threads"
	WorkflowThreads Shelf = "workflows" // those that have run a workflow
)

// Bookmark says how far into a shelf a reader is. It is nil at both ends.
type Bookmark map[string]int

// Listing is a thread's line in a list.
type Listing struct {
	Place
	Title string    `json:"title"`
	By    string    `json:"by"` // the name of whoever started it
	Phase Phase     `json:"phase,omitempty"`
	At    time.Time `json:"at"` // of its latest change
}

// Logged is a post and where it is kept.
type Logged struct {
	Session string
	Seq     int64
	Post    Post
}

// Step is one line of a transcript. It has a Post, a Call or a Result.
type Step struct {
	Seq    int64       `json:"seq"`
	Post   *Post       `json:"post,omitempty"`
	Call   *CallStep   `json:"call,omitempty"`
	Result *ResultStep `json:"result,omitempty"`
}

// CallStep is a use of a tool.
type CallStep struct {
	ID    string `json:"id"`
	Tool  string `json:"tool"`
	Gist  string `json:"gist"` // one line
	Input string `json:"input"`
}

// ResultStep is how the latest call with its ID ended.
type ResultStep struct {
	ID     string `json:"id"`
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitempty"`
	NotRun bool   `json:"not_run,omitempty"`
}

// Transcript is a stretch of a session's log, as one person may read it.
type Transcript struct {
	Steps []Step
	After int64 // where the next stretch starts
	More  bool  // and that it is there already
	Tasks bool  // the session's tasks have changed
}

// Task is a child session, with its own children.
type Task struct {
	Session string `json:"session"`
	Kind    string `json:"kind"`
	Title   string `json:"title"`
	Status  string `json:"status"`
	Tasks   []Task `json:"tasks,omitempty"`
}

// Spending is a month's usage, added up three ways.
type Spending struct {
	Days   []Spent `json:"days"`
	Models []Spent `json:"models"`
	People []Spent `json:"people"`
}

// Spent is the usage of one day, model or person.
type Spent struct {
	Name     string  `json:"name"`
	Requests int64   `json:"requests"`
	Tokens   int64   `json:"tokens"`
	Unpriced int64   `json:"unpriced"` // of Tokens, and missing from USD
	USD      float64 `json:"usd"`
}
