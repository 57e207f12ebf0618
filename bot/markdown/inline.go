package markdown

import (
	"html"
	"strings"

	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"

	"github.com/wilco/wilco/internal/lazyre"
)

var (
	linkable = lazyre.New(`^(?i:https?://[a-z0-9]|mailto:[a-z0-9])[^\s\pC\pZ<>|]*$`)
	escaped  = lazyre.New(`\\[[:punct:]]|&#?[0-9A-Za-z]{1,32};`)
)

// unescape resolves backslashes and entities in one pass, so that neither
// makes the other.
func unescape(raw []byte) string {
	return escaped.ReplaceAllStringFunc(string(raw), func(match string) string {
		if match[0] == '\\' {
			return match[1:]
		}
		// The html package also takes a known prefix of an unknown name: "&notes;".
		if plain := html.UnescapeString(match); plain == ";" || !strings.HasSuffix(plain, ";") {
			return plain
		}
		return match
	})
}

// inliner gathers the spans of one block, joining neighbours that look alike.
type inliner struct {
	source []byte
	spans  []Span
	look   Span // of the text being gathered
	text   strings.Builder
}

func (w *walker) spans(block ast.Node) []Span {
	in := inliner{source: w.source}
	in.children(block, Span{})
	in.flush()
	return in.spans
}

func (in *inliner) write(text string, look Span) {
	if look != in.look {
		in.flush()
		in.look = look
	}
	in.text.WriteString(text)
}

func (in *inliner) flush() {
	if in.text.Len() > 0 {
		in.spans = append(in.spans, Span{Text: in.text.String(), Style: in.look.Style, URL: in.look.URL})
		in.text.Reset()
	}
}

func (in *inliner) children(parent ast.Node, look Span) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		in.inline(node, look)
	}
}

func (in *inliner) inline(node ast.Node, look Span) {
	switch n := node.(type) {
	case *ast.Text:
		if raw := n.Segment.Value(in.source); n.IsRaw() {
			in.write(strings.ReplaceAll(string(raw), "\n", " "), look)
		} else {
			in.write(unescape(raw), look)
		}
		if n.SoftLineBreak() || n.HardLineBreak() { // in chat, a new line is meant
			in.write("\n", look)
		}
	case *ast.RawHTML:
		in.write(string(n.Segments.Value(in.source)), look)
	case *east.TaskCheckBox:
		if n.IsChecked {
			in.write("☑ ", look)
		} else {
			in.write("☐ ", look)
		}
	case *ast.AutoLink:
		url := string(n.URL(in.source))
		if n.AutoLinkType == ast.AutoLinkEmail && !strings.HasPrefix(url, "mailto:") {
			url = "mailto:" + url
		}
		if isLink(url) {
			look.URL = url
		}
		in.write(string(n.Label(in.source)), look)
	case *ast.Link:
		in.link(n, unescape(n.Destination), unescape(n.Title), look)
	case *ast.Image:
		in.link(n, unescape(n.Destination), unescape(n.Title), look)
	default:
		look.Style |= styleOf(n)
		in.children(n, look)
	}
}

func styleOf(node ast.Node) Style {
	switch n := node.(type) {
	case *ast.CodeSpan:
		return Mono
	case *east.Strikethrough:
		return Strike
	case *ast.Emphasis:
		if n.Level > 1 {
			return Bold
		}
		return Italic
	}
	return 0
}

func isLink(url string) bool { return len(url) <= MaxURL && linkable.MatchString(url) }

// link writes a label that leads to url, or that is followed by it when it is
// no place to send a reader, as a file's path is not.
func (in *inliner) link(node ast.Node, url, title string, look Span) {
	label, aside := look, title
	if isLink(url) && look.URL == "" {
		label.URL = url
	} else {
		aside = strings.TrimSpace(url + " " + title)
	}
	if in.children(node, label); !node.HasChildren() && label.URL == url {
		in.write(url, label)
	}
	if aside != "" {
		in.write(" ("+aside+")", look)
	}
}
