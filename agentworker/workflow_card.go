package agentworker

import (
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
)

// cardEvery paces the versions of a workflow's card.
const cardEvery = 3 * time.Second

// flowCardDue is when a workflow's card should next change, or else zero.
func (r *run) flowCardDue() time.Time {
	c := r.state.Child
	if r.state.Workflow() == nil || !c.Owes || c.Last != nil || c.Shown == r.state.Moves() {
		return time.Time{}
	}
	return c.ShownAt.Add(cardEvery)
}

// postFlowCard takes how the run has ended, if it has.
func (r *run) postFlowCard(ended string) {
	w := r.state.Workflow()
	card := wire.Workflow{ID: w.ID, Number: r.taskPath(), Name: w.Name, Ended: ended}
	if r.flow != nil {
		card.Log = r.flow.log
	}
	places := map[string]int{}
	phase := func(title string) *wire.WorkflowPhase {
		if _, ok := places[title]; !ok {
			places[title], card.Phases = len(card.Phases), append(card.Phases, wire.WorkflowPhase{Title: title})
		}
		return &card.Phases[places[title]]
	}
	for _, declared := range w.Phases {
		phase(declared.Title)
	}
	for _, task := range r.state.Tasks {
		switch p := phase(task.Step.Phase); task.Status {
		case session.Done:
			p.Done++
		case session.Running:
			p.Running++
		case session.Waiting:
			p.Queued++
		default:
			p.Failed++
		}
	}
	r.post(wire.Post{Workflow: &card})
}

// stopsFlow gives the workflow that a Stop button belongs to: its own card's, or
// that of one of its agents' approval cards.
func (r *run) stopsFlow(press wire.Press) (task int) {
	if t := r.state.Turn; t != nil && t.Card != nil && t.Card.ID == press.Target && t.Card.InWorkflow {
		_, task = session.ParentOf(r.state.Child.Run)
		return task
	}
	for _, live := range r.state.Live {
		if live.Workflow != nil && live.Workflow.ID == press.Target {
			return live.ID
		}
	}
	return 0
}

func (r *run) stopFlow(number int, by wire.Person) {
	if r.isChild() {
		r.mail(session.Root(r.hold.Session), session.Mail{Task: number, StopRun: &by})
	} else if task := r.state.Task(number); task != nil && r.stopTasks(by, []*session.Task{task}) > 0 {
		r.notify(by.Name + " stopped the workflow " + task.Title + ". /wilco workflows resume takes it up again.")
	}
}
