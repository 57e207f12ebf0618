package dispatcher

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/storage"
)

// ReadRecord gives the zero value, at version 0, for a record that is absent.
func ReadRecord[T any](ctx context.Context, records storage.Records, key string) (value T, version int64, err error) {
	record, err := records.Get(ctx, key)
	if err == nil && record.Version > 0 {
		err = json.Unmarshal(record.Data, &value)
	}
	return value, record.Version, err
}

// UpdateRecord calls change again if another writer got there first, and writes nothing if it changed nothing.
func UpdateRecord[T any](ctx context.Context, records storage.Records, key string, change func(*T) error) error {
	for {
		value, version, err := ReadRecord[T](ctx, records, key)
		if err != nil {
			return err
		}
		before, _ := json.Marshal(value) // it has just been decoded
		if err := change(&value); err != nil {
			return err
		}
		after, err := json.Marshal(value)
		if err == nil && !bytes.Equal(before, after) {
			err = records.Swap(ctx, key, version, after, 0)
		}
		if !errors.Is(err, storage.ErrConflict) {
			return err
		}
	}
}

func writeRecord[T any](ctx context.Context, records storage.Records, key string, version int64, value T, ttl time.Duration) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return records.Swap(ctx, key, version, data, ttl)
}

// unlessBeaten forgives a write whose work someone else has done first.
func unlessBeaten(err error) error {
	if errors.Is(err, storage.ErrConflict) {
		return nil
	}
	return err
}

// routeOutlives keeps a route for a while after its card has expired, so that a
// late press still learns what became of the card.
const routeOutlives = 30 * 24 * time.Hour

func routeKey(card string) string { return "card:" + card }

// RouteCard sends presses on a card to a session, wherever they are made.
func RouteCard(ctx context.Context, records storage.Records, card, session string, expires time.Time) error {
	return writeRecord(ctx, records, routeKey(card), 0, session, time.Until(expires)+routeOutlives)
}

const configurationKey = "configuration"

// AuditConfiguration records the policy that a process starts with, if it is not
// the one that was last recorded.
func (d *Dispatcher) AuditConfiguration(ctx context.Context, policy string) error {
	last, version, err := ReadRecord[string](ctx, d.Store, configurationKey)
	if err != nil || last == policy {
		return err
	}
	if err := d.Trail.Append(ctx, audit.Record{At: time.Now(), Kind: audit.Policy, Outcome: "configuration", Detail: policy}); err != nil {
		return err
	}
	// Another process that is starting too has made its own record.
	return unlessBeaten(writeRecord(ctx, d.Store, configurationKey, version, policy, 0))
}
