package slack

import (
	"cmp"
	"strings"

	api "github.com/slack-go/slack"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/internal/lazyre"
)

// Slack escapes every < that a person types, so any left is its own markup.
var (
	markup    = lazyre.New(`<([^<>|]+)(?:\|([^<>]*))?>`)
	unescaper = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

func withoutMention(text, self string) (rest string, named bool) {
	return bot.WithoutMention(text, markup, func(match []string) bool { return match[1] == "@"+self })
}

func opensWithMention(text string) bool {
	return strings.HasPrefix(text, "<@") || strings.HasPrefix(text, "<!")
}

// asTyped undoes Slack's escaping and linking.
func asTyped(text string, self *api.AuthTestResponse) string {
	return unescaper.Replace(markup.ReplaceAllStringFunc(text, func(sequence string) string {
		parts := markup.FindStringSubmatch(sequence)
		target, label := parts[1], parts[2]
		switch target[0] {
		case '@', '#':
			if target[1:] == self.UserID {
				label = self.User
			}
			return target[:1] + cmp.Or(label, target[1:])
		case '!':
			return cmp.Or(label, "@"+strings.TrimPrefix(target[1:], "subteam^"))
		}
		return unlink(target, label)
	}))
}

func unlink(target, label string) string {
	_, bare, _ := strings.Cut(target, "://")
	shortened, _, isShort := strings.Cut(label, "…")
	switch {
	case target == "http://"+label || target == "mailto:"+label || strings.HasPrefix(target, "tel:") && label != "":
		return label // Slack added the scheme
	case label == "" || label == target || label == bare || isShort && strings.Contains(target, shortened):
		return target
	}
	return label + " (" + target + ")"
}
