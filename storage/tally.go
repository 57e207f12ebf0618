package storage

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Tally is Quotas in memory, for a process that shares them with no other. The
// zero value is ready.
type Tally struct {
	mu     sync.Mutex
	counts map[string]count
	swept  time.Time
}

type count struct {
	value   int64
	expires time.Time
}

// Spend implements Quotas.
func (t *Tally) Spend(_ context.Context, quotas []Quota) (full int, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if t.counts == nil {
		t.counts = map[string]count{}
	} else if now.Sub(t.swept) > time.Minute {
		maps.DeleteFunc(t.counts, func(_ string, c count) bool { return now.After(c.expires) })
		t.swept = now
	}
	for i, quota := range quotas {
		var spent int64
		for _, counter := range quota.Counters {
			if c := t.counts[counter]; !now.After(c.expires) {
				spent += c.value
			}
		}
		if quota.Limit > 0 && spent >= quota.Limit {
			return i, nil
		}
	}
	for _, quota := range quotas {
		c := t.counts[quota.Counters[0]]
		if now.After(c.expires) {
			c = count{expires: now.Add(quota.TTL)}
		}
		c.value++
		t.counts[quota.Counters[0]] = c
	}
	return -1, nil
}
