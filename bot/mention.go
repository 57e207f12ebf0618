package bot

import (
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

// WithoutMention drops the mention of Wilco that opens the text or, failing
// that, the one that closes it. own picks those from the matches of a
// platform's markup, which it is given with their groups.
func WithoutMention(text string, markup *lazyre.Regexp, own func(match []string) bool) (rest string, named bool) {
	text = strings.TrimSpace(text)
	for _, at := range markup.FindAllStringIndex(text, -1) {
		if !own(markup.FindStringSubmatch(text[at[0]:at[1]])) {
			continue
		}
		switch named = true; {
		case at[0] == 0:
			return strings.TrimSpace(strings.TrimLeft(text[at[1]:], ":,")), true
		case at[1] == len(text):
			return strings.TrimSpace(text[:at[0]]), true
		}
	}
	return text, named
}
