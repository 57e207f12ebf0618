package agentworker

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/wilco/wilco/agentworker/sandbox"
)

// openBox may be called by several reads at once.
func (r *run) openBox(ctx context.Context) (_ *sandbox.Box, err error) {
	b := r.bench
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.box == nil {
		if b.box, err = r.Sandbox.Open(ctx, b.dirs()); err != nil {
			return nil, fmt.Errorf("the sandbox did not start: %w", err)
		}
		r.feed(b.box)
	}
	return b.box, nil
}

// feed keeps a box's commands alive for as long as both leases are safe.
func (r *run) feed(box *sandbox.Box) {
	var mu sync.Mutex
	var ofSession, ofWorkspace time.Time
	extend := func(which *time.Time, until time.Time) {
		mu.Lock()
		defer mu.Unlock()
		*which = until
		box.Extend(max(0, min(time.Until(ofSession), time.Until(ofWorkspace))))
	}
	r.hold.OnRenew(func(safe time.Duration) { extend(&ofSession, time.Now().Add(safe)) })
	r.bench.OnRenew(func(until time.Time) { extend(&ofWorkspace, until) })
}

// checkLeases fails if another process could soon take the session or its workspace.
func (r *run) checkLeases() error {
	if err := r.hold.Check(); err != nil || r.bench == nil {
		return err
	}
	return r.bench.Check()
}

func (r *run) closeBox() {
	if r.bench != nil && r.bench.box != nil {
		r.hold.OnRenew(nil)
		r.bench.OnRenew(nil)
		_ = r.bench.box.Close()
		r.bench.box = nil
	}
}

// boxFor gives the sandbox to start a command in, and ties the command's hosts to
// the leases: a worker that was frozen must not pass on what it sent meanwhile.
func (r *run) boxFor(ctx context.Context, command *sandbox.Command) (*sandbox.Box, error) {
	granted := command.AllowHost
	command.AllowHost = func(host string, port int) bool { return r.checkLeases() == nil && granted(host, port) }
	box, err := r.openBox(ctx)
	return box, cmp.Or(err, r.checkLeases())
}
