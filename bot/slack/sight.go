package slack

import (
	"context"
	"errors"
	"slices"
	"strings"

	api "github.com/slack-go/slack"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/dispatcher/wire"
)

// channels finds out who can read a channel.
type channels struct {
	infos   *cache[*api.Channel]
	members *cache[[]string]
}

func newChannels(client *api.Client) channels {
	return channels{
		infos: newCache(func(ctx context.Context, id string) (*api.Channel, error) {
			return client.GetConversationInfoContext(ctx, &api.GetConversationInfoInput{ChannelID: id})
		}),
		members: newCache(func(ctx context.Context, id string) (all []string, _ error) {
			for cursor := ""; ; {
				page, next, err := client.GetUsersInConversationContext(ctx, &api.GetUsersInConversationParameters{ChannelID: id, Cursor: cursor, Limit: 1000})
				if all, cursor = append(all, page...), next; err != nil || next == "" {
					return all, err
				}
			}
		}),
	}
}

// Sees is the workspace's bot.Sees. A full member of this workspace sees its
// public channels. Anyone sees those that they are in.
func (a *Adapter) Sees(ctx context.Context, person wire.Person, thread wire.Thread) (name string, sees bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	id := strings.TrimPrefix(person.ID, "slack:")
	channel, err := a.channels.infos.get(ctx, thread.Channel, anyAge)
	if refusal, ok := errors.AsType[*bot.Refusal](err); ok && refusal.Cause == "channel_not_found" {
		return "", false, nil
	} else if err != nil {
		return "", false, err
	}
	if open := !channel.IsPrivate && !channel.IsIM && !channel.IsMpIM; open && person.Standing == wire.Member {
		// The rest of an Enterprise organisation has that standing too.
		if user, err := a.receiver.people.users.get(ctx, id, anyAge); err == nil && user.TeamID == a.sender.self.TeamID {
			return channel.Name, true, nil
		}
	}
	members, err := a.channels.members.get(ctx, thread.Channel, anyAge)
	return channel.Name, err == nil && slices.Contains(members, id), err
}
