package fakemodel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

func parseAnthropic(p *prompt, body gjson.Result) {
	p.only(body, "model max_tokens stream system tools tool_choice messages thinking output_config cache_control metadata context_management")
	p.refuseIf(body.Get("context_management").Exists() && !strings.Contains(p.Header.Get("Anthropic-Beta"), "context-management-"),
		"context_management: Extra inputs are not permitted")
	maxTokens, thinking := body.Get("max_tokens").Int(), body.Get("thinking")
	p.refuseIf(maxTokens < 1 || maxTokens > 128_000, "max_tokens: must be from 1 to 128000")
	p.thinks = thinking.Exists() && thinking.Get("type").Str != "disabled"
	if thinking.Get("type").Str == "enabled" {
		budget := thinking.Get("budget_tokens").Int()
		p.refuseIf(budget < 1024 || budget >= maxTokens, "thinking.budget_tokens: must be from 1024 to below max_tokens")
	}
	effort := body.Get("output_config.effort").Str
	p.refuseIf(!slices.Contains([]string{"", "low", "medium", "high", "xhigh", "max"}, effort), "output_config.effort: invalid value")
	p.countMark(body)
	for _, tool := range body.Get("tools").Array() {
		p.addTool(tool, "input_schema")
	}
	p.System = p.anthropicContent("", body.Get("system")).Text
	p.absorb(p.System)
	used := map[string]bool{}
	for i, message := range body.Get("messages").Array() {
		if i > 0 && message.Get("role").Str == "system" { // Claude Code sends these; scripts see them as the user's
			p.only(message, "role content output_config")
			p.add(p.anthropicContent("user", message.Get("content")))
			continue
		}
		p.only(message, "role content")
		content := message.Get("content")
		blocks := content.Array()
		p.refuseIf(len(blocks) == 0, "messages.%d: all messages must have non-empty content", i)
		m := p.anthropicContent(message.Get("role").Str, content)
		p.refuseIf(len(blocks) > 0 && blocks[len(blocks)-1].Get("type").Str == "thinking",
			"messages.%d: The final block in an assistant message cannot be `thinking`", i)
		for _, c := range m.Calls {
			p.refuseIf(!identifier.MatchString(c.ID), "messages.%d: tool_use.id: String should match pattern", i)
			p.refuseIf(used[c.ID], "messages.%d: `tool_use` ids must be unique", i)
			used[c.ID] = true
		}
		p.add(m)
	}
	if len(p.Messages) > 0 {
		last := p.Last()
		p.refuseIf(last.Role == "assistant" && !strings.HasSuffix(last.Text, pauseMark), "This model does not support assistant message prefill")
	}
}

// pauseMark ends the text of a paused turn, the only kind that may come last.
const pauseMark = "…"

func (p *prompt) anthropicContent(role string, content gjson.Result) Message {
	m, before := Message{Role: role}, p.digest()
	if content.Type == gjson.String {
		m.Text = content.Str
		return m
	}
	for _, block := range content.Array() {
		p.countMark(block)
		switch kind := block.Get("type").Str; kind {
		case "text":
			p.only(block, "type text citations cache_control")
			text := block.Get("text").Str
			p.refuseIf(strings.TrimSpace(text) == "", "text content blocks must contain non-whitespace text")
			m.addText(text)
		case "image":
			p.refuseIf(role != "user", "image blocks belong in user turns")
			m.Images = append(m.Images, p.image(block.Get("source.media_type").Str, block.Get("source.data").Str))
		case "thinking":
			p.only(block, "type thinking signature")
			signature := block.Get("signature").Str
			p.refuseIf(signature != sign(before, block.Get("thinking").Str),
				"Invalid `signature` in `thinking` block. The block is bound to a different conversation.")
			p.hash.Write([]byte(signature))
		case "tool_use":
			p.refuseIf(!block.Get("input").IsObject(), "tool_use.input: Input should be a valid dictionary")
			m.Calls = append(m.Calls, Call{block.Get("id").Str, block.Get("name").Str, block.Get("input").Raw})
		case "tool_result":
			p.only(block, "type tool_use_id content is_error cache_control")
			p.refuseIf(m.Text != "" || m.Images != nil, "tool_result blocks must come first")
			inner := p.anthropicContent(role, block.Get("content"))
			result := Result{block.Get("tool_use_id").Str, inner.Text, inner.Images, block.Get("is_error").Bool()}
			p.refuseIf(result.IsError && inner.Text == "", "tool_result: content cannot be empty if is_error is true")
			m.Results = append(m.Results, result)
		default:
			p.refuseIf(true, "unknown block type %q", kind)
		}
	}
	return m
}

func streamAnthropic(s *stream) {
	p := s.prompt
	usage := object{"input_tokens": p.tokens(), "output_tokens": 1}
	if p.marks > 0 {
		usage["input_tokens"], usage["cache_read_input_tokens"] = 0, s.cachedTokens
		usage["cache_creation_input_tokens"] = p.tokens() - s.cachedTokens
	}
	s.event("message_start", object{"message": object{
		"id": fmt.Sprint("msg_", s.serial), "type": "message", "role": "assistant", "model": p.Model, "content": []object{}, "usage": usage,
	}})
	s.event("ping", object{})
	index := 0
	block := func(start object, fill func()) {
		s.event("content_block_start", object{"index": index, "content_block": start})
		fill()
		s.event("content_block_stop", object{"index": index})
		index++
	}
	delta := func(kind, field string) func(string) {
		return func(piece string) {
			s.event("content_block_delta", object{"index": index, "delta": object{"type": kind, field: piece}})
		}
	}
	if p.thinks || s.Thinking != "" {
		block(object{"type": "thinking", "thinking": "", "signature": ""}, func() {
			delta("thinking_delta", "thinking")(s.Thinking)
			delta("signature_delta", "signature")(sign(p.digest(), s.Thinking))
		})
	}
	if s.Paused {
		s.Text += pauseMark
	}
	// The block is sent even when empty: the real API can do that, and refuses it on replay.
	block(object{"type": "text", "text": ""}, func() {
		s.text(delta("text_delta", "text"), func() {
			s.event("error", object{"error": object{"type": "overloaded_error", "message": "Overloaded"}})
		})
	})
	stop := "end_turn"
	for _, c := range s.calls("toolu", "") {
		stop = "tool_use"
		block(object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": object{}}, func() {
			s.arguments(c.Input, delta("input_json_delta", "partial_json"))
		})
	}
	switch {
	case s.Truncated:
		stop = "max_tokens"
	case s.Refused:
		stop = "refusal"
	case s.Paused:
		stop = "pause_turn"
	}
	s.event("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": s.outputTokens()}})
	s.event("message_stop", object{})
}
