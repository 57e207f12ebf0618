package template

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/wilco/wilco/internal/lazyre"
)

var placeholder = lazyre.New(`\\?\$(?:ARGUMENTS\[\d+\]|\{@:\d+(?::\d+)?\}|\{\d+(?::-[^}\n]*)?\}|\{[A-Za-z_]\w*\}|@|\d+|[A-Za-z_][\w-]*)`)

// filler gives placeholders their values.
type filler struct {
	Template
	raw   string
	words []string
	first int // the number of the first argument

	usedAll bool
	room    int
	// brokeOut says that the shell would take part of a value for a command.
	brokeOut bool
}

// A value is text where the model reads it, and words where a shell does.
type value struct {
	text  string
	words []string
}

func word(text string) value { return value{text, []string{text}} }

// fill has each placeholder that means something written by write.
func (f *filler) fill(text string, write func(value) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		name, escaped := strings.CutPrefix(match, `\`)
		v, rest, known := f.lookUp(name[1:])
		switch {
		case escaped && (known || unicode.IsDigit(rune(name[1]))):
			return name
		case escaped || !known:
			return match
		case name[1] == '@' || strings.HasPrefix(name, "${@") || strings.TrimSuffix(name, rest) == "$ARGUMENTS" || name == "${ARGUMENTS}":
			f.usedAll = true
		}
		if f.room -= len(v.text); f.room < 0 {
			return ""
		}
		return write(v) + rest
	})
}

// lookUp also gives the end of the name that is not part of it, as in $1-old or $file-old.
func (f *filler) lookUp(name string) (v value, rest string, known bool) {
	inner := strings.TrimSuffix(strings.TrimPrefix(name, "{"), "}")
	number, fallback, hasFallback := strings.Cut(inner, ":-")
	switch n, err := strconv.Atoi(number); {
	case inner == "ARGUMENTS", inner == "@" && f.Command:
		return value{f.raw, f.words}, "", true
	case strings.HasPrefix(inner, "ARGUMENTS["):
		n, _ = strconv.Atoi(strings.Trim(inner[len("ARGUMENTS"):], "[]")) // too large a number is past the end
		v, known = f.at(n)
	case strings.HasPrefix(inner, "@:") && f.Command:
		return f.slice(inner[len("@:"):]), "", true
	case err == nil && (f.Command || inner == name):
		if v, known = f.at(n - f.first); !known && hasFallback {
			return word(fallback), "", true
		}
	case slices.Contains(f.Names, inner):
		v, _ = f.at(slices.Index(f.Names, inner))
		return v, "", true
	case inner != name:
		text, known := f.Variables[inner]
		return word(text), "", known
	case strings.Contains(name, "-"):
		cut := strings.LastIndexByte(name[:min(len(name), 100)], '-')
		if cut > 0 {
			v, rest, known = f.lookUp(name[:cut])
			rest += name[cut:]
		}
	}
	return v, rest, known
}

func (f *filler) at(index int) (value, bool) {
	if index < 0 || index >= len(f.words) {
		return value{}, false
	}
	return word(f.words[index]), true
}

// slice reads FROM or FROM:COUNT, where the first argument is 1.
func (f *filler) slice(bounds string) value {
	from, count, limited := strings.Cut(bounds, ":")
	start, _ := strconv.Atoi(from)
	words := f.words[min(max(start, 1)-1, len(f.words)):]
	if most, _ := strconv.Atoi(count); limited {
		words = words[:min(most, len(words))]
	}
	return value{strings.Join(words, " "), words}
}

func (f *filler) prose(text string) string {
	return f.fill(text, func(v value) string { return v.text })
}

// closers has the quotes that phones and chat clients put in as people type.
var closers = map[rune]rune{'"': '"', '\'': '\'', '“': '”', '‘': '’'}

// Words splits arguments as a shell would, with nothing expanded. A quote that
// is never closed, or an apostrophe within a word, is only a character.
func Words(text string) (words []string) {
	runes := []rune(text)
	var current []rune
	var inWord bool
	unclosed := map[rune]bool{}
	for i := 0; i < len(runes); i++ {
		r, length := runes[i], -1
		apostrophe := r == '\'' && i > 0 && (unicode.IsLetter(runes[i-1]) || unicode.IsDigit(runes[i-1]))
		if closer, isQuote := closers[r]; isQuote && !apostrophe && !unclosed[r] {
			length = slices.Index(runes[i+1:], closer)
			unclosed[r] = length < 0
		}
		switch next := runes[min(i+1, len(runes)-1)]; {
		case length >= 0:
			current, inWord = append(current, runes[i+1:i+1+length]...), true
			i += length + 1
		case r == '\\' && cmp.Or(next == ' ', closers[next] != 0):
			current, inWord = append(current, next), true
			i++
		case !unicode.IsSpace(r):
			current, inWord = append(current, r), true
		case inWord:
			words, current, inWord = append(words, string(current)), nil, false
		}
	}
	if inWord {
		words = append(words, string(current))
	}
	return words
}
