package session

import (
	"encoding/json"
	"maps"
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

// PrecedesCall is true of the moments at which a call can be denied, doubted or changed.
func (m Moment) PrecedesCall() bool { return m == BeforeTool || m == BeforeCard }

// Say is what a watcher wants. It has no way to allow anything.
type Say struct {
	// Block denies a call, drops a message, calls off a compaction or keeps a
	// turn from ending. After a call it is added to the result. It holds the reason.
	Block string `json:"block,omitempty"`
	// Ask makes a call that is yet to run ask. It holds the reason.
	Ask string `json:"ask,omitempty"`
	// Input replaces that of a call that is yet to run. The other watchers then
	// have their say anew, and the gate decides on it.
	Input json.RawMessage `json:"input,omitempty"`
	// Output replaces the text of a call's result.
	Output  *string `json:"output,omitempty"`
	Context string  `json:"context,omitempty"` // for the model
	Notice  string  `json:"notice,omitempty"`  // for the thread
	Halt    string  `json:"halt,omitempty"`    // ends the turn, with this reason
	// Marks are kept in State.Marks, for what a watcher does only once in a session.
	Marks []string `json:"marks,omitempty"`
}

// Occasion is one coming of a moment.
type Occasion struct {
	Moment  Moment `json:"moment"`
	Call    int    `json:"call,omitempty"`    // for the three about a call; for a compaction, how many came before
	Request string `json:"request,omitempty"` // for Prompt; for a compaction, its trigger
}

// Said records that a watcher has had its say, so that it is never asked the same twice.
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
	t, by := s.Turn, Consultation{said.Occasion, said.Watcher}
	mark(&t.Consulted, by)
	for _, key := range said.Marks {
		mark(&s.Marks, key)
	}
	switch said.Moment {
	case Start:
		if mark(&s.Greeted, said.Watcher); said.Halt != "" { // or it would begin the next turn
			s.dropQueued(t.First.Request.ID)
		}
	case Prompt:
		if said.Block+said.Halt != "" {
			s.dropQueued(said.Request)
		}
	case BeforeTool, BeforeCard:
		call := &t.Calls[said.Call]
		call.Blocked = joined(" ", call.Blocked, said.Block)
		if !strings.Contains(call.Doubted, said.Ask) {
			call.Doubted = joined(" ", call.Doubted, said.Ask)
		}
		if said.Input != nil {
			t.rewrite(by, said.Input)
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

// rewrite forgets that the other watchers have seen a call, so that none of them is got round.
func (t *Turn) rewrite(by Consultation, input json.RawMessage) {
	call := &t.Calls[by.Call]
	call.Input, call.Rewriters = input, append(call.Rewriters, by)
	maps.DeleteFunc(t.Consulted, func(c Consultation, _ bool) bool {
		return c != by && c.Call == by.Call && c.Moment.PrecedesCall()
	})
}

func (s *State) dropQueued(request string) {
	if i := slices.IndexFunc(s.Queue, func(h Heard) bool { return h.Request.ID == request }); i >= 0 {
		if t := s.Turn; !slices.Contains(t.Requests, request) {
			t.Requests = append(t.Requests, request)
		}
		s.Queue = slices.Delete(s.Queue, i, i+1)
	}
}

func mark[K comparable](set *map[K]bool, key K) {
	if *set == nil {
		*set = map[K]bool{}
	}
	(*set)[key] = true
}

func joined(between string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), between)
}
