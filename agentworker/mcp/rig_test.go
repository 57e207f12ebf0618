package mcp

import (
	"context"
	"encoding/json"
	"io"
	"testing"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/redact"
	"github.com/wilco/wilco/tests/residence"
)

const token = "a-t0ken-for-tests"

func TestMain(m *testing.M) {
	sandbox.Main()
	m.Run()
}

type rig struct {
	*residence.Residence
	*Session
	t   testing.TB
	dir string
}

func newRig(t testing.TB, options sandbox.Options) *rig {
	r := &rig{Residence: residence.New(t, options), t: t}
	policy, err := gate.Compile(gate.Rules{Deny: []string{"WebFetch(domain:denied.invalid)"}})
	must(t, err)
	r.dir = r.Prepare(t, "w")
	r.Session = &Session{
		Hub:       &Hub{Residents: r.Pool, Dial: r.Host.DialContext, Redact: redact.New(map[string]string{"TOKEN": token})},
		Workspace: "w", MayStart: func(context.Context) error { return nil }, MaySend: func() error { return nil },
		Place: binding.Place{Policy: policy, Bindings: map[string]binding.Binding{}, Secrets: map[string]binding.Secret{
			"TOKEN": {Value: token}, "KEYFILE": {Value: "from a file", AsFile: true},
		}},
	}
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) server(definition catalog.Server) *Server {
	return r.Servers([]catalog.Server{definition}, "", nil)[0]
}

type noBlobs struct{ tools.Blobs }

func (noBlobs) PutBlob(context.Context, string, io.Reader) error { return nil }

// call takes the steps that a session does.
func call(ctx context.Context, s *Server, tool, input string) (tools.Result, error) {
	listing, err := s.List(ctx)
	if err != nil {
		return tools.Result{}, err
	}
	c, err := s.Call(Prefix(s.Label)+tool, json.RawMessage(input), listing)
	if err != nil {
		return tools.Result{}, err
	}
	return c.Run(ctx, &tools.Env{Blobs: noBlobs{}, Redact: s.session.Redact})
}

// said gives a call's result or its error.
func (r *rig) said(s *Server, tool, input string) string {
	result, err := call(r.t.Context(), s, tool, input)
	if err != nil {
		return err.Error()
	}
	return result.Text
}
