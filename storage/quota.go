package storage

import (
	"context"
	"time"
)

// Quota is a limit on the sum of some counters, such as those of a sliding window.
type Quota struct {
	Counters []string      // spending raises the first
	Limit    int64         // zero for none
	TTL      time.Duration // after which a counter is dropped; it must be positive
}

// Quotas is what processes that share a limit need of their store. Its counters
// are apart from those of Records, and in no backup.
type Quotas interface {
	// Spend atomically takes one from each quota, and returns -1. If any has no
	// room, it takes nothing and returns the index of the first such.
	Spend(ctx context.Context, quotas []Quota) (full int, err error)
}
