package bot

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wilco/wilco/bot/markdown"
	"github.com/wilco/wilco/dispatcher/wire"
)

const (
	// maxInline is the most characters of an answer or a card that stay out of a file.
	maxInline = 20_000
	// MaxPings is the most people and groups that one message notifies.
	MaxPings = 20
)

// Message is one part of a view, small enough for the platform. It has Blocks
// or a File.
type Message struct {
	// Tag is the same for every attempt to send this part, and for no other.
	// It is 24 hexadecimal digits.
	Tag     string
	Blocks  []markdown.Block
	Buttons []Button
	Menu    *Menu
	Ping    []string // may name people on other platforms
	File    *Upload
	Invites bool // a whisper that Invite.Complete adds a link to
}

// Upload is a file on its way out. It is never empty.
type Upload struct {
	Name string
	Size int64
	Open func(ctx context.Context) (io.ReadCloser, error)
}

var literalKinds = map[BlockKind]markdown.Kind{
	Heading: markdown.Heading, Plain: markdown.Paragraph, Small: markdown.Small, Code: markdown.Code,
}

func flatten(blocks []Block) []markdown.Block {
	var flat []markdown.Block
	for _, block := range blocks {
		if block.Kind != Markdown {
			literal := markdown.Literal(literalKinds[block.Kind], block.Text)
			literal.Language = block.Language
			flat = append(flat, literal)
		} else if parsed := markdown.Parse(block.Text); len(parsed) > 0 {
			flat = append(flat, parsed...)
		} else { // nothing but markup, such as "#"
			flat = append(flat, markdown.Literal(markdown.Paragraph, block.Text))
		}
	}
	return flat
}

// Asked is the one message that shows a thread what a slash command said.
func Asked(request wire.Request, format markdown.Format) Message {
	return layoutPost(wire.Post{Open: &request}, format, nil)[0]
}

// Layout splits a view's text into messages. Buttons and pings go on the last,
// so that everything can be read before anyone acts.
func Layout(view View, format markdown.Format) []Message {
	if len(view.Ping) > 0 {
		format.Limit -= format.Pings
	}
	return messagesOf(view, format.Split(flatten(view.Blocks)))
}

// layoutOne keeps what fits in one message, and shows that it cut.
func layoutOne(view View, format markdown.Format) []Message {
	more := markdown.Literal(markdown.Small, "…")
	format.Limit -= format.Cost(more)
	parts := format.Split(flatten(view.Blocks))
	if len(parts) > 1 {
		parts[0] = append(slices.Clip(parts[0]), more)
	}
	return messagesOf(view, parts[:1])
}

// layoutEditable is Layout for a view whose last block changes. The other
// blocks are split the same way whatever that one says.
func layoutEditable(view View, format markdown.Format) []Message {
	format.Limit -= format.Pings // whether or not this version has any
	last := len(view.Blocks) - 1
	parts := format.Split(flatten(view.Blocks[:last]))
	reserved := markdown.Format{Limit: format.Limit / 3, Cost: format.Cost}
	if len(parts) == 0 || format.Size(parts[len(parts)-1])+reserved.Limit > format.Limit {
		parts = append(parts, nil)
	}
	end := len(parts) - 1
	parts[end] = slices.Concat(parts[end], reserved.Split(flatten(view.Blocks[last:]))[0])
	return messagesOf(view, parts)
}

func messagesOf(view View, parts [][]markdown.Block) []Message {
	messages := make([]Message, len(parts))
	for i, blocks := range parts {
		messages[i].Blocks = blocks
	}
	if len(messages) > 0 {
		last := &messages[len(messages)-1]
		last.Buttons, last.Menu, last.Ping = view.Buttons, view.Menu, view.Ping[:min(len(view.Ping), MaxPings)]
	}
	return messages
}

// blobOpener is Bus.OpenBlob.
type blobOpener func(ctx context.Context, name string) (io.ReadCloser, error)

// layoutPost gives the messages of a post. It depends on nothing else, so that
// whoever resumes a half-sent post counts the same parts.
func layoutPost(post wire.Post, format markdown.Format, openBlob blobOpener) []Message {
	view := ViewOf(post)
	var file *Upload
	switch f := view.File; {
	case post.Card != nil:
		card, files := withBodiesFiled(*post.Card)
		return append(files, layoutEditable(ViewOf(wire.Post{Card: &card}), format)...)
	case post.Question != nil:
		return layoutEditable(view, format)
	case post.Progress != nil || post.Plan != nil || post.Workflow != nil || post.Open != nil: // one message is all they get
		return layoutOne(view, format)
	case post.Answer != nil && utf8.RuneCountInString(post.Answer.Markdown) > maxInline:
		text := post.Answer.Markdown
		view = View{}
		view.add(Plain, fmt.Sprintf("The answer has %d characters, so it comes as a file.", utf8.RuneCountInString(text)))
		file = textFile("answer.md", text)
	case f == nil:
	case f.Blob == "" || f.Size == 0:
		view.say(strings.TrimSpace("There is nothing to send of "+visibleLine(f.Name)+". "+f.Refused), true)
	default:
		file = &Upload{Name: f.Name, Size: f.Size, Open: func(ctx context.Context) (io.ReadCloser, error) {
			return openBlob(ctx, f.Blob)
		}}
	}
	messages := Layout(view, format)
	if post.Private != nil && post.Private.Invite && len(messages) > 0 {
		messages[len(messages)-1].Invites = true
	}
	if file != nil {
		messages = append(messages, Message{File: file})
	}
	return messages
}

func textFile(name, text string) *Upload {
	return &Upload{Name: name, Size: int64(len(text)), Open: func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(text)), nil
	}}
}

// withBodiesFiled moves the long bodies of a card that is past maxInline to
// files, where it would otherwise take up to hundreds of messages.
func withBodiesFiled(card wire.Card) (_ wire.Card, files []Message) {
	total := 0
	for _, call := range card.Calls {
		total += utf8.RuneCountInString(call.Body)
	}
	card.Calls = slices.Clone(card.Calls)
	for i, call := range card.Calls {
		length := utf8.RuneCountInString(call.Body)
		if total <= maxInline || length <= maxInline/len(card.Calls) {
			continue
		}
		name := fmt.Sprintf("call-%d.txt", i+1)
		if call.Language == "diff" {
			name = fmt.Sprintf("call-%d.diff", i+1)
		}
		files = append(files, Message{File: textFile(name, Visible(call.Body))})
		card.Calls[i].Body = ""
		card.Calls[i].Title = fmt.Sprintf("%s — its %d characters are in %s. Read that before approving.", cmp.Or(call.Title, call.Tool), length, name)
	}
	return card, files
}

// Undone tells a person why their request went nowhere, and gives back its text.
func Undone(reason string, request wire.Request) View {
	var v View
	v.say(reason, true)
	if request.Text != "" {
		v.add(Small, "You wrote:")
		v.code(request.Text, "")
	}
	return v
}
