// Package wake helps a loop that sleeps until it is signalled or due.
package wake

import (
	"time"
)

// Received takes what a channel has ready, and never waits. It stays true of one that is closed.
func Received(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// Earliest takes the zero time to mean never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
