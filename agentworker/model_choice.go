package agentworker

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/dispatcher/wire"
)

// SubagentModelVariable is Claude Code's way to choose a subagent's model.
const SubagentModelVariable = "CLAUDE_CODE_SUBAGENT_MODEL"

// wish is a model's name or a thinking level, and where it was written.
type wish struct{ value, where string }

// childModel chooses a subagent's model from the call's wishes, its definition
// (which may be nil) and the settings. The notices are for people and the
// parent. Only what the call got wrong is an error, since the caller can retry.
func (r *run) childModel(asked, thinking string, agent *catalog.Agent) (ref model.Ref, notices []string, err error) {
	own, err := r.ownModel()
	if err != nil {
		return ref, nil, err
	}
	if thinking, err = model.ParseThinking(thinking); err != nil {
		return ref, nil, err
	}
	settings := r.settings()
	chosen, level := wishesOf(agent)
	for _, next := range []wish{{settings.SubagentModel, "subagent_model in wilco.yaml"}, {settings.SubagentModelFromEnv, SubagentModelVariable}} {
		if chosen.value == "" {
			chosen = next
		}
	}
	if asked = strings.TrimSpace(asked); asked != "" {
		if ref, _, err = r.Models.Resolve(asked, model.Ref{Provider: own.Provider, ID: own.ID}); err != nil {
			return ref, nil, fmt.Errorf("%w. %s", err, r.modelMenu(own))
		}
		chosen, thinking = wish{asked, "the call"}, cmp.Or(thinking, ref.Thinking)
	}
	if thinking != "" {
		level = wish{thinking, "the call"}
	}
	ref, notices = r.grantWishes(own, chosen, level)
	return ref, notices, nil
}

// ownModel is the one that the session's turn is using, or its next would.
func (r *run) ownModel() (model.Ref, error) {
	if t := r.state.Turn; t != nil && t.Model != nil {
		return *t.Model, nil
	}
	return r.modelIn(r.state.Thread)
}

func wishesOf(agent *catalog.Agent) (name, level wish) {
	if agent == nil {
		return name, level
	}
	where := "the definition of " + agent.Name
	return wish{agent.Model, where}, wish{agent.Thinking, where}
}

// grantWishes falls back on the session's own model where it has to, and says
// so. It also says when a conversation would go to another provider.
func (r *run) grantWishes(own model.Ref, name, level wish) (ref model.Ref, notices []string) {
	ref, served, err := r.Models.Resolve(cmp.Or(name.value, model.Inherit), own)
	switch {
	case err != nil:
		ref = own
		notices = append(notices, fmt.Sprintf("Using %s, because the model in %s cannot be used: %v.", own, name.where, err))
	case !served:
		notices = append(notices, fmt.Sprintf("Using %s, because %s asks for %s and an alias never leaves the provider.", ref, name.where, name.value))
	case ref.Provider != own.Provider:
		notices = append(notices, fmt.Sprintf("Using %s, as %s asks: this goes to %s, not to %s.", ref, name.where, ref.Provider, own.Provider))
	}
	thinking, err := model.ParseThinking(level.value)
	if err != nil {
		notices = append(notices, fmt.Sprintf("Ignoring the thinking level in %s: %v.", level.where, err))
	}
	ref.Thinking = cmp.Or(thinking, ref.Thinking)
	return ref, notices
}

func (r *run) modelMenu(own model.Ref) string {
	choices := append([]string{fmt.Sprintf("%s (%s)", model.Inherit, own)}, r.Models.Choices(own)...)
	return fmt.Sprintf("Models: %s, or PROVIDER/ID at %s.", strings.Join(choices, ", "), cmp.Or(strings.Join(r.Models.Usable(), ", "), own.Provider))
}

func (r *run) modelIn(thread wire.Thread) (model.Ref, error) {
	ref, err := r.threadModel(thread)
	if err == nil {
		ref, _ = r.agentModel(ref)
	}
	return ref, err
}

// threadModel is the model before the agent has its say.
func (r *run) threadModel(thread wire.Thread) (model.Ref, error) {
	chosen := r.state.Model
	if chosen == nil {
		chosen = r.Settings(thread).Model
	}
	if chosen == nil {
		return r.Models.Default()
	}
	return *chosen, r.Models.Check(*chosen)
}

// agentModel lays the wishes of the thread's agent over the model that the
// thread would use without it, unless someone has chosen a model since.
func (r *run) agentModel(own model.Ref) (ref model.Ref, notices []string) {
	if r.state.Agent == nil || !r.state.AgentOverModel {
		return own, nil
	}
	name, level := wishesOf(r.state.Agent)
	return r.grantWishes(own, name, level)
}
