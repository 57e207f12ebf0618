package browser

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/input"

	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/plainjson"
)

const callPatience = time.Minute

var errNoAnswer = errors.New("the page gave no answer in time; try again, or close its tab with browser_tabs")

var errCredential = errors.New("that field is for a password, code, card or other credential, which Wilco never types; call browser_sign_in, and the person will enter it")

// Call is one use of a browser tool.
type Call struct {
	service *Service
	caller  Caller
	name    string
	in      arguments
	target  *url.URL

	shown     string // what Preview gave, which Run holds the page to
	metSignIn bool
}

// MetSignIn reports whether Run came to a site's sign-in page for the first time.
func (c *Call) MetSignIn() bool { return c.metSignIn }

func (c *Call) actsOnElement() bool {
	return slices.Contains([]string{clickTool, typeTool, selectTool, keyTool}, c.name)
}

// Sends reports whether the call may send a form, whose content its card then shows.
func (c *Call) Sends() bool { return c.name == clickTool || c.name == keyTool || c.in.Submit }

// Title implements tools.Call.
func (c *Call) Title() string {
	return clip.Line(strings.Join([]string{c.name, c.in.URL, c.in.Key, c.in.Ref}, " "), 200)
}

// card is what an approver sees of a call.
type card struct {
	URL     string   `json:"url,omitempty"`
	Page    string   `json:"page,omitempty"`
	Frame   string   `json:"frame,omitempty"`
	Element string   `json:"element,omitempty"`
	Within  string   `json:"within,omitempty"`
	Link    string   `json:"leads_to,omitempty"`
	Text    *string  `json:"text,omitempty"`
	Options []string `json:"options,omitempty"`
	Key     string   `json:"key,omitempty"`
	Dialog  bool     `json:"accepts_a_dialog,omitempty"`
	Action  string   `json:"form_goes_to,omitempty"`
	Form    []string `json:"form_holds,omitempty"`
	Digest  string   `json:"form_digest,omitempty"`
	As      string   `json:"signed_in_as,omitempty"`
	Note    string   `json:"note,omitempty"`
}

func (c card) String() string {
	body, _ := plainjson.Indent(c) // strings always encode
	return string(body)
}

// Preview implements tools.Action. It shows the live page, so that a change to that asks again.
func (c *Call) Preview(env *tools.Env) (_ tools.Preview, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*quickPatience)
	defer cancel()
	defer func() {
		if errors.Is(err, context.DeadlineExceeded) {
			err = errNoAnswer
		}
	}()
	shown := card{Note: c.Title()}
	if c.target != nil {
		shown = card{URL: c.target.String(), Note: "This also opens " + c.target.Host + " to the browser's pages until the browser closes."}
	} else if c.actsOnElement() {
		v, err := c.visit(ctx, env)
		if err != nil {
			return tools.Preview{}, err
		}
		defer v.done()
		if _, _, shown, err = v.aim(ctx); err != nil {
			return tools.Preview{}, err
		}
	}
	c.shown = shown.String()
	return tools.Preview{Body: c.shown, Language: "json"}, nil
}

// A visit is a call while it has the browser.
type visit struct {
	*Call
	*browser
	env    *tools.Env
	space  *space
	news   string
	acting bool
	done   func()
}

func (c *Call) visit(ctx context.Context, env *tools.Env) (v *visit, err error) {
	for _, text := range append([]string{c.in.Text, c.in.URL}, c.in.Options...) {
		if env.Redact.Markers(env.Redact.String(text)) != nil {
			return nil, errors.New("that holds one of Wilco's secrets, which the browser is never given")
		}
	}
	v = &visit{Call: c, env: env}
	if v.browser, v.news, v.done, err = c.service.use(ctx, c.caller, c.target != nil); err != nil {
		return nil, err
	}
	if v.space, err = v.enter(ctx, c.caller); err != nil {
		v.done()
		return nil, err
	}
	return v, nil
}

// aim finds what the call acts on, as it is now.
func (v *visit) aim(ctx context.Context) (t *tab, e element, shown card, err error) {
	if t, err = v.front(ctx, v.space); err != nil {
		return nil, e, shown, err
	}
	shown = card{Options: v.in.Options, Key: v.in.Key, Dialog: v.in.AcceptDialog, As: v.space.owner}
	if _, shown.Page, err = v.info(ctx, t); err != nil || v.in.Ref == "" {
		return t, e, shown, err
	}
	e, about, err := t.find(ctx, v.in.Ref)
	if err == nil && about.Secret && (v.name == typeTool || v.name == selectTool) {
		err = errCredential
	}
	if shown.Element, shown.Within, shown.Link = e.label, about.Within, about.Link; e.frame != t.mainFrame() {
		shown.Frame = about.Frame
	}
	if v.name == typeTool || v.in.Text != "" {
		shown.Text = &v.in.Text
	}
	if v.in.Submit {
		shown.Key = "Enter"
	}
	if v.Sends() && about.Action != "" {
		sum := sha256.Sum256([]byte(about.Whole))
		shown.Action, shown.Form, shown.Digest = about.Action, about.Form, hex.EncodeToString(sum[:8])
	}
	return t, e, shown, err
}

// Run implements tools.Action.
func (c *Call) Run(ctx context.Context, env *tools.Env) (tools.Result, error) {
	limited, cancel := context.WithTimeout(ctx, callPatience+startPatience)
	defer cancel()
	v, err := c.visit(limited, env)
	if err != nil {
		return tools.Result{Text: env.Redact.String(err.Error()), IsError: true}, ctx.Err()
	}
	defer v.done()
	defer v.expectNoDialog()
	limited, cancel = context.WithTimeout(ctx, callPatience)
	defer cancel()
	result, err := v.perform(limited)
	cutOff := errors.Is(err, errDisconnected) || limited.Err() != nil
	switch {
	case ctx.Err() != nil:
		return result, ctx.Err()
	case cutOff && c.actsOnElement() && v.acting && err != nil: // which makes its outcome unknown
		return result, fmt.Errorf("the browser gave no answer: %w", err)
	case limited.Err() != nil && err != nil:
		err = errNoAnswer
	}
	if err := v.save(limited, v.space, false); err != nil && !cutOff {
		v.news += fmt.Sprintf(" Changes to this person's profile were not saved: %v.", err)
	}
	return v.report(result, err), nil
}

func (v *visit) perform(ctx context.Context) (result tools.Result, err error) {
	switch v.name {
	case allowTool:
		v.open(v.target)
		return tools.Result{Text: "Pages may now reach " + v.target.Host + "."}, nil
	case NavigateTool:
		return v.navigate(ctx)
	case tabsTool:
		return v.listTabs(ctx)
	}
	t, e, shown, err := v.aim(ctx)
	switch {
	case err != nil:
		return result, err
	case v.name == readTool:
		return v.readPage(ctx, readBytes)
	case v.name == screenshotTool:
		return v.screenshot(ctx, t)
	case v.actsOnElement() && v.shown != "" && v.shown != shown.String():
		return result, errors.New("nothing was done, because the page changed after the approval; read it again")
	}
	v.acting = true
	if err := v.act(ctx, t, e); err != nil && !errors.Is(err, errTabGone) { // a click may close its own tab
		return result, err
	}
	v.acting = false // it has answered, so what follows cannot make the outcome unknown
	v.settle(ctx, v.space)
	if v.name == typeTool && !v.in.Submit {
		return tools.Result{Text: "Typed."}, nil
	}
	if result, err = v.readPage(ctx, glanceBytes); err != nil {
		return tools.Result{Text: "Done, but there is no page to show: " + err.Error() + "."}, nil
	}
	return result, nil
}

func (v *visit) act(ctx context.Context, t *tab, e element) (err error) {
	in := v.in
	if in.AcceptDialog {
		v.mu.Lock()
		t.dialog = &in.Text
		v.mu.Unlock()
	}
	switch v.name {
	case clickTool:
		return t.click(ctx, e)
	case selectTool:
		return try(ctx, e, "select", in.Options)
	case typeTool:
		if err = t.fill(ctx, e, in.Text); err != nil || !in.Submit {
			return err
		}
		return t.press(ctx, "Enter", 0)
	case keyTool:
		if in.Ref != "" {
			if err := try(ctx, e, "focus", ""); err != nil {
				return err
			}
		}
		return t.press(ctx, in.Key, 0)
	case scrollTool:
		if in.Ref != "" {
			return try(ctx, e, "reveal", "")
		}
		return t.mouse(ctx, input.DispatchMouseEventParams{Type: "mouseWheel", X: width / 2, Y: height / 2, DeltaY: min(max(in.Screens, -100), 100) * height * 0.9})
	}
	return t.back(ctx)
}

func (v *visit) navigate(ctx context.Context) (result tools.Result, err error) {
	v.open(v.target)
	t, err := v.front(ctx, v.space)
	if err != nil || v.in.NewTab {
		if t, err = v.openTab(ctx, v.space); err != nil {
			return result, err
		}
	}
	if err := t.navigate(ctx, v.target.String()); err != nil {
		return result, err
	}
	v.settle(ctx, v.space)
	return v.readPage(ctx, glanceBytes)
}

func (v *visit) expectNoDialog() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, t := range v.space.tabs {
		t.dialog = nil
	}
}
