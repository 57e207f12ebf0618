package browser

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/chromedp/cdproto/input"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/clip"
)

const (
	// LinkLife is how long a person has to sign in.
	LinkLife = 15 * time.Minute
	// maxFrameBytes keeps a frame, as base64, within one NATS message.
	maxFrameBytes = 600 << 10
	// framePatience is short because a page that is navigating gives no picture, and input waits meanwhile.
	framePatience = 2 * time.Second
)

// A signIn hands the browser to one person, through one link.
type signIn struct {
	id, person string
	resume     func(context.Context) error
	hangUp     func()
	expiry     *time.Timer

	// Guarded by browser.inUse.
	space *space
	key   string // of the one window that has opened the link
}

// Invitation is a sign-in that has begun.
type Invitation struct {
	Host string
	Link string // empty in an attached browser, whose owner has its window
}

// Invite shuts the model out of the browser, and makes the link. Its Done button calls resume.
func (s *Service) Invite(ctx context.Context, c Caller, id string, resume func(context.Context) error) (in Invitation, err error) {
	if c.Attach == "" && s.SignInURL == "" {
		return in, errors.New("this worker does not know where people reach Wilco's web server; an admin must set public_url in wilco.yaml")
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	b, _, done, err := s.use(ctx, c, false)
	if err != nil {
		return in, err
	}
	defer done()
	b.mu.Lock()
	earlier := b.signIn
	b.mu.Unlock()
	if earlier != nil && earlier.id == id { // it was cut off before it was on record
		b.closeLink(earlier)
	}
	pending := &signIn{id: id, person: c.Person, resume: resume, hangUp: func() {}}
	if pending.space, err = b.enter(ctx, c); err != nil {
		return in, err
	}
	t, err := b.front(ctx, pending.space)
	if err != nil {
		return in, err
	}
	_, address, err := b.info(ctx, t)
	at, _ := url.Parse(address)
	if err != nil || at == nil || endpoint(at) == "" {
		return in, errors.New("open the site's sign-in page with browser_navigate first")
	}
	if in.Host = at.Host; !b.attached {
		code := rand.Text()
		in.Link = strings.TrimSuffix(s.SignInURL, "/") + wire.RemotePage + "#" + code
		if pending.hangUp, err = s.Bus.Answer(wire.RemoteLine(code), func(data []byte) []byte { return b.serve(pending, data) }); err != nil {
			return in, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.signIn, pending.expiry = pending, time.AfterFunc(LinkLife, func() { b.closeLink(pending) })
	return in, nil
}

func (b *browser) closeLink(pending *signIn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	pending.hangUp()
	if pending.expiry.Stop(); b.signIn == pending {
		b.signIn = nil
	}
}

// EndSignIn closes the link, keeps the person's profile, and tells the model how things stand.
func (s *Service) EndSignIn(ctx context.Context, c Caller, id string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	b, _, done, err := s.use(ctx, c, false)
	if err != nil {
		return "", err
	}
	defer done()
	b.mu.Lock()
	pending := b.signIn
	b.mu.Unlock()
	text := "Call browser_read to see where the page stands."
	if pending != nil && pending.id == id {
		b.closeLink(pending)
		if err := b.save(ctx, pending.space, true); err != nil {
			text += fmt.Sprintf(" Their sign-in holds for this browser only, as it could not be saved: %v.", err)
		}
	}
	return text, nil
}

// serve answers the sign-in page. Neither what it is sent nor its errors, which could quote that, are logged.
func (b *browser) serve(pending *signIn, data []byte) []byte {
	ctx, cancel := context.WithTimeout(b.site.Context(), wire.RemotePatience)
	defer cancel()
	var request wire.Remote
	var view wire.RemoteView
	err := json.Unmarshal(data, &request)
	if err == nil {
		err = b.take(ctx)
	}
	if err == nil {
		view, err = b.obeyPerson(ctx, pending, request)
		b.give()
	}
	if err != nil {
		view.Problem = "The page did not answer. Try again."
	}
	answer, _ := json.Marshal(view) // strings always encode
	return answer
}

func (b *browser) obeyPerson(ctx context.Context, pending *signIn, request wire.Remote) (view wire.RemoteView, err error) {
	b.mu.Lock()
	open := b.signIn == pending
	b.mu.Unlock()
	switch {
	case !open:
		return wire.RemoteView{Refused: wire.RemoteEnded}, nil
	case pending.key == "":
		if err := b.claim(ctx, pending); err != nil {
			return view, err
		}
		pending.key = rand.Text()
		return wire.RemoteView{Key: pending.key}, nil
	case subtle.ConstantTimeCompare([]byte(request.Key), []byte(pending.key)) != 1:
		return wire.RemoteView{Refused: "This link has been opened in another window, and works only there. If that was not you, stop the turn in its thread."}, nil
	case request.Done:
		_ = b.save(ctx, pending.space, true) // the next call tries again, and reports
		if err = pending.resume(ctx); err == nil {
			b.closeLink(pending)
		}
		return view, err
	}
	t, err := b.front(ctx, pending.space)
	if err != nil {
		return wire.RemoteView{Problem: "The page has closed. Press Done to go back to the thread."}, nil
	}
	if len(request.Input) == 0 {
		return b.show(ctx, t, request.Seen)
	}
	for _, event := range request.Input {
		if err := t.perform(ctx, event); err != nil {
			return view, err
		}
	}
	return view, nil
}

// claim makes the page the person's own before they can type into it. Pages
// that others have had a hand in stay behind, as do the cookies that they know.
func (b *browser) claim(ctx context.Context, pending *signIn) error {
	shared := pending.space
	if shared.owner != "" {
		return nil
	}
	stamp, err := b.service.beginProfile(ctx, pending.person)
	if err != nil {
		return err
	}
	if len(shared.users) == 1 {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.spaces, "")
		shared.owner, shared.stamp, b.spaces[pending.person] = pending.person, stamp, shared
		return nil
	}
	from, err := b.front(ctx, shared)
	if err != nil {
		return err
	}
	_, address, err := b.info(ctx, from)
	if err != nil {
		return err
	}
	own, err := b.ownSpace(ctx, pending.person)
	if err != nil || own == nil {
		return errors.Join(errors.New("the profile was not made"), err)
	}
	t, err := b.openTab(ctx, own)
	if err != nil {
		return err
	}
	pending.space, own.offered = own, shared.offered
	b.later(func(ctx context.Context) { _ = t.navigate(ctx, address) }) // the person sees how it went
	return nil
}

func (b *browser) show(ctx context.Context, t *tab, seen string) (view wire.RemoteView, err error) {
	b.mu.Lock()
	view.Blocked = b.blockedHosts(t.space)
	b.mu.Unlock()
	limited, cancel := context.WithTimeout(ctx, framePatience)
	defer cancel()
	frame, _ := t.capture(limited, false, 75, maxFrameBytes) // the next request tries again
	if sum := sha256.Sum256(frame); frame != nil && hex.EncodeToString(sum[:8]) != seen {
		view.Frame, view.FrameID = frame, hex.EncodeToString(sum[:8])
	}
	_, view.Address, err = b.info(ctx, t)
	view.Address = clip.Line(view.Address, 2000)
	return view, err
}

const shiftKey, controlKey = 8, 2

func (t *tab) perform(ctx context.Context, e wire.RemoteInput) error {
	mouse := input.DispatchMouseEventParams{X: e.X, Y: e.Y}
	switch e.Kind {
	case "down":
		mouse.Type, mouse.Button, mouse.ClickCount = "mousePressed", "left", max(1, e.Clicks)
	case "up":
		mouse.Type, mouse.Button, mouse.ClickCount = "mouseReleased", "left", max(1, e.Clicks)
	case "drag":
		mouse.Type, mouse.Button, mouse.Buttons = "mouseMoved", "left", 1
	case "wheel":
		mouse.Type, mouse.DeltaY = "mouseWheel", e.Scroll
	case "all":
		return t.stroke(ctx, input.DispatchKeyEventParams{Key: "a", Modifiers: controlKey, Commands: []string{"selectAll"}})
	case "text":
		if utf8.RuneCountInString(e.Text) == 1 { // as a key, for fields that move on at each digit
			return t.stroke(ctx, input.DispatchKeyEventParams{Key: e.Text, Text: e.Text})
		}
		return do(ctx, t.page.session, input.InsertText, input.InsertTextParams{Text: e.Text})
	case "key":
		if _, known := keyNamed(e.Text); known && e.Shift {
			return t.press(ctx, e.Text, shiftKey)
		} else if known {
			return t.press(ctx, e.Text, 0)
		}
		return nil
	default:
		return nil
	}
	return t.mouse(ctx, mouse)
}
