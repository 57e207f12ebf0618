package model

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strings"
)

// api is one wire format. Its functions write to the conversation's body.
type api struct {
	name, path string
	head       func(*conversation) // everything up to the opening of the message list
	user       func(*conversation, Message)
	assistant  func(*conversation, Message) // one with no usable Native
	newDecoder func(*answer) decoder
}

var apis = map[string]*api{
	"anthropic": {"anthropic", "v1/messages", anthropicHead, anthropicUser, anthropicAssistant, newAnthropicDecoder},
	"responses": {"responses", "responses", responsesHead, responsesUser, responsesAssistant, newResponsesDecoder},
	"chat":      {"chat", "chat/completions", chatHead, chatUser, chatAssistant, newChatDecoder},
}

// nativeStart opens a Native message: a list of this API's entries, under its name.
func (a *api) nativeStart() string { return `{"` + a.name + `":[` }

type conversation struct {
	models   *Models
	provider *provider
	prefix   Prefix
	spec     Spec
	cacheKey string
	api      *api
	blind    bool      // images become notes
	messages []Message // kept to encode again if the server turns out to lack the API or vision
	relayed  *relayed  // nil unless another program wrote the request
	encoding
}

// encoding is a request body without its closing brackets.
type encoding struct {
	writer
	// toolList belongs at toolsAt. It is kept apart because most sessions have the same one.
	toolList []byte
	toolsAt  int
	// Where cache marks go: at the end of the previous request, which is
	// otherwise lost after a turn with many calls, and at the end of this one.
	previousMark, lastMark int
	gallery                gallery
	usedIDs                map[string]bool
	openCalls              []openCall
	hasNative              bool
	textBytes              int64
}

// openCall maps the stored id of a call to the one that was sent.
type openCall struct{ stored, sent string }

// Begin starts a conversation. Requests with the same cacheKey are steered to
// the same cache; the key itself is not sent.
func (m *Models) Begin(prefix Prefix, cacheKey string) (Conversation, error) {
	if err := m.Check(prefix.Model); err != nil {
		return nil, &Error{Public: err.Error()}
	}
	p, spec := m.providers[prefix.Model.Provider], m.Spec(prefix.Model)
	c := &conversation{models: m, provider: p, prefix: prefix, spec: spec, cacheKey: cacheKey, api: p.api, blind: spec.Vision != nil && !*spec.Vision}
	if p.onlyChat.Load() {
		c.api = apis["chat"]
	}
	c.encodeAll()
	return c, nil
}

func (c *conversation) encodeAll() {
	c.encoding = encoding{usedIDs: map[string]bool{}, textBytes: int64(len(c.prefix.System))}
	c.raw(`{"model":`).str(c.prefix.Model.ID).raw(`,"stream":true`)
	c.api.head(c)
	for _, m := range c.messages {
		c.encode(m)
	}
}

// tools writes the tool list, with each tool's fields between before and after.
func (c *conversation) tools(before, schemaField, after string) {
	declared := c.prefix.Declared()
	if len(declared) == 0 {
		return
	}
	list := new(writer).raw(`,"tools":[`)
	for _, t := range declared {
		list.next().raw(before).raw(`"name":`).str(t.Name).raw(`,"description":`).str(t.Description)
		list.raw(",").str(schemaField).raw(":").bytes(objectOr(t.Schema, `{"type":"object","properties":{}}`)).raw(after)
		c.textBytes += int64(len(t.Description))
	}
	c.toolList, c.toolsAt = c.provider.share(list.raw("]").buf), len(c.buf)
}

// share gives the copy of a tool list that the last conversation has, if that is the same.
func (p *provider) share(list []byte) []byte {
	if last := p.lastTools.Load(); last != nil && bytes.Equal(*last, list) {
		return *last
	}
	p.lastTools.Store(&list)
	return list
}

func (c *conversation) Add(m Message) {
	c.messages = append(c.messages, m)
	c.encode(m)
}

func (c *conversation) encode(m Message) {
	c.textBytes += int64(len(m.Text))
	if m.Role == Assistant {
		c.encodeAssistant(m)
		return
	}
	m.Results = slices.Clone(m.Results)
	for i := range m.Results {
		r := &m.Results[i]
		c.textBytes += int64(len(r.Text))
		if j := slices.IndexFunc(c.openCalls, func(o openCall) bool { return o.stored == r.CallID }); j >= 0 {
			r.CallID = c.openCalls[j].sent
			c.openCalls = slices.Delete(c.openCalls, j, j+1)
		}
		r.Text, r.Images = c.gallery.admit(r.Text, r.Images, c.blind)
		if blank(r.Text) {
			r.Text = "(no text)"
		}
	}
	m.Text, m.Images = c.gallery.admit(m.Text, m.Images, c.blind)
	if blank(m.Text) {
		m.Text = ""
		if len(m.Results)+len(m.Images) == 0 {
			m.Text = "(empty message)"
		}
	}
	c.api.user(c, m)
}

func (c *conversation) encodeAssistant(m Message) {
	c.previousMark, c.openCalls = c.lastMark, nil
	if entries, ok := bytes.CutPrefix(canonicalObject(m.Native), []byte(c.api.nativeStart())); ok {
		for _, call := range m.Calls {
			c.usedIDs[call.ID] = true
		}
		c.hasNative = true
		c.next().bytes(bytes.TrimSuffix(entries, []byte("]}")))
		return
	}
	m.Calls = slices.Clone(m.Calls)
	for i, call := range m.Calls {
		id := call.ID
		for n := len(c.usedIDs); c.usedIDs[id] || id != portable(id, maxCallID); n++ {
			id = "call_" + digest(fmt.Sprint(n, " ", call.ID))
		}
		c.usedIDs[id] = true
		c.openCalls = append(c.openCalls, openCall{call.ID, id})
		m.Calls[i] = Call{ID: id, Name: portable(call.Name, maxToolName), Input: objectOr(call.Input, "{}")}
	}
	if blank(m.Text) {
		m.Text = ""
	}
	if m.Text != "" || len(m.Calls) > 0 {
		c.api.assistant(c, m)
	}
}

const cacheMark = `,"cache_control":{"type":"ephemeral"}`

// closeMarkable closes a block that may carry a cache mark.
func (c *conversation) closeMarkable() {
	c.lastMark = len(c.buf)
	c.raw("}")
}

// body gives the request as slices of the history, without copying it.
func (c *conversation) body() (parts net.Buffers) {
	if c.relayed != nil {
		return net.Buffers{c.relayed.body}
	}
	from := c.toolsAt
	parts = append(parts, c.buf[:from], c.toolList)
	for _, at := range []int{c.previousMark, c.lastMark} {
		if at > from {
			parts, from = append(parts, c.buf[from:at], []byte(cacheMark)), at
		}
	}
	return append(parts, c.buf[from:], []byte("]}"))
}

const (
	maxCallID   = 40
	maxToolName = 64
)

// portable gives an id or name that every provider accepts.
func portable(name string, limit int) string {
	name = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	return cmp.Or(name[:min(len(name), limit)], "unnamed")
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// labelled gives a result's text for an API with no field for errors.
func (r Result) labelled() string {
	if r.IsError {
		return "Error: " + r.Text
	}
	return r.Text
}
