package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/tools"
)

const (
	listName = "ListMcpResourcesTool"
	readName = "ReadMcpResourceTool"
)

// ResourceSpecs are the tools that list and read resources, in that order.
func ResourceSpecs() []model.Tool {
	return []model.Tool{{
		Name: listName, Description: "List the resources of one MCP server, or of all.", Deferred: true,
		Schema: json.RawMessage(`{"type":"object","properties":{"server":{"type":"string"}}}`),
	}, {
		Name: readName, Description: "Read a resource of an MCP server.", Deferred: true,
		Schema: json.RawMessage(`{"type":"object","properties":{"server":{"type":"string"},"uri":{"type":"string"}},"required":["server","uri"]}`),
	}}
}

// IsResourceTool reports whether ParseResourceCall takes a tool.
func IsResourceTool(name string) bool { return name == listName || name == readName }

// ParseResourceCall validates a call to one of ResourceSpecs.
func ParseResourceCall(name string, input json.RawMessage, servers []*Server) (tools.Call, error) {
	if name == listName {
		in, err := tools.Decode[struct{ Server string }](ResourceSpecs()[0], input)
		if err == nil && (in.Server != "" || len(servers) > MostAtOnce) {
			servers, err = only(servers, in.Server)
		}
		if err != nil {
			return nil, err
		}
		return &resourceList{servers, input}, nil
	}
	in, err := tools.Decode[struct{ Server, URI string }](ResourceSpecs()[1], input)
	if err == nil {
		servers, err = only(servers, in.Server)
	}
	if err != nil {
		return nil, err
	} else if in.URI == "" {
		return nil, errors.New("uri is required; " + listName + " gives them")
	}
	return &resourceRead{servers[0], in.URI, input}, nil
}

// only takes one spelling for each server, as a rule may match this input by its value.
func only(servers []*Server, label string) ([]*Server, error) {
	if i := slices.IndexFunc(servers, func(s *Server) bool { return s.Label == label }); i >= 0 {
		return servers[i : i+1], nil
	}
	return nil, NoSuchServer(label, servers)
}

// NoSuchServer is the error for a name that none of the servers has.
func NoSuchServer(name string, servers []*Server) error {
	if len(servers) == 0 {
		return errors.New("no MCP server is set up here")
	} else if name == "" {
		return errors.New("name one of the MCP servers: " + labels(servers))
	}
	return fmt.Errorf("there is no MCP server %.100q; the servers are %s", name, labels(servers))
}

func labels(servers []*Server) string {
	var names []string
	for _, s := range servers {
		names = append(names, s.Label)
	}
	return strings.Join(names, ", ")
}

type resourceList struct {
	servers []*Server
	input   json.RawMessage
}

func (l *resourceList) Title() string { return "List the MCP resources of " + labels(l.servers) }

func (l *resourceList) Preview(*tools.Env) (tools.Preview, error) {
	return tools.Preview{Body: string(l.input), Language: "json"}, nil
}

func (l *resourceList) Run(ctx context.Context, env *tools.Env) (tools.Result, error) {
	out := content{parts: make([]string, len(l.servers))}
	failures := make([]error, len(l.servers))
	each(l.servers, func(i int, s *Server) {
		var lines []string
		if lines, failures[i] = s.resources(ctx); failures[i] != nil {
			lines = []string{failures[i].Error()}
		}
		out.parts[i] = "The server " + s.Label + ":\n" + cmp.Or(strings.Join(lines, "\n"), "It has no resources.")
	})
	if ctx.Err() != nil {
		return tools.Result{}, ctx.Err()
	}
	return out.deliver(ctx, env, !slices.Contains(failures, nil))
}

func (s *Server) resources(ctx context.Context) (lines []string, err error) {
	c, done, err := s.use(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	if can := c.InitializeResult().Capabilities; can == nil || can.Resources == nil {
		return nil, nil
	}
	err = c.read(ctx, listTimeout, func(ctx context.Context) error {
		resources, err := pages(func(cursor string) ([]*sdk.Resource, string, error) {
			page, err := c.ListResources(ctx, &sdk.ListResourcesParams{Cursor: cursor})
			if err != nil {
				return nil, "", err
			}
			return page.Resources, page.NextCursor, nil
		})
		if err != nil {
			return err
		}
		for _, r := range resources {
			lines = append(lines, describeResource(r.URI, r.Name, r.MIMEType, r.Description))
		}
		templates, err := pages(func(cursor string) ([]*sdk.ResourceTemplate, string, error) {
			page, err := c.ListResourceTemplates(ctx, &sdk.ListResourceTemplatesParams{Cursor: cursor})
			if err != nil {
				return nil, "", err
			}
			return page.ResourceTemplates, page.NextCursor, nil
		})
		for _, t := range templates {
			lines = append(lines, describeResource(t.URITemplate, t.Name, t.MIMEType, t.Description))
		}
		if errors.Is(err, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound}) {
			return nil
		}
		return err
	})
	return lines, err
}

type resourceRead struct {
	server *Server
	uri    string
	input  json.RawMessage
}

func (r *resourceRead) Title() string {
	return fmt.Sprintf("Read %.120q from the MCP server %s", r.uri, r.server.Label)
}

func (r *resourceRead) Preview(*tools.Env) (tools.Preview, error) { return r.server.preview(r.input) }

func (r *resourceRead) Run(ctx context.Context, env *tools.Env) (tools.Result, error) {
	c, done, err := r.server.use(ctx)
	if err != nil {
		return tools.Result{}, tools.NotStartedError{Err: err}
	}
	defer done()
	var out content
	var result *sdk.ReadResourceResult
	err = c.read(ctx, cmp.Or(r.server.Timeout, callTimeout), func(ctx context.Context) (err error) {
		result, err = c.ReadResource(ctx, &sdk.ReadResourceParams{URI: r.uri})
		return err
	})
	if err == nil && result.NeedsInput() {
		err = errNeedsInput
	}
	if ctx.Err() != nil {
		return tools.Result{}, ctx.Err()
	} else if err != nil {
		out.addText(err.Error())
		return out.deliver(ctx, env, true)
	}
	for _, contents := range result.Contents {
		out.addResource(contents)
	}
	return out.deliver(ctx, env, false)
}
