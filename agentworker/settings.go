package agentworker

import (
	"cmp"
	"time"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/dap"
	"github.com/wilco/wilco/agentworker/github"
	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/agentworker/lsp"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// Settings is the configuration as it applies to one channel.
type Settings struct {
	Mode      gate.Mode
	Model     *model.Ref // nil chooses from the keys that are present
	Workspace string     // what a new workspace is made from; empty for nothing
	Policy    *gate.Policy
	MaxSteps  int
	// ApprovalTimeout is how long a card or a question stays open.
	ApprovalTimeout time.Duration
	// ApproversChannel gets the cards that nobody who may approve could see.
	ApproversChannel string
	PullRequests     github.Target
	AgentSettings
}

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

func (r *run) settings() Settings { return r.Settings(r.state.Thread) }

// modeIn takes the thread's address from a request where the log has none yet.
func (r *run) modeIn(thread wire.Thread) gate.Mode {
	if r.state.Planning {
		return gate.Plan
	}
	return r.state.Agent.Tighten(r.threadMode(thread))
}

// threadMode is the mode before the agent has its say.
func (r *run) threadMode(thread wire.Thread) gate.Mode {
	configured := r.Settings(thread).Mode
	mode := cmp.Or(r.state.Mode, configured)
	if r.state.OldMode && mode.Looser(configured) {
		mode = configured
	}
	if limit := r.state.AtMost; limit != "" && mode.Looser(limit) {
		return limit
	}
	return mode
}

func (r *run) mode() gate.Mode { return r.modeIn(r.state.Thread) }
