package sqlite

import (
	"bytes"
	"context"
	"slices"

	"github.com/wilco/wilco/storage"
)

// The plus before each limit stops SQLite from planning the statement again
// whenever the limit is bound.
const (
	selectInbox = "SELECT seq, data FROM inbox WHERE session = ? AND seq > ? ORDER BY seq LIMIT +?"
	selectLog   = "SELECT seq, post, data FROM log WHERE session = ? AND seq > ? ORDER BY seq LIMIT +?"
	selectPosts = "SELECT seq, post, data FROM log INDEXED BY log_posts WHERE post AND session = ? AND seq > ? ORDER BY seq LIMIT +?"
)

// Enqueue implements storage.Sessions.
func (s *Store) Enqueue(ctx context.Context, session, key string, data []byte) (storage.Wakeup, error) {
	var wakeup storage.Wakeup
	err := s.EnqueueAndWake(ctx, session, key, data, func(w storage.Wakeup) { wakeup = w })
	return result(wakeup, err)
}

// EnqueueAndWake is Enqueue, but has the session woken while the disk is waited
// for. Whatever the session then makes durable takes the item to disk with it.
func (s *Store) EnqueueAndWake(ctx context.Context, session, key string, data []byte, tell func(storage.Wakeup)) error {
	var wakeup storage.Wakeup
	add := &change{durable: true, operation: func(c *conn) error {
		job := workOf(session)
		st := load(c, job)
		if c.exec("INSERT OR IGNORE INTO inbox_keys VALUES (?, ?)", session, key) {
			c.exec("INSERT INTO inbox VALUES (?, ?, ?)", session, st.head+1, data)
			wake(c, job, st, st.head+1)
			touch(c, session)
		}
		wakeup = st.wakeup(job)
		return nil
	}}
	if err := s.submit(ctx, add); err != nil {
		return err
	}
	tell(wakeup)
	return s.wal.flush(add.commit)
}

// Exists implements storage.Sessions.
func (s *Store) Exists(ctx context.Context, session string) (bool, error) {
	var st state
	err := s.glance(ctx, func(c *conn) { st = load(c, workOf(session)) })
	return result(st.head > 0, err)
}

// Inbox implements storage.Sessions.
func (s *Store) Inbox(ctx context.Context, session string, after int64) ([]storage.Item, error) {
	var items []storage.Item
	err := s.glance(ctx, func(c *conn) { items = inbox(c, session, after) })
	return result(items, err)
}

func inbox(c *conn, session string, after int64) (items []storage.Item) {
	c.each(func(r row) {
		items = append(items, storage.Item{Seq: r.int(0), Data: r.blob(1)})
	}, selectInbox, session, after, int64(storage.Page))
	return items
}

// Read implements storage.Sessions.
func (s *Store) Read(ctx context.Context, session string, after int64, postsOnly bool) ([]storage.Entry, error) {
	query, read := selectLog, s.read
	if postsOnly {
		query = selectPosts
	}
	if after > 0 { // a tail, which is usually short
		read = s.glance
	}
	var page []storage.Entry
	err := read(ctx, func(c *conn) { page = entries(c, query, session, after, storage.Page) })
	return result(page, err)
}

func entries(c *conn, query, session string, after, limit int64) (page []storage.Entry) {
	c.each(func(r row) {
		page = append(page, storage.Entry{Seq: r.int(0), Post: r.int(1) != 0, Data: r.blob(2)})
	}, query, session, after, limit)
	return page
}

// Commit implements storage.Sessions.
func (s *Store) Commit(ctx context.Context, lease storage.Lease, batch storage.Batch) ([]storage.Wakeup, error) {
	if err := batch.Check(lease.Lane); err != nil {
		return nil, err
	}
	write := s.write
	if batch.Sync {
		write = s.writeDurably
	}
	var wakeups []storage.Wakeup
	err := write(ctx, func(c *conn) error {
		st, err := loadHeld(c, lease)
		if err != nil {
			return err
		}
		fresh := len(batch.Entries) == 0 || batch.At == st.length
		if fresh {
			if err := extend(c, storage.ShardOf(lease.Session), batch.Audit); err != nil {
				return err
			}
			apply(c, lease.Session, st, batch)
		} else if !repeats(c, lease.Session, st, batch) {
			return storage.ErrConflict
		}
		length := st.length + int64(len(batch.Entries))
		if lease.Lane != storage.Work && len(batch.Wake) > 0 {
			length = load(c, workOf(lease.Session)).length
		}
		for _, lane := range batch.Wake {
			job := storage.Job{Session: lease.Session, Lane: lane}
			woken := load(c, job)
			if fresh {
				wake(c, job, woken, length)
			}
			wakeups = append(wakeups, woken.wakeup(job))
		}
		return nil
	})
	return result(wakeups, err)
}

func apply(c *conn, session string, st state, batch storage.Batch) {
	for i, entry := range batch.Entries {
		c.exec("INSERT INTO log VALUES (?, ?, ?, ?)", session, st.length+int64(i)+1, entry.Post, entry.Data)
	}
	if n := int64(len(batch.Entries)); n > 0 {
		c.exec("UPDATE jobs SET length = ?, appended = ? WHERE rowid = ?", st.length+n, n, st.id)
	}
	if batch.Consumed > 0 {
		c.exec("DELETE FROM inbox WHERE session = ? AND seq <= ?", session, batch.Consumed)
	}
	if batch.Note != nil {
		c.exec("UPDATE jobs SET note = ? WHERE rowid = ?", batch.Note, st.id)
	}
}

// repeats reports whether a batch's entries are the lease's last append.
func repeats(c *conn, session string, st state, batch storage.Batch) bool {
	return batch.At == st.length-st.appended &&
		slices.EqualFunc(batch.Entries, entries(c, selectLog, session, batch.At, st.appended),
			func(a, b storage.Entry) bool { return a.Post == b.Post && bytes.Equal(a.Data, b.Data) })
}
