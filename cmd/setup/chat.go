package setup

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/wilco/wilco/bot/discord"
	"github.com/wilco/wilco/bot/slack"
	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/deploy"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/lazyre"
)

// platform is a chat whose tokens work.
type platform struct {
	name     string // as ids start
	identify func(ctx context.Context, id string) (string, error)
	whereID  string
	owner    string // of the app, if that is known
	firstUse string
}

func (w *wizard) askChat(ctx context.Context) error {
	usual := "slack"
	_, hasSlack := w.config.Slack()
	if _, hasDiscord := config.Discord(); hasDiscord && !hasSlack {
		usual = "discord"
	}
	switch choice, err := w.choose(ctx, "Chat", usual, "slack", "discord", "web"); {
	case err != nil || choice == "web":
		return err
	case choice == "slack":
		return w.askSlack(ctx)
	}
	return w.askDiscord(ctx)
}

// manifestLink opens Slack's form for a new app, filled in.
func manifestLink() (string, error) {
	manifest, err := yaml.YAMLToJSON([]byte(deploy.SlackManifest))
	escaped := url.QueryEscape(strings.TrimSpace(string(manifest)))
	return "https://api.slack.com/apps?new_app=1&manifest_json=" + strings.ReplaceAll(escaped, "+", "%20"), err
}

func (w *wizard) askSlack(ctx context.Context) (err error) {
	settings, set := w.config.Slack()
	if !set {
		link, err := manifestLink()
		if err != nil {
			return err
		}
		w.say("\nOpen this link, pick your workspace, and create the app:\n\n" + link)
	}
	w.say("\nUnder OAuth & Permissions, install the app and copy its Bot User OAuth Token (xoxb-…).")
	var account *slack.Account
	bot, err := w.askToken(ctx, "Bot token", "SLACK_BOT_TOKEN", func(token string) (err error) {
		if !strings.HasPrefix(token, "xoxb-") {
			return errors.New("a bot token starts with xoxb-, and is under OAuth & Permissions")
		}
		settings.BotToken = token
		account, err = slack.SignIn(ctx, settings)
		return err
	})
	if err != nil || bot == "" {
		return err
	}
	w.note("That is " + account.String() + ".")
	w.warn(config.CheckSlackScopes(account))

	w.say("\nUnder Basic Information, generate an App-Level Token (xapp-…) with the scope connections:write.")
	app, err := w.askToken(ctx, "App-level token", "SLACK_APP_TOKEN", func(token string) error {
		settings.AppToken = token
		if err := settings.Check(); err != nil {
			return err
		}
		account, err := slack.SignIn(ctx, settings)
		if err != nil {
			return err
		}
		return account.CheckAppToken(ctx)
	})
	values := map[string]string{"SLACK_BOT_TOKEN": bot}
	switch {
	case err != nil:
		return err
	case app != "":
		values["SLACK_APP_TOKEN"] = app
	case settings.SigningSecret == "":
		w.note("Wilco cannot start with only the bot token, so that is not saved.")
		return nil
	}
	w.chat = &platform{name: "slack", identify: account.Identify, whereID: slack.WhereID, firstUse: "In a Slack channel, type /invite @wilco, then: @wilco hello"}
	return w.save(values)
}

// portalValue matches the Application ID, the Public Key and the Client Secret.
var portalValue = lazyre.New(`^([0-9]+|[0-9a-f]{64}|[\w-]{32})$`)

func (w *wizard) askDiscord(ctx context.Context) error {
	w.say("\n1. At https://discord.com/developers/applications, press New Application.\n" +
		"2. Under Installation, set Install Link to None.\n" +
		"3. Under Bot, turn off Public Bot, turn on Message Content Intent, and save.\n" +
		"4. There, press Reset Token and copy the token.")
	settings, _ := config.Discord()
	var account *discord.Account
	token, err := w.askToken(ctx, "Bot token", "DISCORD_BOT_TOKEN", func(token string) (err error) {
		if portalValue.MatchString(token) {
			return errors.New("that looks like the Application ID, Public Key or Client Secret; the token is under Bot, and has two dots in it")
		}
		settings.Token = token
		account, err = discord.SignIn(ctx, settings, slog.New(slog.DiscardHandler))
		return err
	})
	if err != nil || token == "" {
		return err
	}
	w.note("That is " + account.String() + ".")
	if err := w.save(map[string]string{"DISCORD_BOT_TOKEN": token}); err != nil {
		return err
	}
	w.warn(account.CheckInteractions())
	w.warn(account.CheckIntent())
	w.say("\nOpen this link to add the bot to your server:\n\n" + account.InviteURL())
	w.chat = &platform{name: "discord", identify: account.Identify, whereID: discord.WhereID, owner: account.Owner(), firstUse: "In a Discord channel, type: /wilco hello"}
	return nil
}

func (w *wizard) askAdmin(ctx context.Context) error {
	if w.chat == nil {
		return nil
	}
	admins := w.config.People.Admins
	q := question{text: "Admin's id", hint: "Enter skips"}
	if w.config.People.Empty() {
		q.hint = "Enter for a claim code instead"
		if _, err := os.Stat(w.env.StorePath()); err == nil || config.Getenv("REDIS_URL") != "" {
			w.say("If someone has already used /wilco claim, an id here takes their place, and Enter keeps them.")
		}
	} else if slices.ContainsFunc(admins, func(id string) bool { return strings.HasPrefix(id, w.chat.name) }) {
		q.hint = "Enter adds nobody"
	}
	w.say("To find an id, " + w.chat.whereID + ".")
	if w.chat.owner != "" {
		w.note("The application's owner is " + w.chat.owner + ".")
	}
	var id string
	err := w.ask(ctx, q, func(answer string) (err error) {
		if id = ""; answer == "" {
			return nil
		}
		answer, _, _ = strings.Cut(strings.Trim(answer, "<@!>"), "|") // a mention, as chat writes it
		if !strings.Contains(answer, ":") {
			answer = w.chat.name + ":" + answer
		}
		if id, err = gate.ParsePerson(answer); err != nil || gate.IsGroup(id) || !strings.HasPrefix(id, w.chat.name+":") {
			return errors.New("that is not a person's id; " + w.chat.whereID)
		}
		name, err := w.chat.identify(ctx, id)
		if err == nil {
			w.note("That is " + name + ".")
		}
		return err
	})
	if err != nil || id == "" || slices.Contains(admins, id) {
		return err
	}
	return w.saved(config.SetAdmins(w.env, append(slices.Clone(admins), id)))
}
