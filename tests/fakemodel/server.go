// Package fakemodel is a strict, scripted stand-in for the Anthropic Messages,
// OpenAI Responses and Chat Completions APIs. It refuses what they refuse.
//
// On the chat API the model's name picks the quirks: gemini* streams calls
// without an index and demands their thought signatures back, and vendor/name
// sends signed reasoning_details as OpenRouter does.
package fakemodel

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
)

// The APIs.
const (
	Anthropic = "anthropic"
	Responses = "responses"
	Chat      = "chat"
)

// Key is the only API key that the server accepts.
const Key = "stand-in-key-7f3a9c1e5b"

const maxBody = 32_000_000

// Options make the server stricter.
type Options struct {
	Models        []string // if set, other models are unknown
	ContextTokens int      // at four bytes a token; zero means a million
	NoVision      bool     // images are refused
	NoResponses   bool     // there is no /responses, as on many compatible servers
}

// Server is a running stand-in.
type Server struct {
	URL string // without /v1

	script      func(Request) Reply
	closing     chan struct{}
	serial      atomic.Int64
	connections atomic.Int64

	mu       sync.Mutex
	options  Options
	requests []Request
	refusals []string
	cached   map[string]bool // by the digest of a prompt
}

// Start serves on loopback until the test ends. The script answers each request
// that passes the checks, and may be called from several goroutines at once.
func Start(t testing.TB, script func(Request) Reply) *Server {
	s := &Server{script: script, closing: make(chan struct{}), cached: map[string]bool{}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	server.Start()
	s.URL = server.URL
	t.Cleanup(func() {
		close(s.closing)
		server.Close()
	})
	return s
}

// Sequence is a script that gives the replies in order and then repeats the last.
func Sequence(replies ...Reply) func(Request) Reply {
	var served atomic.Int64
	return func(Request) Reply { return replies[min(int(served.Add(1)), len(replies))-1] }
}

// Configure replaces the options.
func (s *Server) Configure(o Options) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options = o
}

// Env gives the variables that make Wilco's default model one of this API here.
func (s *Server) Env(api string) []string {
	switch api {
	case Anthropic:
		return []string{"ANTHROPIC_API_KEY=" + Key, "ANTHROPIC_BASE_URL=" + s.URL}
	case Responses:
		return []string{"OPENAI_API_KEY=" + Key, "OPENAI_BASE_URL=" + s.URL + "/v1"}
	case Chat:
		return []string{"OPENROUTER_API_KEY=" + Key, "OPENROUTER_BASE_URL=" + s.URL + "/v1"}
	}
	panic("fakemodel: unknown API " + api)
}

// Requests lists the requests that reached the script, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Refusals says why each other request was turned away.
func (s *Server) Refusals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refusals)
}

// Connections counts the connections accepted so far.
func (s *Server) Connections() int { return int(s.connections.Load()) }

// refusal is an error response.
type refusal struct {
	status        int
	code, message string
}

func invalid(format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, message: fmt.Sprintf(format, args...)}
}

var apis = map[string]struct {
	name   string
	parse  func(*prompt, gjson.Result)
	stream func(*stream)
}{
	"/v1/messages":         {Anthropic, parseAnthropic, streamAnthropic},
	"/v1/responses":        {Responses, parseResponses, streamResponses},
	"/v1/chat/completions": {Chat, parseChat, streamChat},
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if err != nil {
		return
	}
	s.mu.Lock()
	options := s.options
	s.mu.Unlock()
	if r.Method == http.MethodGet && serveLookUp(w, r, options) {
		return
	}
	api, ok := apis[r.URL.Path]
	if !ok || r.Method != http.MethodPost || api.name == Responses && options.NoResponses {
		s.noteRefusal("no such endpoint: " + r.Method + " " + r.URL.Path)
		http.NotFound(w, r)
		return
	}
	p := newPrompt(api.name, body)
	p.Header = r.Header
	refused := checkEnvelope(api.name, r.Header, body)
	if refused == nil {
		refused = p.read(api.parse, options)
	}
	if refused != nil {
		s.noteRefusal(refused.message)
		refused.write(w, api.name)
		return
	}
	out := &stream{w: w, prompt: p, gone: r.Context().Done(), closing: s.closing, serial: s.serial.Add(1)}
	out.cachedTokens = s.accept(p)
	out.Reply = s.script(p.Request)
	out.Thinking = string([]rune(out.Thinking)) // signed as the client will see it
	out.wait(out.Hold)
	if out.Status != 0 {
		if out.RetryAfter != "" {
			w.Header().Set("Retry-After", out.RetryAfter)
		}
		(&refusal{out.Status, out.ErrorCode, cmp.Or(out.ErrorMessage, "scripted failure")}).write(w, api.name)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	api.stream(out)
}

func checkEnvelope(api string, h http.Header, body []byte) *refusal {
	key, _ := strings.CutPrefix(h.Get("Authorization"), "Bearer ")
	if api == Anthropic {
		key = cmp.Or(h.Get("X-Api-Key"), key)
	}
	switch {
	case key != Key:
		return &refusal{http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: " + key}
	case api == Anthropic && h.Get("Anthropic-Version") == "":
		return invalid("anthropic-version: header is required")
	case h.Get("Content-Type") != "application/json":
		return invalid("the content type must be application/json")
	case len(body) > maxBody:
		return &refusal{status: http.StatusRequestEntityTooLarge, message: "Request exceeds the maximum size"}
	}
	return nil
}

func (s *Server) noteRefusal(why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals = append(s.refusals, why)
}

// accept records a request and says how many of its tokens were cached.
func (s *Server) accept(p *prompt) (cachedTokens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, p.Request)
	for _, point := range p.points {
		if s.cached[point.digest] {
			cachedTokens = point.tokens
		}
	}
	if p.API != Anthropic || p.marks > 0 {
		s.cached[p.digest()] = true
	}
	return cachedTokens
}

var errorTypes = map[int]string{
	400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
	404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
}

func (r *refusal) write(w http.ResponseWriter, api string) {
	detail := object{"type": cmp.Or(errorTypes[r.status], "api_error"), "message": r.message}
	body := object{"error": detail}
	if api == Anthropic {
		body["type"] = "error"
		detail["details"] = object{"error_code": r.code}
	} else {
		detail["code"] = r.code
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_, _ = w.Write(encode(body))
}
