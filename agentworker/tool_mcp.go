package agentworker

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/mcp"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/gate"
)

// mcpTools are those of MCP servers, and the two for their resources.
type mcpTools struct{ *run }

// listings holds what servers offered during one step, by label.
type listings struct {
	turn  string
	step  int
	known map[string]*mcp.Listing
}

func (r mcpTools) specs() []model.Tool {
	if len(r.permittedServers()) == 0 {
		return nil
	}
	return mcp.ResourceSpecs()
}

func (r mcpTools) parse(call session.Call) (tools.Call, error) {
	if mcp.IsResourceTool(call.Name) {
		return mcp.ParseResourceCall(call.Name, call.Input, r.visibleServers())
	}
	label, ok := mcp.LabelOf(call.Name)
	if !ok {
		return nil, nil
	}
	for _, server := range r.mcpServers() {
		if server.Label != label || r.isFiltered(server.Stub()) {
			continue
		}
		var listing *mcp.Listing
		if r.showsTool(call.Name) { // otherwise the gate refuses it, and its schema stays unseen
			listing = r.listings()[label]
		}
		return server.Call(call.Name, call.Input, listing)
	}
	return nil, mcp.NoSuchServer(label, r.visibleServers())
}

func (r *run) listings() map[string]*mcp.Listing {
	t := r.state.Turn
	if t == nil {
		return nil
	}
	if r.listed.turn != t.ID || r.listed.step != t.Steps {
		r.listed = listings{t.ID, t.Steps, map[string]*mcp.Listing{}}
	}
	return r.listed.known
}

// mcpServers starts nothing.
func (r *run) mcpServers() []*mcp.Server {
	if r.known == nil {
		return nil
	}
	var own catalog.Agent
	if agent := r.state.Agent; agent != nil && len(agent.Servers) > 0 {
		if current := r.definitionOf(agent); current != nil {
			own = *current
		}
	}
	if len(r.known.Servers)+len(own.Servers) == 0 {
		return nil
	}
	settings := r.settings()
	return (&mcp.Session{
		Hub: r.servers, Workspace: r.workspaceID(), Idle: settings.MCPIdle, ReadOnly: r.mode() == gate.Plan,
		Place:    binding.Place{Bindings: settings.Bindings, Secrets: r.Secrets, Policy: r.standingPolicy()},
		MayStart: r.mayStartServer, MaySend: r.checkLeases,
	}).Servers(r.known.Servers, own.Name, own.Servers)
}

// standingPolicy has the repository's deny rules too, once there is a workspace.
func (r *run) standingPolicy() *gate.Policy {
	if r.bench != nil {
		return r.bench.policy
	}
	return r.settings().Policy
}

func (w *Worker) mayStartServer(ctx context.Context) error {
	pause, err := dispatcher.ReadPause(ctx, w.Store)
	if err == nil && pause.On {
		return errors.New("an admin has paused Wilco, so no MCP server starts")
	}
	return err
}

func (r *run) showsTool(name string) bool { return !r.standingPolicy().Hides(name) && r.offers(name) }

// visibleServers leaves out those too that an extension has taken away.
func (r *run) visibleServers() []*mcp.Server {
	return slices.DeleteFunc(r.permittedServers(), func(server *mcp.Server) bool { return r.isFiltered(server.Stub()) })
}

// filterListing shows extensions the tools that they could not see when the epoch began.
func (r *run) filterListing(listing *mcp.Listing) *mcp.Listing {
	return listing.Without(r.filteredOut(listing.Specs))
}

// permittedServers are those of which the rules and the agent allow some tool.
func (r *run) permittedServers() []*mcp.Server {
	return slices.DeleteFunc(r.mcpServers(), func(server *mcp.Server) bool {
		names := []string{server.Stub().Name}
		for _, agent := range r.limitingAgents() {
			if agent != nil {
				names = append(names, agent.Tools...)
			}
		}
		return !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, mcp.Prefix(server.Label)) && r.showsTool(name) })
	})
}

// serverStubs name the servers in an epoch's prefix, where ToolSearch can reach them.
func (r *run) serverStubs(policy *gate.Policy) []model.Tool {
	if policy.Hides(tools.SearchName) {
		return nil
	}
	return stubsOf(r.visibleServers())
}

func stubsOf(servers []*mcp.Server) (stubs []model.Tool) {
	for _, server := range servers {
		stubs = append(stubs, server.Stub())
	}
	return stubs
}

// awaitsListing is true of a call to an MCP tool that the gate would let through
// or ask about, and that has not been checked against the tool's schema.
func (p *pending) awaitsListing() bool {
	call, ok := p.tool.(*mcp.Call)
	return ok && !call.Checked() && (p.decision.Verdict == gate.Allow || p.decision.Verdict == gate.Ask)
}

// fetchListing comes before any card or intent, so that a server which does not start has plainly run nothing.
func (r *run) fetchListing(ctx context.Context, p *pending) error {
	server := p.tool.(*mcp.Call).Server
	if r.listings()[server.Label] != nil {
		r.refuseCall(p.index, "Not run: this session does not have that tool.")
		return nil
	}
	listing := server.Listed()
	if listing == nil {
		if held, err := r.heldByPause(ctx); held {
			return err
		}
		r.doing = "Starting the MCP server " + server.Label
		var problem error
		if err := r.await(ctx, r.hold.Draining, func(ctx context.Context) { listing, problem = server.List(ctx) }); err != nil || r.interrupted() {
			return err
		}
		if problem != nil {
			r.refuseCall(p.index, "Not run: "+problem.Error())
			return nil
		}
	}
	if known := r.listings(); known != nil {
		known[server.Label] = r.filterListing(listing)
	}
	return nil
}
