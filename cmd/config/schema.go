package config

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/bot/webhook"
	"github.com/wilco/wilco/gate"
)

// Schema is the JSON Schema of wilco.yaml. It comes from the types that the file is read into.
func Schema() ([]byte, error) {
	root := schemaOf(reflect.TypeFor[file](), "", keyNotes())
	root.Schema, root.Title = "https://json-schema.org/draft/2020-12/schema", "wilco.yaml"
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

// schemaOf takes what source.check does: null anywhere, and any single value as text.
func schemaOf(t reflect.Type, path string, notes map[string]keyNote) *jsonschema.Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	s := &jsonschema.Schema{Description: notes[path].description}
	switch t.Kind() {
	case reflect.Interface:
		return s
	case reflect.Struct:
		s.Types, s.Properties = []string{"object"}, map[string]*jsonschema.Schema{}
		s.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
		for key, value := range keysOf(t) {
			if t == reflect.TypeFor[Scope]() {
				s.Properties[key] = &jsonschema.Schema{Ref: "#/properties/" + key}
			} else {
				s.Properties[key] = schemaOf(value, strings.TrimPrefix(path+"."+key, "."), notes)
			}
		}
	case reflect.Map:
		s.Types, s.AdditionalProperties = []string{"object"}, schemaOf(t.Elem(), path+".*", notes)
	case reflect.Slice:
		s.Types, s.Items = []string{"array"}, schemaOf(t.Elem(), path+".*", notes)
	case reflect.String:
		s.Types = []string{"string", "number", "boolean"}
	case reflect.Bool:
		s.Types = []string{"boolean"}
	case reflect.Float64:
		s.Types = []string{"number"}
	default:
		s.Types = []string{"integer"}
	}
	s.Types = append(s.Types, "null")
	for _, value := range notes[path].values {
		s.Enum = append(s.Enum, value)
	}
	if s.Enum != nil {
		s.Enum = append(s.Enum, nil)
	}
	return s
}

type keyNote struct {
	description string
	values      []string // the usual spellings of all that it takes
}

// keyNotes is by path, with * for any name or item.
func keyNotes() map[string]keyNote {
	notes := map[string]keyNote{
		"mode":            {"What happens to a call that no rule matches. The default is manual.", gate.ModeNames()},
		"webhooks.*.mode": {"The mode of the threads that it starts.", gate.ModeNames()},
		"webhooks.*.kind": {"Who sends it.", []string{string(webhook.Alertmanager), string(webhook.GitHub), string(webhook.JSON)}},
		"providers.*.api": {"The API that the server speaks. The default is chat.", []string{"anthropic", "responses", "chat"}},
		"models.*.prompt": {"How much the model needs to be told.", []string{string(model.Lean), string(model.Fuller), string(model.Explicit)}},
	}
	for path, description := range map[string]string{
		"model":               "provider/id, optionally with :thinking-level. The default follows from the key that is set.",
		"workspace":           "A git URL or a folder, copied for each thread. The default is an empty folder.",
		"max_steps":           "Model replies in one turn.",
		"max_turns":           "Turns that one worker runs at once.",
		"pace_chat":           "False leaves it to Slack and Discord to say when there are too many calls.",
		"approval_timeout":    "How long a card or question stays open, such as 30m.",
		"permissions":         "Rules such as Bash(go test *) or Read(.env).",
		"permissions.allow":   "Calls that run without asking.",
		"permissions.observe": "Commands that only look, such as Bash(kubectl get *).",
		"permissions.ask":     "Calls that ask, whatever the mode.",
		"permissions.deny":    "Calls that never run.",
		"approvals":           "Calls that always ask, and whom.",
		"approvals.*.match":   "The rule for the calls, such as Bash(kubectl delete *).",
		"approvals.*.quorum":  "How many people must approve.",
		"approvals.*.from":    "The people and groups who may.",
		"approvers_channel":   "Where a card goes when no approver could see it, such as slack:C0456.",
		"credentials":         "Which commands get which secrets and hosts.",
		"bindings":            "The variables, secrets and hosts of MCP servers and hooks.",
		"mcp_idle":            "How long an unused MCP server runs, such as 10m.",
		"pull_requests":       "The repository and base branch of pull requests.",
		"hosts":               "Hosts that commands may reach without asking.",
		"language_servers":    "Language servers besides the built-in ones, by name.",
		"debuggers":           "Debug adapters besides the built-in one, by name.",
		"catalog":             "Folders of agents, skills, commands and plugins.",
		"agent_order":         "The agents that come first when cycling.",
		"default_agent":       "The agent for a /wilco sub run that names none.",
		"symbols":             "Marks that stand for agents in shortcuts.",
		"max_parallel_agents": "Subagents that one parent runs at once.",
		"subagent_model":      "A subagent's model, if nothing else names one.",
		"channels":            "Settings for one channel: slack:C…, discord:NUMBER or web:chat. Single values replace the general ones, and lists add to them.",
		"people":              "Who may do what. An entry is slack:U…, slack-group:S…, discord:NUMBER, discord-role:NUMBER, slack:* or discord:*.",
		"people.users":        "They may ask for work.",
		"people.approvers":    "They may also approve and deny.",
		"people.admins":       "They may also deny any card, trust a repository and pause Wilco.",
		"people.links":        "Lists of ids that belong to one person.",
		"secrets":             "Values for commands, each from a variable or a file, by the name that commands find it under.",
		"github":              "The GitHub that pull requests go to, and its token.",
		"webhooks":            "Alerts and events that start work, by name.",
		"retention":           "How long idle things are kept.",
		"budgets":             "Daily and monthly limits for people and channels.",
		"judge":               "A model that may clear harmless commands, as provider/id.",
		"search":              "The server behind WebSearch.",
		"browser":             "Where Chromium is.",
		"public_url":          "Where people reach Wilco, such as https://wilco.example.com: for links to the console and to sign in to sites.",
		"sandbox":             "What commands can read and reach, and their limits.",
		"providers":           "Other model servers, by name.",
		"models":              "Limits and prices, by provider/id.",
	} {
		notes[path] = keyNote{description: description}
	}
	return notes
}
