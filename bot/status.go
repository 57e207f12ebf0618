package bot

import (
	"context"
	"errors"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
)

// StatusSetter is a Platform that shows beside a thread whether Wilco is busy there.
type StatusSetter interface {
	// SetStatus is given Working, Waiting, or Done for neither.
	SetStatus(ctx context.Context, thread wire.Thread, phase wire.Phase) error
}

// OpStatus is the call of a StatusSetter.
const OpStatus Op = "status"

// status is a thread's status, from the first try at setting it until it is cleared.
type status struct {
	Thread wire.Thread `json:"thread"`
	Shown  wire.Phase  `json:"shown,omitempty"` // empty while that is not known
	attempt

	busy bool
}

// showStatus starts the call that the status needs, and returns when to look again.
func (c *courier) showStatus(ctx context.Context) (due time.Time) {
	setter, ok := c.Platform.(StatusSetter)
	if !ok || c.draining() {
		return time.Time{}
	}
	phase, priority := wire.Done, Closing
	var thread wire.Thread
	for _, s := range c.note.Slots {
		if p := s.version.Progress; p != nil && !p.Phase.Ended() {
			phase, thread = p.Phase, s.version.Thread
		}
	}
	s := c.note.Status
	switch {
	case s != nil:
	case phase != wire.Working:
		return time.Time{}
	case time.Now().Before(c.quietUntil):
		return c.quietUntil
	default:
		s, priority = &status{Thread: thread, attempt: attempt{notBefore: c.statusAfter}}, Spare
	}
	if s.busy || s.Shown == phase {
		return time.Time{}
	} else if time.Now().Before(s.notBefore) {
		return s.notBefore
	}
	next, err := c.pay(ctx, OpStatus, s.Thread, priority)
	if err != nil {
		c.postpone(ctx, &s.attempt, err)
		c.statusAfter = s.notBefore
		return s.notBefore
	}
	c.note.Status, s.Shown = s, ""
	if err := c.save(ctx, false); err != nil { // whoever comes next must know to clear it
		c.postpone(ctx, &s.attempt, err)
		return s.notBefore
	}
	next.run = func(ctx context.Context) (string, error) { return "", setter.SetStatus(ctx, s.Thread, phase) }
	c.launch(ctx, next, &s.busy, func(_ string, err error) {
		err = c.conclude(ctx, &s.attempt, next, "", err)
		if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
			c.postpone(ctx, &s.attempt, err)
		} else if s.Shown = phase; phase == wire.Done {
			c.note.Status = nil
		}
	})
	return time.Time{}
}
