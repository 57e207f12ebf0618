package fakemodel

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"image"
	_ "image/gif" // the formats that the APIs take
	_ "image/jpeg"
	_ "image/png"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	_ "golang.org/x/image/webp" // as above
)

// Request is a request in the same form whichever API carried it.
type Request struct {
	API, Model, System string
	Tools              []string  // names
	Messages           []Message // neighbours with the same role are joined
	Header             http.Header
	Body               []byte
}

// Message is one turn.
type Message struct {
	Role    string // user or assistant
	Text    string // its blocks, joined by newlines
	Images  []Image
	Calls   []Call
	Results []Result
}

// Image is a decoded attachment.
type Image struct {
	MediaType string
	Data      []byte
}

// Call is a use of a tool. In a Reply, an empty ID is filled in and an empty
// Input stands for no arguments.
type Call struct {
	ID, Name string
	Input    string // JSON
}

// Result answers a call. Only the Anthropic API has IsError, and on the chat
// API a result's images arrive in the Message.
type Result struct {
	CallID, Text string
	Images       []Image
	IsError      bool
}

// Last is the newest message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Results lists every tool result, oldest first.
func (r Request) Results() (all []Result) {
	for _, m := range r.Messages {
		all = append(all, m.Results...)
	}
	return all
}

// Text is the text of all messages and results, in order.
func (r Request) Text() string {
	var all []string
	for _, m := range r.Messages {
		for _, result := range m.Results {
			all = append(all, result.Text)
		}
		all = append(all, m.Text)
	}
	return strings.Join(all, "\n")
}

// prompt is a request being read and checked.
type prompt struct {
	Request
	refused *refusal // the first fault found

	thinks, wantsUsage    bool
	marks, images, widest int
	size                  int
	hash                  hash.Hash
	points                []point // after each message
	unanswered            []string
}

type point struct {
	digest string
	tokens int
}

func newPrompt(api string, body []byte) *prompt {
	return &prompt{Request: Request{API: api, Body: body}, hash: sha256.New()}
}

func (p *prompt) refuseIf(fault bool, format string, args ...any) {
	if fault && p.refused == nil {
		p.refused = invalid(format, args...)
	}
}

func (p *prompt) tokens() int { return p.size/4 + 1 }

// digest identifies everything read so far, apart from cache marks.
func (p *prompt) digest() string { return hex.EncodeToString(p.hash.Sum(nil)[:12]) }

func (p *prompt) absorb(texts ...string) {
	for _, text := range texts {
		fmt.Fprintf(p.hash, "%d:%s", len(text), text)
		p.size += len(text)
	}
}

func (p *prompt) read(parse func(*prompt, gjson.Result), o Options) *refusal {
	if !utf8.Valid(p.Body) || !gjson.ValidBytes(p.Body) {
		return invalid("the request body is not valid JSON")
	}
	body := gjson.ParseBytes(p.Body)
	p.Model = body.Get("model").Str
	if p.Model == "" || o.Models != nil && !slices.Contains(o.Models, p.Model) {
		return &refusal{http.StatusNotFound, "model_not_found", "model: " + p.Model}
	}
	p.absorb(p.Model)
	p.refuseIf(!body.Get("stream").Bool(), "this server only streams")
	for _, name := range []string{"temperature", "top_p", "top_k"} {
		p.refuseIf(body.Get(name).Exists(), "%s is not supported with this model", name)
	}
	parse(p, body)
	p.requireAnswers()
	p.refuseIf(len(p.Messages) == 0, "at least one message is required")
	p.refuseIf(p.marks > 4, "A maximum of 4 blocks with cache_control may be provided. Found %d.", p.marks)
	p.refuseIf(o.NoVision && p.images > 0, "this model does not support image input")
	p.refuseIf(p.images > 100, "too many images: %d > 100", p.images)
	p.refuseIf(p.images > 20 && p.widest > 2000, "image dimensions exceed 2000 pixels in a many-image request")
	if o.ContextTokens == 0 {
		o.ContextTokens = 1_000_000
	}
	switch {
	case p.refused != nil || p.tokens() <= o.ContextTokens:
		return p.refused
	case p.API == Anthropic:
		return invalid("prompt is too long: %d tokens > %d maximum", p.tokens(), o.ContextTokens)
	}
	return &refusal{http.StatusBadRequest, "context_length_exceeded", "Your input exceeds the context window of this model."}
}

// only refuses an object with a field that is not among the names.
func (p *prompt) only(v gjson.Result, names string) {
	allowed := strings.Fields(names)
	v.ForEach(func(key, _ gjson.Result) bool {
		p.refuseIf(!slices.Contains(allowed, key.Str), "%s: Extra inputs are not permitted", key.Str)
		return true
	})
}

func (p *prompt) countMark(v gjson.Result) {
	if v.Get("cache_control").Exists() {
		p.marks++
	}
}

var identifier = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func (p *prompt) addTool(tool gjson.Result, schemaField string) {
	name, schema := tool.Get("name").Str, tool.Get(schemaField)
	p.refuseIf(!identifier.MatchString(name) || len(name) > 128, "tools: invalid name %q", name)
	p.refuseIf(slices.Contains(p.Tools, name), "tools: Tool names must be unique")
	p.refuseIf(schema.Get("type").Str != "object", "tools: the schema of %s must have type object", name)
	p.countMark(tool)
	p.Tools = append(p.Tools, name)
	p.absorb(name, tool.Get("description").Str, schema.Raw)
}

func (p *prompt) image(mediaType, encoded string) Image {
	data, err := base64.StdEncoding.DecodeString(encoded)
	p.refuseIf(err != nil, "image: invalid base64 data")
	p.refuseIf(len(encoded) > 10_000_000, "image exceeds 10 MB maximum")
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	p.refuseIf(err != nil || mediaType != "image/"+format, "Could not process image")
	p.images++
	p.widest = max(p.widest, config.Width, config.Height)
	p.refuseIf(p.widest > 8000, "image dimensions exceed 8000 pixels")
	p.hash.Write(data)
	return Image{mediaType, data}
}

func (p *prompt) imageURL(url string) Image {
	mediaType, encoded, _ := strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
	return p.image(mediaType, encoded)
}

func (p *prompt) requireAnswers() {
	p.refuseIf(len(p.unanswered) > 0, "tool calls were found without results immediately after: %v", p.unanswered)
}

// add appends a message, checking that calls and results pair up.
func (p *prompt) add(m Message) {
	p.refuseIf(m.Role != "user" && m.Role != "assistant", "unexpected role %q", m.Role)
	p.absorb(m.Role, m.Text)
	for _, r := range m.Results {
		i := slices.Index(p.unanswered, r.CallID)
		p.refuseIf(i < 0, "a tool result has no call in the previous message: %s", r.CallID)
		if i >= 0 {
			p.unanswered = slices.Delete(p.unanswered, i, i+1)
		}
		p.absorb(r.CallID, r.Text)
	}
	continues := len(p.Messages) > 0 && p.Last().Role == m.Role
	// The OpenAI APIs spread one turn's results, and Responses its calls too, over several entries.
	spread := p.API != Anthropic && len(m.Results) > 0 || p.API == Responses && continues && m.Role == "assistant"
	if !spread {
		p.requireAnswers()
	}
	for _, c := range m.Calls {
		p.refuseIf(c.ID == "" || c.Name == "", "a tool call needs an id and a name")
		p.unanswered = append(p.unanswered, c.ID)
		p.absorb(c.ID, c.Name, c.Input)
	}
	p.points = append(p.points, point{p.digest(), p.tokens()})
	if !continues {
		p.Messages = append(p.Messages, m)
		return
	}
	last := &p.Messages[len(p.Messages)-1]
	last.addText(m.Text)
	last.Images = append(last.Images, m.Images...)
	last.Calls = append(last.Calls, m.Calls...)
	last.Results = append(last.Results, m.Results...)
}

func (m *Message) addText(text string) {
	if m.Text != "" && text != "" {
		m.Text += "\n"
	}
	m.Text += text
}

// sign ties a thought to what it was made under.
func sign(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return base64.StdEncoding.EncodeToString(sum[:])
}
