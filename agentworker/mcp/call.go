package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wilco/wilco/agentworker/tools"
)

// Call is a use of a server's tool.
type Call struct {
	Server *Server

	name  string
	input json.RawMessage
	tool  *Tool
}

// Call checks a use of a tool against the server's listing. With none, the call
// can be gated, but not previewed or run.
func (s *Server) Call(name string, input json.RawMessage, listing *Listing) (*Call, error) {
	call := &Call{Server: s, name: name, input: input}
	if listing == nil {
		return call, nil
	}
	if call.tool = listing.find(name); call.tool == nil {
		return nil, fmt.Errorf("the MCP server %s has no tool %.100q; get its tools from %s with the query %s", s.Name, name, tools.SearchName, s.Label)
	}
	if err := validate(call.tool.Schema, input); err != nil {
		return nil, fmt.Errorf("invalid input for %s: %.1000s\n\n%.20000s", name, err.Error(), tools.Describe(call.tool.Tool))
	}
	return call, nil
}

// Checked reports whether the call is known to fit its tool.
func (c *Call) Checked() bool { return c.tool != nil }

// StartsProcess is true unless the server is remote.
func (c *Call) StartsProcess() bool { return c.Server.IsLocal() }

// Title is the tool's name.
func (c *Call) Title() string { return fmt.Sprintf("%.200s", plain(c.name)) }

// Preview shows the whole input. An approval holds only for the server as it is defined now.
func (c *Call) Preview(*tools.Env) (tools.Preview, error) {
	if !c.Checked() {
		return tools.Preview{}, errors.New("the server has not listed its tools")
	}
	return c.Server.preview(c.input)
}

func (s *Server) preview(input json.RawMessage) (tools.Preview, error) {
	var body bytes.Buffer
	err := json.Indent(&body, input, "", "  ")
	// The log keeps these escaped, which nobody could read.
	readable := strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
	return tools.Preview{Body: readable.Replace(body.String()), Language: "json", Depends: s.fingerprint()}, err
}

// Run sends the call once.
func (c *Call) Run(ctx context.Context, env *tools.Env) (tools.Result, error) {
	conn, done, err := c.Server.use(ctx)
	if err != nil {
		return tools.Result{}, tools.NotStartedError{Err: err}
	}
	defer done()
	if err := cmp.Or(ctx.Err(), c.Server.session.MaySend()); err != nil {
		return tools.Result{}, tools.NotStartedError{Err: err}
	}
	result, err := conn.call(ctx, &sdk.CallToolParams{Name: c.tool.own, Arguments: c.input}, cmp.Or(c.Server.Timeout, callTimeout))
	if err != nil {
		return tools.Result{}, err
	}
	var out content
	out.addResult(result)
	if result.IsError {
		out.addText(conn.link.explain())
	}
	return out.deliver(ctx, env, result.IsError)
}

// call gives a server's refusal as a result, and an error only if it has not answered.
func (c *conn) call(ctx context.Context, params *sdk.CallToolParams, limit time.Duration) (*sdk.CallToolResult, error) {
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// A process that is only told to stop may go on, or may not even be reading.
	defer context.AfterFunc(timed, c.link.abort)()
	sending := new(delivery)
	result, err := c.CallTool(context.WithValue(timed, deliveryKey{}, sending), params)
	// In the newest protocol, a server asks for the roots by sending the call back undone.
	if err == nil && result.NeedsInput() {
		if params.InputResponses = c.answer(result.InputRequests); params.InputResponses != nil {
			params.RequestState = result.RequestState
			result, err = c.CallTool(timed, params)
		}
	}
	_, isRemote := c.link.(*remote)
	switch {
	case err == nil && result.NeedsInput():
		return refusal(errNeedsInput), nil
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		c.link.abort()
		return nil, ctx.Err()
	case isRemote && !sending.arrived.Load():
		return nil, tools.NotStartedError{Err: fmt.Errorf("the MCP server did not take the call, and the next one connects anew: %s", c.failed(err))}
	case answered(err):
		return refusal(err), nil
	case timed.Err() != nil:
		err = fmt.Errorf("it did not answer within %v; timeout in its definition sets that, in milliseconds", limit)
	}
	return nil, tools.LostError{Why: "The MCP server gave no result, and the next call starts it anew: " + c.failed(err)}
}

var errNeedsInput = errors.New("the server is busy, or wants an answer from a person or a model, which Wilco does not give")

func refusal(err error) *sdk.CallToolResult {
	return &sdk.CallToolResult{IsError: true, Content: []sdk.Content{&sdk.TextContent{Text: err.Error()}}}
}

// answer gives nil unless a server asks for the roots and nothing else.
func (c *conn) answer(requests sdk.InputRequestMap) (responses sdk.InputResponseMap) {
	for id, request := range requests {
		if _, ok := request.(*sdk.ListRootsParams); !ok {
			return nil
		} else if responses == nil {
			responses = sdk.InputResponseMap{}
		}
		responses[id] = &sdk.ListRootsResult{Roots: c.roots}
	}
	return responses
}
