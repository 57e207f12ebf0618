package slack

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	api "github.com/slack-go/slack"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
)

const (
	// Slack waits 3 s for an acknowledgement.
	ackWithin    = 2500 * time.Millisecond
	lookupWithin = 1500 * time.Millisecond
	// lastRetry is the number of Slack's final attempt at an event.
	lastRetry = 3
)

// reply is the answer to one payload, whatever carried it.
type reply struct {
	retry bool            // leave it unacknowledged, so that Slack sends it again
	body  json.RawMessage // for a command or a form
}

func answerWith[T *api.WebhookMessage | *api.ViewSubmissionResponse | map[string]string](body T) reply {
	data, _ := json.Marshal(body) // none of these can fail
	return reply{body: data}
}

// receiver turns payloads into requests.
type receiver struct {
	self   *api.AuthTestResponse
	people *people
	sender *sender
	deps   bot.Deps
	log    *slog.Logger
	lines  bot.Lines
	twins  twins

	life     context.Context // outlasts whatever carried a payload
	abort    context.CancelFunc
	mu       sync.Mutex
	closed   bool
	handling sync.WaitGroup
}

// close gives what is in hand a moment to finish. The rest stays unacknowledged.
func (r *receiver) close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	defer r.abort()
	defer time.AfterFunc(ackWithin, r.abort).Stop()
	r.handling.Wait()
}

// receive returns at once, and calls answer exactly once. The messages of a
// thread are submitted in the order of these calls.
func (r *receiver) receive(kind string, payload []byte, attempt int, answer func(reply)) {
	in, err := translate(r.self, kind, payload)
	if err != nil {
		r.log.Warn("ignoring a payload that cannot be read", "type", kind, "error", err)
	}
	if in == nil || !r.begin(in, attempt, answer) {
		answer(reply{retry: in != nil})
	}
}

func (r *receiver) begin(in *incoming, attempt int, answer func(reply)) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return false
	}
	turn, done := r.lines.Join(in.Thread.Session())
	twin, settle := r.twins.meet(in)
	r.handling.Go(func() {
		var result reply
		var advice bot.View
		if twin == nil || !twin.wasTaken() {
			result, advice = r.handle(in, attempt, turn)
		}
		settle(!result.retry && len(advice.Blocks) == 0)
		r.handling.Go(func() { <-turn; done() })
		messages := bot.Layout(advice, format)
		if in.source == fromSlash && len(messages) > 0 {
			result, messages = answerWith(ephemeral(messages[0])), messages[1:]
		}
		answer(result)
		for _, message := range messages {
			if err := r.sender.Whisper(r.life, in.Thread, in.From, in.ReplyTo, message); err != nil {
				r.log.Error("could not tell a person what went wrong", "person", in.From.ID, "error", err)
				return
			}
		}
	})
	return true
}

// handle returns how to answer Slack, and anything to tell the person.
func (r *receiver) handle(in *incoming, attempt int, turn <-chan struct{}) (_ reply, advice bot.View) {
	if in.modal != nil {
		return reply{}, r.open(r.life, in.modal)
	}
	prompt, cancel := context.WithTimeout(r.life, ackWithin)
	defer cancel()
	lookup, cancel := context.WithTimeout(r.life, lookupWithin)
	defer cancel()
	person, unsure := r.people.describe(lookup, in.From, in.IsVote())
	if in.From = person; person.Standing == wire.Bot {
		return reply{}, bot.View{}
	}
	// Slack's first two retries come within a minute, which beats a wrong refusal.
	retriable := in.source == fromEvent
	if unsure && retriable && attempt < lastRetry-1 && in.message != nil {
		return reply{retry: true}, bot.View{}
	}
	var err error
	if in.message != nil {
		advice, err = r.gather(in, turn)
	} else {
		select {
		case <-turn:
		case <-lookup.Done(): // a press or a stop cannot wait for a download
		}
		err = r.deps.Bus.Submit(prompt, bot.Parsed(in.Request, in.source == fromSlash))
	}
	switch {
	case err != nil:
		r.log.Error("a request could not be submitted", "request", in.ID, "error", err)
		if retriable && attempt < lastRetry && !errors.Is(err, dispatcher.ErrTooLarge) {
			return reply{retry: true}, bot.View{}
		} else if in.source == fromForm {
			return formError(bot.Unsent(err)), bot.View{}
		}
		if advice = bot.Undone(bot.Unsent(err), in.Request); in.source == fromPress {
			return reply{retry: true}, advice // Slack marks the button as failed, even if the advice is lost
		}
	case unsure:
		advice = bot.Undone("Slack would not confirm your account or groups just now. If Wilco refuses you, try again in a minute.", in.Request)
	case in.source == fromSlash: // there is no message to react to
		advice.Blocks = []bot.Block{{Kind: bot.Small, Text: "Received."}}
	}
	if in.Ambient { // it may never have been meant for Wilco
		return reply{}, bot.View{}
	}
	return reply{}, advice
}

// gather submits a message with its files and history. If that outlasts Slack's
// patience, Slack sends the event again and the repeat is acknowledged.
func (r *receiver) gather(in *incoming, turn <-chan struct{}) (advice bot.View, _ error) {
	m := in.message
	extras := bot.Extras{Turn: turn, Wanted: func() {
		r.handling.Go(func() {
			if err := r.sender.pickUp(r.life, in.Thread, m.TS); err != nil {
				r.log.Warn("could not show that a message was seen", "request", in.ID, "error", err)
			}
		})
	}}
	for _, f := range m.Files {
		extras.Files = append(extras.Files, r.sender.attachment(f))
	}
	if m.TS != in.Thread.ID {
		extras.Earlier = func(ctx context.Context) (bot.History, error) {
			history, err := r.history(ctx, in.Thread, m.TS)
			if err != nil {
				text := "Wilco could not read all of this thread's earlier messages, and is going on without them."
				if refusal, ok := errors.AsType[*bot.Refusal](err); ok && refusal.Cause == "missing_scope" {
					text += " " + refusal.Remedy
				}
				advice = bot.Undone(text, wire.Request{})
			}
			return history, err
		}
	}
	err := r.deps.Gather(r.life, in.Request, extras)
	return advice, err
}
