package redis

import (
	"context"
	"strconv"
	"strings"

	"github.com/wilco/wilco/storage"
)

// Enqueue implements storage.Sessions.
func (s *Store) Enqueue(ctx context.Context, session, key string, data []byte) (storage.Wakeup, error) {
	k := keysOf(session)
	holder, err := s.run(ctx, enqueueScript, k.forJob(storage.Work, k.inbox(), k.seen()),
		k.name(storage.Work), key, data).Text()
	if err != nil {
		return storage.Wakeup{}, err
	}
	return storage.Wakeup{Job: storage.Job{Session: session, Lane: storage.Work}, Holder: holder}, nil
}

// Exists implements storage.Sessions.
func (s *Store) Exists(ctx context.Context, session string) (bool, error) {
	n, err := s.client.Exists(ctx, keysOf(session).seen()).Result()
	return n > 0, translate(err)
}

// Inbox implements storage.Sessions.
func (s *Store) Inbox(ctx context.Context, session string, after int64) ([]storage.Item, error) {
	entries, err := s.page(ctx, keysOf(session).inbox(), after)
	var items []storage.Item
	for _, entry := range entries {
		items = append(items, storage.Item{Seq: entry.Seq, Data: entry.Data})
	}
	return items, err
}

// Read implements storage.Sessions.
func (s *Store) Read(ctx context.Context, session string, after int64, postsOnly bool) ([]storage.Entry, error) {
	if postsOnly {
		return s.page(ctx, keysOf(session).posts(), after)
	}
	return s.page(ctx, keysOf(session).log(), after)
}

func (s *Store) page(ctx context.Context, stream string, after int64) ([]storage.Entry, error) {
	elements, err := s.client.XRangeN(ctx, stream, firstAfter(after), "+", storage.Page).Result()
	if err != nil {
		return nil, translate(err)
	}
	var entries []storage.Entry
	for _, element := range elements {
		for field, data := range element.Values {
			entries = append(entries, storage.Entry{Seq: position(element.ID), Post: field == postField, Data: bytesOf(data)})
		}
		clear(element.Values) // so that a page of large entries is not held twice
	}
	return entries, nil
}

func firstAfter(after int64) string { return strconv.FormatUint(uint64(max(after, 0))+1, 10) }

// position reads a stream id, which the scripts write as a position and "-0".
func position(id string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSuffix(id, "-0"), 10, 64)
	return n
}

// bytesOf converts a reply that is either a string or absent.
func bytesOf(reply any) []byte {
	if text, ok := reply.(string); ok {
		return []byte(text)
	}
	return nil
}

// Commit implements storage.Sessions. Whether it reaches the disk is up to the
// server, whatever batch.Sync says; see Durability.
func (s *Store) Commit(ctx context.Context, lease storage.Lease, batch storage.Batch) ([]storage.Wakeup, error) {
	if err := batch.Check(lease.Lane); err != nil {
		return nil, err
	}
	k, shard := keysOf(lease.Session), storage.ShardOf(lease.Session)
	keys := k.forJob(lease.Lane, k.log(), k.posts(), k.inbox(), chainKey(shard), headKey(shard), k.job(storage.Work))
	args := []any{k.name(lease.Lane), lease.Generation, batch.At, batch.Consumed, batch.Note != nil, batch.Note, batch.Serial}
	for _, lane := range batch.Wake {
		keys, args = append(keys, k.job(lane)), append(args, k.name(lane))
	}
	for _, entry := range batch.Entries {
		field := plainField
		if entry.Post {
			field = postField
		}
		args = append(args, field, entry.Data)
	}
	holders, err := s.run(ctx, commitScript, keys, appendLinks(args, batch.Audit)...).StringSlice()
	var wakeups []storage.Wakeup
	for i, holder := range holders {
		wakeups = append(wakeups, storage.Wakeup{Job: storage.Job{Session: lease.Session, Lane: batch.Wake[i]}, Holder: holder})
	}
	return wakeups, err
}
