package agentworker

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/dap"
	"github.com/wilco/wilco/agentworker/lsp"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/sleep"
)

// debuggerCheck is how often a debugger looks whether its turn has ended on another worker.
const debuggerCheck = 3 * time.Second

// codeTools are lsp_diagnostics and dap.
type codeTools struct{ *run }

func (r codeTools) specs() []model.Tool {
	if r.state.Agent.Lists(dap.Name) {
		return []model.Tool{lsp.Spec(), dap.Spec()}
	}
	return []model.Tool{lsp.Spec()}
}

func (r codeTools) parse(call session.Call) (tools.Call, error) {
	switch {
	case call.Name == lsp.Name:
		action, err := lsp.Parse(call.Input, r.diagnosing())
		return diagnosis{action}, err
	case call.Name != dap.Name:
		return nil, nil
	case !r.state.Agent.Lists(dap.Name):
		return nil, errors.New("dap is only for an agent whose file lists it; delegate to the debugger agent")
	case !r.Sandbox.Confines():
		return nil, errors.New("this host has no sandbox that could keep a debugger from tracing other processes; use debug_print instead")
	}
	debugs, err := dap.Parse(call.Input, r.debugging())
	return debugCall{debugs}, err
}

type diagnosis struct{ tools.Action }

func (diagnosis) StartsProcess() bool { return true }

type debugCall struct{ dap.Call }

func (c debugCall) StartsProcess() bool { return c.Debugging().Command != "" }

func (c debugCall) gatedAs(call gate.Call) ([]gate.Call, error) {
	call.Debugging = c.Debugging()
	return []gate.Call{call}, nil
}

func (r codeTools) diagnosing() lsp.Setting {
	s := lsp.Setting{Pool: r.residents, Workspace: r.workspaceID()}
	if r.bench != nil {
		policy, _, err := r.policy(r.state.Thread)
		s.Changed = r.bench.Changed
		s.Guarded = err != nil || policy.GuardsFiles() || slices.ContainsFunc(r.limitingAgents(), (*catalog.Agent).GuardsFiles)
	}
	if r.known != nil {
		for _, found := range r.known.LanguageServers {
			expand := strings.NewReplacer("${"+binding.PluginRoot+"}", found.Root).Replace
			server := lsp.Server{
				Name: found.Name, Root: found.Root, Options: found.Options, Settings: found.Settings,
				Env: map[string]string{binding.PluginRoot: found.Root}, Languages: map[string]string{},
			}
			for _, word := range slices.Concat([]string{found.Command}, found.Args) {
				server.Command = append(server.Command, expand(word))
			}
			for name, value := range found.Env {
				server.Env[name] = expand(value)
			}
			for ending, language := range found.Languages {
				server.Languages[catalog.FileEnding(ending)] = language
			}
			s.Servers = append(s.Servers, server)
		}
	}
	s.Servers = append(s.Servers, r.settings().LanguageServers...)
	return s
}

func (r codeTools) debugging() dap.Setting {
	s := dap.Setting{Pool: r.residents, Key: r.debuggerKey(), Adapters: r.settings().Debuggers}
	if r.bench != nil {
		policy := r.bench.policy
		s.AllowHost = func(host string, port int) bool { return policy.Reaches(gate.Decision{}, host, port) }
	}
	worker, id, length := r.Worker, r.hold.Session, r.length
	s.Tend = func(site *resident.Site) { worker.endWithTurn(site, id, length) }
	return s
}

// debuggerKey is the turn's own, so no other agent or later turn finds its debugger.
func (r *run) debuggerKey() resident.Key {
	key := resident.Key{Workspace: r.workspaceID(), Name: "dap " + r.hold.Session}
	if t := r.state.Turn; t != nil {
		key.Name += " " + t.ID
	}
	return key
}

// endDebugger comes before a turn's end is recorded.
func (r *run) endDebugger() {
	if r.state.Agent.Lists(dap.Name) {
		own := r.debuggerKey()
		r.residents.End(func(key resident.Key) bool { return key == own })
	}
}

// endWithTurn ends a resident once a session's log shows a turn's end after a
// position. A turn that needs no more tools, or is stopped, may end on any worker.
func (w *Worker) endWithTurn(site *resident.Site, id string, after int64) {
	for ctx := site.Context(); ; {
		if !sleep.For(ctx, debuggerCheck) {
			return
		}
		entries, _ := w.Store.Read(ctx, id, after, false) // tried again; a store that stays away ends the lease
		for _, entry := range entries {
			var event session.Event
			if after = entry.Seq; !entry.Post && json.Unmarshal(entry.Data, &event) == nil && event.Ended != nil {
				site.End()
			}
		}
	}
}
