package catalog

import (
	"fmt"

	"github.com/wilco/wilco/internal/printable"
)

// Note says why a file was skipped, or what in it was not used.
type Note struct {
	Path    string `json:"path"`
	Text    string `json:"text"`
	Skipped bool   `json:"skipped,omitempty"`
}

func (n Note) String() string {
	if n.Skipped {
		return printable.Line(n.Path) + " was skipped: " + printable.Line(n.Text)
	}
	return printable.Line(n.Path) + ": " + printable.Line(n.Text)
}

// NoteLines gives a line for each note, up to a number, with skipped files first.
func NoteLines(notes []Note, most int) (lines []string) {
	for _, skipped := range []bool{true, false} {
		for _, note := range notes {
			if note.Skipped == skipped && len(lines) < most {
				lines = append(lines, note.String())
			}
		}
	}
	if more := len(notes) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("There are %d more notes; `wilco catalog` prints them all.", more))
	}
	return lines
}
