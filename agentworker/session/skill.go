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
}

// Expanded turns a turn that began with a skill's command into one that the model works on.
type Expanded struct {
	Typed string     `json:"typed"`
	Text  string     `json:"text"`
	Model *model.Ref `json:"model,omitempty"`
}

func (s *State) load(skill Loaded) {
	if !slices.Contains(s.Skills, skill.Name) {
		s.Skills = append(s.Skills, skill.Name)
	}
	t := s.Turn
	t.Skills = append(slices.DeleteFunc(t.Skills, func(l Loaded) bool { return l.Name == skill.Name }), skill)
}

func (s *State) expand(e *Expanded) {
	t := s.Turn
	t.First.Request.Text, t.First.Request.Command, t.First.Call = e.Typed, nil, nil
	t.Calls, t.Consulted, t.Model = nil, nil, e.Model
	message := t.First
	message.Expansion = e.Text
	s.Queue = slices.Insert(s.Queue, 0, message)
}
