// Package template expands the body of a skill or a command. It runs nothing:
// it says which commands to run and which files to read.
package template

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

// The limits on one expansion.
const (
	MaxBytes    = 2 << 20
	MaxCommands = 50
	MaxFiles    = 50
)

// Template is a body, and what its placeholders mean.
type Template struct {
	Body string
	// Command is false for a skill, which counts from $0 and leaves $@ to its scripts.
	Command   bool
	Names     []string          // of the positional arguments
	Variables map[string]string // such as CLAUDE_SKILL_DIR
}

// Expansion is a body with its arguments in place.
type Expansion struct {
	// Commands come from the body alone, and hold the arguments as plain words.
	Commands []string
	// Files are named after an @, and need not exist.
	Files []string

	texts []string // around the Commands
}

// Text puts each command's output in its place.
func (e Expansion) Text(outputs []string) string {
	var whole strings.Builder
	for i, text := range e.texts {
		if whole.WriteString(text); i < len(outputs) {
			whole.WriteString(outputs[i])
		}
	}
	return whole.String()
}

var (
	embedded = lazyre.New("(?ms)^[ \t]*```![ \t]*\n(.*?)\n[ \t]*```[ \t]*$|(?:^|[ \t])!`([^`]+)`")
	fenced   = lazyre.New("(?ms)^[ \t]*```.*?(?:^[ \t]*```[ \t]*$|\\z)|^[ \t]*~~~.*?(?:^[ \t]*~~~[ \t]*$|\\z)")
	inline   = lazyre.New("`[^`\n]*`")
	zeroth   = lazyre.New(`(?:^|[^\\])\$0(?:$|[^\d.]|\.(?:$|\D))`) // but not a price, such as $0.50
	mention  = lazyre.New(`(?:^|[\s(])@([\pL\pN_./][^\s,;()<>"'*]*)`)
)

// Expand takes the arguments as they were typed.
func (t Template) Expand(arguments string) (e Expansion, err error) {
	f := filler{Template: t, raw: strings.TrimSpace(arguments), words: Words(arguments), room: MaxBytes}
	if t.Command && !zeroth.MatchString(fenced.ReplaceAllString(t.Body, "")) {
		f.first = 1
	}
	at := 0
	for _, match := range embedded.FindAllStringSubmatchIndex(t.Body, MaxCommands+1) {
		start, command := match[0], match[2:4]
		if command[0] < 0 {
			start, command = match[4]-len("!`"), match[4:6]
		}
		e.texts = append(e.texts, f.prose(t.Body[at:start]))
		e.Commands, at = append(e.Commands, f.script(t.Body[command[0]:command[1]])), match[1]
	}
	last := f.prose(t.Body[at:])
	if !f.usedAll && f.raw != "" {
		last += "\n\nARGUMENTS: " + f.raw
	}
	e.texts = append(e.texts, last)
	switch {
	case f.room < 0:
		return Expansion{}, fmt.Errorf("with these arguments it is over %d MiB; put the long text in a file, and name that", MaxBytes>>20)
	case f.brokeOut:
		return Expansion{}, errors.New("its shell would take part of these arguments for a command; put that text in a file, and name that")
	case len(e.Commands) > MaxCommands:
		return Expansion{}, fmt.Errorf("it embeds over %d commands; move them into a script", MaxCommands)
	}
	e.Files, err = mentions(e.Text(nil))
	return e, err
}

// mentions leaves out code, where an @ starts a decorator or a package's scope.
func mentions(text string) (files []string, err error) {
	for _, match := range mention.FindAllStringSubmatch(inline.ReplaceAllString(fenced.ReplaceAllString(text, ""), " "), -1) {
		if name := strings.TrimRight(match[1], ".:!?]"); name != "" && !slices.Contains(files, name) {
			if files = append(files, name); len(files) > MaxFiles {
				return nil, fmt.Errorf("it names over %d files with @; name their folder in words", MaxFiles)
			}
		}
	}
	return files, nil
}
