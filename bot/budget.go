package bot

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/wilco/wilco/storage"
)

// Priority is how much a call matters.
type Priority int

// The priorities, highest first.
const (
	Needed  Priority = iota // cards, answers and all else that must arrive
	Closing                 // the edit that a progress message rests on
	Spare                   // any other progress
)

// Rate is a budget that all replicas share.
type Rate struct {
	Key    string
	Window time.Duration
	// Calls says, for each priority, how many calls of any priority may have
	// been made in the last Window, this one included. Zero is no limit.
	Calls [3]int64
}

const (
	// ticks is how many steps a window slides in.
	ticks = 5
	// headStart is how much longer than Retry-After progress waits.
	headStart = 2 * time.Second
)

// later is the error of a call that was not made, and can be at that time.
type later time.Time

func (l later) Error() string { return "waiting until " + time.Time(l).Format(time.TimeOnly) }

// laterAround spreads out those who wait for the same moment.
func laterAround(at time.Time) later { return later(at.Add(rand.N(200 * time.Millisecond))) }

// budget keeps rates as quotas, and pauses as records. A call costs one round trip
// for each, however many rates it draws on.
type budget struct {
	store storage.Records
	calls storage.Quotas
	now   func() time.Time
}

func (r Rate) step() time.Duration { return r.Window / ticks }

func (r Rate) tick(now time.Time) int64 { return now.UnixNano() / int64(r.step()) }

// quota counts the calls of this tick, and of the whole window before it.
func (r Rate) quota(now time.Time, priority Priority) storage.Quota {
	quota := storage.Quota{Limit: r.Calls[priority], TTL: 2 * r.Window}
	for ago := range int64(ticks + 1) {
		quota.Counters = append(quota.Counters, r.Key+":"+strconv.FormatInt(r.tick(now)-ago, 10))
	}
	return quota
}

// take spends one call, or fails with later.
func (b budget) take(ctx context.Context, rates []Rate, priority Priority) error {
	now := b.now()
	until, _, err := b.pausedUntil(ctx, rates[0])
	if err != nil {
		return err
	}
	if priority != Needed {
		until = until.Add(headStart)
	}
	if until.After(now) {
		return laterAround(until)
	}
	quotas := make([]storage.Quota, len(rates))
	for i, r := range rates {
		quotas[i] = r.quota(now, priority)
	}
	full, err := b.calls.Spend(ctx, quotas)
	if err != nil || full < 0 {
		return err
	}
	r := rates[full]
	return laterAround(time.Unix(0, (r.tick(now)+1)*int64(r.step())))
}

func (b budget) pausedUntil(ctx context.Context, r Rate) (until time.Time, version int64, err error) {
	record, err := b.store.Get(ctx, "pause:"+r.Key)
	millis, _ := strconv.ParseInt(string(record.Data), 10, 64) // absent is long ago
	return time.UnixMilli(millis), record.Version, err
}

// pause makes every replica honour a Retry-After, and fails with later.
func (b budget) pause(ctx context.Context, r Rate, after time.Duration) error {
	until := b.now().Add(after)
	for {
		known, version, err := b.pausedUntil(ctx, r)
		if err == nil && known.Before(until) {
			data := strconv.AppendInt(nil, until.UnixMilli()+1, 10)
			err = b.store.Swap(ctx, "pause:"+r.Key, version, data, after+headStart)
		}
		if !errors.Is(err, storage.ErrConflict) {
			return errors.Join(err, laterAround(until))
		}
	}
}
