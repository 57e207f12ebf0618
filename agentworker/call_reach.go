package agentworker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/dap"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
)

// outOfReach keeps a tool to the sessions that it makes sense in, and a call
// within what the session's agent and each of its ancestors may do.
func (r *run) outOfReach(call gate.Call) error {
	if err := r.misplaced(call.Tool); err != nil || reachesParent(call.Tool, r.state.Child) {
		return err
	}
	if c := r.state.Child; c != nil {
		for _, ancestor := range c.Ancestors {
			if err := r.agentRefuses(ancestor, call); err != nil {
				return fmt.Errorf("a task may do no more than the agent that started it, and %w", err)
			}
		}
	}
	return cmp.Or(r.agentRefuses(r.state.Agent, call), r.launchOutOfReach(call))
}

func (r *run) misplaced(tool string) error {
	switch c := r.state.Child; {
	case tool == tools.PullRequestName:
		return r.cannotPublish()
	case c == nil && tool == askMasterTool:
		return errors.New("no agent started you; ask people with AskUserQuestion")
	case tool == tools.StructuredName && r.state.Schema() == nil:
		return errors.New("no structured answer is expected; answer in words")
	case c == nil, c.Workflow != nil:
	case tool == askMasterTool && c.Step != nil:
		return errors.New("a script started you, and cannot answer; say what is unclear in your answer")
	case slices.Contains([]string{questionTool, tools.MemoryName, planWriteTool, planTaskTool, workflowTool}, tool):
		return fmt.Errorf("%s is not for a subagent; put it in your answer, or use ask_master", tool)
	case slices.Contains(cronTools, tool):
		return errors.New("schedules are not for a subagent; suggest it in your answer")
	case tool == "PostFile" && c.Private:
		return errors.New("a private run posts nothing in the thread")
	case tool == agentTool && (c.Agent == nil || !c.Agent.Lists(agentTool)):
		return errors.New("a subagent may delegate only if its definition lists the Agent tool; do the work yourself")
	case tool == agentTool && session.Depth(r.hold.Session) >= maxDepth:
		return fmt.Errorf("agents nest at most %d deep; do the work yourself", maxDepth)
	}
	return nil
}

// offers reports whether the model is told of a tool at all.
func (r *run) offers(tool string) bool {
	if r.misplaced(tool) != nil || !r.state.Agent.Allows(tool) && !reachesParent(tool, r.state.Child) {
		return false
	}
	return r.state.Child == nil || reachesParent(tool, r.state.Child) ||
		!slices.ContainsFunc(r.state.Child.Ancestors, func(a *catalog.Agent) bool { return !a.Allows(tool) })
}

// reachesParent is true of the tools that every child has, whatever its list.
func reachesParent(tool string, child *session.Child) bool {
	return child != nil && (tool == askMasterTool || tool == messageTool || tool == tools.StructuredName)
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

// launchOutOfReach holds a launch to the limits that agents have on Bash. One
// that is given dap by name and no Bash at all may still debug.
func (r *run) launchOutOfReach(call gate.Call) error {
	d := call.Debugging
	if d == nil {
		return nil
	}
	for _, agent := range r.limitingAgents() {
		if agent.Lists(dap.Name) && !agent.Allows(bashTool) {
			continue
		}
		for _, asBash := range d.AsBash() {
			if err := r.agentRefuses(agent, asBash); err != nil {
				return err
			}
		}
	}
	return nil
}
