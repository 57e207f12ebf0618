package bot

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/clip"
)

// Visible spells out every character that would not be seen, would pass for a
// space or would reorder its neighbours, so that what is read is what runs.
func Visible(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, "⟨0x%02X⟩", text[0])
		case hidden(r):
			fmt.Fprintf(&out, "⟨%U⟩", r)
		default:
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}

func hidden(r rune) bool {
	const blankBraille = '\u2800'
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return !unicode.IsPrint(r) || r == blankBraille ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// visibleLine is Visible for text that must not start a line of its own.
func visibleLine(text string) string {
	return strings.ReplaceAll(Visible(text), "\n", "⟨U+000A⟩")
}

// Clip shortens text to at most limit characters, ending in an ellipsis if it cut.
func Clip(text string, limit int) string { return clip.Fit(text, limit) }

// oneLine folds text into a line of at most limit characters.
func oneLine(text string, limit int) string {
	return Clip(strings.Join(strings.Fields(text), " "), limit)
}

// who names people. The id goes with each name, since anyone can take any name.
func who(people ...wire.Person) string {
	names := make([]string, len(people))
	for i, p := range people {
		names[i] = p.ID
		if p.Name != "" {
			names[i] = visibleLine(Clip(p.Name, 80)) + " (" + p.ID + ")"
		}
	}
	return strings.Join(names, ", ")
}

func duration(d time.Duration) string {
	s := int(max(d, 0).Seconds())
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm %02ds", s/60, s%60)
	}
	return fmt.Sprintf("%dh %02dm", s/3600, s/60%60)
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
