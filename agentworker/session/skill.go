package session

import (
	"slices"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
)

// Loaded puts a skill in force. What it grants is looked up in the catalog each
// time, and so ends when the skill is removed or no longer trusted. What it takes away does not.
type Loaded struct {
	Name       string         `json:"name"`
	Source     catalog.Source `json:"source"`
	Disallowed []string       `json:"disallowed,omitempty"`
	Under      int            `json:"under,omitempty"`  // the thread's Spoken when it was loaded
	Lapsed     bool           `json:"lapsed,omitempty"` // it grants nothing any more
	Ended      bool           `json:"ended,omitempty"`  // it failed to load, or has gone to a subagent
}

// Expanded turns a turn that began with a skill's command into one that the model works on.
type Expanded struct {
	Typed string     `json:"typed"`
	Text  string     `json:"text"`
	Model *model.Ref `json:"model,omitempty"`
}

// HasSkill reports whether the turn has put a skill in force.
func (t *Turn) HasSkill(name string) bool {
	return slices.ContainsFunc(t.Skills, func(l Loaded) bool { return l.Name == name })
}

// SkillsInForce are the turn's own, and those that a child was started under.
// Their grants are only for the work that it was started with, and end with the thread's next message.
func (s *State) SkillsInForce() (skills []Loaded) {
	if c := s.Child; c != nil {
		for _, skill := range c.InForce {
			skill.Lapsed = skill.Lapsed || c.Round > 1
			skills = append(skills, skill)
		}
	}
	if s.Turn != nil {
		skills = append(skills, s.Turn.Skills...)
	}
	for i := range skills {
		skills[i].Lapsed = skills[i].Lapsed || skills[i].Under < s.Spoken
	}
	return skills
}

// countMessage leaves a child's count to its Bounds.
func (s *State) countMessage() {
	if s.Child == nil {
		s.Spoken++
	}
}

func (s *State) load(skill Loaded) {
	t := s.Turn
	t.Skills = slices.DeleteFunc(t.Skills, func(l Loaded) bool { return l.Name == skill.Name })
	if skill.Ended {
		return
	}
	skill.Under = s.Spoken
	if t.Skills = append(t.Skills, skill); !slices.Contains(s.Skills, skill.Name) {
		s.Skills = append(s.Skills, skill.Name)
	}
}

func (s *State) expand(e *Expanded) {
	t := s.Turn
	t.First.Request.Text, t.First.Request.Command, t.First.Call = e.Typed, nil, nil
	t.Calls, t.Consulted, t.Model = nil, nil, e.Model
	message := t.First
	message.Expansion = e.Text
	s.Queue = slices.Insert(s.Queue, 0, message)
}
