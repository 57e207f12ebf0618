package slack

import (
	"cmp"
	"strconv"
	"strings"

	api "github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/bot/markdown"
	"github.com/wilco/wilco/internal/lazyre"
)

// Text goes out as rich text alone, the one kind of block that Slack never
// interprets: it shows exactly, needs no escaping, and cannot ping. Keeping to
// one kind also spares edits from block_mismatch.

// format counts bytes of JSON, because Slack does not say what its limit of
// about 13,000 counts. The rest is room for pings and buttons.
var format = markdown.Format{Limit: 11_000, Cost: func(block markdown.Block) int {
	const blockJSON, spanJSON, styleJSON = 140, 35, 65
	cost := blockJSON
	for _, span := range block.Spans {
		cost += spanJSON + jsonSize(span.Text) + jsonSize(span.URL)
		if span.Style != 0 || block.Kind == markdown.Heading || block.Kind == markdown.Small {
			cost += styleJSON
		}
	}
	return cost
}}

func jsonSize(text string) int {
	size := len(text)
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t' || r == '"' || r == '\\':
			size++
		case r < ' ' || r == '<' || r == '>' || r == '&' || r == '\u2028' || r == '\u2029':
			size += 5
		}
	}
	return size
}

const (
	maxMenuOptions = 100
	maxLabel       = 75
)

var (
	userID  = lazyre.New(`^slack:([UW][A-Z0-9]+)$`)
	groupID = lazyre.New(`^slack-group:(S[A-Z0-9]+)$`)
)

func blocksOf(message bot.Message) []api.Block {
	var elements []api.RichTextElement
	for i, block := range message.Blocks {
		var next markdown.Block
		if i+1 < len(message.Blocks) {
			next = message.Blocks[i+1]
		}
		elements = appendBlock(elements, block, next)
	}
	if mentions, _ := pings(message.Ping); len(mentions) > 0 {
		elements = append(elements, api.NewRichTextSection(mentions...))
	}
	blocks := []api.Block{api.NewRichTextBlock("", elements...)}
	if menu := message.Menu; menu != nil {
		var options []*api.OptionBlockObject
		for i, option := range menu.Options[:min(len(menu.Options), maxMenuOptions)] {
			options = append(options, api.NewOptionBlockObject(strconv.Itoa(i), label(option), nil))
		}
		if id := bot.EncodePress(menu.Press); menu.Single {
			blocks = append(blocks, api.NewActionBlock("", api.NewOptionsSelectBlockElement(api.OptTypeStatic, label("Choose"), id, options...)))
		} else { // in a message, a menu of several choices can only be a section's accessory
			picker := api.NewOptionsMultiSelectBlockElement(api.MultiOptTypeStatic, label("Choose"), id, options...)
			blocks = append(blocks, api.NewSectionBlock(label("Choose one or more:"), nil, api.NewAccessory(picker)))
		}
	}
	var buttons []api.BlockElement
	for _, button := range message.Buttons {
		id := button.ID()
		buttons = append(buttons, api.NewButtonBlockElement(id, id, label(button.Label)).WithStyle(api.Style(button.Style)))
	}
	if len(buttons) > 0 {
		blocks = append(blocks, api.NewActionBlock("", buttons...))
	}
	return blocks
}

func label(text string) *api.TextBlockObject {
	return api.NewTextBlockObject(api.PlainTextType, bot.Clip(text, maxLabel), false, false)
}

func appendBlock(elements []api.RichTextElement, block, next markdown.Block) []api.RichTextElement {
	spans := spansOf(block)
	border := 0
	if block.Quoted {
		border = 1
	}
	switch {
	case block.Kind == markdown.Code:
		return append(elements, &api.RichTextPreformatted{Type: api.RTEPreformatted, Elements: spans, Border: border})
	case block.Kind == markdown.Bullet || block.Kind == markdown.Numbered:
		list := api.NewRichTextList(api.RTEListBullet, block.Depth, api.NewRichTextSection(spans...))
		if list.Border = border; block.Kind == markdown.Numbered {
			list.Style, list.Offset = api.RTEListOrdered, max(block.Number-1, 0)
		}
		return append(elements, list)
	case block.Quoted:
		return append(elements, &api.RichTextQuote{Type: api.RTEQuote, Elements: spans})
	}
	// Sections follow each other with no gap, so paragraphs bring their own.
	if block.Kind == markdown.Paragraph && len(next.Spans) > 0 && (next.Kind == markdown.Paragraph || next.Kind == markdown.Heading) {
		spans = append(spans, api.NewRichTextSectionTextElement("\n\n", nil))
	}
	return append(elements, api.NewRichTextSection(spans...))
}

func spansOf(block markdown.Block) []api.RichTextSectionElement {
	var spans []api.RichTextSectionElement
	for _, span := range block.Spans {
		style := &api.RichTextSectionTextStyle{
			Bold:   span.Style&markdown.Bold != 0 || block.Kind == markdown.Heading,
			Italic: span.Style&markdown.Italic != 0 || block.Kind == markdown.Small,
			Strike: span.Style&markdown.Strike != 0,
			Code:   span.Style&markdown.Mono != 0,
		}
		if *style == (api.RichTextSectionTextStyle{}) {
			style = nil
		}
		if span.URL != "" {
			spans = append(spans, api.NewRichTextSectionLinkElement(span.URL, span.Text, style))
		} else {
			spans = append(spans, api.NewRichTextSectionTextElement(span.Text, style))
		}
	}
	return spans
}

// pings mentions the Slack people and groups among ids, in both notations.
func pings(ids []string) (elements []api.RichTextSectionElement, text string) {
	space := api.NewRichTextSectionTextElement(" ", nil)
	for _, id := range ids {
		if m := userID.FindStringSubmatch(id); m != nil {
			elements, text = append(elements, api.NewRichTextSectionUserElement(m[1], nil), space), text+"<@"+m[1]+"> "
		} else if m := groupID.FindStringSubmatch(id); m != nil {
			elements, text = append(elements, api.NewRichTextSectionUserGroupElement(m[1]), space), text+"<!subteam^"+m[1]+"> "
		}
	}
	return elements, text
}

// inert keeps Slack from seeing a name or an address in text that it parses.
var inert = strings.NewReplacer("@", "@\u200b", "://", ":\u200b//")

// notification is the start of a message, for where blocks are not shown.
func notification(message bot.Message) string {
	const length = 200
	var words []string
	for _, block := range message.Blocks[:min(len(message.Blocks), 5)] {
		words = append(words, strings.Fields(bot.Clip(block.Text(), length))...)
	}
	_, mentions := pings(message.Ping)
	return mentions + slackutilsx.EscapeMessage(inert.Replace(cmp.Or(bot.Clip(strings.Join(words, " "), length), "…")))
}
