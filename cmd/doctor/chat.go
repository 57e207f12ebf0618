package doctor

import (
	"context"
	"log/slog"
	"strings"

	"github.com/wilco/wilco/bot/discord"
	"github.com/wilco/wilco/bot/slack"
	"github.com/wilco/wilco/cmd/config"
)

func (e *exam) slack(ctx context.Context) {
	settings, set := e.config.Slack()
	if !set {
		e.absent("slack")
		return
	} else if !e.check("slack tokens", settings.Check(), "") {
		return
	}
	account, err := slack.SignIn(ctx, settings)
	if !e.check("slack bot token", err, "") {
		return
	}
	e.add(passed, "slack bot token", account.String())
	e.check("slack scopes", config.CheckSlackScopes(account), "all that the manifest asks for")
	if settings.AppToken != "" {
		e.check("slack app token", account.CheckAppToken(ctx), "Socket Mode can connect")
	}
	if settings.SigningSecret != "" {
		e.add(unused, "slack secret", "only Slack can check it: verify the address under Event Subscriptions")
	}
	e.people(ctx, "slack", account.Identify)
}

func (e *exam) discord(ctx context.Context) {
	settings, set := config.Discord()
	if !set {
		e.absent("discord")
		return
	}
	account, err := discord.SignIn(ctx, settings, slog.New(slog.DiscardHandler))
	if !e.check("discord token", err, "") {
		return
	}
	e.add(passed, "discord token", account.String())
	e.check("discord intent", account.CheckIntent(), "Message Content is on")
	e.check("discord buttons", account.CheckInteractions(), "they come over the gateway")
	servers, err := account.Servers(ctx)
	if e.check("discord server", err, "") && len(servers) == 0 {
		e.add(failed, "discord server", "the bot is in none; add it at "+account.InviteURL())
	}
	for _, server := range servers {
		if lacks := server.Lacks(); len(lacks) > 0 {
			e.add(warning, "discord server", server.Name+": the bot's roles lack "+list(lacks)+"; allow that in its channels, or add it again at "+account.InviteURL())
		} else if err := account.CheckHome(ctx, server); err != nil {
			e.add(warning, "discord server", server.Name+": "+err.Error())
		} else {
			e.add(passed, "discord server", server.Name+", with every permission")
		}
	}
	e.people(ctx, "discord", account.Identify)
}

func (e *exam) absent(platform string) {
	if len(e.config.Named(platform)) > 0 {
		e.add(warning, platform, "the configuration names people there, but it has no token; run wilco init")
	} else {
		e.add(unused, platform, "not set up; wilco init does that")
	}
}

// people looks up everyone whom the configuration names on a platform.
func (e *exam) people(ctx context.Context, platform string, identify func(context.Context, string) (string, error)) {
	named := e.config.Named(platform)
	if len(named) == 0 && !e.config.People.Empty() {
		e.add(failed, platform+" people", "nobody there has any rights; add someone with wilco init, or under people: in wilco.yaml")
	}
	for _, id := range named {
		if strings.HasSuffix(id, "*") {
			continue
		}
		if name, err := identify(ctx, id); err != nil {
			e.add(failed, platform+" people", id+": "+err.Error())
		} else {
			e.add(passed, platform+" people", id+" is "+name)
		}
	}
}
