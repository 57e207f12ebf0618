package browser

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"

	"github.com/wilco/wilco/internal/clip"
)

// frames is a target within a tab: the page itself, a frame of another site, or a worker.
type frames struct {
	session
	tab    *tab
	parent *frames // nil for the page
	id     target.ID
}

// later runs what needs the browser's answer, which an event's handler must not wait for.
func (b *browser) later(work func(context.Context)) {
	go func() {
		ctx, cancel := context.WithTimeout(b.site.Context(), startPatience)
		defer cancel()
		work(ctx)
	}()
}

func (b *browser) onEvent(m *cdproto.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f := b.targets[m.SessionID]
	if e, ok := as(m, target.AttachedToTarget); ok {
		b.later(func(ctx context.Context) { b.adopt(ctx, f, e) })
	} else if e, ok := as(m, target.DetachedFromTarget); ok {
		if gone := b.targets[e.SessionID]; gone != nil && gone.parent == nil {
			b.forget(gone.tab, "was closed")
		}
		delete(b.targets, e.SessionID)
	} else if f != nil {
		b.onPageEvent(f, m)
	}
}

func (b *browser) onPageEvent(f *frames, m *cdproto.Message) {
	t := f.tab
	if e, ok := as(m, fetch.RequestPaused); ok {
		b.later(func(ctx context.Context) { b.intercept(ctx, f, e) })
	} else if e, ok := as(m, fetch.AuthRequired); ok {
		t.space.note("The site asks for HTTP authentication, which this browser cannot give.")
		refusal := &fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseCancelAuth}
		b.later(func(ctx context.Context) {
			_ = do(ctx, f.session, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: e.RequestID, AuthChallengeResponse: refusal})
		})
	} else if f.parent != nil {
		return
	} else if e, ok := as(m, page.JavascriptDialogOpening); ok {
		b.answerDialog(t, e)
	} else if e, ok := as(m, page.FrameStartedLoading); ok && e.FrameID == t.mainFrame() {
		t.loading.Store(true)
	} else if e, ok := as(m, page.FrameStoppedLoading); ok && e.FrameID == t.mainFrame() {
		t.loading.Store(false)
	} else if _, ok := as(m, inspector.TargetCrashed); ok {
		b.forget(t, "crashed")
		b.later(func(ctx context.Context) { b.closeTab(ctx, t) })
	}
}

// answerDialog says no unless the call that opened it said otherwise. A page stands still until it has an answer.
func (b *browser) answerDialog(t *tab, e page.EventJavascriptDialogOpening) {
	answer := page.HandleJavaScriptDialogParams{Accept: true}
	switch {
	case e.Type == page.DialogTypeBeforeunload:
	case e.Type == page.DialogTypeAlert:
		t.space.note(fmt.Sprintf("The page showed the alert %q.", clip.Line(e.Message, 300)))
	case t.dialog != nil:
		answer.PromptText, t.dialog = *t.dialog, nil
		t.space.note(fmt.Sprintf("The page asked %q, which was accepted.", clip.Line(e.Message, 300)))
	default:
		answer.Accept = false
		t.space.note(fmt.Sprintf("The page asked %q, which was dismissed. To accept it, click again with accept_dialog.", clip.Line(e.Message, 300)))
	}
	b.later(func(ctx context.Context) { _ = do(ctx, t.page.session, page.HandleJavaScriptDialog, answer) })
}

// forget is called with mu held. The tab before it becomes the current one.
func (b *browser) forget(t *tab, what string) {
	s := t.space
	if !slices.Contains(s.tabs, t) {
		return
	}
	close(t.closed)
	s.tabs = slices.DeleteFunc(s.tabs, func(other *tab) bool { return other == t })
	maps.DeleteFunc(b.targets, func(_ target.SessionID, f *frames) bool { return f.tab == t })
	if what != "" {
		s.note(fmt.Sprintf("Tab %d %s.", t.number, what))
	}
}

// adopt watches a new target's requests before it runs. One that is not Wilco's is let go untouched.
func (b *browser) adopt(ctx context.Context, parent *frames, e target.EventAttachedToTarget) {
	f, tooMany := b.place(parent, e)
	if tooMany {
		_ = do(ctx, b.self, target.CloseTarget, target.CloseTargetParams{TargetID: e.TargetInfo.TargetID})
		return
	} else if f == nil {
		_ = do(ctx, session{conn: b.conn, id: e.SessionID}, runtime.RunIfWaitingForDebugger, cdp.Empty{})
		_ = do(ctx, b.self, target.DetachFromTarget, target.DetachFromTargetParams{SessionID: e.SessionID})
		return
	}
	// A worker has no Fetch domain: its requests are seen in the page that owns it.
	err := do(ctx, f.session, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
	if kind := e.TargetInfo.Type; kind != "page" && kind != "iframe" {
		_ = do(ctx, f.session, runtime.RunIfWaitingForDebugger, cdp.Empty{})
		return
	}
	if err == nil {
		err = f.prepare(ctx)
	}
	if f.parent != nil {
		return
	}
	if close(f.tab.ready); err != nil {
		b.closeTab(ctx, f.tab)
	}
}

// prepare sends its commands together, as a pop-up that is held answers some only once it runs.
func (f *frames) prepare(ctx context.Context) error {
	wait := []func() error{send(ctx, f.session, target.SetAutoAttach, holdNew(target.Filter{{Type: "iframe"}, {Type: "worker"}}))}
	if f.parent == nil {
		wait = append(wait,
			send(ctx, f.session, page.Enable, page.EnableParams{}),
			send(ctx, f.session, page.SetInterceptFileChooserDialog, page.SetInterceptFileChooserDialogParams{Enabled: true, Cancel: new(true)}),
			send(ctx, f.session, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}),
			send(ctx, f.session, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: width, Height: height, DeviceScaleFactor: 1}))
	}
	err := do(ctx, f.session, runtime.RunIfWaitingForDebugger, cdp.Empty{})
	for _, answer := range wait {
		err = errors.Join(err, answer())
	}
	return err
}

// place finds the tab that a target belongs to, making one for a pop-up.
func (b *browser) place(parent *frames, e target.EventAttachedToTarget) (f *frames, tooMany bool) {
	b.creating.Lock()
	defer b.creating.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	info := e.TargetInfo
	find := func(match func(*tab) bool) *tab {
		tabs := b.allTabs()
		if i := slices.IndexFunc(tabs, match); i >= 0 {
			return tabs[i]
		}
		return nil
	}
	t := find(func(t *tab) bool { return t.id == info.TargetID || parent != nil && parent.tab == t })
	opener := find(func(t *tab) bool {
		return t.id == info.OpenerID || !b.attached && t.space.context == info.BrowserContextID
	})
	if t == nil && opener != nil && parent == nil {
		if len(opener.space.tabs) >= maxTabs {
			opener.space.note(fmt.Sprintf("A pop-up was refused, as %d tabs are open.", maxTabs))
			return nil, true
		}
		t = b.addTab(opener.space, info.TargetID)
		t.space.note(fmt.Sprintf("The page opened tab %d.", t.number))
	}
	if t == nil || parent == nil && t.page != nil {
		return nil, false
	}
	f = &frames{session: session{b.conn, e.SessionID, t.closed}, tab: t, parent: parent, id: info.TargetID}
	if b.targets[e.SessionID] = f; parent == nil {
		t.page = f
	}
	return f, false
}
