package library

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/wilco/wilco/storage"
)

const (
	// storedFormat is the version of each of this package's records.
	storedFormat = 1
	// requestMemory is how many of the requests that changed a record are remembered.
	requestMemory = 64
)

// versioned wraps what is stored under one key.
type versioned[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

// decode gives the zero value for a record that is absent.
func decode[T any](key string, stored storage.Record) (value T, _ error) {
	if stored.Version == 0 {
		return value, nil
	}
	var v versioned[T]
	if err := json.Unmarshal(stored.Data, &v); err != nil {
		return value, fmt.Errorf("reading the record %s: %w", key, err)
	} else if v.Format != storedFormat {
		return value, fmt.Errorf("the record %s is in format %d; upgrade this release", key, v.Format)
	}
	return v.Value, nil
}

func read[T any](ctx context.Context, records storage.Records, key string) (value T, _ error) {
	stored, err := records.Get(ctx, key)
	if err != nil {
		return value, err
	}
	return decode[T](key, stored)
}

// update calls change again if another writer got there first, and writes only a difference.
func update[T any](ctx context.Context, records storage.Records, key string, change func(*T) error) (value T, _ error) {
	for {
		stored, err := records.Get(ctx, key)
		if err == nil {
			value, err = decode[T](key, stored)
		}
		if err != nil {
			return value, err
		}
		before, _ := json.Marshal(versioned[T]{storedFormat, value}) // it was just decoded
		if err := change(&value); err != nil {
			return value, err
		}
		data, err := json.Marshal(versioned[T]{storedFormat, value})
		if err == nil && !bytes.Equal(data, before) {
			err = records.Swap(ctx, key, stored.Version, data, 0)
		}
		if !errors.Is(err, storage.ErrConflict) {
			return value, err
		}
	}
}

// requests are the latest that changed a record. One that is read again after a
// crash must not undo a later one.
type requests []string

// admit reports whether a request is new, and remembers it.
func (r *requests) admit(id string) bool {
	if slices.Contains(*r, id) {
		return false
	}
	*r = append((*r)[max(0, len(*r)-requestMemory+1):], id)
	return true
}
