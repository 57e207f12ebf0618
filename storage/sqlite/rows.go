package sqlite

import (
	"cmp"
	"context"
	"database/sql/driver"
	"time"

	"github.com/wilco/wilco/storage"
)

const whereLive = " FROM records WHERE (expires IS NULL OR expires > unixepoch('subsec') * 1e6) AND kind = "

var exports = []struct {
	query string
	read  func(row) storage.Row
}{
	{"SELECT id, active FROM threads", func(r row) storage.Row {
		return storage.Row{Thread: &storage.ThreadRow{ID: r.text(0), Active: timeAt(r, 1)}}
	}},
	{"SELECT session, lane, generation, head, length, coalesce(lease_end, due), note FROM jobs", func(r row) storage.Row {
		job := storage.Job{Session: r.text(0), Lane: storage.Lane(r.text(1))}
		return storage.Row{Lane: &storage.LaneRow{Job: job, Generation: r.int(2), Head: r.int(3), Length: r.int(4), Due: timeAt(r, 5), Note: r.blob(6)}}
	}},
	{"SELECT session, seq, post, data FROM log ORDER BY session, seq", func(r row) storage.Row {
		return storage.Row{Entry: &storage.EntryRow{Session: r.text(0), Entry: storage.Entry{Seq: r.int(1), Post: r.int(2) != 0, Data: r.blob(3)}}}
	}},
	{"SELECT session, seq, data FROM inbox ORDER BY session, seq", func(r row) storage.Row {
		return storage.Row{Item: &storage.ItemRow{Session: r.text(0), Item: storage.Item{Seq: r.int(1), Data: r.blob(2)}}}
	}},
	{"SELECT session, key FROM inbox_keys", func(r row) storage.Row {
		return storage.Row{Key: &storage.KeyRow{Session: r.text(0), Key: r.text(1)}}
	}},
	{"SELECT key, number, expires, data" + whereLive + "'" + kindRecord + "'", func(r row) storage.Row {
		return storage.Row{Record: &storage.RecordRow{Key: r.text(0), Record: storage.Record{Version: r.int(1), Data: r.blob(3)}, Expires: timeAt(r, 2)}}
	}},
	{"SELECT key, number, expires" + whereLive + "'" + kindCounter + "'", func(r row) storage.Row {
		return storage.Row{Counter: &storage.CounterRow{Key: r.text(0), Value: r.int(1), Expires: timeAt(r, 2)}}
	}},
	{"SELECT list, name, millis FROM members", func(r row) storage.Row {
		return storage.Row{Member: &storage.MemberRow{Index: r.text(0), Member: storage.Member{Name: r.text(1), At: time.UnixMilli(r.int(2))}}}
	}},
}

// Export implements storage.Portable. All but the chains is one snapshot.
func (s *Store) Export(ctx context.Context, emit func(storage.Row) error) error {
	var stopped error
	err := borrow(ctx, s.readers, func(c *conn) error {
		c.exec("BEGIN")
		for _, export := range exports {
			c.until(func(r row) bool {
				stopped = cmp.Or(ctx.Err(), emit(export.read(r)))
				return stopped != nil
			}, export.query)
			if stopped != nil {
				break
			}
		}
		err := c.finish()
		c.exec("ROLLBACK")
		return cmp.Or(stopped, err, c.finish())
	})
	if err != nil {
		return err
	}
	return storage.ExportChains(ctx, s, emit)
}

// Import implements storage.Portable.
func (s *Store) Import(ctx context.Context, rows []storage.Row) error {
	var keys []string
	for _, r := range rows {
		if r.Record != nil {
			keys = append(keys, r.Record.Key)
		}
	}
	defer s.recent.forget(keys...)()
	return s.write(ctx, func(c *conn) error {
		for _, r := range rows {
			insert(c, r)
		}
		return nil
	})
}

func insert(c *conn, row storage.Row) {
	const into = "INSERT OR REPLACE INTO "
	switch {
	case row.Thread != nil:
		c.exec(into+"threads VALUES (?, ?)", row.Thread.ID, row.Thread.Active.UnixMicro())
	case row.Lane != nil:
		r := row.Lane
		c.exec(into+"jobs (session, lane, generation, head, length, due, note) VALUES (?, ?, ?, ?, ?, ?, ?)",
			r.Job.Session, string(r.Job.Lane), r.Generation, r.Head, r.Length, nullable(r.Due), r.Note)
	case row.Entry != nil:
		r := row.Entry
		c.exec(into+"log VALUES (?, ?, ?, ?)", r.Session, r.Entry.Seq, r.Entry.Post, r.Entry.Data)
	case row.Item != nil:
		c.exec(into+"inbox VALUES (?, ?, ?)", row.Item.Session, row.Item.Item.Seq, row.Item.Item.Data)
	case row.Key != nil:
		c.exec(into+"inbox_keys VALUES (?, ?)", row.Key.Session, row.Key.Key)
	case row.Record != nil:
		r := row.Record
		c.exec(into+"records VALUES (?, ?, ?, ?, ?)", kindRecord, r.Key, r.Record.Version, nullable(r.Expires), r.Record.Data)
	case row.Counter != nil:
		r := row.Counter
		c.exec(into+"records VALUES (?, ?, ?, ?, NULL)", kindCounter, r.Key, r.Value, nullable(r.Expires))
	case row.Member != nil:
		r := row.Member
		c.exec(into+"members VALUES (?, ?, ?)", r.Index, r.Member.Name, r.Member.At.UnixMilli())
	case row.Link != nil:
		r := row.Link
		c.exec(into+"audit VALUES (?, ?, ?, ?)", int64(r.Shard), r.Link.Seq, r.Link.Hash, r.Link.Data)
	case row.Head != nil:
		r := row.Head
		c.exec(into+"audit_heads VALUES (?, ?, ?)", int64(r.Shard), r.Head.Length, r.Head.Mark)
	}
}

// nullable stores the zero time as NULL.
func nullable(t time.Time) driver.Value {
	if t.IsZero() {
		return nil
	}
	return t.UnixMicro()
}
