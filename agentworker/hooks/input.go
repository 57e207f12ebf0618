package hooks

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/wilco/wilco/gate"
)

// Input is what a handler reads, under Claude Code's names.
type Input struct {
	Event          string `json:"hook_event_name"`
	SessionID      string `json:"session_id"`
	PromptID       string `json:"prompt_id"`
	TranscriptPath string `json:"transcript_path"`
	Cwd            string `json:"cwd"`
	PermissionMode string `json:"permission_mode"`
	AgentID        string `json:"agent_id,omitempty"`
	AgentType      string `json:"agent_type,omitempty"`

	ToolName     string          `json:"tool_name,omitempty"`
	ToolUseID    string          `json:"tool_use_id,omitempty"`
	ToolInput    json.RawMessage `json:"tool_input,omitempty"`
	ToolResponse json.RawMessage `json:"tool_response,omitempty"`
	Error        *string         `json:"error,omitempty"`

	Prompt *string `json:"prompt,omitempty"`

	StopHookActive      *bool   `json:"stop_hook_active,omitempty"`
	LastMessage         *string `json:"last_assistant_message,omitempty"`
	AgentTranscriptPath string  `json:"agent_transcript_path,omitempty"`

	Source string `json:"source,omitempty"`
	Model  string `json:"model,omitempty"`

	Trigger      string  `json:"trigger,omitempty"`
	Instructions *string `json:"custom_instructions,omitempty"`

	Message          string `json:"message,omitempty"`
	Title            string `json:"title,omitempty"`
	NotificationType string `json:"notification_type,omitempty"`
}

// PermissionMode gives Claude Code's name for a mode.
func PermissionMode(mode gate.Mode) string {
	switch mode {
	case gate.Manual:
		return "default"
	case gate.CodeOnly:
		return "acceptEdits"
	}
	return string(mode)
}

// fieldsOf lists the keys that hooks read of a built-in tool's input. The first may be a path.
func fieldsOf(tool string) []string {
	switch tool {
	case "Bash":
		return []string{"command", "timeout", "description", "run_in_background", "hosts"}
	case "Read", "Write", "Edit", "PostFile", "debug_print":
		return []string{"file_path", "content", "old_string", "new_string", "replace_all", "offset", "limit", "files", "probes"}
	case "Grep", "Glob":
		return []string{"path", "pattern", "glob", "type", "output_mode"}
	case "WebFetch", "WebSearch":
		return []string{"url", "prompt", "query"}
	case "Agent":
		return []string{"subagent_type", "prompt", "description", "model", "isolation", "run_in_background", "tasks", "chain"}
	case "Skill":
		return []string{"skill", "args"}
	}
	return nil
}

// fields is a call's input.
type fields map[string]json.RawMessage

// readFields sees an input as the tool will: a key counts in any letter case,
// and the last one that is not null wins. Otherwise a guard could be shown one
// command while another runs.
func readFields(tool string, input json.RawMessage) fields {
	known, read := fieldsOf(tool), fields{}
	decoder := json.NewDecoder(bytes.NewReader(input))
	for _, err := decoder.Token(); err == nil && decoder.More(); {
		var token json.Token
		var value json.RawMessage
		if token, err = decoder.Token(); err == nil {
			err = decoder.Decode(&value)
		}
		key, _ := token.(string)
		i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, key) })
		if i >= 0 {
			key = known[i]
		}
		var text string
		if bytes.Contains(value, []byte(`\u`)) && value[0] == '"' && json.Unmarshal(value, &text) == nil {
			value = encode(text) // a guard that greps must find what a log or a model has escaped
		}
		if err == nil && (i < 0 || string(value) != "null") {
			read[key] = value
		}
	}
	return read
}

func (f fields) text(key string) (text string) {
	_ = json.Unmarshal(f[key], &text) // what is no string counts as empty
	return text
}

// changePath applies a change to the path that a file tool is given.
func (f fields) changePath(tool string, change func(string) string) {
	known := fieldsOf(tool)
	if len(known) == 0 || !strings.HasSuffix(known[0], "path") {
		return
	}
	if path := f.text(known[0]); path != "" && !strings.HasPrefix(path, "output://") {
		f[known[0]] = encode(change(path))
	}
}

// toolInput is a call's input as Claude Code would show it.
func toolInput(tool string, input json.RawMessage, dir string) fields {
	f := readFields(tool, input)
	f.changePath(tool, func(path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(dir, path)
	})
	return f
}

// changedInput gives nil if a handler has only handed back what it was shown.
// A path goes back to being relative, as the workspace may move before the call runs.
func changedInput(tool string, shown fields, updated json.RawMessage, dir string) json.RawMessage {
	f := toolInput(tool, updated, dir)
	if maps.EqualFunc(f, shown, sameJSON) {
		return nil
	}
	f.changePath(tool, func(path string) string {
		if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
			return rel
		}
		return path
	})
	return encode(f)
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return bytes.Equal(a, b) || json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// toolResponse puts a result's text where hooks look for it.
func toolResponse(tool string, input fields, text string) json.RawMessage {
	type object = map[string]any
	switch {
	case tool == "Bash":
		return encode(object{"stdout": text, "stderr": "", "interrupted": false, "isImage": false})
	case tool == "Read":
		return encode(object{"type": "text", "file": object{"filePath": input.text("file_path"), "content": text}})
	case tool == "Edit", tool == "Write":
		return encode(object{"filePath": input.text("file_path"), "success": true, "result": text})
	case tool == "Agent":
		return encode(object{"content": []textBlock{{"text", text}}})
	case strings.HasPrefix(tool, "mcp__"):
		return encode([]textBlock{{"text", text}})
	}
	return encode(object{"result": text})
}

// encode leaves <, > and & as they are, since many hooks grep their input.
func encode(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it is given only strings, numbers and valid JSON
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
