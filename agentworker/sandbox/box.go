package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/wilco/wilco/agentworker/sandbox/supervisor"
)

// maxIdle is how many supervisors a Box keeps warm after commands ran side by side.
const maxIdle = 4

var errClosed = errors.New("the sandbox is closed")

// A Box runs commands in one workspace. It keeps a supervisor warm, and starts
// another for each command that runs at the same time.
type Box struct {
	host    *Host
	dirs    Dirs
	running sync.WaitGroup

	mu       sync.Mutex
	runners  map[*runner]struct{}
	idle     []*runner
	deadline supervisor.Deadline
	closed   bool
}

// Open starts a Box. ctx bounds only the start.
func (h *Host) Open(ctx context.Context, dirs Dirs) (*Box, error) {
	b, err := h.Cold(dirs)
	if err != nil {
		return nil, err
	}
	r, err := h.startRunner(ctx, dirs, Command{})
	if err != nil {
		return nil, err
	}
	b.runners[r], b.idle = struct{}{}, []*runner{r}
	return b, nil
}

// Cold gives a Box that starts nothing until it has a command.
func (h *Host) Cold(dirs Dirs) (*Box, error) {
	for _, dir := range []string{dirs.Workspace, dirs.Home, dirs.Temp} {
		if info, err := os.Stat(dir); err != nil {
			return nil, fmt.Errorf("open the sandbox: %w", err)
		} else if !info.IsDir() || !filepath.IsAbs(dir) {
			return nil, fmt.Errorf("open the sandbox: %s is not the absolute path of a folder", dir)
		}
	}
	removeLeftovers(dirs)
	return &Box{host: h, dirs: dirs, runners: map[*runner]struct{}{}}, nil
}

// Extend sets the dead man's switch: unless it is called again within d, running
// commands are killed, and none starts until it is. It never blocks.
func (b *Box) Extend(d time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.deadline = supervisor.After(d)
	for r := range b.runners {
		r.extend(b.deadline)
	}
}

// Close kills running commands, whose Run reports ErrLost, and waits until they are gone.
func (b *Box) Close() error {
	b.mu.Lock()
	idle := b.idle
	b.idle, b.closed = nil, true
	for r := range b.runners {
		r.stop()
	}
	b.mu.Unlock()
	for _, r := range idle {
		r.close()
	}
	b.running.Wait()
	return nil
}

// Run returns once the command and every process that it started are gone.
// The error is ctx's if that ended first, and wraps ErrLost if the outcome is
// unknown. Any other error means that the command did not start.
func (b *Box) Run(ctx context.Context, c Command) (Exit, error) {
	if err := b.enter(); err != nil {
		return Exit{}, err
	}
	defer b.running.Done()
	dirs := b.dirs
	if c.Fresh {
		scratch, remove, err := makeScratch(dirs)
		if err != nil {
			return Exit{}, fmt.Errorf("make a clean home: %w", err)
		}
		defer remove()
		if dirs, c.Env, err = furnish(scratch, dirs, c); err != nil {
			return Exit{}, fmt.Errorf("make a clean home: %w", err)
		}
	}
	job, err := b.host.job(dirs, c)
	if err != nil {
		return Exit{}, err
	}
	for {
		if err := ctx.Err(); err != nil {
			return Exit{}, err
		}
		var r *runner
		shares := !c.Fresh && len(c.Cover) == 0
		if shares {
			r = b.takeIdle(c.Read)
		}
		warm := r != nil
		if !warm {
			if r, err = b.host.startRunner(ctx, dirs, c); err != nil {
				return Exit{}, err
			}
		}
		var exit Exit
		if job.Deadline, err = b.track(r); err == nil {
			exit, err = b.runAmongOthers(ctx, r, job, c)
		}
		// A connection that is still on its way to a server must not find the next command.
		b.release(r, err == nil && shares && !job.Serves)
		// A supervisor that died while idle is replaced: nothing had started.
		if !warm || !errors.Is(err, errNotSent) {
			return exit, err
		}
	}
}

func (b *Box) runAmongOthers(ctx context.Context, r *runner, job supervisor.Job, c Command) (Exit, error) {
	if !b.host.sharesLoopback(c) {
		return r.run(ctx, job, c, func() {})
	}
	l := b.host.loopbacks.acquire(cmp.Or(c.Beside, b.dirs.Workspace), b.host.spec.Tier)
	defer b.host.loopbacks.release(l)
	defer l.leave(l.join(r, job.Serves))
	return r.run(ctx, job, c, l.refresh)
}

func (b *Box) enter() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return errClosed
	}
	b.running.Add(1)
	return nil
}

func (b *Box) takeIdle(read []string) *runner {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, r := range slices.Backward(b.idle) {
		if slices.Equal(r.read, read) {
			b.idle = slices.Delete(b.idle, i, i+1)
			return r
		}
	}
	return nil
}

// track makes Extend and Close reach r, and returns the deadline so far.
func (b *Box) track(r *runner) (supervisor.Deadline, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return supervisor.Deadline{}, errClosed
	}
	b.runners[r] = struct{}{}
	return b.deadline, nil
}

func (b *Box) release(r *runner, reusable bool) {
	b.mu.Lock()
	keep := reusable && !r.stopped.Load() && len(b.idle) < maxIdle
	if keep {
		b.idle = append(b.idle, r)
	} else {
		delete(b.runners, r)
	}
	b.mu.Unlock()
	if !keep {
		r.close()
	}
}
