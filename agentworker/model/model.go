// Package model talks to language models: one small interface over Anthropic
// Messages, OpenAI Responses and OpenAI-compatible chat servers.
package model

import (
	"context"
	"encoding/json"
	"time"
)

// Ref names a model, written provider/id or provider/id:thinking.
type Ref struct {
	Provider string `json:"provider"`
	ID       string `json:"id"`
	Thinking string `json:"thinking,omitempty"` // empty means the model's default
}

// String gives the reference as people write it.
func (r Ref) String() string {
	if r.Thinking == "" {
		return r.Provider + "/" + r.ID
	}
	return r.Provider + "/" + r.ID + ":" + r.Thinking
}

// Tool describes a tool to the model.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
	// Deferred keeps a rarely used tool out of requests. The model looks it up,
	// and calls it through Carrier or directly.
	Deferred bool `json:"deferred,omitempty"`
}

// Prefix is what stays fixed for a whole conversation, because providers cache
// by it and bind thinking to it.
type Prefix struct {
	Model  Ref    `json:"model"`
	System string `json:"system"`
	Tools  []Tool `json:"tools"`
	// Runtime names the program that writes the requests, unless Wilco does.
	Runtime string `json:"runtime,omitempty"`
}

// Role is who a message is from.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one message in a form that any provider can be given. It is stored.
type Message struct {
	Role    Role     `json:"role"`
	Results []Result `json:"results,omitempty"` // one for each call of the message before
	Text    string   `json:"text,omitempty"`
	Images  []Image  `json:"images,omitempty"`
	Calls   []Call   `json:"calls,omitempty"`
	// Native is an assistant message as the provider sent it, thinking
	// included. Callers clear it when the prefix is no longer the one that it
	// was made under.
	Native json.RawMessage `json:"native,omitempty"`
}

// Call is the model's request to use a tool.
type Call struct {
	ID    string          `json:"id"` // never empty
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"` // always a JSON object
	// Malformed says what was wrong when the model's arguments were not one.
	Malformed string `json:"malformed,omitempty"`
}

// Result answers a call.
type Result struct {
	CallID  string  `json:"call_id"`
	Text    string  `json:"text"`
	Images  []Image `json:"images,omitempty"`
	IsError bool    `json:"is_error,omitempty"`
}

// Image is a picture that passed CheckImage. Its bytes are stored as a blob,
// and callers fill in Data before they add it to a conversation.
type Image struct {
	MediaType string `json:"media_type"`
	Blob      string `json:"blob"`
	Data      []byte `json:"-"`
}

// Usage counts one request's tokens. Input leaves out cached tokens.
type Usage struct {
	Input      int64    `json:"input,omitempty"`
	Output     int64    `json:"output,omitempty"`
	CacheRead  int64    `json:"cache_read,omitempty"`
	CacheWrite int64    `json:"cache_write,omitempty"`
	CostUSD    *float64 `json:"cost_usd,omitempty"` // nil when the price is unknown
}

// Stop is why a reply ended.
type Stop string

// The reasons. Only a reply that stopped for ToolUse holds calls.
const (
	EndTurn   Stop = "end_turn"
	ToolUse   Stop = "tool_use"
	Truncated Stop = "truncated" // it ran out of output tokens
	Paused    Stop = "paused"    // send again, with nothing added, to go on
	Refused   Stop = "refused"
)

// Reply is a whole answer. Its message, even an empty one, is always safe to
// add to the conversation.
type Reply struct {
	Message Message `json:"message"`
	Stop    Stop    `json:"stop"`
	Usage   Usage   `json:"usage"`
}

// Conversation is a prefix and a growing history. It encodes each message
// once, and is not safe for concurrent use.
type Conversation interface {
	// Add appends a message. Two in a row may have the same role.
	Add(Message)
	// Send makes one attempt, streaming text to onText. It does not add the
	// reply. Unless ctx ended, a failure is an *Error. With a failure, the reply
	// holds only the usage so far.
	Send(ctx context.Context, onText func(delta string)) (Reply, error)
}

// Failure is what a caller can do about an error.
type Failure int

// The failures.
const (
	Permanent     Failure = iota // trying again would not help
	Transient                    // try again, after RetryAfter if it is set
	Overflow                     // the history no longer fits
	StaleThinking                // the provider refused replayed Native messages
)

// Error is a failed request.
type Error struct {
	Failure    Failure
	RetryAfter time.Duration
	// Public names the cause and the remedy, and is safe to show in chat.
	Public string
	Cause  error // for the server's log; may be nil
}

func (e *Error) Error() string { return e.Public }

func (e *Error) Unwrap() error { return e.Cause }
