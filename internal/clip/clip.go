// Package clip cuts text, and never within a character.
package clip

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "…"

// Chars keeps the first n characters, and adds an ellipsis if there were more.
func Chars(text string, n int) string {
	for i := range text {
		if n--; n < 0 {
			return text[:i] + ellipsis
		}
	}
	return text
}

// Fit is Chars for a hard limit: the ellipsis is one of the n characters.
func Fit(text string, n int) string {
	if utf8.RuneCountInString(text) <= n {
		return text
	}
	return Chars(text, n-1)
}

// Line is Chars after each run of white space has become one space.
func Line(text string, n int) string { return Chars(strings.Join(strings.Fields(text), " "), n) }

// Bytes keeps at most the first n bytes, and adds an ellipsis if there were more.
func Bytes(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return Head(text, n) + ellipsis
}

// Head gives at most the first n bytes.
func Head[T string | []byte](s T, n int) T {
	if len(s) <= n {
		return s
	}
	for i := 1; i < utf8.UTFMax && n > 0 && !utf8.RuneStart(s[n]); i++ {
		n--
	}
	return s[:n]
}

// Tail gives at most the last n bytes.
func Tail[T string | []byte](s T, n int) T {
	if len(s) <= n {
		return s
	}
	s = s[len(s)-n:]
	for i := 1; i < utf8.UTFMax && len(s) > 0 && !utf8.RuneStart(s[0]); i++ {
		s = s[1:]
	}
	return s
}

// FirstWord splits the first word off a text, and trims the rest.
func FirstWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}
