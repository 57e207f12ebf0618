package bot

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Counters are where calls to a platform are counted. The store is one.
type Counters interface {
	// Add gives the new value. A counter is forgotten ttl after it was made.
	Add(ctx context.Context, key string, delta int64, ttl time.Duration) (int64, error)
}

// Tally is Counters for a process that has no replicas to share them with.
type Tally struct {
	mu     sync.Mutex
	counts map[string]counter
	swept  time.Time
}

type counter struct {
	value   int64
	expires time.Time
}

// Add implements Counters.
func (t *Tally) Add(_ context.Context, key string, delta int64, ttl time.Duration) (int64, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if t.counts == nil {
		t.counts = map[string]counter{}
	} else if now.Sub(t.swept) > time.Minute {
		maps.DeleteFunc(t.counts, func(_ string, c counter) bool { return now.After(c.expires) })
		t.swept = now
	}
	c := t.counts[key]
	if now.After(c.expires) {
		c = counter{expires: now.Add(ttl)}
	}
	c.value += delta
	t.counts[key] = c
	return c.value, nil
}
