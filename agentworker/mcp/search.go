package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
)

const (
	// MostAtOnce is how many servers a call may start without naming them.
	MostAtOnce      = 8
	startsAtOnce    = 4
	maxToolNameList = 4000 // bytes, for each server
)

// Stub stands for all of a server's tools among an epoch's deferred ones.
func (s *Server) Stub() model.Tool { return model.Tool{Name: Prefix(s.Label) + "*", Deferred: true} }

// IsStub tells a Stub from a tool.
func IsStub(t model.Tool) bool {
	return strings.HasPrefix(t.Name, toolPrefix) && strings.HasSuffix(t.Name, "*")
}

// Sought picks the servers that a query's words name. If they name none, and no
// other tool either, any server may have what is wanted.
func Sought(servers []*Server, words []string, others []model.Tool) (sought []*Server, note string) {
	sought = slices.DeleteFunc(slices.Clone(servers), func(s *Server) bool { return !slices.ContainsFunc(words, s.isMeantBy) })
	namesTool := func(word string) bool {
		return strings.HasPrefix(word, toolPrefix) && word != toolPrefix ||
			slices.ContainsFunc(others, func(t model.Tool) bool { return strings.EqualFold(t.Name, word) })
	}
	switch {
	case len(sought) > 0, !slices.ContainsFunc(words, func(word string) bool { return !namesTool(word) }):
		return sought, ""
	case len(servers) > MostAtOnce:
		return nil, "To search the tools of an MCP server, put its name in the query: " + labels(servers) + "."
	}
	return servers, ""
}

func (s *Server) isMeantBy(word string) bool {
	if label, ok := LabelOf(word); ok {
		return s.Is(label)
	}
	return s.Is(word) || s.Plugin != "" && (strings.EqualFold(word, s.Plugin) || s.Is(s.Plugin+":"+word))
}

// Found is what came of asking a server for its tools.
type Found struct {
	Server  *Server
	Listing *Listing
	Err     error
}

// Search asks servers for their tools, side by side.
func Search(ctx context.Context, servers []*Server) []Found {
	found := make([]Found, len(servers))
	each(servers, func(i int, s *Server) {
		found[i].Server = s
		found[i].Listing, found[i].Err = s.List(ctx)
	})
	return found
}

// Offer gives the tools that pass, and what to tell the model of the server.
func (f Found) Offer(passes func(tool string) bool) (offered []model.Tool, notes []string) {
	if f.Err != nil {
		return nil, []string{"Not searched: " + f.Err.Error()}
	}
	var names []string
	for _, t := range f.Listing.Tools {
		if passes(t.Name) {
			offered, names = append(offered, t.Tool), append(names, strings.TrimPrefix(t.Name, Prefix(f.Server.Label)))
		}
	}
	list := fmt.Sprintf("The MCP server %s has %d tools, each named %s and then: %s", f.Server.Name, len(names), Prefix(f.Server.Label), prompt.Clip(strings.Join(names, ", "), maxToolNameList))
	return offered, append([]string{list}, f.Listing.Notes...)
}

func each(servers []*Server, do func(int, *Server)) {
	var group errgroup.Group
	group.SetLimit(startsAtOnce)
	for i, s := range servers {
		group.Go(func() error {
			do(i, s)
			return nil
		})
	}
	_ = group.Wait()
}
