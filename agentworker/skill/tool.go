// Package skill is how a model finds and loads the catalog's skills and
// commands, and what a loaded one brings with it.
package skill

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/internal/clip"
)

// ToolName is the tool that loads a skill.
const ToolName = "Skill"

// Tool is offered where there is a skill for the model.
var Tool = model.Tool{
	Name:        ToolName,
	Description: "Load a skill's instructions, before starting on work that it is for. An unknown name is searched for as keywords.",
	Schema:      json.RawMessage(`{"type":"object","properties":{"skill":{"type":"string"},"args":{"type":"string"}},"required":["skill"]}`),
}

// Input is a call of the Tool.
type Input struct {
	Skill string `json:"skill"`
	Args  string `json:"args,omitempty"`
}

// JSON encodes it.
func (in Input) JSON() json.RawMessage {
	encoded, _ := json.Marshal(in) // strings always encode
	return encoded
}

const (
	summaryRunes = 300
	// A menu describes skills up to the first size, and names them up to the second.
	describedBytes = 12_000
	menuBytes      = 16_000
	maxSuggestions = 10
	maxKeywords    = 20
)

// AnyForModel reports whether the model may load any skill.
func AnyForModel(set *catalog.Set) bool {
	return slices.ContainsFunc(set.Skills, func(s *catalog.Skill) bool { return !s.OnlyPeople })
}

func line(s *catalog.Skill) string {
	summary := clip.Fit(strings.Join(strings.Fields(clip.Head(s.Description, 8*summaryRunes)), " "), summaryRunes)
	return strings.TrimRight("\n- "+strings.TrimSpace(s.Name+" "+s.ArgumentHint)+": "+summary, ": ")
}

// Menu lists the skills for the model, in a bounded space.
func Menu(set *catalog.Set) string {
	var menu strings.Builder
	unlisted := 0
	for _, s := range set.Skills {
		switch {
		case s.OnlyPeople:
		case menu.Len() < describedBytes:
			menu.WriteString(line(s))
		case menu.Len() < menuBytes:
			menu.WriteString("\n- " + s.Name)
		default:
			unlisted++
		}
	}
	if menu.Len() == 0 {
		return ""
	} else if unlisted > 0 {
		fmt.Fprintf(&menu, "\n- and %d more, which Skill finds by keywords", unlisted)
	}
	return "\nSkills:" + menu.String()
}

// Find gives a skill that a person, or else the model, may load. Its error is for the model.
func Find(set *catalog.Set, name string, byPerson bool) (*catalog.Skill, error) {
	name = strings.TrimPrefix(strings.TrimSpace(name), "/")
	switch s := set.Skill(name); {
	case s == nil:
		return nil, fmt.Errorf("there is no skill named %.80q.%s", name, suggest(set, name))
	case s.OnlyPeople && !byPerson:
		return nil, fmt.Errorf("only a person may invoke %s, by typing /wilco %[1]s", s.Name)
	default:
		return s, nil
	}
}

func suggest(set *catalog.Set, query string) string {
	words := strings.FieldsFunc(strings.ToLower(query), func(r rune) bool { return strings.ContainsRune(" \t\n,:_-", r) })
	scores := map[*catalog.Skill]int{}
	var found []*catalog.Skill
	for _, s := range set.Skills {
		name, description := strings.ToLower(s.Name), strings.ToLower(s.Description)
		for _, word := range words[:min(len(words), maxKeywords)] {
			if strings.Contains(name, word) {
				scores[s] += 10
			} else if len(word) > 2 && strings.Contains(description, word) {
				scores[s]++
			}
		}
		if scores[s] > 0 && !s.OnlyPeople {
			found = append(found, s)
		}
	}
	if found == nil {
		return ""
	}
	slices.SortStableFunc(found, func(a, b *catalog.Skill) int { return scores[b] - scores[a] })
	text := " These match:"
	for _, s := range found[:min(len(found), maxSuggestions)] {
		text += line(s)
	}
	return text
}

// Delegation is the Agent call for a skill with context: fork.
func Delegation(s *catalog.Skill, task string) json.RawMessage {
	input, _ := json.Marshal(struct { // strings always encode
		Description string `json:"description"`
		Prompt      string `json:"prompt"`
		Agent       string `json:"subagent_type"`
		Model       string `json:"model,omitempty"`
		Thinking    string `json:"thinking,omitempty"`
		Background  bool   `json:"run_in_background"`
	}{"the skill " + s.Name, task, cmp.Or(s.Agent, "general-purpose"), s.Model, s.Thinking, s.Background})
	return input
}
