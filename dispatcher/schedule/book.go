// Package schedule keeps each channel's schedules, and fires them. A schedule
// is an element of its channel's record and a job in the store's due index, so
// one that is not due costs nothing.
package schedule

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
)

// The limits.
const (
	MaxInChannel   = 25
	MaxPromptChars = 4000

	format = 1
	// remembered is how many changes a channel's record knows to have been made.
	remembered = 64
	// armFor is how soon a schedule's job falls due if its maker dies midway.
	armFor = 5 * time.Second
)

// Schedule is a prompt, when it runs, and with whose rights.
type Schedule struct {
	ID      string        `json:"id"`
	When    When          `json:"when"`
	Prompt  string        `json:"prompt"`
	Channel wire.Thread   `json:"channel"`
	Creator wire.Person   `json:"creator"`
	With    []wire.Person `json:"with,omitempty"` // the other requesters of the turn that made it
	AtMost  gate.Mode     `json:"at_most"`
	Made    time.Time     `json:"made"`
}

// Refusal is a reason, for people, why nothing was changed.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// CheckPrompt says what is wrong with a prompt, if anything.
func CheckPrompt(prompt string) error {
	if strings.TrimSpace(prompt) == "" {
		return Refusal("say what is to be done, after the time")
	} else if n := utf8.RuneCountInString(prompt); n > MaxPromptChars {
		return Refusal(fmt.Sprintf("the prompt has %d characters, and the limit is %d; put the details in a file of the repository", n, MaxPromptChars))
	}
	return nil
}

// CheckPlace refuses a thread whose words would reach more people as a schedule.
func CheckPlace(thread wire.Thread) error {
	if thread.Private {
		return Refusal("a private thread cannot make a schedule, which is listed and runs where the whole channel can see; make it in the channel, or in a direct message to me")
	}
	return nil
}

// book is a channel's record.
type book struct {
	Format    int        `json:"format"`
	Schedules []Schedule `json:"schedules"`
	// Changes are the latest, so that one which is asked for again after a crash is not made again.
	Changes []change `json:"changes"`
}

type change struct {
	Request  string `json:"request"`
	Schedule string `json:"schedule"`
}

func (b book) index(id string) int {
	return slices.IndexFunc(b.Schedules, func(s Schedule) bool { return s.ID == id })
}

func bookKey(channel string) string { return "schedules:" + channel }

func readBook(ctx context.Context, records storage.Records, channel string) (b book, version int64, err error) {
	record, err := records.Get(ctx, bookKey(channel))
	if err != nil || record.Version == 0 {
		return book{Format: format}, 0, err
	}
	if err = json.Unmarshal(record.Data, &b); err == nil && b.Format != format {
		err = Refusal("this channel's schedules were written by another release of Wilco; upgrade this one")
	}
	return b, record.Version, err
}

// edit makes one change, once for each request, and returns the schedule's id.
func edit(ctx context.Context, records storage.Records, channel, request string, apply func(*book) (id string, err error)) (string, error) {
	for {
		b, version, err := readBook(ctx, records, channel)
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(b.Changes, func(c change) bool { return c.Request == request }); i >= 0 {
			return b.Changes[i].Schedule, nil
		}
		id, err := apply(&b)
		if err != nil {
			return "", err
		}
		b.Changes = append(b.Changes[max(0, len(b.Changes)+1-remembered):], change{request, id})
		data, err := json.Marshal(b)
		if err == nil {
			err = records.Swap(ctx, bookKey(channel), version, data, 0)
		}
		if !errors.Is(err, storage.ErrConflict) {
			return id, err
		}
	}
}

// List gives the schedules of a thread's channel, oldest first.
func List(ctx context.Context, records storage.Records, thread wire.Thread) ([]Schedule, error) {
	b, _, err := readBook(ctx, records, thread.ChannelKey())
	return b.Schedules, err
}

// channelsIndex lists the channels that have had a schedule: one person's direct
// messages or, with no owner, all that are shared.
func channelsIndex(owner string) string { return "schedule-channels:" + owner }

// Seen gives the schedules of every channel that a person sees.
func Seen(ctx context.Context, records storage.Records, person string, sees wire.Sight) (seen []Schedule, _ error) {
	for _, owner := range []string{person, ""} {
		channels, err := records.List(ctx, channelsIndex(owner), 0, math.MaxInt32)
		if err != nil {
			return nil, err
		}
		for _, channel := range channels {
			b, _, err := readBook(ctx, records, channel.Name)
			if err != nil {
				return nil, err
			}
			seen = append(seen, slices.DeleteFunc(b.Schedules, func(s Schedule) bool { return !sees(wire.PlaceOf(s.Channel, s.Creator)) })...)
		}
	}
	return seen, nil
}

// Lane is the lane of a platform's schedules, which its adapter's process runs.
func Lane(platform wire.Platform) storage.Lane { return storage.Lane("schedule-" + platform) }

const sessionPrefix = "schedule:"

func (s Schedule) job() storage.Job {
	return storage.Job{Session: sessionPrefix + s.Channel.ChannelKey() + ":" + s.ID, Lane: Lane(s.Channel.Platform)}
}

// Add stores a schedule, once for each request, and returns its id. Its Channel
// may be any thread of the channel.
func Add(ctx context.Context, store storage.Store, request string, s Schedule) (string, error) {
	if err := cmp.Or(CheckPlace(s.Channel), CheckPrompt(s.Prompt)); err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(request))
	if s.ID = hex.EncodeToString(sum[:5]); !s.inConversation() {
		s.Channel.ID = ""
	}
	if err := store.Index(ctx, channelsIndex(wire.PlaceOf(s.Channel, s.Creator).Owner), storage.Member{Name: s.Channel.ChannelKey(), At: s.Made}); err != nil {
		return "", err
	}
	// A job that is held is due, so from here on a crash cannot leave the schedule unarmed.
	claim, err := store.Acquire(ctx, s.job(), "maker", armFor)
	if err != nil {
		return "", err
	}
	_, err = edit(ctx, store, s.Channel.ChannelKey(), request, func(b *book) (string, error) {
		if len(b.Schedules) >= MaxInChannel {
			return "", Refusal(fmt.Sprintf("this channel has %d schedules, which is the limit; remove one first", MaxInChannel))
		}
		b.Schedules = append(b.Schedules, s)
		return s.ID, nil
	})
	// Firing works out the real due time. If the lease has lapsed meanwhile, the caller tries again.
	if lost := store.Release(ctx, claim.Lease, -1, time.Now()); lost != nil {
		return "", lost
	}
	return s.ID, err
}

// inConversation is true in a Discord DM, which is one conversation with no threads.
func (s Schedule) inConversation() bool { return s.Channel.Direct && s.Channel.ID == s.Channel.Channel }

// Remove takes a schedule out of a thread's channel if allowed says so, once for
// each request, and returns its id. Its job ends when it next falls due.
func Remove(ctx context.Context, records storage.Records, request string, thread wire.Thread, id string, allowed func(Schedule) bool) (string, error) {
	id = strings.ToLower(strings.Trim(id, quotes+" .:"))
	return edit(ctx, records, thread.ChannelKey(), request, func(b *book) (string, error) {
		switch i := b.index(id); {
		case i < 0:
			return "", Refusal(fmt.Sprintf("this channel has no schedule %.20q; /wilco schedule list shows their ids", id))
		case !allowed(b.Schedules[i]):
			return "", Refusal("only " + b.Schedules[i].Creator.Name + ", who made it, or an approver may remove that schedule")
		default:
			b.Schedules = slices.Delete(b.Schedules, i, i+1)
			return id, nil
		}
	})
}
