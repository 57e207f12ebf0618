package browser

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"

	"github.com/wilco/wilco/internal/sleep"
)

const (
	width, height = 1280, 800
	maxTabs       = 10
	// maxShotHeight keeps a whole page within what models accept.
	maxShotHeight = 6000
	maxShotBytes  = 3 << 20

	loadPatience  = 15 * time.Second
	quickPatience = 10 * time.Second
	pollEvery     = 25 * time.Millisecond
)

type tab struct {
	id     target.ID
	number int
	space  *space
	page   *frames // set before ready is closed
	ready  chan struct{}
	closed chan struct{}

	loading atomic.Bool
	blank   atomic.Bool // its requests get an empty page, and never leave

	dialog *string // under browser.mu: what to accept the next dialog with

	// Guarded by browser.inUse.
	document cdp.LoaderID
	refs     map[string]element
	refOf    map[node]string
}

func (t *tab) mainFrame() cdp.FrameID { return cdp.FrameID(t.id) }

// addTab is called with mu held.
func (b *browser) addTab(s *space, id target.ID) *tab {
	b.lastTab++
	t := &tab{id: id, number: b.lastTab, space: s, ready: make(chan struct{}), closed: make(chan struct{})}
	s.tabs = append(s.tabs, t)
	return t
}

func (b *browser) openTab(ctx context.Context, s *space) (*tab, error) {
	if len(b.tabsOf(s)) >= maxTabs {
		return nil, fmt.Errorf("%d tabs are open; close one with browser_tabs", maxTabs)
	}
	b.creating.Lock()
	made, err := call(ctx, b.self, target.CreateTarget, target.CreateTargetParams{URL: "about:blank", BrowserContextID: s.context})
	var t *tab
	if err == nil {
		b.mu.Lock()
		t = b.addTab(s, made.TargetID)
		b.mu.Unlock()
	}
	if b.creating.Unlock(); err != nil {
		return nil, err
	}
	return t, t.await(ctx)
}

func (t *tab) await(ctx context.Context) error {
	select {
	case <-t.ready:
		return nil
	case <-t.closed:
		return errTabGone
	case <-ctx.Done():
		return ctx.Err()
	}
}

// front gives the current tab, once it can be used.
func (b *browser) front(ctx context.Context, s *space) (*tab, error) {
	t, err := b.current(s)
	if err != nil {
		return nil, err
	}
	return t, t.await(ctx)
}

func (b *browser) closeTab(ctx context.Context, t *tab) {
	_ = do(ctx, b.self, target.CloseTarget, target.CloseTargetParams{TargetID: t.id}) // it may be gone already
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forget(t, "")
}

func (b *browser) switchTo(t *tab) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := t.space; slices.Contains(s.tabs, t) {
		s.tabs = append(slices.DeleteFunc(s.tabs, func(other *tab) bool { return other == t }), t)
	}
}

// info comes from the browser, not the page, so it cannot be faked and needs no answer from a page that hangs.
func (b *browser) info(ctx context.Context, t *tab) (title, address string, err error) {
	got, err := call(ctx, b.self, target.GetTargetInfo, target.GetTargetInfoParams{TargetID: t.id})
	if err != nil {
		return "", "", errTabGone
	}
	return got.TargetInfo.Title, got.TargetInfo.URL, nil
}

func (t *tab) navigate(ctx context.Context, address string) error {
	went, err := call(ctx, t.page.session, page.Navigate, page.NavigateParams{URL: address})
	switch reason := went.ErrorText; {
	case err != nil || reason == "":
		return err
	case went.IsDownload:
		return errors.New("that address is a download, which the browser does not take; use WebFetch or Bash")
	case strings.Contains(reason, "BLOCKED_BY_CLIENT"):
		return errors.New("the page leads to a host that is blocked")
	case strings.Contains(reason, "TUNNEL_CONNECTION_FAILED"):
		return errors.New("the host cannot be reached: it does not exist, is down, or is at a private address that no admin has listed")
	case strings.Contains(reason, "ERR_CERT_"):
		return fmt.Errorf("the site's certificate is not trusted (%s); its owner must correct it, or an admin must give the browser its issuer", reason)
	case strings.Contains(reason, "CONNECTION_REFUSED"):
		return errors.New("nothing listens there; localhost has only the servers that this thread started with run_in_background")
	default:
		return fmt.Errorf("the page did not load: %s", reason)
	}
}

// settle waits, within limits, until the current tab has loaded and stopped changing.
func (b *browser) settle(ctx context.Context, s *space) {
	ctx, cancel := context.WithTimeout(ctx, loadPatience)
	defer cancel()
	for ; ctx.Err() == nil; sleep.For(ctx, pollEvery) {
		t, err := b.front(ctx, s)
		if err != nil {
			return
		} else if t.loading.Load() {
			continue
		}
		_, err = inFrame[bool](ctx, t.page, t.mainFrame(), "quiet")
		if now, _ := b.current(s); err == nil && now == t && !t.loading.Load() || errors.Is(err, errDisconnected) {
			return
		}
	}
}

func (t *tab) back(ctx context.Context) error {
	history, err := call(ctx, t.page.session, page.GetNavigationHistory, cdp.Empty{})
	if err != nil {
		return err
	} else if history.CurrentIndex < 1 || !strings.HasPrefix(history.Entries[history.CurrentIndex-1].URL, "http") {
		return errors.New("this tab has no earlier page")
	}
	return do(ctx, t.page.session, page.NavigateToHistoryEntry, page.NavigateToHistoryEntryParams{EntryID: history.Entries[history.CurrentIndex-1].ID})
}

// capture tries a PNG, or a JPEG of the given quality, and then smaller JPEGs until one fits.
func (t *tab) capture(ctx context.Context, wholePage bool, quality int64, limit int) ([]byte, error) {
	var params page.CaptureScreenshotParams
	if wholePage {
		tall, err := inFrame[float64](ctx, t.page, t.mainFrame(), "height")
		if err != nil {
			return nil, err
		}
		params.CaptureBeyondViewport, params.Clip = new(true), &page.Viewport{Width: width, Height: min(max(tall, height), maxShotHeight), Scale: 1}
	}
	if err := do(ctx, t.page.session, page.BringToFront, cdp.Empty{}); err != nil {
		return nil, err
	}
	for _, quality := range []int64{quality, 50, 10} {
		if quality > 0 {
			params.Format, params.Quality = page.CaptureScreenshotFormatJpeg, &quality
		}
		if shot, err := call(ctx, t.page.session, page.CaptureScreenshot, params); err != nil || len(shot.Data) <= limit {
			return shot.Data, err
		}
	}
	return nil, errors.New("the picture is too large; take one without full_page")
}
