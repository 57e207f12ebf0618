package agentworker

import (
	"context"
	"fmt"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/claudecode"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/resident"
)

// checkRuntime says why an agent could not run with a model, before it starts.
func (r *run) checkRuntime(agent *catalog.Agent, ref model.Ref) error {
	if agent.Runtime == "" {
		return nil
	}
	if _, err := claudecode.Find(r.Sandbox, r.Models, ref); err != nil {
		return fmt.Errorf("the agent %s cannot start: %w", agent.Name, err)
	}
	return nil
}

// beginInRuntime has Claude Code stand where the model does, if the prefix says so.
func (r *run) beginInRuntime(prefix model.Prefix) (model.Conversation, error) {
	if prefix.Runtime == "" {
		return r.Models.Begin(prefix, r.hold.Session)
	}
	program, err := claudecode.Find(r.Sandbox, r.Models, prefix.Model)
	if err != nil {
		return nil, fmt.Errorf("this agent cannot start: %w", err)
	}
	return program.Begin(prefix, r.residents, r.runtimeKey()), nil
}

func (r *run) runtimeKey() resident.Key {
	return resident.Key{Workspace: r.workspaceID(), Name: "claude " + r.hold.Session}
}

// openBenchForRuntime brings the session to the worker that has its workspace,
// since a resident can live nowhere else.
func (r *run) openBenchForRuntime(ctx context.Context) error {
	problem, err := r.openBench(ctx)
	if problem != nil {
		r.fail("I could not prepare the workspace. " + sentence(problem))
	}
	return err
}

// endRuntime frees a child's CLI at once: there may be hundreds, and few are resumed.
func (r *run) endRuntime() {
	if own := r.runtimeKey(); r.state.Prefix.Runtime != "" {
		r.residents.End(func(key resident.Key) bool { return key == own })
	}
}
