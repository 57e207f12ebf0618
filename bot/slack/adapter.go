// Package slack connects Wilco to one Slack workspace over Socket Mode, HTTP or both.
package slack

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wilco/wilco/bot"
)

const (
	callTimeout   = 15 * time.Second
	uploadTimeout = 5 * time.Minute
)

// Config is the app's credentials, and what the configuration needs looked up.
type Config struct {
	BotToken      string
	AppToken      string   // turns Socket Mode on
	SigningSecret string   // turns Handler on
	APIURL        string   // empty means Slack's own
	Groups        []string // the "slack-group:S01" ids that the configuration names
}

// Adapter receives from Slack and delivers to it.
type Adapter struct {
	deps     bot.Deps
	receiver *receiver
	sender   *sender
	channels channels
	sockets  *sockets // nil without an app token

	signingSecret string
}

// New checks the tokens with Slack.
func New(ctx context.Context, config Config, deps bot.Deps) (*Adapter, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	account, err := SignIn(ctx, config)
	if err != nil {
		return nil, err
	}
	client, self := account.client, account.self
	deps.Log = deps.Log.With("platform", "slack")
	a := &Adapter{deps: deps, channels: newChannels(client), signingSecret: strings.TrimSpace(config.SigningSecret)}
	a.sender = &sender{invite: deps.Invite, client: client, web: account.web, endpoint: account.endpoint, token: account.token, self: self}
	a.sender.reactions = newCache(a.sender.react)
	a.receiver = &receiver{self: self, sender: a.sender, deps: deps, log: deps.Log, people: newPeople(client, self, config.Groups, deps.Log)}
	if strings.TrimSpace(config.AppToken) != "" {
		firstURL, err := account.socketURL(ctx)
		if tokenRefused(err) { // anything else the sockets will retry
			return nil, err
		}
		a.sockets = &sockets{client: client, receiver: a.receiver, log: deps.Log, patience: deadAfter, firstURL: firstURL}
	}
	a.receiver.life, a.receiver.abort = context.WithCancel(context.WithoutCancel(ctx))
	return a, nil
}

// Run receives and delivers until ctx ends.
func (a *Adapter) Run(ctx context.Context) error {
	defer a.sender.web.CloseIdleConnections()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return (&bot.Deliverer{Deps: a.deps, Platform: a.sender}).Run(ctx) })
	if a.sockets != nil {
		group.Go(func() error { a.sockets.run(ctx); return nil })
	}
	<-ctx.Done()
	a.receiver.close()
	return group.Wait()
}

// Ready fails in Socket Mode unless Slack was heard on some socket a moment ago.
func (a *Adapter) Ready() error {
	if a.sockets == nil {
		return nil
	}
	return a.sockets.ready()
}
