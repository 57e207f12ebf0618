package github

import (
	"cmp"
	"html"
	"slices"
	"strings"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/lazyre"
)

const (
	creditStart = "Requested through Wilco by "
	creditEntry = "(?:`[^`\n]+`|@[\\w-]+)"
	maxEffects  = 20
)

var (
	credited   = lazyre.New(creditEntry)
	creditLine = lazyre.New(`^` + creditStart + creditEntry + `(?:, ` + creditEntry + `)*\.(?:\s+|$)`)
	// notOfAName takes in all that a mention or a reference, such as GH-1, is made
	// with. A code span is not enough, as a description may become a commit message.
	notOfAName = lazyre.New(`[^\pL\pM\pN.'-]+|-+\d+`)

	mention = lazyre.New(`(?:^|[^A-Za-z0-9])(@[A-Za-z0-9][\w-]*(?:/[\w-]+)?)`)
	closing = lazyre.New(`(?i)(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[^\pL\pN#]*((?:[\w.-]+/[\w.-]+)?#\d+|gh-\d+|https?://[^\s)>]+/(?:issues|pull)/\d+)`)
	// disguises are what Markdown takes out of a text.
	disguises = lazyre.New(`(?s)<!--.*?-->|</?[A-Za-z][^<>@]*>|[\\*~]`)
)

// withCredit starts a description with the requesters, where nothing in it can
// hide them. It keeps those whom the old one credits, and the old text if there is no new.
func withCredit(old, text string, requesters []wire.Person, logins map[string]string) string {
	line := creditLine.FindString(old)
	entries := credited.FindAllString(line, -1)
	for _, person := range requesters {
		entry := "`" + plainName(person.Name) + "`"
		if login := logins[person.ID]; login != "" {
			entry = "@" + login
		}
		if !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return strings.TrimSpace(creditStart + strings.Join(entries, ", ") + ".\n\n" + cmp.Or(text, old[len(line):]))
}

func plainName(name string) string {
	runes := []rune(strings.Join(strings.Fields(notOfAName.ReplaceAllString(name, " ")), " "))
	return cmp.Or(strings.TrimSpace(string(runes[:min(len(runes), 80)])), "someone")
}

// effectsOf says whom a text would notify and what it would close, or else
// nothing. It would rather find too much.
func effectsOf(text string) string {
	text += "\n\x00" + html.UnescapeString(disguises.ReplaceAllString(text, ""))
	list := func(lead string, pattern *lazyre.Regexp) string {
		var found []string
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
		slices.Sort(found)
		if found = slices.Compact(found); len(found) == 0 {
			return ""
		} else if len(found) > maxEffects {
			found = append(found[:maxEffects], "and more")
		}
		return lead + strings.Join(found, ", ") + ". "
	}
	return strings.TrimSpace(list("It may notify ", mention) + list("Merging it may close ", closing))
}
