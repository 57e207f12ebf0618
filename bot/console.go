package bot

import (
	"context"
	"slices"

	"github.com/wilco/wilco/bot/markdown"
	"github.com/wilco/wilco/dispatcher/wire"
)

// Sees asks a platform whether a person can read a channel or a thread, and for
// the channel's name. An error means no. Its answers may be a minute old.
type Sees func(ctx context.Context, person wire.Person, thread wire.Thread) (name string, sees bool, err error)

// Invite makes a link that signs one person in to the console.
type Invite func(ctx context.Context, person wire.Person) (link string, err error)

// Complete adds the link to a whisper that is to have one. It is made only now,
// so that no log or queue ever holds it, and comes last, since a platform that
// cannot reach someone may show a whisper's first line in public.
func (invite Invite) Complete(ctx context.Context, m Message, to wire.Person) (Message, error) {
	if !m.Invites || invite == nil {
		return m, nil
	}
	link, err := invite(ctx, to)
	m.Blocks = append(slices.Clip(m.Blocks), markdown.Parse("<"+link+">")...)
	return m, err
}
