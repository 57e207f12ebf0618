package slack

import (
	"context"
	"errors"
	"strings"

	"github.com/wilco/wilco/dispatcher/wire"
)

// LookUp is the workspace's dispatcher.LookUp.
func (a *Adapter) LookUp(ctx context.Context, id, _ string, fresh bool) (wire.Person, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	people := a.receiver.people
	person, unsure := people.describe(ctx, wire.Person{ID: id}, fresh)
	if unsure {
		return wire.Person{}, errors.New("a lookup in Slack failed")
	}
	user, err := people.users.get(ctx, strings.TrimPrefix(id, "slack:"), anyAge)
	if refused(err) || err == nil && user.Deleted {
		return wire.Person{}, nil
	}
	return person, err
}
