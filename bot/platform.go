package bot

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/wilco/wilco/bot/markdown"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

// Deps is what every adapter needs.
type Deps struct {
	Bus   *dispatcher.Bus
	Store storage.Store
	Log   *slog.Logger
	// Allowed reports whether a person has any rights. Nil allows everyone.
	Allowed func(ctx context.Context, person wire.Person) (bool, error)
	Invite  Invite // nil where there is no console
	// Calls counts the calls that replicas make. Nil has each adapter count its own.
	Calls storage.Quotas
	// Unpaced leaves it to the platform to say when there are too many.
	Unpaced bool
}

// Platform is what delivery needs of a chat service. Its calls neither wait
// for a rate limit nor retry, and fail with a *Throttled, a *Refusal, or any
// other error when the call may have taken effect or may work later.
type Platform interface {
	Name() wire.Platform
	// Format is the room in a message, after its buttons.
	Format() markdown.Format
	// Rates are the budgets that a call draws on. There is at least one, and a
	// Retry-After pauses all calls that share the first.
	Rates(op Op, thread wire.Thread) []Rate

	// Send posts in a thread or, if that has no ID, in its channel.
	Send(ctx context.Context, thread wire.Thread, message Message) (ref string, err error)
	Edit(ctx context.Context, thread wire.Thread, ref string, message Message) error
	// Find returns the ref of the message with a tag, or "" if there is none.
	// It was sent no earlier than since, by our clock.
	Find(ctx context.Context, thread wire.Thread, tag string, since time.Time) (ref string, err error)
	// Whisper reaches one person by any private route that works.
	Whisper(ctx context.Context, thread wire.Thread, to wire.Person, replyTo string, message Message) error
	// Open returns the thread under a root message. It may be repeated.
	Open(ctx context.Context, request wire.Request, ref string) (wire.Thread, error)
}

// Op is a kind of call with a rate limit of its own.
type Op string

// The kinds.
const (
	OpSend    Op = "send"
	OpUpload  Op = "upload" // Send with a file
	OpEdit    Op = "edit"
	OpFind    Op = "find"
	OpWhisper Op = "whisper"
)

// Throttled says that a call did nothing, and when to try again.
type Throttled struct {
	After time.Duration
}

func (e *Throttled) Error() string { return fmt.Sprintf("rate limited for %s", e.After) }

// Refusal says that a call did nothing, and will not work until a person acts.
type Refusal struct {
	Cause  string // the platform's own code
	Remedy string // for the requester; empty if there is nothing to tell them
}

func (e *Refusal) Error() string { return e.Cause + ": " + e.Remedy }
