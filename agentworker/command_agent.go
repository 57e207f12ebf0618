package agentworker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

const (
	noAgent = "off"
	// maxPicks, and the choice of none, fill Discord's longest menu.
	maxPicks      = 24
	listDescribed = 50 // agents; the rest are only named
	listNotes     = 20
)

// agentCommand shows or changes the thread's agent. Any user may, since an
// agent only ever takes away from what the thread can do.
func (r *run) agentCommand(ctx context.Context, req wire.Request) error {
	word := strings.TrimSpace(req.Command.Args)
	if strings.EqualFold(word, noAgent) {
		r.switchAgent(req, nil)
		return nil
	}
	agents, err := r.freshCatalog(ctx, req)
	if err != nil {
		return err
	}
	ordered := agents.InOrder(r.Settings(req.Thread).AgentOrder)
	switch strings.ToLower(word) {
	case "":
		r.offerAgents(req, ordered)
	case "list":
		r.answer(req, r.listAgents(req.Thread, ordered, agents.Notes))
	case "cycle":
		r.switchAgent(req, append(ordered, nil)[slices.IndexFunc(ordered, r.isActive)+1])
	default:
		r.switchByName(req, agents, word)
	}
	return nil
}

func (r *run) isActive(agent *catalog.Agent) bool {
	return r.state.Agent != nil && strings.EqualFold(agent.Name, r.state.Agent.Name)
}

func (r *run) switchByName(req wire.Request, agents *catalog.Set, name string) {
	agent, err := agents.Find(name)
	if err != nil {
		r.whisper(req, sentence(err)+" /wilco agent list says more."+r.trustHint(req.Thread, agents.All()))
		return
	}
	r.switchAgent(req, agent)
}

// setAgent takes nil for none. It answers the menu, if one is open.
func (r *run) setAgent(agent *catalog.Agent, by wire.Person) {
	if menu := r.state.AgentMenu; menu != nil {
		picked := menu.Question
		if picked.Outcome, picked.By, picked.Answer = wire.Answered, &by, noAgent; agent != nil {
			picked.Answer = agent.Name
		}
		r.post(wire.Post{Thread: menu.Thread, Question: &picked})
	}
	r.record(session.Event{AgentSet: &session.AgentSet{Agent: agent, By: by}})
}

func (r *run) switchAgent(req wire.Request, agent *catalog.Agent) {
	r.setAgent(agent, req.From)
	lines := []string{req.From.Name + " turned this thread's agent off."}
	if agent != nil {
		lines = []string{fmt.Sprintf("%s set this thread's agent to %s.", req.From.Name, agent.Label()), "Tools: " + agent.DescribeTools()}
	}
	lines = append(lines, "Mode: "+string(r.modeIn(req.Thread)), r.describeModel(req.Thread))
	if own, err := r.threadModel(req.Thread); err == nil {
		_, notices := r.agentModel(own)
		lines = append(lines, notices...)
	}
	if r.state.Turn != nil {
		lines = append(lines, "The gate goes by this at once. The prompt and the model change with the next turn.")
	}
	r.answer(req, strings.Join(lines, "\n"))
}

// agentStatus is a line of the status command.
func (r *run) agentStatus() string { return "Agent: " + r.state.Agent.Label() }

// heldByAgent says so if the agent, or planning, keeps a thread from the mode that it has.
func (r *run) heldByAgent(thread wire.Thread) string {
	if mode := r.modeIn(thread); r.state.Planning {
		return " While it is planning, it only reads."
	} else if mode != r.threadMode(thread) {
		return fmt.Sprintf(" The agent %s keeps it in %s mode until /wilco agent off.", r.state.Agent.Name, mode)
	}
	return ""
}

func (r *run) listAgents(thread wire.Thread, agents []*catalog.Agent, notes []catalog.Note) string {
	lines := []string{r.agentStatus()}
	var rest []string
	for i, agent := range agents {
		if i < listDescribed {
			lines = append(lines, strings.TrimSuffix(agent.Label()+": "+agent.Summary(menuSummary), ": "))
		} else {
			rest = append(rest, agent.Name)
		}
	}
	if rest != nil {
		lines = append(lines, "Also: "+prompt.Clip(strings.Join(rest, ", "), 8000))
	}
	lines = append(lines, "Switch with /wilco agent NAME, cycle or off."+r.trustHint(thread, agents))
	return strings.Join(append(lines, catalog.NoteLines(notes, listNotes)...), "\n")
}

func (r *run) offerAgents(req wire.Request, agents []*catalog.Agent) {
	if old := r.state.AgentMenu; old != nil {
		withdrawn := old.Question
		withdrawn.Outcome = wire.Withdrawn
		r.post(wire.Post{Thread: old.Thread, Question: &withdrawn})
	}
	menu := wire.Question{ID: newID(), Request: req.ID, Header: "Agents", Outcome: wire.Pending}
	menu.Text = r.agentStatus() + ". Pick another, or type /wilco agent NAME."
	if len(agents) > maxPicks {
		menu.Text += fmt.Sprintf(" These are the first %d of %d; /wilco agent list has them all.", maxPicks, len(agents))
	}
	for _, agent := range agents[:min(len(agents), maxPicks)] {
		menu.Options = append(menu.Options, wire.Option{Label: agent.Name, Description: agent.Summary(60)})
	}
	menu.Options = append(menu.Options, wire.Option{Label: noAgent, Description: "Wilco as it is configured"})
	r.record(session.Event{AgentMenu: &session.AgentMenu{Question: menu, Thread: req.Thread}})
	r.post(wire.Post{Thread: req.Thread, Question: &menu})
}

// picksAgent tells a use of the open menu from the presses that a turn waits for.
func (r *run) picksAgent(heard session.Heard) bool {
	menu, press := r.state.AgentMenu, heard.Request.Press
	return menu != nil && press != nil && press.Action == wire.Choose && press.Target == menu.ID && heard.Role != gate.Nobody
}

func (r *run) pickAgent(ctx context.Context, req wire.Request) error {
	menu, picks := r.state.AgentMenu, req.Press.Options
	req.Thread = menu.Thread
	switch {
	case len(picks) != 1 || picks[0] < 0 || picks[0] >= len(menu.Options):
		r.whisper(req, "Pick one agent from the menu.")
	case picks[0] == len(menu.Options)-1:
		r.switchAgent(req, nil)
	default:
		agents, err := r.catalogIn(ctx, req.Thread)
		if err != nil {
			return err
		}
		r.switchByName(req, agents, menu.Options[picks[0]].Label)
	}
	return nil
}
