// Package printable makes others' words safe to show at a terminal.
package printable

import (
	"strconv"
	"strings"
	"unicode"
)

// Line keeps text from moving a terminal's cursor or starting a line.
func Line(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.Quote(text)
	}
	return text
}
