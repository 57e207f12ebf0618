// Package web serves the web chat, the console and the HTTP API that the
// terminal uses. It keeps no state of its own: a thread is a projection of its
// session's log, and sign-ins are records in the store.
package web

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
)

//go:embed page
var embedded embed.FS

// Config says where the server is and where it keeps its token.
type Config struct {
	TokenFile string // created if it is missing
	Listen    string // the bound address, as host:port
	PublicURL string // where people reach it, if that is known

	Links    [][]string // the ids that are each one person
	LookUps  map[wire.Platform]dispatcher.LookUp
	Restored time.Time // when the store was last filled from a backup
	// Plugins, if set, serves /api/plugins/ to the token in TokenFile.
	Plugins http.Handler

	// The console is served if Overview is set.
	Overview Overview
	Sees     map[wire.Platform]bot.Sees
	Rights   func(context.Context, wire.Person) (dispatcher.Rights, error)
}

// Server is the web chat. Mount it at the root.
type Server struct {
	config  Config
	deps    bot.Deps
	token   string
	address netip.AddrPort
	closing <-chan struct{}
	routes  http.Handler
}

// New prepares the web chat. Event streams end when ctx does, so that they do
// not hold up the HTTP server's shutdown.
func New(ctx context.Context, cfg Config, deps bot.Deps) (*Server, error) {
	address, err := netip.ParseAddrPort(cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("the web chat needs its bound address, such as 127.0.0.1:7420, not %q", cfg.Listen)
	}
	token, err := ensureToken(cfg.TokenFile)
	if err != nil {
		return nil, err
	}
	page, err := fs.Sub(embedded, "page")
	if err != nil {
		return nil, err
	}
	s := &Server{config: cfg, deps: deps, token: token, address: address, closing: ctx.Done()}

	index := func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, "index.html") }
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", index)
	// The page redeems the code, so that a link preview or a prefetch does not use it up.
	mux.HandleFunc("GET /login", index)
	mux.Handle("GET /page/{file}", http.FileServerFS(embedded))
	mux.HandleFunc("GET "+wire.RemotePage, remotePage)
	mux.Handle("POST /api/browser", s.open(s.remote))
	mux.Handle("POST /api/sign-in", s.open(s.signIn))
	mux.Handle("POST /api/sign-out", s.open(s.signOut))
	mux.Handle("POST /api/links", s.guarded(s.newLink))
	mux.Handle("GET /api/threads", s.guarded(s.listThreads))
	mux.Handle("GET /api/tokens", s.onServer(s.listTokens))
	mux.Handle("POST /api/tokens/{name}", s.onServer(s.createToken))
	mux.Handle("DELETE /api/tokens/{name}", s.onServer(s.revokeToken))
	if cfg.Plugins != nil {
		mux.Handle("/api/plugins/", s.onServer(func(w http.ResponseWriter, r *http.Request) error {
			cfg.Plugins.ServeHTTP(w, r)
			return nil
		}))
	}
	mux.Handle("POST /api/threads", s.shared(s.submit))
	mux.Handle("POST /api/threads/{thread}/stop", s.shared(s.stop))
	mux.Handle("POST /api/threads/{thread}/requests", s.shared(s.submit))
	mux.Handle("GET /api/threads/{thread}/events", s.shared(s.events))
	mux.Handle("GET /api/threads/{thread}/files/{seq}", s.shared(s.download))
	if cfg.Overview != nil {
		s.addConsole(mux)
	}
	s.routes = http.NewCrossOriginProtection().Handler(mux)
	return s, nil
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Frame-Options", "DENY")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	if _, public, _ := strings.Cut(s.config.PublicURL, "://"); !knownHost(s.address.Addr(), r.Host) && (public == "" || !strings.EqualFold(r.Host, public)) {
		http.Error(w, "Wilco listens on loopback and does not answer to that host name. Open "+s.Origin()+
			", or set public_url in wilco.yaml to the address of your proxy.", http.StatusMisdirectedRequest)
		return
	}
	s.routes.ServeHTTP(w, r)
}

// knownHost stops DNS rebinding, which needs a name that a stranger controls.
// A server bound beyond loopback cannot know its names. It relies on a browser
// keeping each origin's sign-in to that origin.
func knownHost(bound netip.Addr, host string) bool {
	if !bound.IsLoopback() {
		return true
	}
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil || strings.EqualFold(host, "localhost")
}

// Origin is where a browser on this machine finds the server.
func (s *Server) Origin() string {
	address := s.address
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
	}
	return "http://" + address.String()
}

// refusal is an error that the client caused and may read.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

type endpoint func(http.ResponseWriter, *http.Request) error

// open answers an endpoint's error in plain text. A client may repeat whatever got a 503.
func (s *Server) open(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := serve(w, r)
		if refused, ok := errors.AsType[refusal](err); ok {
			http.Error(w, refused.text, refused.status)
		} else if err != nil {
			if r.Context().Err() == nil {
				s.deps.Log.Warn("web request failed", "route", r.Pattern, "error", err)
			}
			http.Error(w, "Wilco cannot reach its store or queue. Try again; the server's log has the cause.", http.StatusServiceUnavailable)
		}
	}
}

// guarded is open for the operator only.
func (s *Server) guarded(serve endpoint) http.HandlerFunc {
	return s.open(func(w http.ResponseWriter, r *http.Request) error {
		if id, err := s.identify(r); err != nil {
			return err
		} else if id != wire.Operator {
			return refusal{http.StatusForbidden, "A named token can only start, follow and stop its own threads."}
		}
		return serve(w, r)
	})
}

// ioTimeout bounds one read or write, so that a stalled client holds nothing for long.
const ioTimeout = 30 * time.Second

func readJSON[T any](w http.ResponseWriter, r *http.Request, limit int64) (T, error) {
	var body T
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(ioTimeout))
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return body, errTooLong
	}
	if err != nil {
		return body, refusal{http.StatusBadRequest, "The body is not the JSON that this address takes: " + err.Error()}
	}
	return body, nil
}

func writeJSON[T any](w http.ResponseWriter, body T) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(body)
}
