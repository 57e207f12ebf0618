package discord

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/internal/lazyre"
)

// picked matches what Discord's pickers put in place of typed text, and code,
// where they put nothing.
var picked = lazyre.New("(?s)```.*?```|`[^`]*`|<(@[!&]?|a?:\\w+:)(\\d+)>")

// names is what the ids in a text stand for.
type names struct {
	users []discordgo.User
	roles []role
}

// asTyped spells out mentions and custom emoji.
func asTyped(text string, known names) string {
	return picked.ReplaceAllStringFunc(text, func(sequence string) string {
		parts := picked.FindStringSubmatch(sequence)
		switch kind, id := parts[1], parts[2]; kind {
		case "":
		case "@", "@!":
			if i := slices.IndexFunc(known.users, func(u discordgo.User) bool { return u.ID == id }); i >= 0 {
				return "@" + cmp.Or(known.users[i].Username, id)
			}
		case "@&":
			if i := slices.IndexFunc(known.roles, func(r role) bool { return r.ID == id }); i >= 0 {
				return "@" + known.roles[i].Name
			}
		default:
			return strings.TrimPrefix(kind, "a")
		}
		return sequence
	})
}

// withoutMention takes the ids of the bot and its role.
func withoutMention(text string, own []string) (rest string, named bool) {
	return bot.WithoutMention(text, picked, func(match []string) bool {
		return strings.HasPrefix(match[1], "@") && slices.Contains(own, match[2])
	})
}

var opensWithMention = lazyre.New(`^(<@|@everyone|@here)`).MatchString
