package discord

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/bwmarrin/discordgo"
	"golang.org/x/sync/errgroup"

	"github.com/wilco/wilco/dispatcher/wire"
)

const (
	personPrefix = "discord:"
	rolePrefix   = "discord-role:"

	guildsPath = "/users/@me/guilds" // the first 200

	guestFlag discordgo.MemberFlags = 1 << 4
	// contentFlags say that the portal's Message Content switch is on.
	contentFlags = 1<<18 | 1<<19
)

// application is the bot's entry in the developer portal.
type application struct {
	ID     string         `json:"id"`
	Flags  int            `json:"flags"`
	Public *bool          `json:"bot_public"`
	Owner  discordgo.User `json:"owner"`
	Team   struct {
		Members []discordgo.TeamMember `json:"members"`
	} `json:"team"`
	InteractionsURL string `json:"interactions_endpoint_url"`
}

// keepers are those who own the application.
func (a application) keepers() []string {
	ids := []string{a.Owner.ID}
	for _, m := range a.Team.Members {
		if m.User != nil && m.MembershipState == discordgo.MembershipStateAccepted {
			ids = append(ids, m.User.ID)
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

type guild struct {
	OwnerID string `json:"owner_id"`
	Roles   []role `json:"roles"`
	home    bool   // its members are the team that discord:* means
}

type role struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Tags struct {
		BotID string `json:"bot_id"`
	} `json:"tags"`
}

type channel struct {
	ID       string                `json:"id"`
	Type     discordgo.ChannelType `json:"type"`
	Name     string                `json:"name"`
	GuildID  string                `json:"guild_id"`
	ParentID string                `json:"parent_id"`
	// LastMessageID is only as fresh as the call that gave it.
	LastMessageID string `json:"last_message_id"`
}

func isThread(kind discordgo.ChannelType) bool { return (&discordgo.Channel{Type: kind}).IsThread() }

// address is the conversation that the channel is. An ordinary channel is none,
// so its address has no ID.
func (c channel) address() wire.Thread {
	thread := wire.Thread{Platform: wire.Discord, Channel: c.ID, Team: c.GuildID}
	switch {
	case c.Type == discordgo.ChannelTypeDM:
		thread.ID, thread.Direct = c.ID, true
	case isThread(c.Type):
		thread.Channel, thread.ID = c.ParentID, c.ID
		thread.Private = c.Type == discordgo.ChannelTypeGuildPrivateThread
	}
	return thread
}

// directory finds out about channels, guilds and people.
type directory struct {
	*rest
	log      *slog.Logger
	channels *cache[channel]
	guilds   *cache[guild]
	people   *cache[wire.Person] // whose messages came without their roles
}

func newDirectory(api *rest, log *slog.Logger) *directory {
	return &directory{
		rest: api, log: log,
		channels: newCache[channel](time.Hour), guilds: newCache[guild](5 * time.Minute), people: newCache[wire.Person](time.Minute),
	}
}

func (d *directory) channel(ctx context.Context, id string) (channel, error) {
	return d.channels.get(id, func() (c channel, err error) {
		err = d.get(ctx, "/channels/"+id, &c)
		return c, err
	})
}

func (d *directory) guild(ctx context.Context, id string) (guild, error) {
	return d.guilds.get(id, func() (g guild, err error) {
		if err = d.get(ctx, "/guilds/"+id, &g); err == nil {
			g.home, err = d.isHome(ctx, id, g.OwnerID)
		}
		if err == nil && !g.home {
			d.log.Warn("discord:* does not cover this server, since a stranger could have added the bot to it", "server", id, "remedy", homeRemedy(id))
		}
		return g, err
	})
}

func homeRemedy(guildID string) string {
	return "if it is yours, turn off Public Bot at https://discord.com/developers/applications, or name its members as " + rolePrefix + guildID
}

// isHome keeps a stranger from gaining rights by adding the bot to a guild of
// their own. A keeper must own the guild or, if only keepers can add the bot, be in it.
func (d *directory) isHome(ctx context.Context, id, owner string) (bool, error) {
	var app application
	if err := d.get(ctx, "/applications/@me", &app); err != nil {
		return false, err
	}
	keepers := app.keepers()
	if owned := slices.Contains(keepers, owner); owned || app.Public == nil || *app.Public {
		return owned, nil
	}
	for _, keeper := range keepers {
		if member, err := d.member(ctx, id, keeper); err != nil || member != nil {
			return member != nil, err
		}
	}
	return false, nil
}

// member returns nil for someone who is not in the guild.
func (d *directory) member(ctx context.Context, guildID, user string) (*discordgo.Member, error) {
	var member *discordgo.Member
	err := persist(ctx, func() error { return d.get(ctx, "/guilds/"+guildID+"/members/"+user, &member) })
	if refused(err, unknownMember, unknownUser) {
		return nil, nil
	}
	return member, err
}

func stranger(user *discordgo.User) wire.Person {
	return wire.Person{ID: personPrefix + user.ID, Name: cmp.Or(user.GlobalName, user.Username), Standing: wire.Outsider}
}

// person describes someone as of an event. member is nil if the event had none.
// For a vote, nothing about them comes from the cache.
func (d *directory) person(ctx context.Context, user *discordgo.User, guildID string, member *discordgo.Member, vote bool) (wire.Person, error) {
	lookUp := func() (wire.Person, error) {
		if guildID == "" {
			return d.inAnyGuild(ctx, user)
		}
		return d.inGuild(ctx, user, guildID, member)
	}
	if vote || member != nil {
		return lookUp()
	}
	return d.people.get(guildID+"/"+user.ID, lookUp)
}

func (d *directory) inGuild(ctx context.Context, user *discordgo.User, guildID string, member *discordgo.Member) (person wire.Person, err error) {
	if person = stranger(user); member == nil {
		if member, err = d.member(ctx, guildID, user.ID); member == nil {
			return person, err
		}
	}
	g, err := d.guild(ctx, guildID)
	if err != nil {
		return person, err
	}
	if person.Name == "" && member.User != nil { // a lookup by id alone
		person = stranger(member.User)
	}
	person.Name = cmp.Or(member.Nick, person.Name)
	for _, id := range member.Roles {
		person.Groups = append(person.Groups, rolePrefix+id)
	}
	silenced := member.CommunicationDisabledUntil != nil && member.CommunicationDisabledUntil.After(time.Now())
	if member.Pending || member.Flags&guestFlag != 0 || silenced {
		person.Standing = wire.Guest
		return person, nil
	}
	if person.Groups = append(person.Groups, rolePrefix+guildID); g.home { // the id of @everyone
		person.Standing = wire.Member
	}
	return person, nil
}

func (d *directory) inAnyGuild(ctx context.Context, user *discordgo.User) (wire.Person, error) {
	person := stranger(user)
	var guilds []struct {
		ID string `json:"id"`
	}
	if err := d.get(ctx, guildsPath, &guilds); err != nil {
		return person, err
	}
	found := make([]wire.Person, len(guilds))
	var lookups errgroup.Group
	lookups.SetLimit(4)
	for i, g := range guilds {
		lookups.Go(func() (err error) {
			if found[i], err = d.inGuild(ctx, user, g.ID, nil); refused(err) {
				return nil // the bot has just left it
			}
			return err
		})
	}
	err := lookups.Wait()
	for _, there := range found {
		person.Name, person.Groups = cmp.Or(person.Name, there.Name), append(person.Groups, there.Groups...)
		if person.Standing != wire.Member && there.Standing != wire.Outsider {
			person.Standing = there.Standing
		}
	}
	return person, err
}
