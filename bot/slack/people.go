package slack

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	api "github.com/slack-go/slack"

	"github.com/wilco/wilco/dispatcher/wire"
)

const (
	cacheFor = time.Minute
	// absentFor is how long a vote trusts that someone is not in a group.
	// Asking on every onlooker's press would use up Slack's 20 calls a minute.
	absentFor = 5 * time.Second
)

// people finds out who someone is.
type people struct {
	self    *api.AuthTestResponse
	groups  []string
	log     *slog.Logger
	users   *cache[*api.User]
	members *cache[[]string]
}

func newPeople(client *api.Client, self *api.AuthTestResponse, ids []string, log *slog.Logger) *people {
	groups := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !strings.HasPrefix(id, "slack-group:") })
	slices.Sort(groups)
	return &people{
		self: self, groups: slices.Compact(groups), log: log,
		users: newCache(func(ctx context.Context, id string) (*api.User, error) { return client.GetUserInfoContext(ctx, id) }),
		members: newCache(func(ctx context.Context, id string) ([]string, error) {
			return client.GetUserGroupMembersContext(ctx, strings.TrimPrefix(id, "slack-group:"))
		}),
	}
}

// describe adds a person's name, standing and groups. What cannot be looked up
// is left out, so a failure never grants anything; unsure says that a later try
// might add more. For a vote, nothing that grants a right comes from the cache.
func (p *people) describe(ctx context.Context, person wire.Person, vote bool) (_ wire.Person, unsure bool) {
	id := strings.TrimPrefix(person.ID, "slack:")
	failures := make([]error, len(p.groups)+1)
	belongs := make([]bool, len(p.groups))
	var lookups sync.WaitGroup
	for i, group := range p.groups {
		lookups.Go(func() {
			members, err := p.members.get(ctx, group, func(members []string, age time.Duration) bool {
				return !vote || age < absentFor && !slices.Contains(members, id)
			})
			belongs[i], failures[i+1] = slices.Contains(members, id), err
		})
	}
	user, err := p.users.get(ctx, id, func(*api.User, time.Duration) bool { return !vote })
	if failures[0] = err; err == nil {
		person.Name = nameOf(user)
		person.Standing = p.standing(user)
	}
	lookups.Wait()
	for i, group := range p.groups {
		if belongs[i] {
			person.Groups = append(person.Groups, group)
		}
	}
	for i, subject := range append([]string{person.ID}, p.groups...) {
		if err := failures[i]; err != nil {
			unsure = unsure || !refused(err)
			p.log.Warn("a lookup failed, so it grants nothing", "of", subject, "error", err)
		}
	}
	return person, unsure
}

func nameOf(user *api.User) string { return cmp.Or(user.Profile.DisplayName, user.RealName, user.Name) }

func (p *people) standing(user *api.User) wire.Standing {
	ours := user.TeamID == p.self.TeamID || p.self.EnterpriseID != "" && user.Enterprise.EnterpriseID == p.self.EnterpriseID
	switch {
	case user.IsBot:
		return wire.Bot
	case !ours || user.IsStranger || user.Deleted:
		return wire.Outsider
	case user.IsRestricted || user.IsUltraRestricted:
		return wire.Guest
	}
	return wire.Member
}
