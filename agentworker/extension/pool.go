package extension

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/internal/apart"
)

const (
	// patience ends what maxCPU cannot interrupt, such as one long regular expression.
	patience = 15 * time.Second
	maxIdle  = 4
	idleFor  = 2 * time.Minute
	// maxScripts bounds what a process keeps compiled, and the others what a Pool remembers.
	maxScripts = 256
	maxSetups  = 256
	maxSets    = 32
)

// Pool runs extensions. Each question has a process to itself, so a slow handler
// holds up no other. The zero Pool is ready to use, and starts nothing until it is asked.
type Pool struct {
	mu     sync.Mutex
	idle   []*process
	setups map[setupKey]*setup
	loaded map[*catalog.Set]*catalog.Set
}

type process struct {
	*apart.Process[question, answer]
	has    map[string]bool // digests
	expiry *time.Timer
}

type setupKey struct {
	name, file, script string
	switchedOn         bool
}

type setup struct {
	digest string
	mu     sync.Mutex // held while it is found
	gives  *catalog.Contribution
	// retryAfter is the generation until which a failure of its process stands.
	retryAfter *int64
}

func fileOf(e catalog.Extension) string { return filepath.Base(e.Path) }

func (p *Pool) entry(e catalog.Extension, switchedOn bool) *setup {
	key := setupKey{e.Name, fileOf(e), e.Script, switchedOn}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.setups[key] == nil {
		if p.setups == nil || len(p.setups) == maxSetups {
			p.setups = map[setupKey]*setup{}
		}
		sum := sha256.Sum256([]byte(key.file + "\x00" + key.script))
		p.setups[key] = &setup{digest: hex.EncodeToString(sum[:])}
	}
	return p.setups[key]
}

// setUp gives an extension with its digest and what it contributes. Its error is the machine's.
func (p *Pool) setUp(ctx context.Context, e catalog.Extension, switchedOn bool, generation int64) (catalog.Extension, error) {
	s := p.entry(e, switchedOn)
	s.mu.Lock()
	defer s.mu.Unlock()
	e.Digest = s.digest
	if s.gives == nil || s.retryAfter != nil && generation > *s.retryAfter {
		a, err := p.ask(ctx, e, question{SwitchedOn: switchedOn})
		if s.retryAfter = nil; apart.IsOwnFault(err) {
			a.Setup, s.retryAfter = &catalog.Contribution{Problem: fmt.Sprintf("%s: %v", fileOf(e), err)}, &generation
		} else if err != nil {
			s.gives = nil
			return e, fmt.Errorf("setting up the extension %s: %w", e.Name, err)
		}
		s.gives = a.Setup
	}
	e.Gives = *s.gives
	return e, nil
}

// Run takes a handler of an extension that Load gave one step further. It fails only if ctx ends.
func (p *Pool) Run(ctx context.Context, e catalog.Extension, in Input) (Step, error) {
	a, err := p.ask(ctx, e, question{SwitchedOn: true, Input: &in})
	if err != nil {
		return Step{Failure: &Failure{Aborted, fmt.Sprintf("%s: %v", fileOf(e), err)}}, ctx.Err()
	}
	return a.Step, nil
}

// ask tries again if something else killed the process, as a question has no effect.
func (p *Pool) ask(ctx context.Context, e catalog.Extension, q question) (a answer, err error) {
	q.Digest, q.Name, q.File = e.Digest, e.Name, fileOf(e)
	for range maxIdle + 1 {
		var proc *process
		if proc, err = p.take(); err != nil {
			break
		}
		if q.Script = nil; !proc.has[q.Digest] {
			q.Script, proc.has[q.Digest] = &e.Script, true
		}
		if a, err = proc.Ask(ctx, q, patience); err == nil {
			p.giveBack(proc)
		}
		if err == nil || apart.IsOwnFault(err) || ctx.Err() != nil {
			break
		}
	}
	return a, err
}

func (p *Pool) take() (*process, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		proc := p.idle[last]
		p.idle = p.idle[:last]
		proc.expiry.Stop()
		return proc, nil
	}
	p.mu.Unlock()
	started, err := apart.Start[question, answer](processName)
	return &process{Process: started, has: map[string]bool{}}, err
}

func (p *Pool) giveBack(proc *process) {
	p.mu.Lock()
	keep := len(p.idle) < maxIdle && len(proc.has) < maxScripts
	if keep {
		p.idle = append(p.idle, proc)
		proc.expiry = time.AfterFunc(idleFor, func() { p.closeIdle(func(idle *process) bool { return idle == proc }) })
	}
	p.mu.Unlock()
	if !keep {
		proc.Close()
	}
}

func (p *Pool) closeIdle(which func(*process) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(proc *process) bool {
		if !which(proc) {
			return false
		}
		proc.expiry.Stop()
		proc.Close()
		return true
	})
}

// Close ends the processes that are idle.
func (p *Pool) Close() { p.closeIdle(func(*process) bool { return true }) }
