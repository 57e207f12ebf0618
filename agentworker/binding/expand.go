package binding

import (
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/shellword"
)

// Expand replaces ${NAME}, ${NAME:-fallback} and ${user_config.NAME}, in one pass.
// A secret file gives its content. Unset lists the names that have neither a value
// nor a fallback, whose text stays. The result is for a URL, a header or a variable;
// a script finds the values in its environment, and a program's argument takes Word.
func (g *Grant) Expand(text string) (expanded string, unset []string) {
	var out strings.Builder
	unset = g.scan(text, func(s string) { out.WriteString(s) }, func(name string) { out.WriteString(strings.TrimSpace(g.files[name])) })
	return out.String(), unset
}

// Word expands text into one word for the script of a furnished command. A secret file gives its path.
func (g *Grant) Word(text string) (word string, unset []string) {
	var out, literal strings.Builder
	unset = g.scan(text, func(s string) { literal.WriteString(s) }, func(name string) {
		out.WriteString(shellword.Quote(literal.String()) + `"$` + name + `"`)
		literal.Reset()
	})
	return out.String() + shellword.Quote(literal.String()), unset
}

// NamesFile reports whether text uses a secret file, for which Expand and Word differ.
func (g *Grant) NamesFile(text string) (names bool) {
	g.scan(text, func(string) {}, func(string) { names = true })
	return names
}

// Exec is sandbox.Exec with each word expanded.
func (g *Grant) Exec(program string, args ...string) (script string, unset []string) {
	words := []string{"exec", "--"}
	for _, text := range append([]string{program}, args...) {
		word, missing := g.Word(text)
		words, unset = append(words, word), append(unset, missing...)
	}
	return strings.Join(words, " "), unset
}

func (g *Grant) scan(text string, literal, file func(string)) (unset []string) {
	for {
		before, rest, _ := strings.Cut(text, "${")
		inside, after, closed := strings.Cut(rest, "}")
		if !closed {
			literal(text)
			return unset
		}
		literal(before)
		text = after
		name, fallback, hasFallback := strings.Cut(inside, ":-")
		name, isOption := strings.CutPrefix(name, "user_config.")
		if isOption && !g.has(name) && g.has(strings.ToUpper(name)) {
			name = strings.ToUpper(name)
		}
		switch value := g.values[name]; {
		case !IsName(name):
			literal("${" + inside + "}")
		case g.files[name] != "":
			file(name)
		case value == "" && hasFallback:
			literal(fallback)
		case g.has(name):
			literal(value)
		default:
			if literal("${" + inside + "}"); !slices.Contains(unset, name) {
				unset = append(unset, name)
			}
		}
	}
}

func (g *Grant) has(name string) bool {
	_, ok := g.values[name]
	return ok || g.files[name] != ""
}

// IsName reports whether a shell takes name as that of a variable.
func IsName(name string) bool {
	for i, c := range name {
		if c != '_' && (c < 'A' || c > 'Z') && (c < 'a' || c > 'z') && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return name != ""
}
