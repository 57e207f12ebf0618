package browser

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/clip"
)

// A browser is one Chromium, or one connection to somebody's own.
type browser struct {
	service             *Service
	site                *resident.Site
	id, root, workspace string
	halt                string // the id of the one that it started under
	attached            bool
	source              source
	proxy, bypass       string
	complaints          clip.End
	release, hangUp     func()

	conn     *conn
	self     session
	inUse    chan struct{} // holds a token while a call or a person acts
	creating sync.Mutex    // held until a new tab's id is known

	mu      sync.Mutex
	spaces  map[string]*space // by owner; the one for everybody is under ""
	targets map[target.SessionID]*frames
	judge   func(url string) gate.Verdict
	opened  map[string]bool // by host:port
	refused []string        // by the proxy, since the last call
	signIn  *signIn
	used    time.Time
	ending  bool
	lastTab int
	lastRef int
}

func (s *Service) start(ctx context.Context, site *resident.Site, c Caller) (_ *browser, err error) {
	under, _, err := dispatcher.ReadRecord[halt](ctx, s.Store, haltKey(c.Root))
	if err != nil {
		return nil, err
	} else if under.Off {
		return nil, ErrOff
	}
	if pause, err := dispatcher.ReadPause(ctx, s.Store); err != nil {
		return nil, err
	} else if pause.On {
		return nil, errors.New("an admin has paused Wilco, so no browser starts")
	}
	b := &browser{
		service: s, site: site, id: rand.Text(), root: c.Root, workspace: c.Workspace, halt: under.ID, attached: c.Attach != "",
		inUse: make(chan struct{}, 1), spaces: map[string]*space{}, targets: map[target.SessionID]*frames{},
		source: c.source(), judge: c.Judge, opened: map[string]bool{}, used: time.Now(), complaints: clip.End{Limit: 1000},
	}
	if err = b.connect(ctx, c.Attach); err == nil {
		b.hangUp, err = s.Bus.Answer(statusLine(c.Workspace), func([]byte) []byte { return []byte(b.status()) })
	}
	if err == nil {
		err = update(ctx, s.Store, traceKey(c.Workspace), recordLife, func(t *trace) (bool, error) {
			*t = trace{Format: recordFormat, ID: b.id}
			return true, nil
		})
	}
	if err != nil {
		_ = b.Close()
		if !b.attached && s.Path != "" && !s.Sandbox.HasUnixSockets() {
			err = fmt.Errorf("%w. Check browser.path: %s", err, needsShell)
		}
		if said := strings.TrimSpace(strings.ToValidUTF8(b.complaints.String(), "")); said != "" {
			err = fmt.Errorf("%w. Chromium said:\n%s", err, said)
		}
		return nil, fmt.Errorf("the browser did not start: %w", err)
	}
	go b.watch()
	return b, nil
}

func (b *browser) connect(ctx context.Context, address string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	var transport chromedp.Transport
	if b.attached {
		transport, err = attach(ctx, address)
	} else {
		transport, err = b.launch(b.site)
	}
	if err != nil {
		return err
	}
	b.conn = newConn(transport)
	b.self = session{conn: b.conn}
	go b.conn.read(b.onEvent)
	return do(ctx, b.self, target.SetAutoAttach, holdNew(target.Filter{{Type: "page"}}))
}

// holdNew has new targets wait until they are told to run.
func holdNew(filter target.Filter) target.SetAutoAttachParams {
	return target.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true), Filter: filter}
}

// Close kills a launched browser. Of an attached one it closes only Wilco's own tabs.
func (b *browser) Close() error {
	b.mu.Lock()
	idle, tabs, pending := time.Since(b.used) >= idleTime, b.allTabs(), b.signIn
	b.ending = true
	b.mu.Unlock()
	if idle {
		b.end("nobody had used it for half an hour")
	}
	if pending != nil {
		b.closeLink(pending)
	}
	if b.hangUp != nil {
		b.hangUp()
	}
	if b.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		for _, t := range tabs {
			if b.attached {
				b.closeTab(ctx, t)
			}
		}
		_ = b.conn.transport.Close()
	}
	if b.release != nil {
		b.release()
	}
	return nil
}

// allTabs is called with mu held.
func (b *browser) allTabs() (tabs []*tab) {
	for _, owner := range slices.Sorted(maps.Keys(b.spaces)) {
		tabs = append(tabs, b.spaces[owner].tabs...)
	}
	return tabs
}

func (b *browser) take(ctx context.Context) error {
	select {
	case b.inUse <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// takeFor does not rely on the caller's idea of the thread's switch, as a subagent hears of a change late.
func (b *browser) takeFor(ctx context.Context, c Caller) error {
	if b.source != c.source() {
		return errors.New("the thread's browser was changed while this work ran; if that persists, someone must say /wilco browser off and turn it on again")
	}
	return b.take(ctx)
}

func (b *browser) give() {
	b.mu.Lock()
	b.used = time.Now()
	b.mu.Unlock()
	<-b.inUse
}

// status names no page, as some may be one person's.
func (b *browser) status() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	text := fmt.Sprintf("It is running. Open tabs: %d.", len(b.allTabs()))
	if b.signIn != nil {
		text += " Somebody is signing in."
	}
	return text
}
