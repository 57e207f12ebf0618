package clip

import (
	"fmt"
	"slices"
	"sync"
)

// Start keeps the first bytes that are written to it, and drops the rest without failing.
type Start struct {
	Limit int
	Kept  []byte
}

func (s *Start) Write(p []byte) (int, error) {
	s.Kept = append(s.Kept, p[:min(len(p), s.Limit-len(s.Kept))]...)
	return len(p), nil
}

// End keeps the last bytes that are written to it. It is safe for concurrent use.
type End struct {
	Limit int

	mu      sync.Mutex
	kept    []byte
	written int
}

func (e *End) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.written += len(p)
	room := e.Limit + 1 // by the byte more, Tail tells that it must look for a character's start
	if e.kept = append(e.kept, p[max(0, len(p)-room):]...); len(e.kept) > 2*room {
		e.kept = slices.Delete(e.kept, 0, len(e.kept)-room)
	}
	return len(p), nil
}

func (e *End) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return string(Tail(e.kept, e.Limit))
}

// Take gives what was written since the last time, and says if some is left out.
func (e *End) Take() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	text := string(Tail(e.kept, e.Limit))
	if lost := e.written - len(text); lost > 0 {
		text = fmt.Sprintf("[%d earlier bytes are left out]\n%s", lost, text)
	}
	e.kept, e.written = nil, 0
	return text
}
