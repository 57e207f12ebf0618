package agentworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/scripts"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/agentworker/workflow"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

const (
	workflowTool = "Workflow"
	// maxLiveWorkflows bounds a thread's runs, each of which has a process.
	maxLiveWorkflows = 4
	// workflowAgents is how many of a run's agents work at once.
	workflowAgents = 16
)

// inspectedWorkflow is a script, with its meta or what is wrong with it.
type inspectedWorkflow struct {
	catalog.Workflow
	meta    *workflow.Meta
	problem string
}

func inspect(ctx context.Context, all []catalog.Workflow) (saved []inspectedWorkflow, err error) {
	texts := make([]string, len(all))
	for i, w := range all {
		texts[i] = w.Script
	}
	steps, err := workflow.Inspect(ctx, texts...)
	for i, step := range steps {
		saved = append(saved, inspectedWorkflow{all[i], step.Meta, step.Problem})
	}
	return saved, err
}

// findWorkflow takes the name in a script's meta, or that of its file, after its plugin's.
func (r *run) findWorkflow(ctx context.Context, thread wire.Thread, name string) (*inspectedWorkflow, error) {
	known, err := r.catalogIn(ctx, thread)
	if err != nil {
		return nil, err
	}
	candidates := known.Workflows
	if i := slices.IndexFunc(candidates, func(w catalog.Workflow) bool { return strings.EqualFold(w.Name, name) }); i >= 0 {
		candidates = candidates[:i+1] // the first to have the name wins
	}
	saved, err := inspect(ctx, candidates)
	if err != nil {
		return nil, err
	}
	for _, w := range saved {
		if strings.EqualFold(w.Name, name) || w.meta != nil && strings.EqualFold(catalog.Qualified(w.Plugin, w.meta.Name), name) {
			return &w, nil
		}
	}
	return nil, mistake{fmt.Errorf("there is no saved workflow %.60q.\n%s", name, listWorkflows(saved))}
}

func listWorkflows(saved []inspectedWorkflow) string {
	if len(saved) == 0 {
		return "No workflows are saved. They come from .claude/workflows in a trusted repository, a catalog: folder or a plugin."
	}
	lines := []string{"Saved workflows:"}
	for _, w := range saved {
		if w.meta != nil {
			lines = append(lines, w.Name+": "+prompt.Clip(strings.Join(strings.Fields(w.meta.Description), " "), 200))
		} else {
			lines = append(lines, w.Path+" cannot be used: "+w.problem)
		}
	}
	return strings.Join(lines, "\n")
}

// runOf gives the run that a call asks for. It has a script only if it resumes another.
func (r *run) runOf(call *tools.Workflow) (session.Workflow, error) {
	w := session.Workflow{ID: newID(), Args: call.Args, Budget: call.Budget}
	if call.Resume == "" {
		return w, nil
	}
	old := r.state.FindTask(string(call.Resume))
	if old == nil || old.Workflow == nil || old.Live() {
		return w, mistake{fmt.Errorf("%.40q is not the number of a workflow run that has ended in this thread", call.Resume)}
	}
	if live := r.takingUp(old); live != nil {
		return w, mistake{fmt.Errorf("run %d is already going on as run %d, and a second would repeat its work; wait for that, or stop it", old.ID, live.ID)}
	}
	w.Resume, w.Script, w.Budget = old.ID, old.Workflow.Script, cmp.Or(w.Budget, old.Workflow.Budget)
	if w.Plugin = old.Workflow.Plugin; w.Args == nil {
		w.Args = old.Workflow.Args
	}
	return w, nil
}

// scriptOf finds and inspects what a call is to run. If the call names nothing, that is the given script.
func (r *run) scriptOf(ctx context.Context, call *tools.Workflow, thread wire.Thread, script catalog.Workflow) (_ *inspectedWorkflow, err error) {
	switch own := call.Path != "" || call.Script != ""; {
	case own && !r.state.Ultracode:
		err = mistake{errors.New(`nobody has asked for a workflow; people do that with the word "ultracode", or by naming a saved one. Use Agent, or do the work yourself`)}
	case call.Path != "":
		script.Script, err = r.readWorkflowFile(call.Path)
	case own:
		script.Script = call.Script
	case call.Name != "":
		return r.findWorkflow(ctx, thread, call.Name)
	}
	if err != nil {
		return nil, err
	}
	inspected, err := inspect(ctx, []catalog.Workflow{script})
	if err != nil {
		return nil, err
	}
	return &inspected[0], nil
}

// takingUp gives a live run that comes from the same first run as an ended one, if there is any.
func (r *run) takingUp(ended *session.Task) *session.Task {
	first := func(t *session.Task) *session.Task {
		for t.Workflow.Resume > 0 {
			t = r.state.Task(t.Workflow.Resume)
		}
		return t
	}
	for _, live := range r.state.Live {
		if live.Workflow != nil && first(live) == first(ended) {
			return live
		}
	}
	return nil
}

func (r *run) readWorkflowFile(name string) (string, error) {
	name = path.Clean(strings.TrimPrefix(name, r.bench.Dir+"/"))
	if err := r.allowedUnasked(supposed("Read", tools.InputOf("file_path", name)), r.state.Thread); err != nil {
		return "", mistake{err}
	}
	script, _, ok := scripts.Read(io.Discard, r.bench.Dir, name, workflow.MaxScriptBytes+1)
	if !ok {
		return "", mistake{fmt.Errorf("%.200s is not a file in the workspace", name)}
	}
	return string(script), nil
}

// startWorkflow gives the number of the new run. approved is the call if
// people have approved it, and otherwise nil.
func (r *run) startWorkflow(ctx context.Context, call *tools.Workflow, origin session.Origin, approved *pending) ([]int, error) {
	thread := origin.Request.Thread
	w, err := r.runOf(call)
	if err != nil {
		return nil, err
	}
	var resumed catalog.Workflow
	resumed.Script, resumed.Plugin = w.Script, w.Plugin
	script, err := r.scriptOf(ctx, call, thread, resumed)
	if err != nil {
		return nil, err
	}
	w.Script, w.Plugin = script.Script, script.Plugin
	meta, live := script.meta, slices.DeleteFunc(slices.Clone(r.state.Live), func(t *session.Task) bool { return t.Workflow == nil })
	ref, problem := r.ownModel()
	switch {
	case meta == nil:
		problem = errors.New("the script cannot be run: " + script.problem)
	case len(w.Args) > workflow.MaxValueBytes:
		problem = fmt.Errorf("args is over %d KiB", workflow.MaxValueBytes>>10)
	case len(live) >= maxLiveWorkflows:
		problem = fmt.Errorf("%d workflows are already running in this thread; wait for one, or stop it", len(live))
	case problem == nil: // a rule on its own name holds however it was found
		p := supposed(workflowTool, tools.InputOf("name", catalog.Qualified(w.Plugin, meta.Name)))
		if problem = r.allowedUnasked(p, thread); approved != nil && p.decision.Verdict == gate.Ask && reflect.DeepEqual(p.decision.Needs, approved.decision.Needs) {
			problem = nil
		}
	}
	if problem != nil {
		return nil, mistake{problem}
	}
	if old := r.state.Task(w.Resume); old != nil { // so that they cannot approve their own work
		origin.Requesters = session.Union(origin.Requesters, old.Group.Requesters)
	}
	w.Name = prompt.Clip(strings.Join(strings.Fields(catalog.Qualified(w.Plugin, meta.Name)), " "), 80)
	for _, phase := range meta.Phases {
		w.Phases = append(w.Phases, session.WorkflowPhase(phase))
	}
	return r.orderTasks(session.Ordered{Origin: origin, Orders: []session.Order{{Title: w.Name, Workflow: &w, Model: &ref}}}), nil
}

func (r *run) runWorkflowTool(ctx context.Context, p *pending, call *tools.Workflow) error {
	if call.Path != "" && r.bench == nil {
		return r.openBenchFor(ctx, p.index)
	}
	var approved *pending
	if p.approved() {
		approved = p
	}
	ids, err := r.startWorkflow(ctx, call, r.origin(), approved)
	if errors.As(err, new(mistake)) {
		r.refuseCall(p.index, sentence(err))
		return nil
	} else if err == nil {
		r.follow(p.index, ids, call.Background == nil || *call.Background)
	}
	return err
}

// remindOfWorkflows hands the tool over when someone asks for one.
func (r *run) remindOfWorkflows(heard session.Heard) {
	if !r.isChild() && session.AsksForWorkflow(heard) && r.offers(workflowTool) && !r.settings().Policy.Hides(workflowTool) {
		r.remind("The word ultracode asks you to do this with a workflow.\n" + r.describeTool(workflowTool))
	}
}
