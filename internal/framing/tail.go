package framing

import (
	"fmt"
	"sync"
)

// Tail keeps the end of what a peer prints beside its messages.
type Tail struct {
	Limit int // in bytes

	mu      sync.Mutex
	kept    []byte
	written int
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.written += len(p)
	if t.kept = append(t.kept, p[max(0, len(p)-t.Limit):]...); len(t.kept) > 2*t.Limit {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-t.Limit:]...)
	}
	return len(p), nil
}

// Take gives what was written since the last time, and says if some is left out.
func (t *Tail) Take() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.kept[max(0, len(t.kept)-t.Limit):])
	if lost := t.written - len(text); lost > 0 {
		text = fmt.Sprintf("[%d earlier bytes are left out]\n%s", lost, text)
	}
	t.kept, t.written = nil, 0
	return text
}
