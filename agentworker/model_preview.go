package agentworker

import (
	"strings"
	"sync"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
)

const (
	previewEvery = 40 * time.Millisecond
	// A watcher that came late or missed a hint catches up when all is resent.
	resendEvery  = 2 * time.Second
	previewBytes = 64 << 10
)

// preview streams a reply's text to watchers, a few times a second.
type preview struct {
	hint func(wire.Live)
	turn string

	mu       sync.Mutex
	text     strings.Builder
	sent     int
	resentAt time.Time
	timer    *time.Timer
	stopped  bool
}

func (p *preview) Write(delta []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.text.Len() >= previewBytes {
		return len(delta), nil
	}
	if p.timer == nil {
		p.timer = time.AfterFunc(previewEvery, p.send)
	} else if p.sent == p.text.Len() {
		p.timer.Reset(previewEvery)
	}
	return p.text.Write(delta)
}

func (p *preview) send() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped || p.timer == nil {
		return
	}
	if time.Since(p.resentAt) >= resendEvery {
		p.sent, p.resentAt = 0, time.Now()
	}
	if p.sent < p.text.Len() {
		p.hint(wire.Live{Turn: p.turn, Text: p.text.String()[p.sent:], Offset: p.sent})
	}
	p.sent = p.text.Len()
	p.timer.Reset(resendEvery)
}

func (p *preview) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped = true; p.timer != nil {
		p.timer.Stop()
	}
}
