package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/resident"
)

const (
	listTimeout = time.Minute
	// listingLife bounds how long a server that announces no changes is taken at its word.
	listingLife  = 5 * time.Minute
	maxListed    = 10_000
	maxListBytes = 32 << 20
	maxProse     = 4000 // of a description, or of a server's instructions
)

// Listing is what a server offers. It never changes.
type Listing struct {
	Tools []Tool // by name
	// Notes are for the model: the server's instructions, and what was left out.
	Notes []string

	changes int64
	at      time.Time
}

// Tool is one of a server's.
type Tool struct {
	model.Tool
	own string // its name at the server
}

func (l *Listing) find(name string) *Tool {
	if i, ok := slices.BinarySearchFunc(l.Tools, name, func(t Tool, name string) int { return strings.Compare(t.Name, name) }); ok {
		return &l.Tools[i]
	}
	return nil
}

// Specs gives the tools as a model knows them.
func (l *Listing) Specs() (specs []model.Tool) {
	for _, t := range l.Tools {
		specs = append(specs, t.Tool)
	}
	return specs
}

// Without gives a listing that lacks the named tools.
func (l *Listing) Without(names []string) *Listing {
	if len(names) == 0 {
		return l
	}
	names = slices.Sorted(slices.Values(names))
	return &Listing{Notes: l.Notes, Tools: slices.DeleteFunc(slices.Clone(l.Tools), func(t Tool) bool {
		_, named := slices.BinarySearch(names, t.Name)
		return named
	})}
}

// Listed gives the tools if the server is running and they are at hand, or else nil.
func (s *Server) Listed() *Listing {
	if c, ok := resident.Peek[*conn](s.session.Residents, s.key()); ok && s.rival == "" {
		return c.listed()
	}
	return nil
}

func (c *conn) listed() *Listing {
	if l := c.listing.Load(); l != nil && l.changes == c.changes.Load() && time.Since(l.at) < listingLife {
		return l
	}
	return nil
}

// List gives the tools, starting the server if need be.
func (s *Server) List(ctx context.Context) (*Listing, error) {
	c, done, err := s.use(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	if l := c.listed(); l != nil {
		return l, nil
	}
	l := &Listing{changes: c.changes.Load(), at: time.Now()}
	var offered []*sdk.Tool
	if can := c.InitializeResult().Capabilities; can == nil || can.Tools != nil {
		err = c.read(ctx, listTimeout, func(ctx context.Context) (err error) {
			offered, err = pages(func(cursor string) ([]*sdk.Tool, string, error) {
				page, err := c.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
				if err != nil {
					return nil, "", err
				}
				return page.Tools, page.NextCursor, nil
			})
			return err
		})
	}
	if err != nil {
		return nil, errors.New(s.session.Redact.String(fmt.Sprintf("the MCP server %s did not list its tools: %v", s.Name, err)))
	}
	if text := strings.TrimSpace(c.InitializeResult().Instructions); text != "" {
		l.Notes = append(l.Notes, prompt.Quoted("what the MCP server "+s.Name+" says of itself", s.prose(text)))
	}
	s.name(offered, l)
	c.listing.Store(l)
	return l, nil
}

func (s *Server) prose(text string) string {
	return prompt.Clip(s.session.Redact.String(text), maxProse)
}

// name gives each tool Wilco's name for it. Where several would get the same, a
// rule could not tell them apart, so only one that is already spelt so is kept.
func (s *Server) name(offered []*sdk.Tool, l *Listing) {
	spellings := map[string][]string{}
	for _, t := range offered {
		if name := plain(t.Name); !slices.Contains(spellings[name], t.Name) {
			spellings[name] = append(spellings[name], t.Name)
		}
	}
	var dropped []string
	for _, t := range offered {
		name := plain(t.Name)
		if name == "" || name != t.Name && len(spellings[name]) > 1 {
			dropped = append(dropped, t.Name)
			continue
		}
		spec := model.Tool{Name: Prefix(s.Label) + name, Description: s.prose(t.Description), Deferred: true}
		if t.InputSchema != nil {
			spec.Schema, _ = json.Marshal(t.InputSchema) // it was decoded from JSON
		}
		l.Tools = append(l.Tools, Tool{spec, t.Name})
	}
	slices.SortStableFunc(l.Tools, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
	l.Tools = slices.CompactFunc(l.Tools, func(a, b Tool) bool { return a.Name == b.Name })
	if len(dropped) > 0 {
		l.Notes = append(l.Notes, s.prose(fmt.Sprintf("These tools of %s are left out, as their names are empty or differ from another's only in punctuation: %q", s.Name, dropped)))
	}
}

// pages follows a list's cursors to the end. Unlike the SDK's iterators, it is bounded.
func pages[T any](page func(cursor string) ([]*T, string, error)) (all []*T, err error) {
	size, seen := 0, map[string]bool{}
	for cursor := ""; !seen[cursor]; {
		seen[cursor] = true
		var items []*T
		if items, cursor, err = page(cursor); err != nil {
			return nil, err
		}
		encoded, _ := json.Marshal(items) // they were decoded from JSON
		all, size = append(all, items...), size+len(encoded)+len(cursor)
		if len(all) > maxListed || len(seen) > maxListed || size > maxListBytes {
			return nil, fmt.Errorf("the list has over %d entries or %d MiB; set the server up to offer less", maxListed, maxListBytes>>20)
		}
		if cursor == "" {
			return slices.DeleteFunc(all, func(item *T) bool { return item == nil }), nil
		}
	}
	return nil, errors.New("its list goes round in a circle, which is a fault of the server")
}

// read makes requests that change nothing. A server that does not answer them is given up.
func (c *conn) read(ctx context.Context, limit time.Duration, requests func(context.Context) error) error {
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := requests(timed)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case answered(err):
		return errors.New(c.describe(err))
	case timed.Err() != nil:
		err = fmt.Errorf("it did not answer within %v", limit)
	}
	return errors.New(c.failed(err))
}
