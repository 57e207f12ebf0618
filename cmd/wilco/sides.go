package main

import (
	"cmp"
	"context"

	"github.com/wilco/wilco/agentworker/overview"
	"github.com/wilco/wilco/agentworker/usage"
	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/bot/discord"
	"github.com/wilco/wilco/bot/slack"
	"github.com/wilco/wilco/bot/web"
	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

func (s *server) directory() *dispatcher.Directory {
	return &dispatcher.Directory{Configured: s.config.People, Records: s.store}
}

func (s *server) addBot(ctx context.Context) error {
	deps := bot.Deps{Bus: s.bus, Store: s.store, Log: s.log, Allowed: s.directory().Allows, Unpaced: !s.config.PaceChat}
	deps.Calls, _ = s.store.(storage.Quotas) // which only a store with several processes is
	s.sees = map[wire.Platform]bot.Sees{}
	chat, err := web.New(ctx, web.Config{
		TokenFile: tokenFile(s.env), Listen: s.listener.Addr().String(),
		Links: s.config.People.Links, LookUps: s.lookUps, Restored: s.restore.Ended, Plugins: s.library().Handler(),
		PublicURL: s.config.PublicURL, Sees: s.sees, Rights: s.directory().RightsOf,
		Overview: overview.Reader{Store: s.store, Ledger: usage.NewLedger(s.store, s.config.People.Links, s.log)},
	}, deps)
	if err != nil {
		return err
	}
	deps.Invite = chat.Invite
	if err := s.addSlack(ctx, deps); err != nil {
		return err
	}
	if err := s.addDiscord(ctx, deps); err != nil {
		return err
	}
	if err := s.addWebhooks(); err != nil {
		return err
	}

	s.mux.Handle("/", chat)
	s.config.Browser.SignInURL = cmp.Or(s.config.Browser.SignInURL, chat.Origin())
	s.addSchedules(wire.Web, chat.LookUp, chat.Start)
	link, err := chat.SignInLink(ctx)
	if err != nil {
		return err
	}
	s.banner = append(s.banner, "Web chat: "+link)

	code, err := s.directory().NewClaimCode(ctx)
	if code != "" {
		s.banner = append(s.banner, "Nobody in Slack or Discord has rights yet. To become the admin, type there: /wilco claim "+code)
	}
	return err
}

func (s *server) addSlack(ctx context.Context, deps bot.Deps) error {
	settings, set := s.config.Slack()
	if !set {
		return nil
	}
	adapter, err := slack.New(ctx, settings, deps)
	if err != nil {
		return err
	}
	s.sees[wire.Slack] = adapter.Sees
	s.addSchedules(wire.Slack, adapter.LookUp, nil)
	if handler := adapter.Handler(); handler != nil {
		s.mux.Handle("/slack/", handler)
	}
	s.services, s.checks = append(s.services, adapter.Run), append(s.checks, adapter.Ready)
	return nil
}

func (s *server) addDiscord(ctx context.Context, deps bot.Deps) error {
	settings, set := config.Discord()
	if !set {
		return nil
	}
	adapter, err := discord.New(ctx, settings, deps)
	if err != nil {
		return err
	}
	s.services, s.checks = append(s.services, adapter.Run), append(s.checks, adapter.Ready)
	s.sees[wire.Discord] = adapter.Sees
	s.addSchedules(wire.Discord, adapter.LookUp, nil)
	s.banner = append(s.banner, "Add Wilco to a Discord server: "+adapter.InviteURL())
	return nil
}
