package browser

import (
	"context"
	"fmt"
	"strings"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
)

const (
	// maxElements bounds the documents of one reading, whose trees take about 2 KB an element.
	maxElements = 30_000
	maxFrames   = 20
	maxRefs     = 50_000
)

type axTree struct {
	Nodes []*axNode `json:"nodes"`
}

// A reading is a tab's page as text.
type reading struct {
	browser *browser
	tab     *tab
	text    strings.Builder
	signIn  bool // it asks for a password or a one-time code

	elements, frames int
}

func (b *browser) read(ctx context.Context, t *tab) (*reading, error) {
	r := &reading{browser: b, tab: t}
	return r, r.add(ctx, t.page, t.mainFrame(), 0)
}

func (r *reading) add(ctx context.Context, f *frames, frame cdp.FrameID, indent int) error {
	documents, err := f.documents(ctx)
	if err != nil {
		return err
	}
	t, at := r.tab, node{in: f, frame: frame, document: documents[frame]}
	if frame == t.mainFrame() && (t.document != at.document || len(t.refs) > maxRefs) {
		t.document, t.refs, t.refOf = at.document, map[string]element{}, map[node]string{}
	}
	survey, err := inFrame[struct {
		Elements int
		SignIn   bool
	}](ctx, f, frame, "survey")
	if err != nil {
		return err
	}
	r.signIn = r.signIn || survey.SignIn
	if r.elements += survey.Elements; r.elements > maxElements {
		text, err := inFrame[string](ctx, f, frame, "text")
		fmt.Fprintf(&r.text, "(The page has over %d elements, so this is its text alone, with no references.)\n%s\n", maxElements, text)
		return err
	}
	whole := cdp.Command[accessibility.GetFullAXTreeParams, axTree]{Method: accessibility.GetFullAXTree.Method}
	tree, err := call(ctx, f.session, whole, accessibility.GetFullAXTreeParams{FrameID: frame})
	if err != nil {
		return err
	}
	nodeOf := func(n *axNode) node { return node{f, frame, at.document, n.Element} }
	o := &outliner{out: &r.text}
	o.ref = func(n *axNode) string { return r.ref(element{nodeOf(n), n.label()}) }
	o.secret = func(n *axNode) bool {
		secret, err := onNode[bool](ctx, nodeOf(n), "secret", "")
		return secret || err != nil
	}
	o.frame = func(owner *axNode, indent int) {
		if r.frames++; r.frames > maxFrames || r.addFrame(ctx, f, owner.Element, indent) != nil {
			o.line(indent, "(not read)")
		}
	}
	o.outline(tree.Nodes, indent)
	return ctx.Err()
}

func (r *reading) addFrame(ctx context.Context, f *frames, owner cdp.BackendNodeID, indent int) error {
	ctx, cancel := context.WithTimeout(ctx, quickPatience)
	defer cancel()
	described, err := call(ctx, f.session, dom.DescribeNode, dom.DescribeNodeParams{BackendNodeID: owner})
	if err != nil {
		return err
	}
	frame := described.Node.FrameID
	r.browser.mu.Lock()
	for _, other := range r.browser.targets {
		if other.tab == r.tab && cdp.FrameID(other.id) == frame {
			f = other
		}
	}
	r.browser.mu.Unlock()
	return r.add(ctx, f, frame, indent)
}

// ref names an element. One that is labelled anew gets a new name, and no name is used twice.
func (r *reading) ref(e element) string {
	t := r.tab
	if name := t.refOf[e.node]; t.refs[name] == e {
		return name
	}
	r.browser.lastRef++
	name := fmt.Sprint("e", r.browser.lastRef)
	t.refOf[e.node], t.refs[name] = name, e
	return name
}
