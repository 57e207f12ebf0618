// Package browser gives a thread a real Chromium: launched in the sandbox, or
// one that an admin attached. docs/browser.md says what it promises.
package browser

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
)

const (
	idleTime      = 30 * time.Minute
	startPatience = time.Minute
	// watchEvery is how soon a browser obeys a pause, or a stop that another worker handled.
	watchEvery = 500 * time.Millisecond
	// recordLife outlasts any browser.
	recordLife   = 7 * 24 * time.Hour
	recordFormat = 1
)

// Options are the operator's settings.
type Options struct {
	Path      string // of Chromium; empty to search PATH
	SignInURL string // where people reach the bot's web server
	Key       string // seals profiles; if empty, one is kept in KeyFile
	KeyFile   string
}

// Service runs a worker's browsers. It costs nothing until one is used.
type Service struct {
	Options
	Residents *resident.Pool
	Sandbox   *sandbox.Host
	Store     storage.Store
	Bus       *dispatcher.Bus
	// Withdrawn says why the thread no longer has the bundled browser, if it does not.
	Withdrawn func(context.Context) (why string, err error)
}

// Caller is whom a call is made for.
type Caller struct {
	Thread    wire.Thread
	Root      string // the thread's own session
	Workspace string
	// Person is the id of the one person who started and steered the turn, or else empty.
	Person string
	Attach string // the DevTools address, unless the browser is launched
	Quiet  bool   // nothing is to be posted
	// Judge gives the gate's verdict on visiting a URL. It is called concurrently, and after the call.
	Judge func(url string) gate.Verdict
}

// A source says whose running browser is meant. It is zero for a launched one.
type source struct{ address, owner string }

func (c Caller) source() source {
	if c.Attach == "" {
		return source{}
	}
	return source{c.Attach, c.Person}
}

// A halt ends a thread's browsers, on whichever worker, by differing from the one they started under.
type halt struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Why    string `json:"why"`
	Off    bool   `json:"off,omitempty"`
}

// A trace outlives a browser, so that its loss is known.
type trace struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Why    string `json:"why,omitempty"` // it was closed on purpose
}

func haltKey(root string) string       { return "browser-halt:" + root }
func traceKey(workspace string) string { return "browser-trace:" + workspace }
func statusLine(root string) string    { return "browser-status:" + root }

// update stores what change makes of a record, unless it gives false.
func update[T any](ctx context.Context, records storage.Records, key string, life time.Duration, change func(*T) (bool, error)) error {
	for {
		value, version, err := dispatcher.ReadRecord[T](ctx, records, key)
		if err != nil {
			return err
		}
		if changed, err := change(&value); !changed || err != nil {
			return err
		}
		data, err := json.Marshal(value)
		if err == nil {
			err = records.Swap(ctx, key, version, data, life)
		}
		if !errors.Is(err, storage.ErrConflict) {
			return err
		}
	}
}

// Halt closes a thread's browsers. With off, none starts until the next Halt without it.
func (s *Service) Halt(ctx context.Context, root, why string, off bool) error {
	return update(ctx, s.Store, haltKey(root), recordLife, func(h *halt) (bool, error) {
		*h = halt{recordFormat, rand.Text(), why, off}
		return true, nil
	})
}

// Status describes the thread's browser, on whichever worker it runs.
func (s *Service) Status(ctx context.Context, root string) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if text, err := s.Bus.Dial(ctx, statusLine(root), nil); err == nil {
		return string(text)
	}
	return "It is not running, and starts when the model first opens a page."
}

// use gives the caller's browser, for it alone until done. With mayStart, news
// says if it is a new one in place of another.
func (s *Service) use(ctx context.Context, c Caller, mayStart bool) (b *browser, news string, done func(), err error) {
	kind := resident.Kind[*browser]{Key: resident.Key{Workspace: c.Workspace, Name: "browser"}, Idle: idleTime}
	if mayStart {
		kind.Start = func(ctx context.Context, site *resident.Site) (_ *browser, err error) {
			if news, err = s.fate(ctx, c); err != nil {
				return nil, err
			}
			return s.start(ctx, site, c)
		}
	}
	for {
		b, leave, err := resident.Use(ctx, s.Residents, kind)
		if errors.Is(err, resident.ErrAbsent) {
			if news, err = s.fate(ctx, c); err == nil {
				err = errors.New(cmp.Or(news, "No page is open.") + " Open a page with browser_navigate.")
			}
		}
		if err != nil {
			return nil, "", nil, err
		}
		if ended, err := b.obey(ctx); ended || err != nil {
			if leave(); err != nil {
				return nil, "", nil, err
			}
			continue
		}
		if err := b.takeFor(ctx, c); err != nil {
			leave()
			return nil, "", nil, err
		}
		return b, news, func() {
			b.give()
			leave()
		}, nil
	}
}

// fate says what became of the workspace's last browser, if it had one. The thread is told of a loss, once.
func (s *Service) fate(ctx context.Context, c Caller) (string, error) {
	last, _, err := dispatcher.ReadRecord[trace](ctx, s.Store, traceKey(c.Workspace))
	if err != nil || last.ID == "" {
		return "", err
	} else if last.Why != "" {
		return fmt.Sprintf("The earlier browser was closed, because %s. Its pages are gone.", last.Why), nil
	}
	const lost = "The browser was lost: it crashed or was closed, or its worker went away. Its pages, and anything typed into them, are gone."
	notice := wire.Post{Thread: c.Thread, At: time.Now(), Notice: &wire.Notice{Text: lost, Problem: true}}
	return lost, dispatcher.Enqueue(ctx, s.Store, s.Bus, c.Root, "browser-lost-"+last.ID, dispatcher.Input{Relay: &notice})
}

// obey ends the browser if it has been halted or withdrawn, or Wilco is paused.
func (b *browser) obey(ctx context.Context) (ended bool, err error) {
	now, _, err := dispatcher.ReadRecord[halt](ctx, b.service.Store, haltKey(b.root))
	if err != nil {
		return false, err
	}
	pause, err := dispatcher.ReadPause(ctx, b.service.Store)
	if err != nil {
		return false, err
	}
	withdrawn, err := b.service.Withdrawn(ctx)
	switch {
	case err != nil:
		return false, err
	case now.ID != b.halt && now.ID != "":
		b.end(now.Why)
	case pause.On:
		b.end("an admin paused Wilco")
	case withdrawn != "":
		b.end(withdrawn)
	default:
		return false, nil
	}
	return true, nil
}

// watch needs no answer to a store that is away: the lease then lapses, which ends the browser.
func (b *browser) watch() {
	life, ticker := b.site.Context(), time.NewTicker(watchEvery)
	defer ticker.Stop()
	for tick := 1; ; tick++ {
		select {
		case <-life.Done():
			return
		case <-b.conn.gone:
			b.site.End()
			return
		case <-ticker.C:
		}
		if _, _ = b.obey(life); tick%10 == 0 {
			b.dropForgotten(life)
		}
	}
}

// end closes the browser on purpose.
func (b *browser) end(why string) {
	b.mu.Lock()
	b.ending = true
	b.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = update(ctx, b.service.Store, traceKey(b.workspace), recordLife, func(t *trace) (bool, error) { // or else it counts as lost
		t.Why = cmp.Or(t.Why, why)
		return t.ID == b.id, nil
	})
	b.site.End()
}
