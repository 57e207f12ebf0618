package agentworker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/dispatcher/wire"
)

// ownCatalog gives those that the session can use. It fails only if a server is away.
func (r *run) ownCatalog(ctx context.Context) (*catalog.Set, error) {
	known, err := r.catalogIn(ctx, r.state.Thread)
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

// catalogIn takes the thread's address from a request where the log has none yet.
// It gives the same pointer until something changes.
func (r *run) catalogIn(ctx context.Context, thread wire.Thread) (*catalog.Set, error) {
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

// definitionOf gives nil if an agent is gone or no longer trusted. A session's own
// copy knows nothing of that, of a reload or of this machine's folders.
func (r *run) definitionOf(agent *catalog.Agent) *catalog.Agent {
	if now, err := r.known.Find(agent.Name); err == nil && now.Source == agent.Source {
		return now
	}
	return nil
}

const (
	menuSummary   = 120 // characters of a description
	menuDescribed = 30  // agents; the next are only named
	menuNamed     = 200
)

// agentMenu tells a model that can delegate which agents and models there are. It
// follows the other facts.
func (r *run) agentMenu() string {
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

// freshCatalog is for a person, who may have just committed a definition.
func (r *run) freshCatalog(ctx context.Context, req wire.Request) (*catalog.Set, error) {
	if r.state.Turn == nil { // a turn must not wait to hear of a stop
		if err := r.lookAtRepository(ctx, req); err != nil {
			return nil, err
		}
	}
	return r.catalogIn(ctx, req.Thread)
}
