package subagent

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/lazyre"
)

var (
	continues = lazyre.New(`(?s)^#(\d+)\s+(\S.*)$`)
	peeks     = lazyre.New(`^<>\s*#?(\d*)$`)
	dismisses = lazyre.New(`^<<((?:[\s,]*#?\d+)*)$`)
	clears    = lazyre.New(`(?i)^<<<\s*(all)?$`)
)

// MayBeShortcut is a quick test that rules out most messages.
func MayBeShortcut(text string) bool { return text != "" && strings.IndexByte("><#", text[0]) >= 0 }

// Shortcut reads a message that names Wilco. Whatever could be ordinary chat,
// such as a quotation with a reply or an issue's number, is no shortcut.
func (t Thread) Shortcut(text string) (c Command, ok bool, err error) {
	text = strings.TrimSpace(text)
	if match := continues.FindStringSubmatch(text); match != nil {
		return Command{Verb: Continue, Runs: match[1:2], Text: match[2]}, t.IsRun(match[1]), nil
	} else if match = peeks.FindStringSubmatch(text); match != nil {
		return Command{Verb: Peek}.of(match[1]), true, nil
	} else if match = dismisses.FindStringSubmatch(text); match != nil {
		return Command{Verb: Dismiss}.of(match[1]), true, nil
	} else if match = clears.FindStringSubmatch(text); match != nil {
		return Command{Verb: Clear}.of(match[1]), true, nil
	}
	rest, visible := strings.CutPrefix(text, ">>")
	if !visible {
		if rest, ok = strings.CutPrefix(text, ">"); !ok || isQuotation(text) {
			return c, false, nil
		}
	}
	brief := tools.Brief{Context: "selected"}
	first, size := utf8.DecodeRuneInString(rest)
	if brief.Agent = t.Symbols[string(first)]; brief.Agent != "" {
		rest = rest[size:]
	} else if rest == "" || first == '>' || !visible && !unicode.IsSpace(first) {
		return c, false, nil
	} else if id, message := clip.FirstWord(rest); message != "" && t.IsRun(strings.TrimPrefix(id, "#")) {
		return Command{Verb: Continue, Runs: []string{id}, Text: message}, true, nil
	}
	c, err = t.run(Command{Verb: Run, Private: !visible}, brief, rest)
	return c, true, err
}

// isQuotation is true of Markdown that quotes something and then goes on.
func isQuotation(text string) bool {
	return slices.ContainsFunc(strings.Split(text, "\n")[1:], func(line string) bool { return strings.TrimSpace(line) != "" })
}
