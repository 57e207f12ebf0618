package agentworker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

const (
	planWriteTool = "PlanWrite"
	planTaskTool  = "PlanTask"

	whilePlanning = "You are planning. Only reading is allowed, and the gate refuses the rest. Research what was asked, " +
		"ask if something essential is unclear, and end by calling PlanWrite. Do not put the plan in a message instead."
)

// planCommand starts planning, or acts on the thread's plan.
func (r *run) planCommand(ctx context.Context, heard session.Heard) (err error) {
	req, plan := heard.Request, r.state.Plan
	switch word := strings.ToLower(req.Command.Args); {
	case word == "run":
		err = r.runPlan(ctx, heard)
	case word == "discard" || word == "off":
		if !r.state.Planning && (plan == nil || !plan.Open()) {
			err = mistake{errors.New("this thread has no plan")}
		} else if err = r.mayLeavePlanning(); err == nil {
			r.discardPlan(req.From)
			r.answer(req, fmt.Sprintf("%s ended the plan. The mode is %s.", req.From.Name, r.threadMode(req.Thread))+r.heldByAgent(req.Thread))
		}
	case word == "status" && plan == nil:
		r.answer(req, "This thread has no plan.")
	case word == "status":
		r.answer(req, fmt.Sprintf("%s (%s)\n%s", plan.Title, plan.Status, listPlan(&plan.Plan)))
	default:
		if err = r.workAs(ctx, planWriteTool, "plan", req.From); err == nil {
			r.startPlanning(heard)
		}
	}
	return r.whisperMistake(req, err)
}

func (r *run) startPlanning(heard session.Heard) {
	req := heard.Request
	if !r.state.Planning {
		r.record(session.Event{Planning: &session.Planning{On: true, By: req.From}})
		if r.state.Turn != nil {
			r.remindOfPlan()
		}
	}
	if req.Command.Args == "" {
		r.answer(req, req.From.Name+" started planning: I will only read, and end with a plan to run, edit or discard. Say what to plan, or leave with /wilco plan off.")
		return
	}
	heard.Request.Text, heard.Request.Command = req.Command.Args, nil
	r.hear(heard)
}

// workAs switches to a bundled agent if the thread's own lacks a tool.
func (r *run) workAs(ctx context.Context, tool, name string, by wire.Person) error {
	if r.state.Agent == nil || r.state.Agent.Allows(tool) {
		return nil
	}
	known, err := r.ownCatalog(ctx)
	if err != nil {
		return err
	}
	agent, err := known.Find(name)
	if err != nil || !agent.Allows(tool) {
		return mistake{fmt.Errorf("the agent %s has no %s tool; switch with /wilco agent first", r.state.Agent.Name, tool)}
	}
	r.setAgent(agent, by)
	r.notify("For that I have switched to the agent " + agent.Name + ".")
	return nil
}

// remindOfPlan is repeated in each turn, so that it outlasts a long history.
func (r *run) remindOfPlan() {
	switch plan := r.state.Plan; {
	case r.state.Planning:
		r.remind(whilePlanning + "\n" + r.describeTool(planWriteTool))
	case plan != nil && plan.Status == wire.Underway:
		r.remind("A plan is running. Work through its open tasks in order, and tick each off with PlanTask and evidence as soon as it is done.\n" +
			listPlan(&plan.Plan) + "\n" + r.describeTool(planTaskTool))
	}
}

func listPlan(plan *wire.Plan) string {
	lines := make([]string, len(plan.Tasks))
	for i, task := range plan.Tasks {
		if lines[i] = fmt.Sprintf("%d. %s", i+1, task.Text); task.Evidence != "" {
			lines[i] += " [done: " + task.Evidence + "]"
		}
	}
	return strings.Join(lines, "\n")
}

// setPlan is the one way that a plan changes.
func (r *run) setPlan(plan session.Plan) {
	r.record(session.Event{Planned: &plan})
	r.post(wire.Post{Plan: &plan.Plan})
}

func (r *run) closePlan(status wire.PlanStatus, by *wire.Person) {
	if old := r.state.Plan; old != nil && old.Open() {
		plan := *old
		plan.Status, plan.By = status, by
		r.setPlan(plan)
	}
}

// writePlan proposes a plan, and ends the turn unless there is more to read or do.
func (r *run) writePlan(p *pending, written *tools.PlanWrite) {
	t := r.state.Turn
	plan := session.Plan{Requesters: session.Union(t.Requesters, r.state.Planners), Plan: wire.Plan{ID: newID(), Title: written.Heading, Status: wire.Proposed}}
	for _, text := range written.Tasks {
		plan.Tasks = append(plan.Tasks, wire.PlanTask{Text: text})
	}
	if old := r.state.Plan; old != nil && old.Open() {
		plan.Requesters = session.Union(plan.Requesters, old.Requesters)
	}
	r.closePlan(wire.Replaced, nil)
	if !r.state.Planning { // so that it does not go ahead with what it has only proposed
		r.record(session.Event{Planning: &session.Planning{On: true, By: t.First.Request.From}})
	}
	r.post(wire.Post{Answer: &wire.Answer{Markdown: strings.TrimSpace(written.Body + "\n\n" + listPlan(&plan.Plan))}})
	r.setPlan(plan)
	r.finishCall(p.index, tools.Result{Text: "The plan is posted. People will run, edit or discard it."})
	r.endTurn(wire.Done)
}

// mayLeavePlanning keeps a turn that was asked only to read from gaining more.
func (r *run) mayLeavePlanning() error {
	if r.state.Planning && (r.state.Turn != nil || len(r.state.Live) > 0) {
		return mistake{errors.New("a turn or a task is still at work here; wait for it to end, or stop it")}
	}
	return nil
}

func (r *run) leavePlanning(by wire.Person) {
	if r.state.Planning {
		r.record(session.Event{Planning: &session.Planning{By: by}})
	}
}

func (r *run) discardPlan(by wire.Person) {
	r.closePlan(wire.Discarded, &by)
	r.leavePlanning(by)
	r.remind("Planning is over, and any plan was discarded. Do not carry it out.")
}

// runPlan makes requesters of all who shaped the plan, and of whoever runs it.
func (r *run) runPlan(ctx context.Context, heard session.Heard) error {
	req := heard.Request
	switch plan := r.state.Plan; {
	case plan == nil || !plan.Open():
		return mistake{errors.New("this thread has no plan to run; make one with /wilco plan WHAT")}
	case r.threadMode(r.state.Thread) == gate.Plan:
		return mistake{errors.New("this thread's mode is plan, in which nothing can be changed; have an approver type /wilco mode manual here first")}
	}
	if err := r.mayLeavePlanning(); err != nil {
		return err
	} else if err := r.workAs(ctx, planTaskTool, "worker", req.From); err != nil {
		return err
	}
	plan := *r.state.Plan
	plan.Status, plan.By = wire.Underway, &req.From
	plan.Requesters = session.Union(plan.Requesters, []session.Requester{{Person: req.From, Role: heard.Role}})
	r.setPlan(plan)
	r.leavePlanning(req.From)
	r.hearInstead(heard, "Run the plan.")
	return nil
}

// hearInstead queues words in the place of a press or a command.
func (r *run) hearInstead(heard session.Heard, text string) {
	req := &heard.Request
	req.Thread, req.Text, req.Command, req.Press = r.state.Thread, text, nil, nil
	r.hear(heard)
}

func (r *run) mayPressPlan(press wire.Press) error {
	switch plan := r.state.Plan; {
	case plan == nil || plan.ID != press.Target:
		return errors.New("that plan has been replaced by a later one")
	case plan.Status != wire.Proposed:
		return fmt.Errorf("that plan is already %s", plan.Status)
	case press.Action == wire.EditPlan && strings.TrimSpace(press.Text) == "":
		return errors.New("say what should change")
	case press.Action == wire.EditPlan:
		return nil
	}
	return r.mayLeavePlanning()
}

func (r *run) pressPlan(ctx context.Context, heard session.Heard) error {
	switch req := heard.Request; req.Press.Action {
	case wire.RunPlan:
		return r.whisperMistake(req, r.runPlan(ctx, heard))
	case wire.EditPlan:
		r.notify(req.From.Name + " asked for a change to the plan: " + req.Press.Text)
		r.hearInstead(heard, "Change the plan, and propose it again: "+req.Press.Text)
	default:
		r.discardPlan(req.From)
	}
	return nil
}
