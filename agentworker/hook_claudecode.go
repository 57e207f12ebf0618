package agentworker

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/hooks"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/subagent"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
)

const hooksPurpose = "the team's hooks"

// hookWatcher has Claude Code's hooks run, as asides. Notification comes second,
// in a watcher of its own, so that it tells only of a card that will be posted.
type hookWatcher struct {
	*run
	handlers []hooks.Handler
	notifies bool
}

func (r *run) hookWatchers() []watcher {
	handlers := r.hookHandlers()
	if len(handlers) == 0 {
		return nil
	}
	return []watcher{hookWatcher{r, handlers, false}, hookWatcher{r, handlers, true}}
}

// hookHandlers are the catalog's, the agent's, those of the skills in force, and
// the guards of the agents above. An agent's are looked up, as Root is this worker's own.
func (r *run) hookHandlers() (all []hooks.Handler) {
	for _, hook := range r.known.Hooks {
		all = append(all, hooks.Handler{Hook: hook})
	}
	add := func(list []catalog.Hook, owner string, inherited, gone bool) {
		for _, hook := range list {
			if hook.Event == hooks.Stop || hook.Event == hooks.SubagentStop && !inherited && owner == agentOwner(r.state.Agent) {
				hook.Event, hook.Matcher = r.stopEvent(), ""
			}
			if !inherited || hook.Event == hooks.PreToolUse || hook.Event == hooks.PermissionRequest {
				all = append(all, hooks.Handler{Hook: hook, Owner: owner, Gone: gone})
			}
		}
	}
	for _, agent := range r.limitingAgents() {
		if agent == nil || len(agent.Hooks) == 0 {
			continue
		} else if now := r.definitionOf(agent); now != nil {
			add(now.Hooks, agentOwner(agent), agent != r.state.Agent, false)
		} else {
			add(agent.Hooks, agentOwner(agent), agent != r.state.Agent, true)
		}
	}
	for _, loaded := range r.state.SkillsInForce() {
		if skill := r.known.Skill(loaded.Name); skill != nil && skill.Source == loaded.Source {
			add(skill.Hooks, "the skill "+skill.Name, !skill.Fork && !r.state.Turn.HasSkill(loaded.Name), false)
		}
	}
	// The catalog reports a type that cannot run. A guard stays, so that its calls ask.
	return slices.DeleteFunc(all, func(h hooks.Handler) bool { return !h.Runs() && h.Event != hooks.PreToolUse })
}

func agentOwner(agent *catalog.Agent) string {
	if agent == nil {
		return ""
	}
	return "the agent " + agent.Name
}

func (r *run) stopEvent() string {
	if r.isChild() {
		return hooks.SubagentStop
	}
	return hooks.Stop
}

func (w hookWatcher) name() string {
	if w.notifies {
		return "notification hooks"
	}
	return "hooks"
}

// event gives nothing for a moment that is none of Claude Code's.
func (w hookWatcher) event(m moment) string {
	switch {
	case w.notifies && m.Moment == session.BeforeCard:
		return hooks.Notification
	case w.notifies:
	case m.Moment == session.BeforeTool:
		return hooks.PreToolUse
	case m.Moment == session.BeforeCard:
		return hooks.PermissionRequest
	case m.Moment == session.AfterTool && m.call.Ran.IsError:
		return hooks.PostToolUseFailure
	case m.Moment == session.AfterTool:
		return hooks.PostToolUse
	case m.Moment == session.Prompt && !m.heard.FromParent:
		return hooks.UserPromptSubmit
	case m.Moment == session.BeforeCompact:
		return hooks.PreCompact
	case m.Moment == session.Stop:
		return w.stopEvent()
	case m.Moment == session.Start && !w.isChild():
		return hooks.SessionStart
	case m.Moment == session.Start && !w.state.Context.Compacted:
		return hooks.SubagentStart
	}
	return ""
}

func (w hookWatcher) watches(m moment) bool {
	event := w.event(m)
	if !slices.ContainsFunc(w.handlers, func(h hooks.Handler) bool { return h.Event == event }) {
		return false
	}
	// A start goes on record whatever matches, or it would come again as a resumption.
	return event == hooks.SessionStart || len(w.matchingHooks(w.handlers, event, m)) > 0
}

func (w hookWatcher) consult(_ context.Context, m moment, owner string) (*session.Say, error) {
	event, rounds := w.event(m), w.hookRounds(owner)
	if input := rounds.Input(); input != nil {
		m.call.Input = input
		m.call = w.respelled(m.call)
	}
	owed := rounds.Owed(w.matchingHooks(w.handlers, event, m))
	if len(owed) == 0 {
		return rounds.Say(event, w.state.Marks), nil
	}
	order := hooks.Order{Event: event, Occasion: m.Occasion}
	order.AsBash = m.call.Name == bashTool && w.state.Turn.Calls[m.Call].Name != bashTool
	for _, h := range owed {
		order.Hooks = append(order.Hooks, h.Ref)
	}
	input, _ := json.Marshal(order) // strings and numbers always encode
	w.addAside(hooks.ToolName, input, session.Purpose{For: owner, By: hooksPurpose, ByWatcher: true})
	return nil, nil
}

func (r *run) hookRounds(owner string) (rounds hooks.Rounds) {
	for _, aside := range r.state.Turn.Asides(owner) {
		if aside.Result != nil {
			rounds = append(rounds, hooks.Answers(aside))
		}
	}
	return rounds
}

func (r *run) matchingHooks(all []hooks.Handler, event string, m moment) []hooks.Handler {
	subject := hooks.Subject{Event: event, Name: r.hookSubject(event, m), Where: func() gate.Workspace {
		_, where, _ := r.policy(r.state.Thread) // it gives the place whatever else fails
		return where
	}}
	if m.call.Name != "" && event != hooks.Notification {
		subject.Call = new(plainCall(m.call))
	}
	picked := hooks.Select(all, subject)
	if subject.Call != nil && m.call.Name == agentTool { // an `if` may be for any agent of a batch
		tool, _ := r.parse(m.call)
		parts, _ := gateCalls(m.call, tool) // with either error the call is refused
		for _, part := range parts {
			subject.Call = &part
			for _, h := range hooks.Select(all, subject) {
				if !slices.ContainsFunc(picked, func(other hooks.Handler) bool { return other.Ref == h.Ref }) {
					picked = append(picked, h)
				}
			}
		}
	}
	return slices.DeleteFunc(picked, func(h hooks.Handler) bool { return h.Spent(r.state.Marks) })
}

// hookSubject gives what an event's matchers are for.
func (r *run) hookSubject(event string, m moment) string {
	switch event {
	case hooks.Notification:
		return "permission_prompt"
	case hooks.SubagentStart, hooks.SubagentStop:
		return subagent.Kind(r.state.Child.Order)
	case hooks.PreCompact:
		if m.Request == string(session.Requested) {
			return "manual"
		}
		return "auto"
	case hooks.SessionStart:
		if r.state.Context.Compacted {
			return "compact"
		} else if len(r.state.History) > 0 {
			return "resume"
		}
		return "startup"
	}
	return m.call.Name
}

// hookTools lets only the watcher's own asides name its action.
type hookTools struct{ *run }

func (hookTools) specs() []model.Tool { return nil }

func (h hookTools) parse(call session.Call) (tools.Call, error) {
	if !isHookRound(call) {
		return nil, nil
	}
	round := hookRound{new(hooks.Round), h.run}
	return round, json.Unmarshal(call.Input, &round.Order)
}

// hookRound is the action that runs the hooks of one occasion.
type hookRound struct {
	*hooks.Round
	run *run
}

func isHookRound(call session.Call) bool {
	return call.Name == hooks.ToolName && call.ByWatcher && call.By == hooksPurpose
}

// decideInstead stands in for the gate: an admin installed them, so neither modes,
// rules nor an agent's tools are about them. They ask only where any command would.
func (h hookRound) decideInstead(p *pending) {
	r, round := h.run, h.Round
	r.furnishHooks(round, p.call.For)
	round.ReadOnly = r.mode() == gate.Plan
	var doubts []string
	if r.state.Wary && round.Occasion.Moment.PrecedesCall() { // the call itself will ask
		round.ReadOnly = true
	} else if r.state.Wary {
		doubts = append(doubts, mayHaveRun)
	}
	if round.HasCommands() {
		doubts = append(doubts, r.Sandbox.Gaps()...)
	}
	p.title, p.decision = round.Title(), gate.Decision{Verdict: gate.Allow, Reason: "An admin installed or trusted these hooks."}
	if len(doubts) > 0 {
		p.doubted, p.decision = true, gate.Decision{Verdict: gate.Ask, Reason: strings.Join(doubts, " ")}
	}
}

// furnishHooks gives a round all that it needs, since it runs off the run's goroutine.
func (r *run) furnishHooks(round *hooks.Round, owner string) {
	t, b, m := r.state.Turn, r.bench, moment{Occasion: round.Occasion}
	if b == nil {
		return
	}
	if m.Moment.PrecedesCall() || m.Moment == session.AfterTool {
		if m.call = t.Calls[m.Call]; m.Moment.PrecedesCall() {
			if round.AsBash {
				m.call, _ = r.asBash(m.call)
			}
			if input := r.hookRounds(owner).Input(); input != nil {
				m.call.Input = input
			}
		} else if !m.call.Ran.IsError {
			round.Result = new(m.call.Ran.Text)
		}
		m.call = r.respelled(m.call)
	}
	round.Handlers = slices.DeleteFunc(r.matchingHooks(r.hookHandlers(), round.Event, m), func(h hooks.Handler) bool { return !slices.Contains(round.Hooks, h.Ref) })
	round.Input, round.History = r.hookInput(round.Event, m), r.state.History
	policy, _, err := r.policy(r.state.Thread)
	if err != nil {
		policy = b.policy
	}
	round.Place = binding.Place{Bindings: r.settings().Bindings, Secrets: r.Secrets, Policy: policy, Dirs: b.dirs()}
	round.Scratch = filepath.Join(filepath.Dir(b.Temp), "transcripts", "session"+r.taskPath())
	round.Start = func(ctx context.Context, command sandbox.Command) (*sandbox.Process, error) {
		box, err := r.boxFor(ctx, &command)
		if err != nil {
			return nil, err
		}
		return box.Start(ctx, command)
	}
}

func (r *run) hookInput(event string, m moment) hooks.Input {
	t := r.state.Turn
	in := hooks.Input{Event: event, SessionID: session.Root(r.hold.Session), PromptID: t.ID, PermissionMode: hooks.PermissionMode(r.mode())}
	if c := r.state.Child; c != nil {
		in.AgentID, in.AgentType = r.taskPath(), subagent.Kind(c.Order)
	}
	switch subject := r.hookSubject(event, m); event {
	case hooks.Notification:
		in.NotificationType, in.Title, in.Message = subject, "Wilco", "Wilco needs approval for: "+r.titleOf(m.call)
	case hooks.UserPromptSubmit:
		in.Prompt = new("")
		if i := slices.IndexFunc(r.state.Queue, func(h session.Heard) bool { return h.Request.ID == m.Request }); i >= 0 {
			in.Prompt = new(r.state.Queue[i].Request.Text)
		}
	case hooks.Stop, hooks.SubagentStop:
		in.StopHookActive, in.LastMessage = new(t.Continued > 0), new(lastSaid(r.state.History, 2))
	case hooks.SessionStart:
		if in.Source = subject; t.Model != nil {
			in.Model = t.Model.ID
		}
	case hooks.PreCompact:
		if in.Trigger, in.Instructions = subject, new(""); t.First.IsCompact() {
			in.Instructions = new(t.First.Request.Command.Args)
		}
	case hooks.PostToolUseFailure:
		in.Error = new(m.call.Ran.Text)
		fallthrough
	case hooks.PreToolUse, hooks.PermissionRequest, hooks.PostToolUse:
		in.ToolName, in.ToolUseID, in.ToolInput = m.call.Name, m.call.ID, m.call.Input
	}
	return in
}
