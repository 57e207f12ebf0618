// Package discord connects Wilco to Discord, as one bot in any number of guilds.
package discord

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/bot/discord/gateway"
)

const defaultAPIURL = "https://discord.com"

// Config is the bot's credentials.
type Config struct {
	Token  string
	APIURL string // scheme and host; empty means Discord's own
}

// Adapter receives from Discord and delivers to it.
type Adapter struct {
	deps     bot.Deps
	sender   *sender
	sight    sight
	receiver *receiver
	gateway  *gateway.Client
}

// New checks the token with Discord.
func New(ctx context.Context, config Config, deps bot.Deps) (*Adapter, error) {
	deps.Log = deps.Log.With("platform", "discord")
	account, err := SignIn(ctx, config, deps.Log)
	if err == nil {
		err = account.CheckInteractions()
	}
	if err != nil {
		return nil, err
	}
	api, app, token := account.directory.rest, account.app, account.token
	s := &sender{directory: account.directory, invite: deps.Invite, store: deps.Store, watched: newCache[bool](10 * time.Minute)}
	s.app, s.self = app.ID, account.self
	if app.Flags&contentFlags == 0 {
		deps.Log.Warn("only mentions and direct messages will work, not replies in threads", "remedy", gateway.ContentRemedy)
	}
	a := &Adapter{deps: deps, sight: newSight(), sender: s, receiver: &receiver{Deps: deps, directory: s.directory, sender: s}}
	a.gateway = &gateway.Client{
		Token: token, App: app.ID, Content: app.Flags&contentFlags != 0, Handler: a.receiver, Store: deps.Store, Log: deps.Log,
		Locate: func(ctx context.Context) (found discordgo.GatewayBotResponse, err error) {
			err = api.get(ctx, "/gateway/bot", &found)
			return found, err
		},
	}
	a.receiver.hasContent = a.gateway.HasContent
	return a, nil
}

// Run receives and delivers until ctx ends. If Discord turns the gateway away
// for good, delivery goes on and Ready gives the remedy.
func (a *Adapter) Run(ctx context.Context) error {
	defer a.sender.web.CloseIdleConnections()
	defer a.receiver.handling.Wait()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() { a.gateway.Run(ctx) })
	running.Go(func() {
		if err := persist(ctx, func() error { return a.register(ctx) }); refused(err) {
			a.deps.Log.Error("Discord refused the "+bot.Slash+" command, so only mentions and direct messages will work", "error", err)
		}
	})
	return (&bot.Deliverer{Deps: a.deps, Platform: a.sender}).Run(ctx)
}

// Ready fails unless this replica hears Discord's gateway, or another holds it.
func (a *Adapter) Ready() error { return a.gateway.Ready() }

// InviteURL adds the bot to a guild, with the permissions that it needs.
func (a *Adapter) InviteURL() string { return inviteURL(a.sender.app) }

type slashCommand struct {
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Options     []slashOption `json:"options"`
}

type slashOption struct {
	Type         discordgo.ApplicationCommandOptionType `json:"type"`
	Name         string                                 `json:"name"`
	Description  string                                 `json:"description"`
	Required     bool                                   `json:"required"`
	Autocomplete bool                                   `json:"autocomplete"`
}

// register adds the slash command if it is missing or has changed, and leaves
// the application's other commands alone.
func (a *Adapter) register(ctx context.Context) error {
	wanted := slashCommand{Name: strings.TrimPrefix(bot.Slash, "/"), Description: "Ask Wilco to do something", Options: []slashOption{{
		Type: discordgo.ApplicationCommandOptionString, Name: "text", Description: "What you want done, or a command such as help",
		Required: true, Autocomplete: true,
	}}}
	path := "/applications/" + a.sender.app + "/commands"
	var known []slashCommand
	if err := a.sender.get(ctx, path, &known); err != nil || slices.ContainsFunc(known, func(c slashCommand) bool {
		return c.Name == wanted.Name && c.Description == wanted.Description && slices.Equal(c.Options, wanted.Options)
	}) {
		return err
	}
	return a.sender.call(ctx, http.MethodPost, path, struct {
		slashCommand
		Contexts []discordgo.InteractionContextType     `json:"contexts"`
		Installs []discordgo.ApplicationIntegrationType `json:"integration_types"`
	}{
		wanted,
		[]discordgo.InteractionContextType{discordgo.InteractionContextGuild, discordgo.InteractionContextBotDM},
		[]discordgo.ApplicationIntegrationType{discordgo.ApplicationIntegrationGuildInstall},
	}, nil)
}
