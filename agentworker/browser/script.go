package browser

import (
	"context"
	_ "embed" // for page.js
	"encoding/json"
	"errors"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"

	"github.com/wilco/wilco/internal/clip"
)

//go:embed page.js
var pageScript string

// A node is one element of one document.
type node struct {
	in       *frames
	frame    cdp.FrameID
	document cdp.LoaderID
	id       cdp.BackendNodeID // 0 for the document itself
}

// inFrame runs one of page.js's verbs.
func inFrame[T any](ctx context.Context, f *frames, frame cdp.FrameID, verb string) (T, error) {
	return onNode[T](ctx, node{in: f, frame: frame}, verb, "")
}

func onNode[T, A any](ctx context.Context, n node, verb string, argument A) (value T, err error) {
	s := n.in.session
	world, err := call(ctx, s, page.CreateIsolatedWorld, page.CreateIsolatedWorldParams{FrameID: n.frame, WorldName: "wilco"})
	if err != nil {
		return value, err
	}
	name, _ := json.Marshal(verb) // strings always encode
	given, _ := json.Marshal(argument)
	params := runtime.CallFunctionOnParams{
		FunctionDeclaration: pageScript, Arguments: []*runtime.CallArgument{{Value: name}, {Value: given}},
		ExecutionContextID: world.ExecutionContextID, ReturnByValue: new(true), AwaitPromise: new(true),
	}
	if n.id != 0 {
		found, err := call(ctx, s, dom.ResolveNode, dom.ResolveNodeParams{BackendNodeID: n.id, ExecutionContextID: world.ExecutionContextID})
		if err != nil {
			return value, err
		}
		params.ObjectID, params.ExecutionContextID = found.Object.ObjectID, 0
		defer func() { _ = do(ctx, s, runtime.ReleaseObject, runtime.ReleaseObjectParams{ObjectID: params.ObjectID}) }()
	}
	ran, err := call(ctx, s, runtime.CallFunctionOn, params)
	if err != nil {
		return value, err
	} else if ran.ExceptionDetails != nil {
		return value, errors.New("the page could not be examined: " + clip.Line(ran.Result.Description, 200))
	}
	err = json.Unmarshal(ran.Result.Value, &value)
	return value, err
}

// documents gives the document of each frame that a target holds.
func (f *frames) documents(ctx context.Context) (map[cdp.FrameID]cdp.LoaderID, error) {
	got, err := call(ctx, f.session, page.GetFrameTree, cdp.Empty{})
	if err != nil {
		return nil, err
	}
	all := map[cdp.FrameID]cdp.LoaderID{}
	for pending := []*page.FrameTree{got.FrameTree}; len(pending) > 0; pending = append(pending[1:], pending[0].ChildFrames...) {
		all[pending[0].Frame.ID] = pending[0].Frame.LoaderID
	}
	return all, nil
}
