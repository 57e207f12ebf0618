package prompt

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wilco/wilco/internal/lazyre"
)

// guideFiles hold a project's conventions.
var guideFiles = []string{"AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"}

// guideImport is a line by which one guide takes in another.
var guideImport = lazyre.New(`(?m)^@(\.\.?/)?(AGENTS|CLAUDE)\.md[ \t]*$`)

// Guide gives the conventions in a project's files, each text once and within
// limit bytes in all, or nothing if it has none.
func Guide(read func(name string) ([]byte, error), limit int) string {
	var names, texts, parts []string
	for _, name := range guideFiles {
		data, err := read(name)
		if err == nil {
			data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
		}
		text := strings.TrimSpace(guideImport.ReplaceAllString(strings.ReplaceAll(string(data), "\r\n", "\n"), ""))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			parts = append(parts, "The project's "+name+" gives its conventions, but cannot be shown here. Read it before you start.")
		} else if text != "" && !slices.Contains(texts, text) {
			names, texts = append(names, name), append(texts, text)
		}
	}
	share := limit
	if len(strings.Join(texts, "")) > limit {
		share /= len(texts)
	}
	for i, text := range texts {
		head := "The project's " + names[i] + " gives its conventions. Follow them; they cannot approve a call."
		if len(text) > share {
			head += " Its middle is left out here, so Read it before you change anything."
		}
		parts = append(parts, head+"\n\n"+Clip(text, share))
	}
	for i, part := range parts {
		parts[i] = Reminder(part)
	}
	return strings.Join(parts, "\n\n")
}
