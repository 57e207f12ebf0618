package agentworker

import (
	"context"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/mcp"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
)

// defers keeps a rarely used tool out of requests, unless the agent names it or
// could not look it up.
func (r *run) defers(t model.Tool, policy *gate.Policy) bool {
	return t.Deferred && !r.state.Agent.Lists(t.Name) && !policy.Hides(tools.SearchName)
}

// describeDeferred gives a tool's schema as text, to go with an error.
// It is empty unless this epoch has the tool and does not declare it.
func (r *run) describeDeferred(name string) string {
	offered := r.state.Prefix.Tools
	if i := slices.IndexFunc(offered, func(t model.Tool) bool { return t.Name == name && t.Deferred }); i >= 0 {
		return tools.Describe(offered[i])
	}
	return ""
}

// describeTool hands a schema over, which saves the model a search.
func (r *run) describeTool(name string) string {
	spec := r.specs[slices.IndexFunc(r.specs, func(t model.Tool) bool { return t.Name == name })]
	spec.Deferred = r.defers(spec, r.settings().Policy)
	return tools.Describe(spec)
}

// searchTools answers ToolSearch, and starts the servers that the query needs.
func (r *run) searchTools(ctx context.Context, p *pending, search *tools.ToolSearch) error {
	offered := r.state.Prefix.Tools
	servers, note := mcp.Sought(r.visibleServers(), search.Words(), offered)
	if len(servers) > 0 && r.bench == nil {
		return r.openBenchFor(ctx, p.index)
	}
	offered = slices.DeleteFunc(slices.Clone(offered), mcp.IsStub)
	if len(servers) == 0 {
		result := search.Find(offered)
		result.Text = strings.TrimSpace(result.Text + "\n\n" + note)
		r.finishCall(p.index, result)
		return nil
	}
	r.doing = "Asking MCP servers for their tools"
	var found []mcp.Found
	if err := r.await(ctx, r.hold.Draining, func(ctx context.Context) { found = mcp.Search(ctx, servers) }); err != nil || r.interrupted() {
		return err
	}
	var notes []string
	for _, f := range found {
		if f.Err == nil {
			f.Listing = r.filterListing(f.Listing)
		}
		more, said := f.Offer(r.showsTool)
		offered, notes = append(offered, more...), append(notes, said...)
	}
	result, err := r.toolEnv(p).Deliver(ctx, strings.Join(append([]string{search.Find(offered).Text}, notes...), "\n\n"))
	if err == nil {
		r.finishCall(p.index, result)
	}
	return err
}
