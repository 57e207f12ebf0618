package agentworker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/skill"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
)

type skillTools struct{ *run }

func (s skillTools) specs() []model.Tool {
	if s.known == nil || !skill.AnyForModel(s.known) {
		return nil
	}
	return []model.Tool{skill.Tool}
}

func (s skillTools) parse(call session.Call) (tools.Call, error) {
	if call.Name != skill.ToolName || s.known == nil {
		return nil, nil
	}
	in, err := tools.Decode[skill.Input](skill.Tool, call.Input)
	if err != nil {
		return nil, err
	}
	found, err := skill.Find(s.known, in.Skill, s.typed(call))
	if err != nil {
		return nil, err
	}
	return &skillLoad{s.run, found, in.Args}, nil
}

// typed is true of the call that a person's command begins its turn with.
func (r *run) typed(call session.Call) bool {
	t := r.state.Turn
	return t != nil && t.First.Call != nil && call.ID == t.First.Call.ID
}

// skillLoad is the driver that expands a skill or a command.
type skillLoad struct {
	*run
	skill *catalog.Skill
	args  string
}

func (l *skillLoad) Title() string { return "Skill " + l.skill.Name }

// Canonical has the skill's full name.
func (l *skillLoad) Canonical() json.RawMessage {
	return skill.Input{Skill: l.skill.Name, Args: l.args}.JSON()
}

// gatedAs keeps a short name from getting past a rule.
func (l *skillLoad) gatedAs(plain gate.Call) ([]gate.Call, error) {
	return []gate.Call{plain, {Tool: skill.ToolName, Input: l.Canonical()}}, nil
}

// advance makes the next call that the skill needs, or else gives its text.
func (l *skillLoad) advance(ctx context.Context, p *pending) error {
	if l.bench == nil && skill.NeedsWorkspace(l.skill) {
		return l.openBenchFor(ctx, p.index)
	}
	expansion, err := skill.Template(l.skill, l.skillPlace()).Expand(l.args)
	if err != nil {
		l.giveUp(p, err)
		return nil
	}
	// The results so far are of no use to a skill that has changed, and nothing may run twice.
	purpose := p.purpose("the skill " + l.skill.Name)
	anyVersion := purpose.For + " of "
	purpose.For = anyVersion + digestOf(fmt.Appendf(nil, "%q%q", expansion.Commands, expansion.Files))[:16]
	made := l.state.Turn.Asides(purpose.For)
	if len(made) == 0 {
		if slices.ContainsFunc(l.state.Turn.Calls, func(c session.Call) bool { return strings.HasPrefix(c.For, anyVersion) }) {
			l.giveUp(p, errors.New("it changed while it was being loaded; try again"))
			return nil
		}
		l.putInForce(p)
	}
	text, next, err := skill.Gather(l.skill, expansion, made)
	switch forked := made[min(len(made), len(expansion.Commands)+len(expansion.Files)):]; {
	case err != nil:
		l.giveUp(p, err)
	case next != nil:
		l.addAside(next.Tool, next.Input, purpose)
	case len(forked) > 0:
		l.record(session.Event{Loaded: &session.Loaded{Name: l.skill.Name, Ended: true}})
		result := forked[0].Result
		l.finishCall(p.index, tools.Result{IsError: result.IsError, Text: prompt.Quoted("the agent that was given the skill "+l.skill.Name, result.Text)})
	case l.skill.Fork && l.offers(agentTool):
		l.addAside(agentTool, skill.Delegation(l.skill, text), purpose)
	default:
		l.finishCall(p.index, tools.Result{Text: text})
	}
	return nil
}

func (l *skillLoad) giveUp(p *pending, why error) {
	l.record(session.Event{Loaded: &session.Loaded{Name: l.skill.Name, Ended: true}})
	l.finishCall(p.index, tools.Result{IsError: true, Text: fmt.Sprintf("The skill %s was not loaded: %v", l.skill.Name, why)})
}

// putInForce comes before the embedded commands, which its allowed-tools are often for.
func (l *skillLoad) putInForce(p *pending) {
	s := l.skill
	isNew := !l.state.Turn.HasSkill(s.Name)
	l.record(session.Event{Loaded: &session.Loaded{Name: s.Name, Source: s.Source, Disallowed: s.Disallowed}})
	if grants := skill.Grants(s); isNew && len(grants) > 0 && !l.typed(p.call) {
		l.notify(fmt.Sprintf("I loaded the skill %s, which allows these until the next message: %s.", s.Name, prompt.Clip(strings.Join(grants, ", "), 1000)))
	}
}

// startSkillTurn hands the model a skill that a person invoked.
func (r *run) startSkillTurn(call session.Call) {
	req := r.state.Turn.First.Request
	expanded := session.Expanded{Typed: asTyped(req), Text: call.Result.Text}
	var in skill.Input
	_ = json.Unmarshal(call.Input, &in) // it was parsed before it ran
	if ref, err := r.modelIn(r.state.Thread); err == nil {
		if s := r.known.Skill(in.Skill); s != nil && !s.Fork && cmp.Or(s.Model, s.Thinking) != "" {
			var notices []string
			ref, notices = r.grantWishes(ref, wish{s.Model, "the skill " + s.Name}, wish{s.Thinking, "the skill " + s.Name})
			for _, notice := range notices {
				r.notify(notice)
			}
		}
		expanded.Model = &ref
	}
	r.record(session.Event{Expanded: &expanded})
	r.remindOfPlan()
}
