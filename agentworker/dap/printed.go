package dap

import (
	"io"
	"sync"

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/redact"
)

const maxOutput = 16 << 10

// printed keeps the end of what the program and its adapter print. It redacts
// first, as a cut could leave half a secret.
type printed struct {
	mu   sync.Mutex
	in   io.WriteCloser
	kept clip.End
}

func newPrinted(secrets *redact.Redactor) *printed {
	p := &printed{kept: clip.End{Limit: maxOutput}}
	p.in = secrets.Writer(&p.kept)
	return p
}

func (p *printed) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.in.Write(data)
}

// take gives what was printed since the last time.
func (p *printed) take() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.in.Close() // which only passes on what it held back
	return p.kept.Take()
}
