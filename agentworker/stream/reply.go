// Package stream shows text while it is still being written: a model's reply, and
// a background command's output. Both are previews, and may be lost.
package stream

import (
	"strings"
	"sync"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
)

const (
	previewEvery = 40 * time.Millisecond
	// A reader that came late or missed a hint catches up when all is resent.
	resendEvery  = 2 * time.Second
	previewBytes = 64 << 10
)

// Reply sends the text that is written to it as hints, a few times a second.
type Reply struct {
	Hint func(wire.Live)
	Turn string

	mu       sync.Mutex
	text     strings.Builder
	sent     int
	resentAt time.Time
	timer    *time.Timer
	stopped  bool
}

func (r *Reply) Write(delta []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.text.Len() >= previewBytes {
		return len(delta), nil
	}
	if r.timer == nil {
		r.timer = time.AfterFunc(previewEvery, r.Flush)
	} else if r.sent == r.text.Len() {
		r.timer.Reset(previewEvery)
	}
	return r.text.Write(delta)
}

// Flush sends what has not been sent.
func (r *Reply) Flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped || r.timer == nil {
		return
	}
	if time.Since(r.resentAt) >= resendEvery {
		r.sent, r.resentAt = 0, time.Now()
	}
	if r.sent < r.text.Len() {
		r.Hint(wire.Live{Turn: r.Turn, Text: r.text.String()[r.sent:], Offset: r.sent})
	}
	r.sent = r.text.Len()
	r.timer.Reset(resendEvery)
}

// Stop ends the hints.
func (r *Reply) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped = true; r.timer != nil {
		r.timer.Stop()
	}
}
