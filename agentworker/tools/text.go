package tools

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"github.com/wilco/wilco/internal/clip"
)

const (
	maxTitleBytes = 160
	sniffBytes    = 8000 // how far git looks for a NUL too
	byteOrderMark = "\ufeff"
)

func validText(s string) string { return strings.ToValidUTF8(s, "\ufffd") }

func isBinary(data []byte) bool {
	return bytes.IndexByte(data[:min(len(data), sniffBytes)], 0) >= 0
}

// oneLine makes any text short, with nothing invisible in it.
func oneLine(s string) string {
	short := clip.Bytes(strings.TrimSpace(s), maxTitleBytes)
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n':
			return '⏎'
		case !unicode.IsPrint(r):
			return ' '
		}
		return r
	}, short)
}

// withNote puts a note on a line of its own after text.
func withNote(text, note string) string {
	if text == "" || note == "" || strings.HasSuffix(text, "\n") {
		return text + note
	}
	return text + "\n" + note
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// trimEnding removes a line's LF or CRLF.
func trimEnding(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}
