package agentworker

import (
	"slices"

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
