// Package catalog finds and reads the files that extend Wilco, in Claude Code's
// and pi's formats. It runs nothing.
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wilco/wilco/internal/lazyre"
)

const (
	maxFrontmatter = 64 << 10
	// maxStructure bounds what the YAML parser is given, as its time grows with
	// the square of the number of nested or sibling nodes.
	maxStructure = 500
)

// ErrNoFrontmatter marks plain Markdown, such as a README. Its Document still has a Body.
var ErrNoFrontmatter = errors.New("it does not start with frontmatter between two --- lines")

var errUnended = errors.New("its frontmatter never ends; add a --- line after the last key")

// Document is a Markdown file with frontmatter.
type Document struct {
	Body   string
	front  string
	fields map[string]Field
}

// Field is one value of the frontmatter. The zero Field is an absent or empty one.
type Field struct {
	Text   string
	Items  []string // not nil if it was written as a list
	Nested bool     // it holds keys of its own
	// Repeated says that the key came again with another value. This is the first.
	Repeated bool

	node ast.Node // nil if it is not valid YAML
}

func (f Field) given() bool { return f.Text != "" || f.Items != nil || f.Nested || f.Repeated }

// Field gives the first of the keys that has a value, whatever their case,
// dashes and underscores.
func (d Document) Field(keys ...string) Field {
	for _, key := range keys {
		if f := d.fields[fold(key)]; f.given() {
			return f
		}
	}
	return Field{}
}

// verbatim gives a value that is meant as text, even if YAML takes it for a list, as it does [file].
func (d Document) verbatim(key string) string {
	field := d.Field(key)
	if field.Items != nil || field.Nested {
		for line := range strings.SplitSeq(d.front, "\n") {
			if m := keyLine.FindStringSubmatch(line); m != nil && fold(m[1]) == fold(key) {
				return cmp.Or(strings.TrimSpace(m[2]), field.Text)
			}
		}
	}
	return field.Text
}

// Keys lists the keys in order, in lower case and without dashes or underscores.
func (d Document) Keys() []string { return slices.Sorted(maps.Keys(d.fields)) }

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

var (
	// lookalikes are what word processors and other keyboards put into frontmatter.
	lookalikes = strings.NewReplacer("\u00a0", " ", "\u200b", "")

	opening = lazyre.New(`\A\s*---+[ \t]*\n`)
	closing = lazyre.New(`(?m)^---+[ \t]*$`)
	keyLine = lazyre.New(`^["']?([A-Za-z][\w-]*)["']?[ \t]*[:：=](.*)$`)
)

// decodeText reads a file in UTF-8, or as its byte order mark says.
func decodeText(raw []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	text := strings.ToValidUTF8(string(decoded), "\ufffd")
	if err != nil || strings.ContainsRune(text, 0) {
		return "", errors.New("it is not text in UTF-8; save it in that encoding")
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), nil
}

// Parse reads a Markdown file. Published frontmatter is often not valid YAML;
// it is then read a key at a time.
func Parse(raw []byte) (Document, error) {
	text, err := decodeText(raw)
	if err != nil {
		return Document{}, err
	}
	start := opening.FindStringIndex(text)
	if start == nil {
		return Document{Body: strings.TrimSpace(text)}, ErrNoFrontmatter
	}
	text = text[start[1]:]
	end := closing.FindStringIndex(text)
	switch {
	case end == nil:
		return Document{Body: strings.TrimSpace(text)}, errUnended
	case end[0] > maxFrontmatter:
		return Document{}, fmt.Errorf("its frontmatter is over %d KiB; move the long text below it", maxFrontmatter>>10)
	}
	d := Document{Body: strings.TrimSpace(text[end[1]:]), front: lookalikes.Replace(text[:end[0]])}
	if d.fields = readYAML(d.front); d.fields == nil {
		d.fields = readByKey(d.front)
	}
	return d, nil
}

// readYAML gives nil unless the text is a valid mapping.
func readYAML(text string) (fields map[string]Field) {
	if strings.Count(text, "[")+strings.Count(text, "{")+strings.Count(text, "- ")+strings.Count(text, ":")+strings.Count(text, "? ") > maxStructure {
		return nil
	}
	file, err := parser.ParseBytes([]byte(text), 0)
	if err != nil || len(file.Docs) != 1 {
		return nil
	}
	mapping, ok := file.Docs[0].Body.(*ast.MappingNode)
	if !ok {
		return nil
	}
	fields, anchors := map[string]Field{}, map[string]Field{}
	for _, pair := range mapping.Values {
		field, ok := fieldOf(pair.Value, anchors)
		key := pair.Key.GetToken().Value
		if !ok || strings.ContainsAny(key, ":\n") { // a line such as "tools:Read" ran into the next key
			return nil
		}
		field.node = pair.Value
		put(fields, key, field)
	}
	return fields
}

func put(fields map[string]Field, key string, field Field) {
	if first, ok := fields[fold(key)]; ok {
		first.Repeated = first.Repeated || first.Text != field.Text || first.Nested != field.Nested
		field = first
	}
	fields[fold(key)] = field
}

// fieldOf keeps scalars as they were written, so that "off" and "1.10" stay so.
func fieldOf(node ast.Node, anchors map[string]Field) (field Field, ok bool) {
	switch node := node.(type) {
	case *ast.NullNode, nil:
		return field, true
	case *ast.AnchorNode:
		field, ok = fieldOf(node.Value, anchors)
		anchors[node.Name.GetToken().Value] = field
		return field, ok
	case *ast.AliasNode:
		field, ok = anchors[node.Value.GetToken().Value]
		return field, ok
	case *ast.TagNode:
		return field, false // more likely text that starts with "!"
	case *ast.LiteralNode:
		return Field{Text: strings.TrimSpace(node.Value.Value)}, true
	case *ast.SequenceNode:
		field.Items = []string{}
		size := 0
		for _, value := range node.Values {
			item, ok := fieldOf(value, anchors)
			if size += len(item.Text); !ok || size > maxFrontmatter {
				return field, false
			}
			field.Items, field.Nested = append(field.Items, item.Text), field.Nested || item.Nested
		}
		field.Text = strings.Join(field.Items, ", ")
		return field, true
	case ast.ScalarNode:
		return Field{Text: strings.TrimSpace(node.GetToken().Value)}, true
	}
	return Field{Nested: true}, true
}

// readByKey reads each key's lines by themselves, so that one broken value
// costs the others nothing.
func readByKey(text string) map[string]Field {
	fields := map[string]Field{}
	var key string
	var lines []string
	flush := func() {
		if key != "" {
			put(fields, key, readValue(lines))
		}
	}
	for line := range strings.SplitSeq(text, "\n") {
		m := keyLine.FindStringSubmatch(line)
		// A key that is indented by mistake still counts, unless it is below one that opens a block.
		if m == nil && (key == "" || !opensBlock.MatchString(lines[0])) {
			if stray := keyLine.FindStringSubmatch(strings.TrimSpace(line)); stray != nil && (key == "" || strayKeys[fold(stray[1])]) {
				m = stray
			}
		}
		if m != nil {
			flush()
			key, lines = m[1], []string{strings.TrimSpace(m[2])}
		} else if key != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	flush()
	return fields
}

var (
	opensBlock = lazyre.New(`^([|>][+-]?)?$`)
	strayKeys  = map[string]bool{"name": true, "description": true, "tools": true, "allowedtools": true, "disallowedtools": true, "permissionmode": true, "model": true}
)

func readValue(lines []string) Field {
	if fields := readYAML("key: " + strings.Join(lines, "\n") + "\n"); len(fields) == 1 {
		return fields["key"]
	}
	var parts []string
	isList := lines[0] == ""
	for i, line := range lines {
		if line = strings.TrimSpace(line); line != "" && (i > 0 || !opensBlock.MatchString(line)) {
			parts, isList = append(parts, line), isList && (line[0] == '-' || strings.HasPrefix(line, "* "))
		}
	}
	if !isList {
		return Field{Text: unquote(strings.Join(parts, "\n"))}
	}
	for i, part := range parts {
		parts[i] = unquote(strings.TrimSpace(part[1:]))
	}
	return Field{Text: strings.Join(parts, ", "), Items: parts}
}

func unquote(text string) string {
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : n-1]
	}
	return text
}

// Bool reads the spellings of true and false. An absent field gives the fallback.
func (f Field) Bool(fallback bool) (value, ok bool) {
	switch cmp.Or(strings.ToLower(f.Text), fmt.Sprint(fallback)) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return fallback, false
}

// Words splits a list, or text, at the commas and spaces outside parentheses.
// It is nil only for an absent field.
func (f Field) Words() []string {
	if f.Text == "" && f.Items == nil {
		return nil
	}
	words, depth := []string{}, 0
	var word strings.Builder
	flush := func() {
		if word.Len() > 0 {
			words = append(words, word.String())
		}
		word.Reset()
	}
	inComment := false // which is left in a value that is not valid YAML
	for _, r := range cmp.Or(strings.Join(f.Items, "\n"), f.Text) {
		switch inComment = inComment && r != '\n' || r == '#' && word.Len() == 0; {
		case inComment:
			continue
		case depth == 0 && strings.ContainsRune(",;，、[]\"'`“”‘’ \t\n", r):
			flush()
			continue
		case r == '(' && depth == 0 && word.Len() == 0 && len(words) > 0: // as in "Bash (git *)"
			word.WriteString(words[len(words)-1])
			words = words[:len(words)-1]
			depth++
		case r == '(':
			depth++
		case r == ')' && depth > 0:
			depth--
		}
		word.WriteRune(r)
	}
	flush()
	return words
}
