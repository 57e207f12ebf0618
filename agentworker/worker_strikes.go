package agentworker

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"runtime/debug"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

const (
	// A strike is a lease that ended with neither progress nor a clean park, as
	// when its worker dies. After maxStrikes in a row the turn is given up.
	maxStrikes = 4
	// After maxLoadStrikes, even reading the log is taken to be the cause.
	maxLoadStrikes = maxStrikes + 3

	setAside = "Workers kept crashing on this thread, so I have set its work aside. An admin can find the cause in the server's log. "
)

// workNote is what the work lane remembers outside the log, so that it can be
// known without reading the log.
type workNote struct {
	Seen   int64       `json:"seen,omitempty"` // the last inbox item that the log reflects
	Sound  int64       `json:"sound"`          // the generation of the last lease that was no strike
	Thread wire.Thread `json:"thread,omitzero"`
	// Errands are the commands that wait for the workspace.
	Errands []session.Heard `json:"errands,omitempty"`
}

func readNote(hold *dispatcher.Hold) (note workNote, err error) {
	if note.Sound = hold.Generation - 1; len(hold.Note) > 0 {
		err = json.Unmarshal(hold.Note, &note)
	}
	return note, err
}

func (n workNote) strikes(hold *dispatcher.Hold) int64 { return hold.Generation - n.Sound - 1 }

func (n workNote) encode() []byte {
	data, _ := json.Marshal(n) // numbers and strings always encode
	return data
}

// giveUpTurn keeps a turn that kills workers from going round the fleet.
func (r *run) giveUpTurn() {
	r.note.Errands = nil
	if r.state.Turn == nil || r.state.Turn.StoppedBy != nil {
		return
	}
	r.Log.Error("gave up a turn that keeps crashing workers", "session", r.hold.Session)
	r.post(wire.Post{Notice: &wire.Notice{Problem: true, Ping: []string{r.state.Turn.First.Request.From.ID}, Text: setAside + "You can ask again."}})
	r.stopTurn(wire.Person{Name: "Wilco"})
}

// setSessionAside tells the thread without reading the log, and parks it until
// someone writes there again.
func (w *Worker) setSessionAside(ctx context.Context, hold *dispatcher.Hold, note workNote) (dispatcher.Rest, error) {
	w.Log.Error("set aside a session whose log keeps crashing workers", "session", hold.Session)
	r := &run{Worker: w, hold: hold, journal: &journal{length: hold.Length}, note: note}
	if note.Thread.Platform != "" {
		r.post(wire.Post{Thread: note.Thread, Notice: &wire.Notice{Problem: true, Text: setAside + "Please start a new thread."}})
	}
	if r.isChild() {
		r.mailParent(session.Mail{Outcome: &session.Outcome{Round: math.MaxInt, Status: session.Lost, Text: "Workers kept crashing on it."}})
	}
	r.note.Sound = hold.Generation - maxStrikes
	return dispatcher.Rest{Seen: -1}, r.commit(ctx)
}

// forgive keeps a failure that was no crash, such as a server being away, from
// counting as a strike.
func (r *run) forgive(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if note, err := readNote(r.hold); err == nil {
		// A commit that failed may still have consumed inbox items. If it has not,
		// they come with the next lease, whatever Seen says.
		note.Sound, note.Seen = r.hold.Generation, r.note.Seen
		_ = r.hold.Commit(ctx, storage.Batch{Note: note.encode()})
	}
}

// panicError is a panic on one of a run's goroutines. It is a strike.
type panicError struct{ text string }

func (e panicError) Error() string { return e.text }

// recovering turns a panic into an error, since one on another goroutine would
// end every session on the worker.
func recovering(work func()) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = panicError{fmt.Sprintf("panic: %v\n%s", p, debug.Stack())}
		}
	}()
	work()
	return nil
}
