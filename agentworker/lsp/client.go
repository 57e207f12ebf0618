package lsp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/internal/framing"
)

const (
	methodNotFound  = -32601
	contentModified = -32801
	serverCancelled = -32802

	watchMethod = "workspace/didChangeWatchedFiles"
	// maxKept bounds the patterns and the jobs that a server can have remembered.
	maxKept = 10_000
)

type object = map[string]any

type message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *refusal
}

type refusal struct {
	Code    int
	Message string
}

func (r *refusal) Error() string { return r.Message }

type diagnostic struct {
	Range struct {
		Start struct{ Line, Character int }
	}
	Severity int
	Source   string
	Message  string
}

// A document is a file that is open in the server.
type document struct {
	version   int
	found     []diagnostic
	published bool
	versioned bool
}

// heard is what the server has said of its own accord.
type heard struct {
	open     map[string]*document // by absolute path
	patterns []string             // of the files whose changes it wants to be told
	jobs     map[string]bool      // that are in progress
	last     time.Time            // when it last showed signs of work
	stirs    int                  // how often it has begun work or withdrawn its answers
}

// client talks to one server. Its methods take turns.
type client struct {
	server Server
	dir    string
	conn   *framing.Conn
	heard  framing.Watched[heard]

	pulls   bool
	version int
	silent  time.Duration // waited for nothing, since it last finished a check
	known   *survey       // what the server has been told of
}

func connect(server Server, dir string, r io.Reader, w io.Writer) *client {
	c := &client{server: server, dir: dir}
	c.heard.With(func(h *heard) { h.jobs = map[string]bool{} })
	c.conn = framing.Open(r, w, c.handle)
	return c
}

func (c *client) uri(rel string) string {
	return (&url.URL{Scheme: "file", Path: path.Join(c.dir, rel)}).String()
}

// pathOf is needed because servers differ in what they escape.
func pathOf(uri string) string {
	if parsed, err := url.Parse(uri); err == nil {
		return parsed.Path
	}
	return ""
}

func (c *client) folders() []object { return []object{{"uri": c.uri("."), "name": "workspace"}} }

func (c *client) initialize(ctx context.Context) error {
	var result struct {
		Capabilities struct{ DiagnosticProvider any }
	}
	err := c.call(ctx, "initialize", &result, object{
		"processId": nil, "clientInfo": object{"name": "Wilco"}, "rootUri": c.uri("."), "workspaceFolders": c.folders(),
		"initializationOptions": c.server.Options,
		"capabilities": object{
			"window": object{"workDoneProgress": !c.server.exact},
			"workspace": object{
				"didChangeWatchedFiles": object{"dynamicRegistration": true}, "diagnostics": object{"refreshSupport": true},
				"configuration": c.server.Settings != nil,
			},
			"textDocument": object{
				"publishDiagnostics": object{"versionSupport": true}, "diagnostic": object{}, "synchronization": object{},
			},
		},
	})
	if err != nil {
		return err
	}
	c.pulls = result.Capabilities.DiagnosticProvider != nil && result.Capabilities.DiagnosticProvider != false
	if err := c.notify(ctx, "initialized", object{}); err != nil {
		return err
	}
	if c.server.Settings == nil {
		return nil
	}
	return c.notify(ctx, "workspace/didChangeConfiguration", object{"settings": c.server.Settings})
}

// sections gives the parts of the settings that dotted names ask for, with null for those that are not there.
func (c *client) sections(raw json.RawMessage) ([]json.RawMessage, error) {
	var params struct{ Items []struct{ Section string } }
	err := json.Unmarshal(raw, &params)
	parts := make([]json.RawMessage, min(len(params.Items), maxKept))
	for i := range parts {
		parts[i] = c.server.Settings
		for key := range strings.FieldsFuncSeq(params.Items[i].Section, func(r rune) bool { return r == '.' }) {
			var inner map[string]json.RawMessage
			_ = json.Unmarshal(parts[i], &inner) // anything but an object has no parts
			parts[i] = inner[key]
		}
	}
	return parts, err
}

func (c *client) notify(ctx context.Context, method string, params object) error {
	return c.conn.Send(ctx, object{"jsonrpc": "2.0", "method": method, "params": params})
}

func (c *client) call(ctx context.Context, method string, result any, params object) error {
	id := c.conn.Next()
	body, err := c.conn.Call(ctx, id, object{"jsonrpc": "2.0", "id": id, "method": method, "params": params})
	var answer message
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	switch {
	case err != nil:
		return err
	case answer.Error != nil:
		return answer.Error
	}
	return json.Unmarshal(answer.Result, result)
}

func (c *client) handle(conn *framing.Conn, body []byte) (answers int, err error) {
	var m message
	if err := json.Unmarshal(body, &m); err != nil {
		return 0, fmt.Errorf("it sent a message that is not JSON-RPC: %w", err)
	}
	if m.Method == "" {
		_ = json.Unmarshal(m.ID, &answers) // any other id answers nothing of ours
		return answers, nil
	}
	reply := object{"jsonrpc": "2.0", "id": m.ID, "result": nil}
	switch m.Method {
	case "textDocument/publishDiagnostics":
		err = c.takePublished(m.Params)
	case "$/progress":
		c.takeProgress(m.Params)
	case "client/registerCapability":
		c.takeRegistrations(m.Params)
	case "workspace/diagnostic/refresh":
		c.heard.With(func(h *heard) { h.stirs, h.last = h.stirs+1, time.Now() })
	case "workspace/workspaceFolders":
		reply["result"] = c.folders()
	case "workspace/configuration":
		reply["result"], err = c.sections(m.Params)
	case "window/workDoneProgress/create", "window/showMessageRequest", "client/unregisterCapability":
	default: // such as workspace/applyEdit
		reply = object{"jsonrpc": "2.0", "id": m.ID, "error": object{"code": methodNotFound, "message": "Wilco does not do this"}}
	}
	if err != nil || m.ID == nil {
		return 0, err
	}
	return 0, conn.Send(context.Background(), reply)
}

func (c *client) takePublished(raw json.RawMessage) error {
	var params struct {
		URI         string
		Version     *int
		Diagnostics []diagnostic
	}
	if err := json.Unmarshal(raw, &params); err != nil {
		return fmt.Errorf("its diagnostics cannot be read: %w", err)
	}
	c.heard.With(func(h *heard) {
		if d := h.open[pathOf(params.URI)]; d != nil && (params.Version == nil || *params.Version == d.version) {
			d.found, d.published, d.versioned, h.last = params.Diagnostics, true, params.Version != nil, time.Now()
		}
	})
	return nil
}

func (c *client) takeProgress(raw json.RawMessage) {
	var params struct {
		Token json.RawMessage
		Value struct{ Kind string }
	}
	_ = json.Unmarshal(raw, &params) // other kinds of progress have other shapes
	c.heard.With(func(h *heard) {
		if token := fmt.Sprintf("%.100s", params.Token); params.Value.Kind == "end" {
			delete(h.jobs, token)
		} else if params.Value.Kind == "begin" && len(h.jobs) < maxKept {
			h.jobs[token], h.stirs = true, h.stirs+1
		}
		h.last = time.Now()
	})
}

func (c *client) takeRegistrations(raw json.RawMessage) {
	var params struct {
		Registrations []struct {
			Method          string
			RegisterOptions struct {
				Watchers []struct{ GlobPattern string }
			}
		}
	}
	_ = json.Unmarshal(raw, &params) // a pattern that is missed only costs a restart
	c.heard.With(func(h *heard) {
		for _, r := range params.Registrations {
			for _, w := range r.RegisterOptions.Watchers {
				pattern := strings.TrimPrefix(w.GlobPattern, c.dir+"/")
				if r.Method == watchMethod && len(h.patterns) < maxKept && !slices.Contains(h.patterns, pattern) {
					h.patterns = append(h.patterns, pattern)
				}
			}
		}
	})
}
