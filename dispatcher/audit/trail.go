package audit

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wilco/wilco/storage"
)

// KeyVariable names the environment variable that holds the key.
const KeyVariable = "WILCO_AUDIT_KEY"

var (
	errSealed   = errors.New("the chain is already sealed")
	errNoKey    = errors.New("the audit trail was written with a key; set " + KeyVariable + " to it")
	errWrongKey = errors.New("the audit trail was written with another key; set " + KeyVariable + " to that one")
)

// Trail writes records. Any number of goroutines and processes may write at once.
type Trail struct {
	store  storage.Chains
	hasher hasher
	ready  atomic.Bool
	// Each holds the head as last seen. Taking it out locks the shard, which
	// only saves retries: the store checks every head.
	heads [storage.Shards]chan storage.Head
}

// New returns a trail that hashes with SHA-256, or with HMAC if there is a key.
func New(store storage.Chains, key []byte) *Trail {
	t := &Trail{store: store, hasher: newHasher(key)}
	for shard := range t.heads {
		t.heads[shard] = make(chan storage.Head, 1)
		t.heads[shard] <- storage.Head{}
	}
	return t
}

// Commit calls commit with the records as links, to be put in the Audit field
// of one of the session's batches. It calls it again with new links each time
// it fails with storage.ErrMoved.
func (t *Trail) Commit(ctx context.Context, session string, records []Record, commit func(storage.Links) error) error {
	if len(records) == 0 {
		return commit(storage.Links{})
	}
	if err := t.Prepare(ctx); err != nil {
		return err
	}
	encoded := make([][]byte, len(records))
	for i, record := range records {
		var err error
		if encoded[i], err = record.encode(); err != nil {
			return fmt.Errorf("encoding an audit record: %w", err)
		}
	}
	return t.write(ctx, storage.ShardOf(session), encoded, commit)
}

// Append durably writes a record that belongs to no batch.
func (t *Trail) Append(ctx context.Context, record Record) error {
	return t.Commit(ctx, record.Session, []Record{record}, func(links storage.Links) error {
		return t.store.Extend(ctx, storage.ShardOf(record.Session), links)
	})
}

func (t *Trail) write(ctx context.Context, shard int, records [][]byte, commit func(storage.Links) error) error {
	var head storage.Head
	select {
	case head = <-t.heads[shard]:
		defer func() { t.heads[shard] <- head }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		links := t.hasher.links(shard, head, records)
		err := commit(links)
		if err == nil {
			head = links.Head()
		}
		if !errors.Is(err, storage.ErrMoved) {
			return err
		}
		moved, err := t.head(ctx, shard)
		if err != nil {
			return err
		}
		if moved == head {
			return fmt.Errorf("the head of audit shard %d is damaged; run wilco audit verify, and restore the store from a backup", shard)
		}
		head = moved
	}
}

// head refuses a chain that this process could only spoil.
func (t *Trail) head(ctx context.Context, shard int) (storage.Head, error) {
	head, err := t.store.Head(ctx, shard)
	if err != nil {
		return head, err
	}
	return head, t.hasher.accepts(head.Mark)
}

// Prepare checks the key, and seals the chains of a new trail or of one that
// has just been given its key. The first write does this if nobody has.
func (t *Trail) Prepare(ctx context.Context) error {
	if t.ready.Load() {
		return nil
	}
	// Sealing ends before the first record is written. After that, sealing
	// again would vouch for a chain that someone has emptied or rewritten.
	used, err := t.inUse(ctx)
	if err == nil && !used {
		var group errgroup.Group
		group.SetLimit(16) // so that they share flushes
		for shard := range storage.Shards {
			group.Go(func() error { return t.seal(ctx, shard) })
		}
		err = group.Wait()
	}
	if err == nil {
		t.ready.Store(true)
	}
	return err
}

// CheckKey fails if Prepare would refuse the key. It writes nothing.
func (t *Trail) CheckKey(ctx context.Context) error {
	_, err := t.inUse(ctx)
	return err
}

func (t *Trail) inUse(ctx context.Context) (bool, error) {
	for shard := range storage.Shards {
		head, err := t.head(ctx, shard)
		if err != nil {
			return false, err
		}
		if schemeOf(head.Mark) == t.hasher.scheme {
			last, err := t.store.Chain(ctx, shard, head.Length-1, 1)
			if err != nil || len(last) == 0 || !IsSeal(last[0]) {
				return true, err
			}
		}
	}
	return false, nil
}

func (t *Trail) seal(ctx context.Context, shard int) error {
	seal := [][]byte{time.Now().UTC().AppendFormat([]byte(sealPrefix), time.RFC3339)}
	err := t.write(ctx, shard, seal, func(links storage.Links) error {
		if schemeOf(links.After.Mark) == t.hasher.scheme {
			return errSealed
		}
		return t.store.Extend(ctx, shard, links)
	})
	if errors.Is(err, errSealed) {
		return nil
	}
	return err
}
