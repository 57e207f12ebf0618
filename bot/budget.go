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

// budget keeps rates in the store. Each tick has a counter of the calls in the
// window that ends with it, so a check is one atomic Add.
type budget struct {
	store storage.Records
	calls Counters
	now   func() time.Time
}

func (r Rate) tick(now time.Time) (index int64, end time.Time) {
	step := int64(r.Window / ticks)
	index = now.UnixNano() / step
	return index, time.Unix(0, (index+1)*step)
}

func (b budget) add(ctx context.Context, r Rate, tick, delta int64) (int64, error) {
	return b.calls.Add(ctx, "rate:"+r.Key+":"+strconv.FormatInt(tick, 10), delta, 2*r.Window)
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
	for i, r := range rates {
		tick, end := r.tick(now)
		calls, err := b.add(ctx, r, tick, 1)
		if err != nil {
			return err
		}
		if limit := r.Calls[priority]; limit > 0 && calls > limit {
			return errors.Join(b.refund(ctx, rates[:i+1], now), laterAround(end))
		}
	}
	for _, r := range rates {
		tick, _ := r.tick(now)
		for ahead := range int64(ticks) {
			if _, err := b.add(ctx, r, tick+ahead+1, 1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b budget) refund(ctx context.Context, rates []Rate, now time.Time) error {
	for _, r := range rates {
		tick, _ := r.tick(now)
		if _, err := b.add(ctx, r, tick, -1); err != nil {
			return err
		}
	}
	return nil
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
