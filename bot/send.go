package bot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
)

// settle is how long a message may take to show up in a search.
const settle = 2 * time.Second

// call is a use of the platform that has been paid for. It touches nothing but
// the platform, so it may run beside the loop.
type call struct {
	op    Op
	rates []Rate
	run   func(ctx context.Context) (ref string, err error)
}

// tag names a message by what every holder knows of it.
func (c *courier) tag(name string) string {
	sum := sha256.Sum256([]byte(c.hold.Session + "\n" + name))
	return hex.EncodeToString(sum[:12])
}

// pay spends the budget for a call, and makes sure that the lease still holds.
func (c *courier) pay(ctx context.Context, op Op, thread wire.Thread, priority Priority) (call, error) {
	rates := c.Platform.Rates(op, thread)
	for i := 0; c.Unpaced && i < len(rates); i++ {
		rates[i].Calls = [3]int64{}
	}
	if err := c.budget.take(ctx, rates, priority); err != nil {
		return call{}, err
	}
	return call{op: op, rates: rates}, c.hold.Check()
}

// prepareSend gives the next call towards sending a message once: a search if
// it may be there already, else the send, behind a mark that is on the disk.
func (c *courier) prepareSend(ctx context.Context, a *attempt, thread wire.Thread, message Message, priority Priority) (call, error) {
	if since := a.Sending; !since.IsZero() {
		if again := a.Missed.Add(settle); time.Now().Before(again) {
			return call{}, later(again)
		}
		next, err := c.pay(ctx, OpFind, thread, priority)
		next.run = func(ctx context.Context) (string, error) { return c.Platform.Find(ctx, thread, message.Tag, since) }
		return next, err
	}
	op := OpSend
	if message.File != nil {
		op = OpUpload
	}
	next, err := c.pay(ctx, op, thread, priority)
	if err != nil {
		return call{}, err
	}
	next.run = func(ctx context.Context) (string, error) { return c.Platform.Send(ctx, thread, message) }
	a.Sending = time.Now()
	if err := errors.Join(c.save(ctx, true), c.hold.Check()); err != nil {
		a.Sending = time.Time{}
		return call{}, err
	}
	return next, nil
}

// conclude takes in a call's result. It returns nil if the call reached its
// goal, a *Refusal if it never will, and otherwise a reason to try again.
func (c *courier) conclude(ctx context.Context, a *attempt, made call, ref string, err error) error {
	if made.op == OpUpload && errors.Is(err, fs.ErrNotExist) {
		err = &Refusal{Cause: "missing_blob", Remedy: "A file for this thread is no longer stored. Ask for it again."}
	}
	throttled, isThrottled := errors.AsType[*Throttled](err)
	refusal, isRefusal := errors.AsType[*Refusal](err)
	switch searched := made.op == OpFind; {
	case isThrottled:
		if !searched {
			a.Sending = time.Time{}
		}
		return c.budget.pause(ctx, made.rates[0], throttled.After)
	case searched && isRefusal:
		c.log.Warn("cannot tell whether a message arrived, so sending it again", "cause", refusal.Cause, "remedy", refusal.Remedy)
		a.Sending, a.Missed = time.Time{}, time.Time{}
		return later(time.Now())
	case isRefusal:
		a.Sending = time.Time{}
		return err
	case err != nil:
		return err
	case searched && ref == "" && a.Missed.IsZero():
		a.Missed = time.Now()
		return later(a.Missed.Add(settle))
	case searched && ref == "":
		a.Sending, a.Missed = time.Time{}, time.Time{}
		return later(time.Now())
	}
	*a = attempt{}
	return nil
}

// nextPart is the first of a post's messages that is not yet out, with its tag.
func (c *courier) nextPart(e entry, messages []Message) Message {
	message := messages[c.note.Part]
	// After a restore, positions are used a second time.
	message.Tag = c.tag(fmt.Sprintf("%d.%d.%d", e.seq, c.note.Part, e.At.UnixMicro()))
	return message
}

// sendParts sends those messages of the first queued post that are not yet out.
func (c *courier) sendParts(ctx context.Context, e entry, messages []Message) error {
	for c.note.Part < len(messages) {
		next, err := c.prepareSend(ctx, &c.note.attempt, e.Thread, c.nextPart(e, messages), Needed)
		if err != nil {
			return err
		}
		ref, err := next.run(ctx)
		if err := c.conclude(ctx, &c.note.attempt, next, ref, err); err != nil {
			return err
		}
		c.note.Part, c.note.Ref, c.note.Told = c.note.Part+1, ref, ""
	}
	return nil
}

// whisper sends a private message. Nobody can search for one, so after an
// unclear failure it is repeated rather than lost.
func (c *courier) whisper(ctx context.Context, thread wire.Thread, to wire.Person, replyTo string, message Message) error {
	next, err := c.pay(ctx, OpWhisper, thread, Needed)
	if err == nil {
		err = c.save(ctx, false)
	}
	if err != nil {
		return err
	}
	err = c.conclude(ctx, new(attempt), next, "", c.Platform.Whisper(ctx, thread, to, replyTo, message))
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		c.log.Error("no private route reaches a person", "person", to.ID, "cause", refusal.Cause, "remedy", refusal.Remedy)
		return nil
	}
	return err
}

// report logs a refusal and gives the requester its remedy, once for a run of
// refusals with one cause.
func (c *courier) report(ctx context.Context, e entry, refusal *Refusal) error {
	c.log.Error("the platform refused a post", "channel", e.Thread.ChannelKey(), "cause", refusal.Cause, "remedy", refusal.Remedy)
	if refusal.Remedy == "" {
		return nil
	}
	request := wire.Request{From: wire.Person{ID: c.note.Requester}}
	if e.Open != nil {
		request = *e.Open
	}
	if e.Open == nil && c.note.Told == refusal.Cause || request.From.Platform() != c.Platform.Name() {
		return nil
	}
	for _, message := range Layout(Undone(refusal.Remedy, request), c.Platform.Format()) {
		if err := c.whisper(ctx, e.Thread, request.From, request.ReplyTo, message); err != nil {
			return err
		}
	}
	c.note.Told = refusal.Cause
	return nil
}
