package discord

import (
	"testing"

	"github.com/bwmarrin/discordgo"
)

func TestOverwritesApplyInDiscordsOrder(t *testing.T) {
	const view, history = discordgo.PermissionViewChannel, discordgo.PermissionReadMessageHistory
	type overwrites = []*discordgo.PermissionOverwrite
	guild := &discordgo.Guild{ID: "g", OwnerID: "owner", Roles: []*discordgo.Role{
		{ID: "g", Permissions: toRead}, {ID: "a"}, {ID: "b"}, {ID: "admin", Permissions: discordgo.PermissionAdministrator},
	}}
	for name, c := range map[string]struct {
		user, role string
		overwrites overwrites
		want       bool
	}{
		"open":                {"u", "b", nil, true},
		"closed":              {"u", "b", overwrites{{ID: "g", Deny: view}, {ID: "admin", Allow: view}}, false},
		"no history":          {"u", "b", overwrites{{ID: "g", Deny: history}}, false},
		"role over everyone":  {"u", "b", overwrites{{ID: "a", Allow: view}, {ID: "g", Deny: view}}, true},
		"allow among roles":   {"u", "b", overwrites{{ID: "a", Allow: view}, {ID: "b", Deny: view}}, true},
		"member over role":    {"u", "b", overwrites{{ID: "u", Deny: view}, {ID: "a", Allow: view}}, false},
		"the owner":           {"owner", "b", overwrites{{ID: "owner", Deny: view}}, true},
		"Discord's own admin": {"u", "admin", overwrites{{ID: "u", Deny: view}}, true},
	} {
		if got := mayRead(guild, &discordgo.Channel{PermissionOverwrites: c.overwrites}, c.user, []string{"a", c.role}); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
