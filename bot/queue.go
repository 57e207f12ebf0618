package bot

import (
	"context"
	"errors"
	"time"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
)

// longWork is how long a turn runs before its end is worth a ping.
const longWork = time.Minute

// advance moves the cursor as far as it can, and returns when to try again.
func (c *courier) advance(ctx context.Context) time.Time {
	for len(c.queue) > 0 && !c.draining() {
		if time.Now().Before(c.note.notBefore) {
			return c.note.notBefore
		}
		e := c.queue[0]
		err := c.deliver(ctx, e)
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			// The rest of the post goes too: no buttons under half a script.
			if err = c.report(ctx, e, refusal); err == nil {
				err = c.keepAlert(ctx, e, refusal)
			}
		}
		if err != nil {
			c.postpone(ctx, &c.note.attempt, err)
			return c.note.notBefore
		}
		c.note.Cursor, c.note.Part, c.note.Ref, c.note.attempt = e.seq, 0, "", attempt{}
		c.queue[0] = entry{}
		c.queue, c.messages = c.queue[1:], nil
	}
	return time.Time{}
}

func (c *courier) layout(post wire.Post) []Message {
	return layoutPost(post, c.Platform.Format(), c.Bus.OpenBlob)
}

// deliver deals with the first queued post. After an error it is called again.
func (c *courier) deliver(ctx context.Context, e entry) error {
	quick := time.Now().Before(c.quietUntil) && (e.Answer != nil || e.Output != nil)
	begun := c.note.Part > 0 || !c.note.Sending.IsZero() // progress must not land among its parts
	if e.Progress == nil && !quick && !begun {
		c.showProgress(ctx)
	}
	switch {
	case e.Progress != nil:
		return c.deliverProgress(ctx, e)
	case e.key() != "":
		return c.deliverEditable(ctx, e)
	case e.Answer != nil:
		c.preview.clear()
	}
	if c.messages == nil {
		c.messages = c.layout(e.Post)
	}
	if p := e.Private; p != nil {
		for ; c.note.Part < len(c.messages); c.note.Part++ {
			if err := c.whisper(ctx, e.Thread, p.To, p.ReplyTo, c.nextPart(e, c.messages)); err != nil {
				return err
			}
		}
		return nil
	}
	if err := c.sendParts(ctx, e, c.messages); err != nil || e.Open == nil {
		return err
	}
	return c.resubmit(ctx, *e.Open)
}

// resubmit makes a request again from inside the thread that was just started.
func (c *courier) resubmit(ctx context.Context, request wire.Request) (err error) {
	if request.Thread, err = c.Platform.Open(ctx, request, c.note.Ref); err != nil {
		return err
	}
	if err = c.Bus.Submit(ctx, request); errors.Is(err, dispatcher.ErrTooLarge) {
		return &Refusal{Cause: "too_large", Remedy: Unsent(err)}
	}
	return err
}

// deliverEditable posts a card or question, or leaves a new version to its slot.
func (c *courier) deliverEditable(ctx context.Context, e entry) error {
	if s := c.slot(e.key()); s != nil {
		s.replace(e)
		return nil
	}
	if e.Card != nil && len(e.Card.Requesters) > 0 && c.note.Requester == "" {
		c.note.Requester = e.Card.Requesters[0].ID
	}
	if err := c.sendParts(ctx, e, c.layout(e.Post)); err != nil {
		return err
	}
	c.note.Slots = append(c.note.Slots, &slot{Key: e.key(), Ref: c.note.Ref, Seq: e.seq, Shown: e.seq, version: e})
	return nil
}

// deliverProgress leaves progress to its slot, and pings when long work ends,
// since an edit notifies nobody.
func (c *courier) deliverProgress(ctx context.Context, e entry) error {
	p := e.Progress
	if s := c.slot(e.key()); s != nil {
		s.replace(e)
	} else {
		c.note.Requester, c.note.Told = p.By.ID, ""
		c.beginTurn(ctx, e)
	}
	if p.Phase != wire.Done && p.Phase != wire.Failed || e.At.Sub(p.Started) < longWork {
		return nil
	}
	notice := &wire.Notice{Text: outcome(p, e.At) + ".", Ping: []string{p.By.ID}}
	return c.sendParts(ctx, e, c.layout(wire.Post{Notice: notice}))
}
