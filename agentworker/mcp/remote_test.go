package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/tests/harness"
)

var onLoopback = sandbox.Options{PrivateHosts: []string{"127.0.0.1"}}

// loopbackOnly makes a reference server listen on a free port of loopback, and print it.
const loopbackOnly = `const {Server} = require("node:net"), listen = Server.prototype.listen
Server.prototype.listen = function () { return listen.call(this, 0, "127.0.0.1", () => console.log("port " + this.address().port)) }`

func startEverything(t testing.TB, transport string) (address string) {
	preload := filepath.Join(t.TempDir(), "loopback.cjs")
	must(t, os.WriteFile(preload, []byte(loopbackOnly), 0o644))
	node := exec.CommandContext(t.Context(), "node", "--require", preload, filepath.Join(string(harness.FindPeers(t)), "bin", "mcp-server-everything"), transport)
	node.Env = []string{}
	output, err := node.StdoutPipe()
	must(t, err)
	must(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() })
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if port, ok := strings.CutPrefix(lines.Text(), "port "); ok {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return "http://127.0.0.1:" + port
		}
	}
	t.Fatal("the server did not listen")
	return ""
}

func TestTheReferenceServerOverHTTP(t *testing.T) {
	t.Parallel()
	r := newRig(t, onLoopback)
	for _, s := range []*Server{
		r.server(catalog.Server{Name: "new", Transport: "http", URL: startEverything(t, "streamableHttp") + "/mcp"}),
		r.server(catalog.Server{Name: "old", Transport: "sse", URL: startEverything(t, "sse") + "/sse"}),
	} {
		starting, cancel := context.WithCancel(t.Context())
		_, err := s.List(starting)
		cancel()
		must(t, err)
		mustHave(t, r.said(s, "echo", `{"message":"`+token+`"}`), "Echo: [redacted TOKEN]")
		mustHave(t, r.said(s, "get-sum", `{"a":1}`), "invalid input", `"b"`)
		lines, err := s.resources(t.Context())
		must(t, err)
		mustHave(t, strings.Join(lines, "\n"), "demo://resource/static/", "{resourceId}")
	}
}

// front is a server of the SDK's, behind something that may take a request first.
func front(t *testing.T, server *sdk.Server, stateless bool, takes func(w http.ResponseWriter, req *http.Request, body string) bool) string {
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless})
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if req.Body = io.NopCloser(bytes.NewReader(body)); !takes(w, req, string(body)) {
			handler.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(func() {
		listener.CloseClientConnections()
		_ = listener.Config.Close()
	})
	return listener.URL
}

func serverWith(names ...string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "s"}, &sdk.ServerOptions{PageSize: 2})
	for _, name := range names {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: name + " got " + string(req.Params.Arguments)}}}, nil
		})
	}
	return server
}

func TestACallOverHTTPIsSentOnceAndItsFateIsTold(t *testing.T) {
	t.Parallel()
	r := newRig(t, onLoopback)
	var sent atomic.Int32
	s := r.server(catalog.Server{Name: "s", Transport: "http", URL: front(t, serverWith("a", "b.c", "d.e", "d_e", "z"), false, func(w http.ResponseWriter, _ *http.Request, body string) bool {
		_, fate, ok := strings.Cut(body, `"fate":`)
		if !ok {
			return false
		}
		sent.Add(1)
		var status int
		switch _, _ = fmt.Sscanf(fate, "%d", &status); status {
		case 0:
			panic(http.ErrAbortHandler)
		case 1:
			w.Header().Set("Content-Type", "text/event-stream")
		case 2:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(make([]byte, maxMessageBytes+1))
		default:
			w.WriteHeader(status)
		}
		return true
	})})
	for fate, lost := range map[int]bool{0: true, 1: true, 2: true, 502: true, 401: false, 404: false, 429: false} {
		_, err := call(t.Context(), s, "a", fmt.Sprintf(`{"fate":%d}`, fate))
		if times := sent.Swap(0); errors.As(err, new(tools.LostError)) != lost || errors.As(err, new(tools.NotStartedError)) == lost || times != 1 {
			t.Errorf("fate %d was sent %d times, and gave %#v", fate, times, err)
		}
		mustHave(t, r.said(s, "z", `{"id":12345678901234567891}`), `z got {"id":12345678901234567891}`)
	}
	mustHave(t, r.said(s, "b_c", `{}`), "b.c got")
	mustHave(t, r.said(s, "d_e", `{}`), "d_e got")
	mustHave(t, strings.Join(s.Listed().Notes, ""), `["d.e"]`)
}

func TestHeadersReachOnlyTheServersOwnOrigin(t *testing.T) {
	t.Parallel()
	r := newRig(t, onLoopback)
	elsewhere := front(t, serverWith(), false, func(http.ResponseWriter, *http.Request, string) bool {
		t.Error("another origin was reached")
		return true
	})
	address := front(t, serverWith("a"), false, func(w http.ResponseWriter, req *http.Request, _ string) bool {
		switch {
		case req.Header.Get("X-Key") != token:
			w.WriteHeader(http.StatusUnauthorized)
		case req.URL.Path == "/near":
			http.Redirect(w, req, "/near/", http.StatusTemporaryRedirect)
		case req.URL.Path == "/far":
			http.Redirect(w, req, elsewhere, http.StatusTemporaryRedirect)
		case req.URL.Path == "/sse":
			fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", elsewhere)
			w.(http.Flusher).Flush()
			<-req.Context().Done()
		default:
			return false
		}
		return true
	})
	r.Place.Bindings["mcp:s"] = binding.Binding{Secrets: []string{"TOKEN"}}
	r.Place.Bindings["mcp:listed"] = binding.Binding{Hosts: []string{"other.invalid"}}
	at := func(name, transport, url string) string {
		return r.said(r.server(catalog.Server{Name: name, Transport: transport, URL: url, Headers: map[string]string{"X-Key": "${TOKEN:-}"}}), "a", `{}`)
	}
	mustHave(t, at("s", "http", address+"/near"), "a got")
	mustHave(t, at("s", "http", address+"/far?key=${TOKEN}"), "does not follow")
	mustHave(t, at("s", "sse", address+"/sse"), "does not follow")
	mustHave(t, at("unbound", "http", address), "It wants credentials", `"mcp:unbound"`)
	mustHave(t, at("listed", "http", address), "leave out")
	mustHave(t, at("s", "http", "https://denied.invalid/"), "a deny rule")
	mustHave(t, at("s", "http", "file:///x"), "not an http or https address")
	r = newRig(t, sandbox.Options{})
	mustHave(t, at("s", "http", elsewhere), "sandbox.private_hosts")
}

func TestAServerOfTheNewestProtocolAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, onLoopback)
	server := serverWith()
	for name, request := range map[string]sdk.InputRequest{"roots": &sdk.ListRootsParams{}, "person": &sdk.ElicitParams{Message: "Sure?"}} {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			if req.Params.InputResponses == nil {
				return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"1": request}}, nil
			}
			return &sdk.CallToolResult{StructuredContent: map[string]any{"answered": true}}, nil
		})
	}
	s := r.server(catalog.Server{Name: "s", Transport: "http", URL: front(t, server, true, func(w http.ResponseWriter, _ *http.Request, body string) bool {
		if !strings.Contains(body, `"initialize"`) {
			return false
		}
		http.Error(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"no such method"}}`, http.StatusBadRequest)
		return true
	})})
	mustHave(t, r.said(s, "roots", `{}`), `{"answered":true}`)
	mustHave(t, r.said(s, "person", `{}`), "which Wilco does not give")
}
