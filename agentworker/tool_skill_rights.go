package agentworker

import (
	"slices"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/skill"
	"github.com/wilco/wilco/gate"
)

func (r *run) skillPlace() skill.Place {
	place := skill.Place{Session: r.hold.Session}
	if r.bench != nil {
		place.Workspace, place.Home = r.bench.Dir, r.bench.Home
	}
	if t := r.state.Turn; t != nil && t.Model != nil {
		place.Effort = t.Model.Thinking
	}
	return place
}

// skillRules are those of the skills in force. The gate lets no allow rule lift
// a deny, an ask or an approvals: rule.
func (r *run) skillRules() (rules gate.Rules) {
	for _, loaded := range r.state.SkillsInForce() {
		rules.Deny = append(rules.Deny, skill.Rules(gate.Deny, loaded.Disallowed, r.skillNamed(loaded.Name), r.skillPlace())...)
		// All that the catalog has was installed or trusted by an admin.
		if s := r.skillNamed(loaded.Name); s != nil && s.Source == loaded.Source && !loaded.Lapsed {
			rules.Allow = append(rules.Allow, skill.Rules(gate.Allow, s.Allowed, s, r.skillPlace())...)
		}
	}
	return rules
}

func (r *run) skillNamed(name string) *catalog.Skill {
	if r.known == nil {
		return nil
	}
	return r.known.Skill(name)
}

// skillFolders are the only places outside the workspace that the session may read.
func (r *run) skillFolders() (folders []string) {
	names := r.state.Skills
	if agent := r.state.Agent; agent != nil {
		names = slices.Concat(names, agent.Skills)
		if agent.Root != "" && r.known != nil { // its prompt names its plugin's files, which may have been removed since
			if now, err := r.known.Find(agent.Name); err == nil && now.Root == agent.Root {
				folders = append(folders, agent.Root)
			}
		}
	}
	if r.known != nil {
		for _, plugin := range r.known.Plugins {
			if plugin.Programs != "" {
				folders = append(folders, plugin.Programs)
			}
		}
	}
	for _, name := range names {
		if s := r.skillNamed(name); s != nil {
			folders = append(folders, skill.Folders(s)...)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// skillFolderOf gives the folder that a call reads in, unless that is the workspace.
func (r *run) skillFolderOf(p *pending) string {
	return skill.ReadIn(r.skillFolders(), plainCall(p.call))
}

// skillMenu follows the other facts.
func (r *run) skillMenu() string {
	if r.known == nil || len(r.known.Skills) == 0 || r.settings().Policy.Hides(skill.ToolName) || !r.offers(skill.ToolName) {
		return ""
	}
	return skill.Menu(r.known)
}

// preloadedSkills go in an agent's system prompt. Their commands are not run.
func (r *run) preloadedSkills(agent *catalog.Agent) (text string) {
	for _, name := range agent.Skills {
		if s := r.skillNamed(name); s != nil {
			text += "\n\n" + prompt.Skill(s.Name, s.Dir, skill.Plain(s))
		} else {
			text += "\n\n" + prompt.Reminder("The skill "+name+" is not installed. Say so if the task needs it.")
		}
	}
	return text
}
