package discord

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/wilco/wilco/dispatcher/wire"
)

const (
	// sightFor is how long a change of permissions can go unnoticed.
	sightFor = time.Minute
	toRead   = discordgo.PermissionViewChannel | discordgo.PermissionReadMessageHistory
)

// sight finds out who can read a channel. It shares no cache with the directory, whose last longer.
type sight struct {
	channels *cache[*discordgo.Channel]
	guilds   *cache[*discordgo.Guild]
	members  *cache[*discordgo.Member]
	joined   *cache[bool]
}

func newSight() sight {
	return sight{newCache[*discordgo.Channel](sightFor), newCache[*discordgo.Guild](sightFor), newCache[*discordgo.Member](sightFor), newCache[bool](sightFor)}
}

// Sees is Discord's bot.Sees. It takes View Channel and Read Message History,
// and for a private thread also membership of it.
func (a *Adapter) Sees(ctx context.Context, person wire.Person, thread wire.Thread) (name string, sees bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpWithin)
	defer cancel()
	user := strings.TrimPrefix(person.ID, personPrefix)
	channel, err := a.sight.channels.get(thread.Channel, func() (c *discordgo.Channel, err error) {
		if err = a.sender.get(ctx, "/channels/"+thread.Channel, &c); refused(err, unknownChannel, missingAccess) {
			return nil, nil
		}
		return c, err
	})
	if err != nil || channel == nil || channel.GuildID == "" || channel.IsThread() { // which has no overwrites of its own
		return "", false, err
	}
	member, err := a.sight.members.get(channel.GuildID+"/"+user, func() (*discordgo.Member, error) { return a.sender.member(ctx, channel.GuildID, user) })
	if err != nil || member == nil || member.Pending || member.Flags&guestFlag != 0 {
		return "", false, err
	}
	guild, err := a.sight.guilds.get(channel.GuildID, func() (g *discordgo.Guild, err error) {
		err = a.sender.get(ctx, "/guilds/"+channel.GuildID, &g)
		return g, err
	})
	if err != nil || guild == nil || !mayRead(guild, channel, user, member.Roles) {
		return "", false, err
	} else if !thread.Private {
		return channel.Name, true, nil
	}
	sees, err = a.sight.joined.get(thread.ID+"/"+user, func() (bool, error) {
		err := a.sender.get(ctx, "/channels/"+thread.ID+"/thread-members/"+user, new(struct{}))
		if refused(err, unknownMember, unknownChannel, missingAccess) {
			return false, nil
		}
		return err == nil, err
	})
	return channel.Name, sees, err
}

// mayRead applies Discord's order: the roles' permissions, then the channel's
// overwrites for @everyone, for the roles together, and for the member.
func mayRead(guild *discordgo.Guild, channel *discordgo.Channel, user string, roles []string) bool {
	var has int64
	for _, role := range guild.Roles {
		if role.ID == guild.ID || slices.Contains(roles, role.ID) {
			has |= role.Permissions
		}
	}
	if user == guild.OwnerID || has&discordgo.PermissionAdministrator != 0 {
		return true
	}
	for _, ids := range [][]string{{guild.ID}, roles, {user}} {
		var allow, deny int64
		for _, overwrite := range channel.PermissionOverwrites {
			if slices.Contains(ids, overwrite.ID) {
				allow, deny = allow|overwrite.Allow, deny|overwrite.Deny
			}
		}
		has = has&^deny | allow
	}
	return has&toRead == toRead
}
