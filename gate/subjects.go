package gate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
)

// subjects gives what Agent(...), Skill(...) and Workflow(...) rules look at.
func (j *judgement) subjects(call Call) []string {
	switch call.Tool {
	case "Agent":
		in, _ := decode[struct {
			Type string `json:"subagent_type"`
		}](j, call)
		return spellings(cmp.Or(strings.TrimSpace(in.Type), "general-purpose"), "")
	case "Skill":
		in, _ := decode[struct{ Skill, Args string }](j, call)
		name := strings.TrimPrefix(strings.TrimSpace(in.Skill), "/")
		return append(spellings(name, ""), spellings(name, " "+in.Args)...)
	case "Workflow":
		in, _ := decode[struct{ Name string }](j, call)
		return spellings(in.Name, "")
	}
	return nil
}

// spellings lets a rule take plugin:name by that, by name alone, or as plugin:*,
// which is compiled like "plugin *".
func spellings(name, rest string) []string {
	all := []string{name + rest}
	if at := strings.LastIndex(name, ":"); at >= 0 {
		all = append(all, name[at+1:]+rest)
	}
	for at, c := range name {
		if c == ':' && len(all) < 32 { // deeper than any folder that is read
			all = append(all, name[:at]+" ")
		}
	}
	return all
}

// scalars gives every value that a tool might take for a top-level input, since
// a key may be repeated or differ in case.
func scalars(input json.RawMessage, name string) (values []string) {
	decoder := json.NewDecoder(bytes.NewReader(input))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		var raw json.RawMessage
		token, err := decoder.Token()
		if err != nil || decoder.Decode(&raw) != nil {
			break
		}
		if key, _ := token.(string); !strings.EqualFold(key, name) || strings.ContainsRune("[{n", rune(raw[0])) {
			continue
		}
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		values = append(values, text)
	}
	return values
}
