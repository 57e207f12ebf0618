package discord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"unicode"

	"github.com/bwmarrin/discordgo"

	"github.com/wilco/wilco/bot/discord/gateway"
)

// WhereID says how to find a person's id.
const WhereID = "turn on Developer Mode under Settings, Advanced, then right-click the person and choose Copy User ID"

// permissions are those that the invitation asks for. Without Mention Everyone, a
// card would notify only the roles that anyone may mention, which few are.
var permissions = []struct {
	bit      int64
	name     string
	optional bool
}{
	{discordgo.PermissionViewChannel, "View Channels", false},
	{discordgo.PermissionSendMessages, "Send Messages", false},
	{discordgo.PermissionSendMessagesInThreads, "Send Messages in Threads", false},
	{discordgo.PermissionCreatePublicThreads, "Create Public Threads", false},
	{discordgo.PermissionReadMessageHistory, "Read Message History", false},
	{discordgo.PermissionAttachFiles, "Attach Files", false},
	{discordgo.PermissionAddReactions, "Add Reactions", false},
	{discordgo.PermissionMentionEveryone, "Mention Everyone", true},
}

func inviteURL(app string) string {
	var bits int64
	for _, p := range permissions {
		bits |= p.bit
	}
	return fmt.Sprintf("%s/oauth2/authorize?client_id=%s&scope=bot+applications.commands&permissions=%d", defaultAPIURL, app, bits)
}

// Account is the bot as Discord knows it. Its methods only read, and open no gateway session.
type Account struct {
	directory *directory
	token     string
	app       application
	self      discordgo.User
}

// SignIn checks the token with Discord.
func SignIn(ctx context.Context, config Config, log *slog.Logger) (*Account, error) {
	token := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(config.Token), "Bot "))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return nil, errors.New("DISCORD_BOT_TOKEN does not hold a token; " + gateway.TokenRemedy)
	}
	endpoint, err := url.Parse(strings.TrimRight(cmp.Or(strings.TrimSpace(config.APIURL), defaultAPIURL), "/"))
	if err != nil || endpoint.Host == "" || endpoint.Path != "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("DISCORD_API_URL is not a scheme and host like " + defaultAPIURL + "; correct it or unset it")
	}
	api, err := newRest(token, endpoint)
	if err != nil {
		return nil, err
	}
	a := &Account{directory: newDirectory(api, log), token: token}
	if err = introduce(ctx, api, "/applications/@me", &a.app); err == nil {
		err = introduce(ctx, api, "/users/@me", &a.self)
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

// introduce is a first call. Replicas that start together may meet a rate limit.
func introduce(ctx context.Context, api *rest, path string, into any) error {
	err := patiently(ctx, func() error { return api.get(ctx, path, into) })
	if err == nil || errors.Is(err, errToken) {
		return err
	}
	return fmt.Errorf("cannot check DISCORD_BOT_TOKEN with Discord (%w); check the network, and DISCORD_API_URL if it is set", err)
}

func (a *Account) String() string { return "@" + a.self.Username }

// InviteURL adds the bot to a guild, with the permissions that it needs.
func (a *Account) InviteURL() string { return inviteURL(a.app.ID) }

// Owner is the person who owns the application, or "" if a team does.
func (a *Account) Owner() string {
	if len(a.app.Team.Members) > 0 || a.app.Owner.ID == "" {
		return ""
	}
	return personPrefix + a.app.Owner.ID
}

// CheckInteractions fails if buttons and commands would not come over the gateway.
func (a *Account) CheckInteractions() error {
	if a.app.InteractionsURL == "" {
		return nil
	}
	return errors.New("the Discord application sends buttons and commands to an Interactions Endpoint URL, where Wilco would never see them; " +
		"clear it under General Information at https://discord.com/developers/applications")
}

// CheckIntent fails if the bot cannot read messages that do not mention it.
func (a *Account) CheckIntent() error {
	if a.app.Flags&contentFlags != 0 {
		return nil
	}
	return errors.New("replies in threads cannot be read; " + gateway.ContentRemedy)
}

// Server is a guild that the bot is in.
type Server struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Permissions int64  `json:"permissions,string"`
}

// Lacks names the permissions that the bot's roles do not give it. A channel may still do so.
func (s Server) Lacks() (names []string) {
	for _, p := range permissions {
		if !p.optional && s.Permissions&(p.bit|discordgo.PermissionAdministrator) == 0 {
			names = append(names, p.name)
		}
	}
	return names
}

// Servers lists the first 200.
func (a *Account) Servers(ctx context.Context) (servers []Server, err error) {
	err = introduce(ctx, a.directory.rest, guildsPath, &servers)
	return servers, err
}

// CheckHome fails unless discord:* covers the server.
func (a *Account) CheckHome(ctx context.Context, server Server) error {
	g, err := a.guild(ctx, server)
	if err == nil && !g.home {
		err = errors.New("discord:* does not cover it, since a stranger could have added the bot; " + homeRemedy(server.ID))
	}
	return err
}

func (a *Account) guild(ctx context.Context, server Server) (g guild, err error) {
	err = patiently(ctx, func() error {
		g, err = a.directory.guild(ctx, server.ID)
		return err
	})
	return g, lookupError(err)
}

// Identify says who a "discord:NUMBER" or "discord-role:NUMBER" is, or why it would grant nothing.
func (a *Account) Identify(ctx context.Context, id string) (string, error) {
	if role, ok := strings.CutPrefix(id, rolePrefix); ok {
		return a.identifyRole(ctx, role)
	}
	var user discordgo.User
	switch err := patiently(ctx, func() error { return a.directory.get(ctx, "/users/"+strings.TrimPrefix(id, personPrefix), &user) }); {
	case refused(err):
		return "", errors.New("nobody in Discord has this id; " + WhereID)
	case err != nil:
		return "", lookupError(err)
	case user.Bot:
		return "", errors.New("this is a bot, and Wilco ignores bots; " + WhereID)
	}
	return stranger(&user).Name, nil
}

func (a *Account) identifyRole(ctx context.Context, id string) (string, error) {
	servers, err := a.Servers(ctx)
	if err != nil {
		return "", err
	}
	for _, server := range servers {
		g, err := a.guild(ctx, server)
		if err != nil {
			return "", err
		}
		for _, r := range g.Roles {
			if r.ID == id {
				return "the role " + r.Name + " in " + server.Name, nil
			}
		}
	}
	return "", errors.New("none of the bot's servers has this role; with Developer Mode on, copy its id under Server Settings, Roles")
}

func lookupError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot ask Discord (%w); try again in a minute", err)
}
