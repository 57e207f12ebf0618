// Package library brings the same catalog files to every worker. One record in
// the store says what is installed; the files themselves travel as bundles.
package library

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wilco/wilco/storage"
)

const (
	recordKey    = "library"
	recordFormat = 1
	// requestMemory is how many of the requests that changed the record are remembered.
	requestMemory = 64
)

// Record is what admins have decided, for the whole fleet.
type Record struct {
	Format  int      `json:"format"`
	Plugins []Plugin `json:"plugins,omitempty"` // in the order of their names
	// Switches holds the extensions that an admin turned on or off.
	Switches map[string]bool `json:"switches,omitempty"`
	// Generation counts the reloads.
	Generation int64 `json:"generation,omitempty"`
	// Requests are the latest that changed it. One that is read again after a
	// crash must not undo a later one.
	Requests []string `json:"requests,omitempty"`
}

// Plugin is one that is installed.
type Plugin struct {
	Name   string    `json:"name"`
	Commit string    `json:"commit,omitempty"` // empty for a plain folder
	Digest string    `json:"digest"`           // of its bundle
	By     string    `json:"by"`
	At     time.Time `json:"at"`
}

func decodeRecord(stored storage.Record) (Record, error) {
	record := Record{Format: recordFormat}
	if stored.Version == 0 {
		return record, nil
	}
	if err := json.Unmarshal(stored.Data, &record); err != nil {
		return record, fmt.Errorf("reading the list of plugins: %w", err)
	} else if record.Format != recordFormat {
		return record, fmt.Errorf("the list of plugins is in format %d; upgrade this release", record.Format)
	}
	return record, nil
}

// Read gives the record as it is now.
func Read(ctx context.Context, records storage.Records) (Record, error) {
	stored, err := records.Get(ctx, recordKey)
	if err != nil {
		return Record{}, err
	}
	return decodeRecord(stored)
}

// Change edits the record, once for a request. It calls edit again if another
// writer got there first.
func Change(ctx context.Context, records storage.Records, request string, edit func(*Record) error) error {
	for {
		stored, err := records.Get(ctx, recordKey)
		if err != nil {
			return err
		}
		record, err := decodeRecord(stored)
		if err != nil || slices.Contains(record.Requests, request) {
			return err
		}
		record.Requests = append(record.Requests[max(0, len(record.Requests)-requestMemory+1):], request)
		if err := edit(&record); err != nil {
			return err
		}
		data, err := json.Marshal(record)
		if err == nil {
			err = records.Swap(ctx, recordKey, stored.Version, data, 0)
		}
		if !errors.Is(err, storage.ErrConflict) {
			return err
		}
	}
}

// Switch turns an extension on or off.
func (r *Record) Switch(name string, on bool) {
	if r.Switches == nil {
		r.Switches = map[string]bool{}
	}
	r.Switches[name] = on
}
