package session

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/dispatcher/wire"
)

// Moment is a point in a turn at which hooks and extensions, the watchers, have their say.
type Moment string

// The moments.
const (
	Start         Moment = "start"  // before a session's first request, and the first after a compaction
	Prompt        Moment = "prompt" // before the model reads a message
	BeforeRequest Moment = "request"
	AfterReply    Moment = "reply"
	BeforeTool    Moment = "before_tool"
	BeforeCard    Moment = "card" // before a call's card is posted
	AfterTool     Moment = "after_tool"
	BeforeCompact Moment = "compact"
	Stop          Moment = "stop" // the model has given its answer
)

// Say is what a watcher wants. It has no way to allow anything.
type Say struct {
	// Block denies a call, drops a message, calls off a compaction or keeps a
	// turn from ending. After a call it is added to the result. It holds the reason.
	Block string `json:"block,omitempty"`
	// Ask makes a call that is yet to run ask. It holds the reason.
	Ask string `json:"ask,omitempty"`
	// Input replaces that of a call that is yet to run. The gate then decides on it.
	Input json.RawMessage `json:"input,omitempty"`
	// Output replaces the text of a call's result.
	Output  *string `json:"output,omitempty"`
	Context string  `json:"context,omitempty"` // for the model
	Notice  string  `json:"notice,omitempty"`  // for the thread
	Halt    string  `json:"halt,omitempty"`    // ends the turn, with this reason
}

// Occasion is one coming of a moment.
type Occasion struct {
	Moment  Moment `json:"moment"`
	Call    int    `json:"call,omitempty"`    // for the three about a call; for a compaction, how many came before
	Request string `json:"request,omitempty"` // for Prompt
}

// Said records that a watcher has had its say, so that it is never asked twice.
type Said struct {
	Occasion
	Watcher string `json:"watcher"`
	Say
}

// Consultation is a watcher on an occasion.
type Consultation struct {
	Occasion
	Watcher string
}

// Ran holds a call's result while watchers have their say on it.
type Ran struct {
	Call    int           `json:"call"`
	Text    string        `json:"text"`
	Images  []model.Image `json:"images,omitempty"`
	IsError bool          `json:"is_error,omitempty"`
	Whole   *wire.File    `json:"whole,omitempty"`
}

// HasHeard reports whether a watcher has had its say on an occasion.
func (s *State) HasHeard(c Consultation) bool {
	if c.Moment == Start {
		return s.Greeted[c.Watcher]
	}
	return s.Turn.Consulted[c]
}

func (s *State) hearWatcher(said *Said) {
	t := s.Turn
	if t.Consulted == nil {
		t.Consulted = map[Consultation]bool{}
	}
	t.Consulted[Consultation{said.Occasion, said.Watcher}] = true
	switch said.Moment {
	case Start:
		if s.Greeted == nil {
			s.Greeted = map[string]bool{}
		}
		s.Greeted[said.Watcher] = true
	case Prompt:
		if i := slices.IndexFunc(s.Queue, func(h Heard) bool { return h.Request.ID == said.Request }); i >= 0 && said.Block+said.Halt != "" {
			if !slices.Contains(t.Requests, said.Request) {
				t.Requests = append(t.Requests, said.Request)
			}
			s.Queue = slices.Delete(s.Queue, i, i+1)
		}
	case BeforeTool, BeforeCard:
		call := &t.Calls[said.Call]
		call.Blocked, call.Doubted = joined(" ", call.Blocked, said.Block), joined(" ", call.Doubted, said.Ask)
		if said.Input != nil {
			call.Input = said.Input
		}
	case AfterTool:
		ran := t.Calls[said.Call].Ran
		if said.Output != nil {
			ran.Text, ran.Images, ran.Whole = *said.Output, nil, nil
		}
		ran.Text = joined("\n\n", ran.Text, said.Block, said.Context)
	case Stop:
		if said.Block != "" {
			t.Continued++
		}
	}
}

func joined(between string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), between)
}
