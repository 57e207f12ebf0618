package sqlite

import (
	"context"
	"database/sql/driver"
	"time"

	"github.com/wilco/wilco/storage"
)

const (
	kindRecord  = "record"
	kindCounter = "counter"

	whereCurrent = " FROM records WHERE kind = ? AND key = ? AND (expires IS NULL OR expires > ?)"
)

func expiry(ttl time.Duration) driver.Value {
	if ttl == 0 {
		return nil
	}
	return fromNow(ttl)
}

// removeExpired runs with every write that can add a record, and removes more
// than that write adds.
func removeExpired(c *conn) {
	now := fromNow(0)
	if c.number("SELECT 1 FROM records WHERE expires <= ? LIMIT 1", now) != 0 {
		c.exec("DELETE FROM records WHERE rowid IN (SELECT rowid FROM records WHERE expires <= ? LIMIT 64)", now)
	}
}

// Get implements storage.Records.
func (s *Store) Get(ctx context.Context, key string) (storage.Record, error) {
	record, found, writes := s.recent.get(key)
	select {
	case <-s.closed:
		return storage.Record{}, errClosed
	default:
		if found {
			return result(record, ctx.Err())
		}
	}
	var stored remembered
	err := s.glance(ctx, func(c *conn) {
		c.each(func(r row) {
			stored = remembered{storage.Record{Version: r.int(0), Data: r.blob(1)}, r.int(2)}
		}, "SELECT number, data, expires"+whereCurrent, kindRecord, key, fromNow(0))
	})
	if err == nil && cap(s.writer) > 0 { // a store that is only read has a writer elsewhere
		s.recent.keep(key, stored, writes)
	}
	return result(stored.Record, err)
}

// Swap implements storage.Records.
func (s *Store) Swap(ctx context.Context, key string, version int64, data []byte, ttl time.Duration) error {
	defer s.recent.forget(key)()
	return s.writeDurably(ctx, func(c *conn) error {
		if c.number("SELECT number"+whereCurrent, kindRecord, key, fromNow(0)) != version {
			return storage.ErrConflict
		}
		put(c, kindRecord, key, version+1, data, ttl)
		return nil
	})
}

func put(c *conn, kind, key string, number int64, data []byte, ttl time.Duration) {
	removeExpired(c)
	c.exec(`INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT DO UPDATE SET number = ?3, expires = ?4, data = ?5`, kind, key, number, expiry(ttl), data)
}

// Add implements storage.Records.
func (s *Store) Add(ctx context.Context, key string, delta int64, ttl time.Duration) (int64, error) {
	value := delta
	err := s.write(ctx, func(c *conn) error {
		id := c.number("SELECT rowid"+whereCurrent, kindCounter, key, fromNow(0))
		if id == 0 {
			put(c, kindCounter, key, delta, nil, ttl)
			return nil
		}
		value = c.number("UPDATE records SET number = number + ? WHERE rowid = ? RETURNING number", delta, id)
		return nil
	})
	return result(value, err)
}

// Index implements storage.Records.
func (s *Store) Index(ctx context.Context, index string, member storage.Member) error {
	return s.write(ctx, func(c *conn) error {
		c.exec("INSERT INTO members VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET millis = ?3",
			index, member.Name, member.At.UnixMilli())
		return nil
	})
}

// Unindex implements storage.Records.
func (s *Store) Unindex(ctx context.Context, index, name string) error {
	return s.write(ctx, func(c *conn) error {
		c.exec("DELETE FROM members WHERE list = ? AND name = ?", index, name)
		return nil
	})
}

const selectMembers = "SELECT name, millis FROM members WHERE list = ? ORDER BY millis DESC, name DESC LIMIT +? OFFSET +?"

// List implements storage.Records.
func (s *Store) List(ctx context.Context, index string, offset, limit int) ([]storage.Member, error) {
	var members []storage.Member
	err := s.read(ctx, func(c *conn) {
		c.each(func(r row) {
			members = append(members, storage.Member{Name: r.text(0), At: time.UnixMilli(r.int(1))})
		}, selectMembers, index, int64(max(limit, 0)), int64(offset))
	})
	return result(members, err)
}
