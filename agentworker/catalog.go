package agentworker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/dap"
	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/agentworker/lsp"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// AgentSettings is the part of a channel's Settings that is about agents.
type AgentSettings struct {
	Catalog *library.Local // what is bundled, and the folders on this machine
	// Repository names the workspace's source, without its password.
	Repository   string
	AgentOrder   []string
	DefaultAgent string            // for a run that a person starts without naming one
	Symbols      map[string]string // from one character to an agent's name
	// SubagentModel and SubagentModelFromEnv are as written; childModel reads them.
	SubagentModel, SubagentModelFromEnv string
	MaxParallelAgents                   int
	LanguageServers                     []lsp.Server
	Debuggers                           []dap.Adapter
	// Bindings are by catalog.Origin.Binding's keys.
	Bindings map[string]binding.Binding
	// MCPIdle is how long an unused MCP server keeps running. Zero means the default.
	MCPIdle time.Duration
}

// agents gives those that the session can use. It fails only if a server is away.
func (r *run) agents(ctx context.Context) (*catalog.Set, error) {
	known, err := r.agentsIn(ctx, r.state.Thread)
	return r.withBrowserAgent(known), err
}

// learnCatalog comes before each step, so that a reload or a loss of trust holds from the next.
func (r *run) learnCatalog(ctx context.Context) error {
	stock, err := r.stockIn(ctx, r.state.Thread)
	if err != nil {
		return err
	}
	known, err := r.extensionPool.Load(ctx, stock.Set, r.Commands)
	if err != nil {
		return err
	}
	switch r.known = r.withBrowserAgent(known); {
	case stock.Behind:
		return r.catchUpWithReload(ctx)
	case stock.Missing != nil:
		r.failUnguarded("I will not work without files that may hold guards. " + strings.Join(stock.Missing, " "))
	default:
		r.knowsCatalog = true
		r.noteGuards()
	}
	return nil
}

// agentsIn takes the thread's address from a request where the log has none yet.
// It gives the same pointer until something changes.
func (r *run) agentsIn(ctx context.Context, thread wire.Thread) (*catalog.Set, error) {
	stock, err := r.stockIn(ctx, thread)
	if err != nil {
		return r.Settings(thread).Catalog.AtStart, err
	}
	return r.extensionPool.Load(ctx, stock.Set, r.Commands)
}

func (w *Worker) stockIn(ctx context.Context, thread wire.Thread) (*library.Stock, error) {
	settings := w.Settings(thread)
	return w.shelf.Stock(ctx, settings.Catalog, settings.Repository)
}

// agentRefuses says why a call is outside an agent's tools. A nil agent has them all.
func (r *run) agentRefuses(agent *catalog.Agent, call gate.Call) error {
	where := gate.Workspace{Root: "/workspace"}
	if r.bench != nil {
		where = asSeen(r.bench.Workspace)
	}
	return agent.Refuses(call, where)
}

// limitingAgents gives the session's agent and its ancestors'. Any may be nil.
func (r *run) limitingAgents() []*catalog.Agent {
	if c := r.state.Child; c != nil {
		return append(slices.Clone(c.Ancestors), r.state.Agent)
	}
	return []*catalog.Agent{r.state.Agent}
}

// agentModel lays the wishes of the thread's agent over the model that the
// thread would use without it, unless someone has chosen a model since.
func (r *run) agentModel(own model.Ref) (ref model.Ref, notices []string) {
	if r.state.Agent == nil || !r.state.AgentOverModel {
		return own, nil
	}
	name, level := wishesOf(r.state.Agent)
	return r.grantWishes(own, name, level)
}

const (
	menuSummary   = 120 // characters of a description
	menuDescribed = 30  // agents; the next are only named
	menuNamed     = 200
)

// menu tells a model that can delegate which agents and models there are. It
// follows the other facts.
func (r *run) menu() string {
	if r.settings().Policy.Hides("Agent") || !r.offers(agentTool) {
		return ""
	}
	agents := r.known
	own, err := r.ownModel()
	if err != nil {
		return ""
	}
	choices := slices.DeleteFunc(agents.InOrder(r.settings().AgentOrder), func(a *catalog.Agent) bool { return !r.state.Agent.MaySpawn(a.Name) })
	if len(choices) == 0 {
		return ""
	}
	var menu strings.Builder
	menu.WriteString("\nAgents:")
	for i, a := range choices[:min(len(choices), menuNamed)] {
		if menu.WriteString("\n- " + a.Name); i < menuDescribed {
			menu.WriteString(": " + a.Summary(menuSummary))
		}
	}
	if more := len(choices) - menuNamed; more > 0 {
		fmt.Fprintf(&menu, "\n- and %d more", more)
	}
	if len(agents.Workflows) > 0 && r.offers(workflowTool) {
		menu.WriteString("\nSaved workflows, to run when asked:")
		for _, w := range agents.Workflows {
			menu.WriteString(" " + w.Name)
		}
	}
	return menu.String() + "\n" + r.modelMenu(own)
}

func describeAgent(agent *catalog.Agent) string {
	if agent == nil {
		return "off"
	}
	return fmt.Sprintf("%s (%s)", agent.Name, agent.Source)
}
