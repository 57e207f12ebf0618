package markdown

import (
	"strconv"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"

	"github.com/wilco/wilco/internal/lazyre"
)

var (
	parser   = goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser()
	language = lazyre.New(`^[A-Za-z0-9+#_-]{1,20}$`)
)

// Parse reads GitHub-flavoured Markdown. HTML stays visible text, and an image
// becomes a link to it.
func Parse(source string) []Block {
	source = strings.ReplaceAll(strings.ToValidUTF8(source, "\uFFFD"), "\r\n", "\n")
	if TooCostly(source) {
		return []Block{Literal(Paragraph, source)}
	}
	w := walker{source: []byte(source)}
	w.children(parser.Parse(text.NewReader(w.source)), place{})
	return w.blocks
}

// place is where in the document a block sits.
type place struct {
	quoted bool
	lists  int
}

type walker struct {
	source []byte
	blocks []Block
}

func (w *walker) add(block Block, at place) {
	if len(block.Spans) > 0 {
		block.Quoted = at.quoted
		w.blocks = append(w.blocks, block)
	}
}

func (w *walker) children(parent ast.Node, at place) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		w.block(node, at)
	}
}

func (w *walker) block(node ast.Node, at place) {
	switch n := node.(type) {
	case *ast.Paragraph, *ast.TextBlock:
		w.add(Block{Spans: w.spans(n)}, at)
	case *ast.Heading:
		w.add(Block{Kind: Heading, Spans: w.spans(n)}, at)
	case *ast.ThematicBreak:
		w.add(Literal(Paragraph, "───"), at)
	case *ast.Blockquote:
		at.quoted = true
		w.children(n, at)
	case *ast.List:
		w.list(n, at)
	case *east.Table:
		w.add(Literal(Code, w.table(n)), at)
	case *ast.FencedCodeBlock:
		block := Block{Kind: Code, Spans: w.lines(n, "")}
		if n.Info != nil {
			// Anything more than a language, such as a file's name, is worth reading.
			if info := string(n.Info.Segment.Value(w.source)); language.MatchString(info) && block.Spans != nil {
				block.Language = info
			} else if info != "" {
				w.add(Literal(Small, info), at)
			}
		}
		w.add(block, at)
	case *ast.CodeBlock:
		w.add(Block{Kind: Code, Spans: w.lines(n, "")}, at)
	case *ast.HTMLBlock:
		closure := ""
		if n.HasClosure() {
			closure = string(n.ClosureLine.Value(w.source))
		}
		w.add(Block{Spans: w.lines(n, closure)}, at)
	default: // a link's definition, which may be the only mention of its address
		w.add(Block{Kind: Small, Spans: w.lines(n, "")}, at)
	}
}

// lines is a block's source, with a tail.
func (w *walker) lines(node ast.Node, tail string) []Span {
	body := strings.TrimSuffix(string(node.Lines().Value(w.source))+tail, "\n")
	if body == "" {
		return nil
	}
	return []Span{{Text: body}}
}

func (w *walker) list(list *ast.List, at place) {
	item := Block{Kind: Bullet, Depth: min(at.lists, MaxDepth)}
	if list.IsOrdered() {
		item.Kind, item.Number = Numbered, list.Start
	}
	at.lists++
	for node := list.FirstChild(); node != nil; node = node.NextSibling() {
		rest := node.FirstChild()
		item.Spans = nil
		if rest != nil && (rest.Kind() == ast.KindParagraph || rest.Kind() == ast.KindTextBlock) {
			item.Spans, rest = w.spans(rest), rest.NextSibling()
		}
		switch {
		case item.Spans != nil:
			w.add(item, at)
		case list.IsOrdered(): // the answer "42." is a list of one empty item
			w.add(Literal(Paragraph, strconv.Itoa(item.Number)+string(list.Marker)), at)
		default:
			w.add(Literal(Paragraph, string(list.Marker)), at)
		}
		for ; rest != nil; rest = rest.NextSibling() {
			w.block(rest, at)
		}
		if list.IsOrdered() {
			item.Number++
		}
	}
}
