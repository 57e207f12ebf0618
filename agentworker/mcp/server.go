package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/internal/redact"
)

const (
	defaultIdle = 10 * time.Minute
	// startTimeout leaves time to download a server.
	startTimeout = 2 * time.Minute
	callTimeout  = 10 * time.Minute
	// A server that did not start is left alone for firstWait, which doubles up to longestWait.
	firstWait   = 10 * time.Second
	longestWait = 5 * time.Minute
)

// Hub is what a worker's sessions share.
type Hub struct {
	Residents *resident.Pool
	Redact    *redact.Redactor
	// Dial refuses private addresses that the operator has not listed.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	mu       sync.Mutex
	failures map[resident.Key]failure
}

type failure struct {
	err  error
	at   time.Time
	wait time.Duration
}

// Session is how one session uses servers, as things stand now.
type Session struct {
	*Hub
	Workspace string
	Place     binding.Place // without Dirs
	Idle      time.Duration
	// ReadOnly keeps servers from changing the workspace.
	ReadOnly bool
	// MayStart is asked before a server starts, and MaySend just before a call goes out.
	MayStart func(context.Context) error
	MaySend  func() error
}

// Server is one definition, as a session may use it. It never changes.
type Server struct {
	catalog.Server
	Label string

	session *Session
	owner   string // the agent whose own it is, if any
	rival   string // another server with the same Label
}

// Servers gives the shared ones, under those that only the named agent has.
func (s *Session) Servers(shared []catalog.Server, agent string, own []catalog.Server) (servers []*Server) {
	byLabel := map[string]*Server{}
	for i, definition := range slices.Concat(shared, own) {
		server := &Server{Server: definition, Label: cmp.Or(Label(definition), "unnamed"), session: s}
		if i >= len(shared) {
			server.owner = agent
		}
		if other := byLabel[server.Label]; other != nil {
			if server.rival = other.rival; other.Name != server.Name {
				server.rival = other.Name
			}
		}
		byLabel[server.Label] = server
	}
	for _, label := range slices.Sorted(maps.Keys(byLabel)) {
		servers = append(servers, byLabel[label])
	}
	return servers
}

// IsLocal tells a process from a server on the network.
func (s *Server) IsLocal() bool { return s.Transport == "" || s.Transport == "stdio" }

// Is reports whether a person or a model could mean the server by a name.
func (s *Server) Is(name string) bool {
	return strings.EqualFold(name, s.Name) || strings.EqualFold(name, s.Label)
}

func (s *Server) bindingKey() string { return s.Binding("mcp", s.Name) }

func (s *Server) bound() binding.Binding { return s.session.Place.Bindings[s.bindingKey()] }

// fingerprint is the same on every worker for as long as the definition and its binding are.
func (s *Server) fingerprint() string {
	definition := s.Server
	definition.Path, definition.Root = "", ""
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{definition, s.bound()}) // plain data always encodes
	return hex.EncodeToString(hash.Sum(nil))
}

// place names the slot that one version of the server fills at a time.
func (s *Server) place() string {
	return fmt.Sprintf("mcp %q %q %d ", s.Label, s.owner, s.access())
}

func (s *Server) key() resident.Key {
	return resident.Key{Workspace: s.session.Workspace, Name: s.place() + s.fingerprint() + s.Root}
}

// use gives the running server, starting it if need be. Nothing has been called if it fails.
func (s *Server) use(ctx context.Context) (c *conn, done func(), err error) {
	if s.rival != "" {
		return nil, nil, fmt.Errorf("the MCP servers %q and %q would both have tools named %s*, so that no rule could tell them apart; an admin must rename one", s.rival, s.Name, Prefix(s.Label))
	}
	key := s.key()
	kind := resident.Kind[*conn]{Key: key, Idle: cmp.Or(s.session.Idle, defaultIdle)}
	// Many servers exit at a request that they do not know, so the newer greeting comes second.
	for _, version := range []string{handshakeVersion, newestVersion} {
		kind.Start = func(_ context.Context, site *resident.Site) (*conn, error) { return s.start(ctx, site, key, version) }
		if c, done, err = resident.Use(ctx, s.session.Residents, kind); !errors.Is(err, errWrongGreeting) {
			break
		}
	}
	return c, done, err
}

func (s *Server) start(ctx context.Context, site *resident.Site, key resident.Key, version string) (*conn, error) {
	if err := cmp.Or(s.session.recentFailure(key), s.session.MayStart(ctx)); err != nil {
		return nil, err
	}
	s.session.Residents.Retire(func(other resident.Key) bool {
		return other != key && other.Workspace == key.Workspace && strings.HasPrefix(other.Name, s.place())
	})
	c, err := connect(ctx, s, site, version)
	if err != nil && (ctx.Err() != nil || errors.Is(err, errWrongGreeting)) {
		return nil, cmp.Or(ctx.Err(), err)
	} else if err != nil {
		err = errors.New(s.session.Redact.String(fmt.Sprintf("the MCP server %s, defined in %s, did not start: %v", s.Name, s.Path, err)))
	}
	s.session.noteStart(key, err)
	return c, err
}

func (h *Hub) recentFailure(key resident.Key) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.failures[key]
	if left := last.wait - time.Since(last.at); last.err != nil && left > 0 {
		return fmt.Errorf("%w\nIt is not tried again for %v", last.err, left.Truncate(time.Second)+time.Second)
	}
	return nil
}

func (h *Hub) noteStart(key resident.Key, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.failures, func(_ resident.Key, f failure) bool { return time.Since(f.at) > 2*longestWait })
	if err == nil {
		delete(h.failures, key)
		return
	}
	if h.failures == nil {
		h.failures = map[resident.Key]failure{}
	}
	h.failures[key] = failure{err, time.Now(), min(max(firstWait, 2*h.failures[key].wait), longestWait)}
}
