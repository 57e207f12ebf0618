package bot

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wilco/wilco/internal/wake"
)

const (
	// previewEvery paces a working turn's edits; clockEvery those that would
	// change only the elapsed time.
	previewEvery = 3 * time.Second
	clockEvery   = 10 * time.Second
	// firstWait is how long other posts wait for their turn's progress message.
	firstWait = time.Second
	// quickTurn is how long a turn has to answer before its progress is shown. One
	// that does is spared a call on its way, and an edit and two statuses after it.
	quickTurn = 150 * time.Millisecond
)

func (c *courier) slot(key string) *slot {
	if i := slices.IndexFunc(c.note.Slots, func(s *slot) bool { return s.Key == key }); i >= 0 {
		return c.note.Slots[i]
	}
	return nil
}

func (c *courier) busy() bool {
	return c.note.Stream != nil && c.note.Stream.busy || c.note.Status != nil && c.note.Status.busy ||
		slices.ContainsFunc(c.note.Slots, func(s *slot) bool { return s.busy })
}

func (c *courier) working() bool {
	return slices.ContainsFunc(c.note.Slots, func(s *slot) bool { return !s.Dead && s.version.working() })
}

// beginTurn makes a place for a turn's progress message.
func (c *courier) beginTurn(ctx context.Context, e entry) {
	for _, s := range c.note.Slots {
		// An earlier turn's summary that never got out would only mislead now.
		if s.Ref == "" && s.Sending.IsZero() && s.version.final() {
			s.Dead = true
		}
	}
	s := &slot{Key: e.key(), Seq: e.seq, version: e}
	c.note.Slots = append(c.note.Slots, s)
	c.quietUntil = wake.Earliest(e.Progress.Started, time.Now()).Add(quickTurn)
	if c.unshown = s; !e.working() && !e.final() || time.Now().After(c.quietUntil) {
		c.showProgress(ctx)
	}
}

// showProgress gives a turn's progress message the chance to go first.
func (c *courier) showProgress(ctx context.Context) {
	s := c.unshown
	if s == nil {
		return
	}
	c.unshown, c.quietUntil = nil, time.Time{}
	c.refresh(ctx, s)
	for timeout := time.After(firstWait); s.busy; {
		select {
		case finish := <-c.landed:
			finish()
		case <-timeout:
			return
		}
	}
}

// refreshAll starts the calls that slots need, forgets the slots that are
// finished, and returns when to look again.
func (c *courier) refreshAll(ctx context.Context) (due time.Time) {
	c.note.Slots = slices.DeleteFunc(c.note.Slots, func(s *slot) bool {
		return s.version.final() && !s.busy && c.note.Cursor >= s.Seq && (s.Dead || s.Shown == s.Seq)
	})
	for _, s := range c.note.Slots {
		if s == c.unshown && s.version.working() && time.Now().Before(c.quietUntil) {
			due = wake.Earliest(due, c.quietUntil)
			continue
		}
		// Progress that missed its chance must not land among an answer's parts.
		if s.Ref != "" || len(c.queue) == 0 {
			due = wake.Earliest(due, c.refresh(ctx, s))
		}
	}
	return due
}

// refresh starts the call that brings a slot up to date, if one is due.
// Versions that came and went meanwhile are never shown.
func (c *courier) refresh(ctx context.Context, s *slot) (due time.Time) {
	e, now := s.version, time.Now()
	if s.busy || s.Dead || c.draining() || s.Shown == e.seq && !e.working() {
		return time.Time{}
	}
	if now.Before(s.notBefore) {
		return s.notBefore
	}
	if stream := c.note.Stream; stream != nil && stream.Failures < 3 && e.Progress != nil && e.final() && !c.working() {
		return time.Time{} // the summary says that nothing more will change
	}
	var text string
	if e.working() {
		if e.At = now; c.previewsByEdits() {
			text = c.preview.of(e.Progress.ID)
		}
		if next := s.shownAt.Add(previewEvery); now.Before(next) {
			return next
		}
		if s.Shown == e.seq && text == s.shownText && now.Sub(s.shownAt) < clockEvery {
			return now.Add(time.Second)
		}
	}
	next, err := c.prepareRefresh(ctx, s, e, text)
	if err != nil {
		c.postpone(ctx, &s.attempt, err)
		return s.notBefore
	}
	c.launch(ctx, next, &s.busy, func(ref string, err error) { c.refreshed(ctx, s, e, text, next, ref, err) })
	return time.Time{}
}

func (c *courier) prepareRefresh(ctx context.Context, s *slot, e entry, previewText string) (call, error) {
	messages := c.layout(e.Post)
	if previewText != "" {
		view := ViewOf(e.Post)
		view.add(Small, previewText)
		messages = layoutOne(view, c.Platform.Format())
	}
	message := messages[len(messages)-1]
	message.Tag = c.tag(s.Key)
	priority := Needed
	if e.working() {
		priority = Spare
	} else if e.Progress != nil {
		priority = Closing
	}
	if s.Ref == "" {
		return c.prepareSend(ctx, &s.attempt, e.Thread, message, priority)
	}
	next, err := c.pay(ctx, OpEdit, e.Thread, priority)
	ref := s.Ref
	next.run = func(ctx context.Context) (string, error) { return ref, c.Platform.Edit(ctx, e.Thread, ref, message) }
	return next, err
}

// refreshed takes in the result of showing a version and a preview in a slot.
func (c *courier) refreshed(ctx context.Context, s *slot, e entry, previewText string, made call, ref string, err error) {
	err = c.conclude(ctx, &s.attempt, made, ref, err)
	refusal, refused := errors.AsType[*Refusal](err)
	if refused {
		err = c.report(ctx, e, refusal)
	}
	switch {
	case err != nil:
		c.postpone(ctx, &s.attempt, err)
	case refused:
		s.Dead = true
	case made.op == OpFind: // it may show any version
		s.Ref = ref
	default:
		s.Ref, s.Shown, s.shownAt, s.shownText = ref, e.seq, time.Now(), previewText
	}
}
