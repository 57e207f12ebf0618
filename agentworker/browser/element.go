package browser

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/input"
)

// An element is a node, and the role and name that it was read with.
type element struct {
	node
	label string
}

// facts are what a card says of an element, and so what an approval covers.
type facts struct {
	Connected, Secret           bool
	Frame, Link, Action, Within string
	Form                        []string
	Whole                       string // all of the form, hidden fields too
}

// find gives the element with a reference, if it is still what the model read.
func (t *tab) find(ctx context.Context, ref string) (e element, about facts, err error) {
	changed := fmt.Errorf("the page has changed since %s was read, or the current tab never had it; call browser_read and use a reference from that", ref)
	e, known := t.refs[ref]
	if !known {
		return e, about, changed
	}
	documents, err := e.in.documents(ctx)
	var now axTree
	if err == nil && documents[e.frame] == e.document {
		one := cdp.Command[accessibility.GetPartialAXTreeParams, axTree]{Method: accessibility.GetPartialAXTree.Method}
		now, err = call(ctx, e.in.session, one, accessibility.GetPartialAXTreeParams{BackendNodeID: e.id, FetchRelatives: new(false)})
	}
	if err == nil && len(now.Nodes) > 0 && now.Nodes[0].label() == e.label {
		about, err = onNode[facts](ctx, e.node, "describe", "")
	}
	if ctx.Err() != nil {
		return e, about, ctx.Err()
	} else if err != nil || !about.Connected {
		return e, about, changed
	}
	return e, about, nil
}

// try runs a verb that answers with what is wrong.
func try[A any](ctx context.Context, e element, verb string, argument A) error {
	problem, err := onNode[string](ctx, e.node, verb, argument)
	if err == nil && problem != "" {
		err = fmt.Errorf("%s was left alone: %s", e.label, problem)
	}
	return err
}

// centre is in the tab's coordinates.
func (e element) centre(ctx context.Context) (x, y float64, err error) {
	got, err := call(ctx, e.in.session, dom.GetContentQuads, dom.GetContentQuadsParams{BackendNodeID: e.id})
	if err != nil || len(got.Quads) == 0 {
		return 0, 0, errors.Join(errors.New("the element is not visible"), err)
	}
	quad := got.Quads[0]
	x, y = (quad[0]+quad[4])/2, (quad[1]+quad[5])/2
	for f := e.in; f.parent != nil; f = f.parent {
		owner, err := call(ctx, f.parent.session, dom.GetFrameOwner, dom.GetFrameOwnerParams{FrameID: cdp.FrameID(f.id)})
		if err != nil {
			return 0, 0, err
		}
		box, err := call(ctx, f.parent.session, dom.GetBoxModel, dom.GetBoxModelParams{BackendNodeID: owner.BackendNodeID})
		if err != nil {
			return 0, 0, err
		}
		x, y = x+box.Model.Content[0], y+box.Model.Content[1]
	}
	return x, y, nil
}

func (t *tab) mouse(ctx context.Context, event input.DispatchMouseEventParams) error {
	return do(ctx, t.page.session, input.DispatchMouseEvent, event)
}

func (t *tab) click(ctx context.Context, e element) error {
	if err := try(ctx, e, "aim", ""); err != nil {
		return err
	}
	if e.in.parent != nil { // the scrolling has yet to reach the frames around it
		_, _ = inFrame[bool](ctx, t.page, t.mainFrame(), "quiet")
	}
	x, y, err := e.centre(ctx)
	if err == nil {
		err = t.mouse(ctx, input.DispatchMouseEventParams{Type: "mouseMoved", X: x, Y: y})
	}
	if err == nil { // as the pointer may have brought up something else
		err = try(ctx, e, "aim", "")
	}
	for _, kind := range []input.DispatchMouseEventType{"mousePressed", "mouseReleased"} {
		if err == nil {
			err = t.mouse(ctx, input.DispatchMouseEventParams{Type: kind, X: x, Y: y, Button: "left", ClickCount: 1})
		}
	}
	return err
}

// fill replaces a field's text.
func (t *tab) fill(ctx context.Context, e element, text string) error {
	if err := try(ctx, e, "clear", ""); err != nil {
		return err
	}
	switch problem, err := onNode[string](ctx, e.node, "pick", text); {
	case err != nil || problem == "":
		return err
	case problem != "typed":
		return fmt.Errorf("%s was left alone: %s", e.label, problem)
	case text == "":
		return t.press(ctx, "Delete", 0)
	}
	return do(ctx, t.page.session, input.InsertText, input.InsertTextParams{Text: text})
}

type key struct {
	name string
	code int64
	text string
}

// keys holds no characters, so that none can spell out a credential.
var keys = []key{
	{"Enter", 13, "\r"}, {"Tab", 9, ""}, {"Escape", 27, ""}, {"Space", 32, " "}, {"Backspace", 8, ""}, {"Delete", 46, ""},
	{"ArrowUp", 38, ""}, {"ArrowDown", 40, ""}, {"ArrowLeft", 37, ""}, {"ArrowRight", 39, ""},
	{"Home", 36, ""}, {"End", 35, ""}, {"PageUp", 33, ""}, {"PageDown", 34, ""},
}

func keyNamed(name string) (key, bool) {
	if i := slices.IndexFunc(keys, func(k key) bool { return k.name == name }); i >= 0 {
		return keys[i], true
	}
	return key{}, false
}

func (t *tab) press(ctx context.Context, name string, modifiers int64) error {
	k, _ := keyNamed(name)
	event := input.DispatchKeyEventParams{Key: name, Code: name, Text: k.text, WindowsVirtualKeyCode: k.code, Modifiers: modifiers}
	if name == "Space" {
		event.Key = " "
	}
	return t.stroke(ctx, event)
}

func (t *tab) stroke(ctx context.Context, event input.DispatchKeyEventParams) error {
	event.Type = "keyDown"
	if err := do(ctx, t.page.session, input.DispatchKeyEvent, event); err != nil {
		return err
	}
	event.Type, event.Text, event.Commands = "keyUp", "", nil
	return do(ctx, t.page.session, input.DispatchKeyEvent, event)
}
