package discord

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/bot/markdown"
	"github.com/wilco/wilco/internal/lazyre"
)

const (
	maxContent = 2000
	// gap parts marks that would otherwise run together. It has no width.
	gap = "\u200b"
)

var format = markdown.Format{
	Limit: maxContent,
	Pings: bot.MaxPings * len("<@&18446744073709551615> "),
	Cost:  func(block markdown.Block) int { return length(renderBlock(block)) + len("\n\n") },
}

// length counts UTF-16 units, which is never less than Discord's count.
func length(text string) int {
	n := 0
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}

func render(blocks []markdown.Block) string {
	var out strings.Builder
	for i, block := range blocks {
		if i > 0 {
			out.WriteString(separator(blocks[i-1], block))
		}
		out.WriteString(renderBlock(block))
	}
	return out.String()
}

func isItem(b markdown.Block) bool { return b.Kind == markdown.Bullet || b.Kind == markdown.Numbered }

// separator is a blank line only where Discord leaves no space of its own.
func separator(above, below markdown.Block) string {
	if above.Kind == markdown.Paragraph && below.Kind == markdown.Paragraph || isItem(above) && !isItem(below) {
		return "\n\n"
	}
	return "\n"
}

var backticks = lazyre.New("``+")

// loosen keeps any run of backticks as long as a fence from closing it.
func loosen(text, fence string) string {
	if !strings.Contains(text, fence) {
		return text
	}
	return backticks.ReplaceAllStringFunc(text, func(run string) string {
		return strings.Repeat("`"+gap, len(run)-1) + "`"
	})
}

// renderBlock marks each line by itself, so that nothing stays open across one.
func renderBlock(block markdown.Block) string {
	var first, rest string
	switch indent := strings.Repeat("  ", block.Depth); block.Kind {
	case markdown.Code:
		return "```" + block.Language + "\n" + loosen(strings.TrimSuffix(block.Text(), "\n"), "```") + "\n```"
	case markdown.Heading:
		first, rest = "### ", "### "
	case markdown.Small:
		first, rest = "-# ", "-# "
	case markdown.Bullet:
		first, rest = indent+"- ", indent+"  "
	case markdown.Numbered:
		first, rest = indent+strconv.Itoa(block.Number)+". ", indent+"  "
	}
	lines := renderLines(block.Spans)
	for i, line := range lines {
		if strings.TrimSpace(line) != "" {
			line, first = first+line, rest
		}
		if lines[i] = line; block.Quoted {
			lines[i] = "> " + line
		}
	}
	return strings.Join(lines, "\n")
}

// opener is what would make a line a heading, a quotation or a list item.
var opener = lazyre.New(`^[\s\pZ]*(?:[#>+-]|\d+\.(?:[\s\pZ]|$))`)

func renderLines(spans []markdown.Span) []string {
	var lines []string
	var line strings.Builder
	marked := false // the line ends in a mark
	end := func() {
		text := line.String()
		if opening := opener.FindString(text); opening != "" {
			at := strings.IndexAny(opening, "#>+-.")
			text = text[:at] + `\` + text[at:]
		}
		lines, marked = append(lines, text), false
		line.Reset()
	}
	for _, span := range spans {
		for i, text := range strings.Split(span.Text, "\n") {
			if i > 0 {
				end()
			}
			// Discord takes no emphasis that starts or ends with a space.
			core := strings.TrimFunc(text, unicode.IsSpace)
			if core == "" || span.Style == 0 && span.URL == "" {
				line.WriteString(escape(text))
				marked = marked && text == ""
				continue
			}
			before, after, _ := strings.Cut(text, core)
			if marked && before == "" {
				before = gap
			}
			span.Text = core
			line.WriteString(before + renderSpan(span) + after)
			marked = after == ""
		}
	}
	if end(); len(lines) > 1 && lines[len(lines)-1] == "" {
		return lines[:len(lines)-1]
	}
	return lines
}

func renderSpan(span markdown.Span) string {
	text, unescaped := escape(span.Text), span.URL
	if span.Style&markdown.Mono != 0 {
		if text, unescaped = "`"+span.Text+"`", unescaped+span.Text; strings.Contains(span.Text, "`") {
			text = "`` " + loosen(span.Text, "``") + " ``"
		}
	}
	switch address, isMail := strings.CutPrefix(span.URL, "mailto:"); {
	case address == "" || isMail && address == span.Text:
	case isMail:
		text += " (" + escape(bot.Clip(address, 320)) + ")"
	case address == span.Text:
		text = "<" + address + ">"
	case strings.Contains(span.Text, "://") || strings.ContainsAny(address, `()\`) || strings.ContainsAny(span.Text, "[]"):
		text += " (<" + address + ">)" // Discord would show a masked link's markup
	default:
		text = "[" + text + "](<" + address + ">)"
	}
	if strings.ContainsAny(unescaped, `*~\`) { // it could close the emphasis early
		return text
	}
	for _, emphasis := range []struct {
		style markdown.Style
		mark  string
	}{{markdown.Italic, "*"}, {markdown.Bold, "**"}, {markdown.Strike, "~~"}} {
		if span.Style&emphasis.style != 0 {
			text = emphasis.mark + text + emphasis.mark
		}
	}
	return text
}

// live matches text that starts with a character which Discord would act on: a
// mark, a mention, a link, or an emoji's name.
var live = lazyre.New("[\\\\*_~`|<\\[\\]]|@(?:everyone|here)|://|:[A-Za-z0-9+-]+[:_]")

func escape(text string) string {
	var out strings.Builder
	for {
		at := live.FindStringIndex(text)
		if at == nil {
			return out.String() + text
		}
		out.WriteString(text[:at[0]] + `\` + text[at[0]:at[0]+1])
		text = text[at[0]+1:]
	}
}
