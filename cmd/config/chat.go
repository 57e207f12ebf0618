package config

import (
	"github.com/goccy/go-yaml"

	"github.com/wilco/wilco/bot/discord"
	"github.com/wilco/wilco/bot/slack"
	"github.com/wilco/wilco/deploy"
)

// Slack gives the adapter's settings, and whether any credential is set.
func (c *Config) Slack() (settings slack.Config, set bool) {
	settings = slack.Config{
		BotToken:      Getenv("SLACK_BOT_TOKEN"),
		AppToken:      Getenv("SLACK_APP_TOKEN"),
		SigningSecret: Getenv("SLACK_SIGNING_SECRET"),
		APIURL:        Getenv("SLACK_API_URL"),
		Groups:        c.Named("slack-group:"),
	}
	return settings, settings.BotToken+settings.AppToken+settings.SigningSecret != ""
}

// Discord gives the adapter's settings, and whether its token is set.
func Discord() (settings discord.Config, set bool) {
	settings = discord.Config{Token: Getenv("DISCORD_BOT_TOKEN"), APIURL: Getenv("DISCORD_API_URL")}
	return settings, settings.Token != ""
}

// CheckSlackScopes compares an app with the manifest.
func CheckSlackScopes(account *slack.Account) error {
	var manifest struct {
		OAuth struct{ Scopes struct{ Bot []string } } `yaml:"oauth_config"`
	}
	if err := yaml.Unmarshal([]byte(deploy.SlackManifest), &manifest); err != nil {
		return err
	}
	return account.CheckScopes(manifest.OAuth.Scopes.Bot)
}
