package browser

import (
	"context"
	"errors"
	"maps"
	"slices"

	protocol "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"

	"github.com/wilco/wilco/dispatcher"
)

const maxNotes = 20

// A space is a browser context: tabs that share cookies, held in memory alone.
// A person who has signed in has their own. Everybody else shares one.
type space struct {
	context cdp.BrowserContextID // empty in an attached browser

	// Guarded by browser.mu.
	owner, stamp string
	tabs         []*tab // the current one is last
	notes        []string
	blocked      []string

	// Guarded by browser.inUse.
	users   map[string]bool
	offered map[string]bool // the origins at which a sign-in page has been seen
	saved   profile
}

// note is called with browser.mu held.
func (s *space) note(text string) {
	if len(s.notes) < maxNotes {
		s.notes = append(s.notes, text)
	}
}

// enter gives the space that a turn may use, and puts its rights in force.
func (b *browser) enter(ctx context.Context, c Caller) (s *space, err error) {
	b.mu.Lock()
	busy := b.signIn != nil
	if !busy {
		b.judge = c.Judge
	}
	b.mu.Unlock()
	if busy {
		return nil, errors.New("somebody is signing in, and nothing else may use the browser until they are done")
	}
	if c.Person != "" && !b.attached {
		s, err = b.ownSpace(ctx, c.Person)
	}
	if s == nil && err == nil {
		if s = b.spaceOf(""); s == nil {
			s, err = b.newSpace(ctx, "", "")
		}
	}
	if err != nil {
		return nil, err
	}
	s.users[c.Person] = true
	return s, nil
}

func (b *browser) spaceOf(owner string) *space {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spaces[owner]
}

// ownSpace is nil for a person with no profile.
func (b *browser) ownSpace(ctx context.Context, person string) (*space, error) {
	saved, stamp, err := b.service.loadProfile(ctx, person)
	if err != nil {
		return nil, err
	}
	if s := b.spaceOf(person); s != nil && s.stamp == stamp {
		return s, nil
	} else if s != nil {
		b.dispose(ctx, s)
	}
	if stamp == "" {
		return nil, nil
	}
	s, err := b.newSpace(ctx, person, stamp)
	if err != nil {
		return nil, err
	}
	if err := b.restore(ctx, s, saved); err != nil {
		b.dispose(context.WithoutCancel(ctx), s)
		return nil, err
	}
	return s, nil
}

func (b *browser) newSpace(ctx context.Context, owner, stamp string) (*space, error) {
	s := &space{owner: owner, stamp: stamp, users: map[string]bool{}, offered: map[string]bool{}}
	if !b.attached {
		made, err := call(ctx, b.self, target.CreateBrowserContext, target.CreateBrowserContextParams{ProxyServer: b.proxy, ProxyBypassList: b.bypass})
		if err != nil {
			return nil, err
		}
		s.context = made.BrowserContextID
		refuse := protocol.SetDownloadBehaviorParams{Behavior: protocol.SetDownloadBehaviorBehaviorDeny, BrowserContextID: s.context}
		if err := do(ctx, b.self, protocol.SetDownloadBehavior, refuse); err != nil {
			return nil, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spaces[owner] = s
	return s, nil
}

func (b *browser) dispose(ctx context.Context, s *space) {
	b.mu.Lock()
	maps.DeleteFunc(b.spaces, func(_ string, other *space) bool { return other == s })
	b.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, quickPatience)
	defer cancel()
	_ = do(ctx, b.self, target.DisposeBrowserContext, target.DisposeBrowserContextParams{BrowserContextID: s.context}) // its requests are refused anyway
}

// dropForgotten closes the pages of those who have had their profile forgotten.
func (b *browser) dropForgotten(ctx context.Context) {
	b.mu.Lock()
	spaces := maps.Clone(b.spaces)
	b.mu.Unlock()
	for owner, s := range spaces {
		if owner == "" {
			continue
		}
		if now, _, err := dispatcher.ReadRecord[vault](ctx, b.service.Store, profileKey(owner)); err == nil && now.Stamp != s.stamp {
			b.dispose(ctx, s)
		}
	}
}

// current gives the tab that calls act on.
func (b *browser) current(s *space) (*tab, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case len(s.tabs) > 0:
		return s.tabs[len(s.tabs)-1], nil
	case s.owner != "":
		return nil, errors.New("no page is open in this person's own profile; open one with browser_navigate")
	case len(b.allTabs()) > 0:
		return nil, errOthers
	}
	return nil, errors.New("no tab is open; open a page with browser_navigate")
}

var errOthers = errors.New("those pages are signed in as one person, and a turn that anybody else started or steered cannot use them; " +
	"browser_navigate opens a page without that person's sign-in")

func (b *browser) tabsOf(s *space) []*tab {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(s.tabs)
}
