package sqlite

import (
	"bytes"
	"sync"

	"github.com/wilco/wilco/storage"
)

const (
	recentCount = 1024
	recentBytes = 4 << 10 // of one record
)

// recent keeps small records that were read lately, such as those that every
// step looks at. No other process can write to the store, so it is never stale.
type recent struct {
	mu      sync.Mutex
	records map[string]remembered
	// writing counts the writes under way, and writes all that have begun.
	writing, writes int64
}

type remembered struct {
	storage.Record
	expires int64 // zero for never
}

// get gives a record, or else what keep will need.
func (r *recent) get(key string) (record storage.Record, found bool, writes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kept, found := r.records[key]
	if found && (kept.expires == 0 || kept.expires > fromNow(0)) {
		return storage.Record{Version: kept.Version, Data: bytes.Clone(kept.Data)}, true, 0
	} else if r.writing > 0 {
		return record, false, -1
	}
	return record, false, r.writes
}

// keep does nothing if any write was under way while the record was read.
func (r *recent) keep(key string, record remembered, writes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if writes != r.writes || len(record.Data) > recentBytes {
		return
	} else if r.records == nil || len(r.records) >= recentCount {
		r.records = map[string]remembered{}
	}
	record.Data = bytes.Clone(record.Data)
	r.records[key] = record
}

// forget comes before a write to some records, and done after it.
func (r *recent) forget(keys ...string) (done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writing++
	r.writes++
	for _, key := range keys {
		delete(r.records, key)
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.writing--
	}
}
