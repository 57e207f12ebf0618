package slack

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/wilco/wilco/bot"
)

// cache remembers the answers of one API method, and shares calls in flight.
type cache[T any] struct {
	fetch func(ctx context.Context, key string) (T, error)

	mu      sync.Mutex
	answers map[string]*answer[T]
	swept   time.Time
	paused  time.Time // by a Retry-After
}

type answer[T any] struct {
	asked time.Time
	ready chan struct{}
	value T
	err   error
}

func newCache[T any](fetch func(context.Context, string) (T, error)) *cache[T] {
	return &cache[T]{fetch: fetch, answers: map[string]*answer[T]{}}
}

// get returns a recent answer if usable accepts it, and otherwise asks Slack.
func (c *cache[T]) get(ctx context.Context, key string, usable func(value T, age time.Duration) bool) (none T, _ error) {
	for began := time.Now(); ; {
		c.mu.Lock()
		a := c.answers[key]
		if a == nil || time.Since(a.asked) > cacheFor {
			return c.ask(ctx, key)
		}
		c.mu.Unlock()
		select {
		case <-a.ready:
		case <-ctx.Done():
			return none, ctx.Err()
		}
		if a.asked.After(began) || (a.err == nil || refused(a.err)) && usable(a.value, time.Since(a.asked)) {
			return a.value, a.err
		}
		if c.mu.Lock(); c.answers[key] == a {
			return c.ask(ctx, key)
		}
		c.mu.Unlock()
	}
}

// ask is called with the lock, and releases it.
func (c *cache[T]) ask(ctx context.Context, key string) (none T, _ error) {
	now := time.Now()
	if wait := c.paused.Sub(now); wait > 0 {
		c.mu.Unlock()
		return none, &bot.Throttled{After: wait}
	}
	if now.Sub(c.swept) > cacheFor {
		maps.DeleteFunc(c.answers, func(_ string, a *answer[T]) bool { return now.Sub(a.asked) > cacheFor })
		c.swept = now
	}
	a := &answer[T]{asked: now, ready: make(chan struct{})}
	c.answers[key] = a
	c.mu.Unlock()
	defer close(a.ready)

	value, err := c.fetch(ctx, key)
	if a.err = classify(err); err == nil {
		a.value = value
	} else if throttled, ok := errors.AsType[*bot.Throttled](a.err); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.paused = time.Now().Add(throttled.After)
	}
	return a.value, a.err
}

func anyAge[T any](T, time.Duration) bool { return true }
