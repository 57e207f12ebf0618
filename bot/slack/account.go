package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	api "github.com/slack-go/slack"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/dispatcher/wire"
)

// Account is the app as Slack knows it. Its methods only read, and take no
// events from a running server.
type Account struct {
	client   *api.Client
	web      *http.Client
	endpoint *url.URL
	token    string
	self     *api.AuthTestResponse
}

// SignIn checks the bot token with Slack.
func SignIn(ctx context.Context, config Config) (*Account, error) {
	endpoint, err := url.Parse(strings.TrimRight(cmp.Or(strings.TrimSpace(config.APIURL), api.APIURL), "/") + "/")
	if err != nil || endpoint.Host == "" {
		return nil, fmt.Errorf("SLACK_API_URL is not an address like %s; correct it or unset it", api.APIURL)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 32 // the default of 2 costs busy threads a handshake a call
	a := &Account{web: &http.Client{Transport: transport}, endpoint: endpoint, token: strings.TrimSpace(config.BotToken)}
	a.client = api.New(a.token, api.OptionAppLevelToken(strings.TrimSpace(config.AppToken)), api.OptionAPIURL(endpoint.String()), api.OptionHTTPClient(a.web))

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if a.self, err = a.client.AuthTestContext(ctx); err != nil {
		return nil, tokenError(err, "SLACK_BOT_TOKEN", whereBotToken)
	}
	return a, nil
}

func (a *Account) String() string { return "@" + a.self.User + " in " + a.self.Team }

// CheckAppToken asks for a socket's address, and does not connect to it.
func (a *Account) CheckAppToken(ctx context.Context) error {
	_, err := a.socketURL(ctx)
	return err
}

func (a *Account) socketURL(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, address, err := a.client.StartSocketModeContext(ctx)
	if err != nil {
		return "", tokenError(err, "SLACK_APP_TOKEN", whereAppToken)
	}
	return address, nil
}

// CheckScopes names those of the wanted scopes that the bot token lacks.
func (a *Account) CheckScopes(wanted []string) error {
	granted := strings.Split(strings.ReplaceAll(a.self.Header.Get("X-OAuth-Scopes"), " ", ""), ",")
	missing := slices.DeleteFunc(slices.Clone(wanted), func(scope string) bool { return slices.Contains(granted, scope) })
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("the app lacks %s; add what is missing under OAuth & Permissions at https://api.slack.com/apps, and reinstall the app", strings.Join(missing, ", "))
}

// Identify says who a "slack:U…" or "slack-group:S…" is, or why it would grant nothing.
func (a *Account) Identify(ctx context.Context, id string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if group, ok := strings.CutPrefix(id, "slack-group:"); ok {
		members, err := a.client.GetUserGroupMembersContext(ctx, group)
		if err != nil {
			return "", lookupError(err)
		}
		return fmt.Sprintf("a group of %d", len(members)), nil
	}
	user, err := a.client.GetUserInfoContext(ctx, strings.TrimPrefix(id, "slack:"))
	switch {
	case err != nil:
		return "", lookupError(err)
	case user.IsBot:
		return "", errors.New("this is a bot, and Wilco ignores bots; " + WhereID)
	case user.Deleted:
		return "", errors.New("this account is deactivated; name someone else")
	case (&people{self: a.self}).standing(user) != wire.Member:
		return nameOf(user) + ", a guest or from another organisation", nil
	}
	return nameOf(user), nil
}

// WhereID says how to find a person's id.
const WhereID = "open the person's profile in Slack, press the three dots, and choose Copy member ID"

func lookupError(err error) error {
	err = classify(err)
	if no, ok := errors.AsType[*bot.Refusal](err); ok {
		return errors.New(cmp.Or(no.Remedy, "Slack knows nobody with this id; "+WhereID))
	}
	return fmt.Errorf("cannot ask Slack (%w); try again in a minute", err)
}

const (
	whereBotToken = "copy the Bot User OAuth Token (xoxb-…) from OAuth & Permissions at https://api.slack.com/apps"
	whereAppToken = "make an app-level token (xapp-…) with the scope connections:write under Basic Information at https://api.slack.com/apps"
)

// Check says what is wrong with the credentials, without asking Slack.
func (c Config) Check() error {
	botToken, appToken, secret := strings.TrimSpace(c.BotToken), strings.TrimSpace(c.AppToken), strings.TrimSpace(c.SigningSecret)
	switch {
	case strings.HasPrefix(botToken, "xapp-") && strings.HasPrefix(appToken, "xoxb-"):
		return errors.New("SLACK_BOT_TOKEN and SLACK_APP_TOKEN are swapped: the bot token starts with xoxb- and the app token with xapp-")
	case botToken == "":
		return errors.New("SLACK_BOT_TOKEN is not set; " + whereBotToken)
	case !strings.HasPrefix(botToken, "xoxb-"):
		return errors.New("SLACK_BOT_TOKEN is not a bot token; " + whereBotToken)
	case appToken == "" && secret == "":
		return errors.New("SLACK_APP_TOKEN is not set, and Socket Mode needs it; " + whereAppToken + ". To receive over HTTP instead, set SLACK_SIGNING_SECRET")
	case appToken != "" && !strings.HasPrefix(appToken, "xapp-"):
		return errors.New("SLACK_APP_TOKEN is not an app-level token; " + whereAppToken)
	}
	return nil
}

func tokenError(err error, name, remedy string) error {
	if tokenRefused(err) {
		return fmt.Errorf("%s was refused by Slack (%w); %s", name, err, remedy)
	}
	return fmt.Errorf("cannot check %s with Slack (%w); check the network, and SLACK_API_URL if it is set", name, err)
}
