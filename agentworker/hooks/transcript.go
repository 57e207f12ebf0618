package hooks

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/wilco/wilco/agentworker/model"
)

// A transcript is written for each run of hooks, so the events of every call get less of it.
const (
	transcriptBytes     = 8 << 20
	callTranscriptBytes = 256 << 10
)

type entry struct {
	Type      string `json:"type"`
	SessionID string `json:"sessionId"`
	Cwd       string `json:"cwd"`
	Sidechain bool   `json:"isSidechain"`
	Message   struct {
		Role    model.Role      `json:"role"`
		Content json.RawMessage `json:"content"`
	} `json:"message"`
}

type block struct {
	Type    string          `json:"type"`
	Text    string          `json:"text,omitempty"`
	ID      string          `json:"id,omitempty"`
	Name    string          `json:"name,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	UseID   string          `json:"tool_use_id,omitempty"`
	Content *string         `json:"content,omitempty"`
	IsError bool            `json:"is_error,omitempty"`
}

// transcript gives the latest messages in Claude Code's JSON lines, up to the one that passes a size.
func transcript(history []model.Message, in *Input, room int) []byte {
	var lines [][]byte
	for _, message := range slices.Backward(history) {
		e := entry{Type: string(message.Role), SessionID: in.SessionID, Cwd: in.Cwd, Sidechain: in.AgentID != ""}
		e.Message.Role, e.Message.Content = message.Role, content(message, in.Cwd)
		line := append(encode(e), '\n')
		lines = append(lines, line)
		if room -= len(line); room <= 0 {
			break
		}
	}
	slices.Reverse(lines)
	return bytes.Join(lines, nil)
}

func content(message model.Message, dir string) json.RawMessage {
	if message.Role == model.User && len(message.Results) == 0 {
		return encode(message.Text)
	}
	blocks := []block{}
	for _, result := range message.Results {
		blocks = append(blocks, block{Type: "tool_result", UseID: result.CallID, Content: &result.Text, IsError: result.IsError})
	}
	if message.Text != "" {
		blocks = append(blocks, block{Type: "text", Text: message.Text})
	}
	for _, call := range message.Calls {
		call = call.Unwrapped()
		blocks = append(blocks, block{Type: "tool_use", ID: call.ID, Name: call.Name, Input: encode(toolInput(call.Name, call.Input, dir))})
	}
	return encode(blocks)
}
