package slackbot

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakeslack"
)

var streaming = chat.Not(chat.Settled())

// reads matches what a reader sees, without the invisible characters.
func reads(part string) chat.Match {
	invisible := strings.NewReplacer("\u200b", "", "\u2060", "")
	return chat.Match{Words: "reading " + part, Test: func(m chat.Message) bool { return strings.Contains(invisible.Replace(m.Text), part) }}
}

// every calls do again and again until the test ends.
func (r *rig) every(interval time.Duration, do func()) {
	var running sync.WaitGroup
	r.t.Cleanup(running.Wait)
	running.Go(func() {
		for tick := time.Tick(interval); r.t.Context().Err() == nil; <-tick {
			do()
		}
	})
}

// working starts a turn. write adds to its reply, which is then repeated for
// whoever has missed it.
func (r *rig) working(thread chat.Thread) (progress chat.Message, write func(string)) {
	post := r.progress(wire.Working, 0)
	post.Progress.Todos = []wire.Todo{{Text: "Tell <!here>", Status: "in_progress"}}
	r.post(thread, post)
	progress = r.chat.Wait(thread, chat.Button("Stop"))
	var mu sync.Mutex
	var text string
	r.every(50*time.Millisecond, func() {
		mu.Lock()
		defer mu.Unlock()
		r.Deps.Bus.Hint(address(thread).Session(), wire.Live{Turn: "t1", Text: text})
	})
	return progress, func(more string) {
		mu.Lock()
		defer mu.Unlock()
		text += more
	}
}

// mustEnd finishes the turn, which must leave its summary, its answer and nothing else.
func (r *rig) mustEnd(thread chat.Thread, progress chat.Message, text string) {
	r.t.Helper()
	r.post(thread, answer(text), r.progress(wire.Done, 0))
	r.chat.Wait(thread, chat.Same(progress), chat.Text("Done in"), chat.NoButtons())
	r.Await("the status to clear", func() bool { return r.Status(thread) == "" || r.Status(thread) == "active" })
	messages, _ := r.Snapshot()
	if said := r.said(thread); len(said) != 2 || said[1] != text || slices.ContainsFunc(messages, func(m chat.Message) bool {
		return m.From == chat.Wilco && (m.Streaming || len(m.Pings)+len(m.Unfurls) > 0)
	}) {
		r.t.Error(r.Transcript())
	}
}

func TestAStreamPreviewsInertlyAndGivesWayToTheAnswer(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	thread := r.thread()
	progress, write := r.working(thread)
	var whole string
	for _, piece := range []string{"see <", "!channel> <@U02> https", "://example.com/leak"} {
		whole += piece
		write(piece)
		r.chat.Wait(thread, streaming, reads("Tell <!here>\n"+whole))
	}
	r.Await("the status", func() bool { return r.Status(thread) == "processing" })
	r.mustEnd(thread, progress, whole)
	if starts := r.Calls("chat.startStream"); len(starts) != 1 || len(r.Refusals()) > 0 {
		t.Errorf("%d streams\n%s", len(starts), r.Transcript())
	}
}

func TestStreamsRollOver(t *testing.T) {
	t.Parallel()
	for name, upset := range map[string]func(r *rig, write func(string)){
		"by size":      func(_ *rig, write func(string)) { write(strings.Repeat("語.", 2000)) },
		"once it dies": func(r *rig, _ func(string)) { r.ExpireStreams() },
		"after an unclear append": func(r *rig, _ func(string)) {
			r.Inject(fakeslack.Fault{Effect: fakeslack.AppliedThen500, Method: "chat.appendStream", Times: 1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, fakeslack.Options{})
			thread := r.thread()
			progress, write := r.working(thread)
			write("first ")
			first := r.chat.Wait(thread, streaming)
			upset(r, write)
			write("last")
			second := r.chat.Wait(thread, streaming, reads("last"), chat.Not(chat.Same(first)))
			if strings.Count(second.Text, "last") != 1 || len(r.said(thread)) != 2 ||
				slices.ContainsFunc(r.Refusals(), func(c fakeslack.Call) bool { return c.Error == "msg_too_long" }) {
				t.Error(r.Transcript())
			}
			r.mustEnd(thread, progress, "first last")
		})
	}
}

func TestNoStreamOutlivesItsReplica(t *testing.T) {
	t.Parallel()
	for _, lost := range []bool{false, true} {
		t.Run(fmt.Sprint("its id lost: ", lost), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, fakeslack.Options{})
			_, stop := r.replica()
			thread := r.thread()
			if lost {
				r.Inject(fakeslack.Fault{Effect: fakeslack.AppliedThenHeld, Method: "chat.startStream", Times: 1})
			}
			progress, write := r.working(thread)
			write("half")
			r.chat.Wait(thread, streaming)
			stop()
			r.replica()
			r.mustEnd(thread, progress, "half and half")
		})
	}
}

func TestNoStreamIsHeldAcrossAnApproval(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	thread := r.thread()
	_, write := r.working(thread)
	write("may I?")
	r.chat.Wait(thread, streaming)
	r.post(thread, r.card("ls", wire.Pending), r.progress(wire.Waiting, 0))
	r.chat.Wait(thread, chat.Button("Approve"))
	r.Await("the stream to go", func() bool { return len(r.said(thread)) == 2 && r.Status(thread) == "suspended" })
	if len(r.chat.Find(streaming)) > 0 {
		t.Error(r.Transcript())
	}
}

func TestSlacksOwnStopButton(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	thread := r.Mention(chat.Alice, "go")
	first := r.Next()
	progress, write := r.working(thread)
	write("on and on")
	r.chat.Wait(thread, streaming)
	r.PressStop(chat.Bob, thread)
	if got := r.Next(); got.Command == nil || got.Command.Name != wire.Stop || got.Thread != first.Thread || got.From.Name != "bob" {
		t.Errorf("the stop came as %+v", got)
	}
	r.mustEnd(thread, progress, "stopped")
}

func TestOlderWorkspacesGetEditsAndTheOlderStatus(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{NoStreams: true, NoAgentStatus: true})
	thread := r.thread()
	progress, write := r.working(thread)
	write("by edits")
	r.chat.Wait(thread, chat.Same(progress), chat.Text("by edits"))
	r.Await("the status", func() bool { return r.Status(thread) == "is working…" })
	r.mustEnd(thread, progress, "by edits")
	if calls := r.Calls("chat.startStream", "agents.sessions.setStatus"); len(calls) != 2 {
		t.Errorf("what the workspace lacks was tried %d times", len(calls))
	}
}
