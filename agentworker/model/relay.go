package model

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/tidwall/gjson"
)

// ErrNotAnthropic is Relay's error for a provider with another API.
var ErrNotAnthropic = errors.New("the provider does not speak Anthropic's API")

// Relay sends the Messages requests that another program writes, so that the
// program needs no key and what it uses is counted.
type Relay struct {
	models *Models
	ref    Ref
}

// Relay gives the relay to one model.
func (m *Models) Relay(ref Ref) (*Relay, error) {
	if err := m.Check(ref); err != nil {
		return nil, err
	} else if m.providers[ref.Provider].api.name != "anthropic" {
		return nil, ErrNotAnthropic
	}
	return &Relay{m, ref}, nil
}

func (r *Relay) conversation() *conversation {
	p := r.models.providers[r.ref.Provider]
	return &conversation{models: r.models, provider: p, api: p.api, prefix: Prefix{Model: r.ref}, spec: r.models.Spec(r.ref)}
}

// Turn is what one side says before the other speaks, as the API's content blocks.
type Turn struct {
	Role   Role
	Blocks []gjson.Result
}

// Encode puts messages into the form that the API takes, whichever provider made them.
func (r *Relay) Encode(messages []Message) (turns []Turn) {
	c := r.conversation()
	c.messages = messages
	c.encodeAll()
	for _, m := range gjson.GetBytes(c.raw("]}").buf, "messages").Array() {
		if role := Role(m.Get("role").Str); len(turns) == 0 || turns[len(turns)-1].Role != role {
			turns = append(turns, Turn{Role: role})
		}
		last := &turns[len(turns)-1]
		last.Blocks = append(last.Blocks, m.Get("content").Array()...)
	}
	return turns
}

// Send is Conversation.Send for a streaming request, of whose header only the
// API's version and betas are passed on. It also gives the events as they came.
func (r *Relay) Send(ctx context.Context, header http.Header, body []byte, onText func(string)) (reply Reply, events []byte, err error) {
	c := r.conversation()
	c.relayed, c.hasNative = &relayed{header: header, body: body}, true
	c.messages = []Message{{Text: string(body)}} // to estimate from, if the server counts nothing
	reply, err = c.Send(ctx, onText)
	return reply, c.relayed.events.Bytes(), err
}

// relayed is one request and its answer. Its methods do nothing on nil.
type relayed struct {
	header http.Header
	body   []byte
	events bytes.Buffer
}

func (r *relayed) describe(header http.Header, key string) {
	if r == nil {
		return
	}
	if key != "" { // as the program sends it, with its older version of the API
		header.Set("X-Api-Key", key)
	}
	for _, name := range []string{"Anthropic-Version", "Anthropic-Beta"} {
		if values := r.header.Values(name); values != nil {
			header[name] = values
		}
	}
}

func (r *relayed) record(events io.Reader) io.Reader {
	if r == nil {
		return events
	}
	return io.TeeReader(events, &r.events)
}
