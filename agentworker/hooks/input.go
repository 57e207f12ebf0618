package hooks

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/plainjson"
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

// fields is a call's input.
type fields map[string]json.RawMessage

// readFields can take keys as they are written: a call in which one is repeated,
// or in another letter case, is invalid and never runs.
func readFields(tool string, input json.RawMessage) fields {
	var read fields
	_ = json.Unmarshal(input, &read) // what is no object has none
	for key, value := range read {
		var text string
		if string(value) == "null" && catalog.IsTool(tool) { // which takes it for absent
			delete(read, key)
		} else if bytes.Contains(value, []byte(`\u`)) && json.Unmarshal(value, &text) == nil {
			read[key] = encode(text) // a guard that greps must find what a log or a model has escaped
		}
	}
	if read == nil {
		return fields{}
	}
	return read
}

func (f fields) text(key string) (text string) {
	_ = json.Unmarshal(f[key], &text) // what is no string counts as empty
	return text
}

// changePath applies a change to the path that a file tool is given.
func (f fields) changePath(tool string, change func(string) string) {
	var key string
	switch tool {
	case "Read", "Write", "Edit", "PostFile", "debug_print":
		key = "file_path"
	case "Grep", "Glob":
		key = "path"
	default:
		return
	}
	if path := f.text(key); path != "" && !strings.HasPrefix(path, "output://") {
		f[key] = encode(change(path))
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
	data, _ := plainjson.Marshal(value) // it is given only strings, numbers and valid JSON
	return data
}
