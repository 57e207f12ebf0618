// Package headroom decides how much garbage may gather between two collections.
// Go's default, as much again as is in use, has a small heap collected many times
// a second and doubles a large one.
package headroom

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	least        = 8 << 20
	leastPercent = 33
	mostPercent  = 200
)

// Adapt sets the collector's pace after each collection, unless GOGC does.
func Adapt() {
	if os.Getenv("GOGC") == "" {
		awaitCollection()
	}
}

func awaitCollection() {
	runtime.AddCleanup(new(*byte), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetGCPercent(percentFor(live[0].Value.Uint64()))
		awaitCollection()
	}, struct{}{})
}

func percentFor(live uint64) int {
	return int(min(max(100*least/max(live, 1), leastPercent), mostPercent))
}
