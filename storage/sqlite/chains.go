package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/wilco/wilco/storage"
)

// OpenReadOnly opens an existing store, whether or not a server has it open.
// It changes nothing, and never makes the server wait.
func OpenReadOnly(path string) (storage.ReadOnly, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("cannot find the store: %w; set WILCO_DATA_DIR or REDIS_URL as it is for wilco serve", err)
	}
	s, err := openReader(path, url.Values{"mode": {"ro"}})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Inspect opens a store for a few reads, and leaves no side files beside one
// that no server has open.
func Inspect(path string) (*Store, error) {
	options := url.Values{"mode": {"ro"}}
	if _, err := os.Stat(path + "-wal"); errors.Is(err, fs.ErrNotExist) {
		options.Set("immutable", "1")
	}
	return openReader(path, options)
}

func openReader(path string, options url.Values) (*Store, error) {
	s := &Store{writer: make(chan *conn), readers: make(chan *conn, 1), closed: make(chan struct{})}
	if err := s.openReadOnly(path, options); err != nil {
		_ = s.closeFiles()
		return nil, fmt.Errorf("cannot read the store %s: %w%s", path, err, remedy(err))
	}
	return s, nil
}

func (s *Store) openReadOnly(path string, options url.Values) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	reader, err := dialWith(path, options)
	if err != nil {
		return err
	}
	s.conns = append(s.conns, reader)
	s.readers <- reader
	empty, err := checkFormat(reader)
	if empty {
		return errors.New("it is empty; set WILCO_DATA_DIR as it is for wilco serve")
	}
	return err
}

// Head implements storage.Chains.
func (s *Store) Head(ctx context.Context, shard int) (storage.Head, error) {
	var head storage.Head
	err := s.glance(ctx, func(c *conn) {
		c.each(func(r row) {
			head = storage.Head{Length: r.int(0), Mark: r.text(1)}
		}, "SELECT length, mark FROM audit_heads WHERE shard = ?", int64(shard))
	})
	return result(head, err)
}

// Chain implements storage.Chains.
func (s *Store) Chain(ctx context.Context, shard int, after int64, limit int) ([]storage.Link, error) {
	var links []storage.Link
	err := s.read(ctx, func(c *conn) {
		c.each(func(r row) {
			links = append(links, storage.Link{Seq: r.int(0), Hash: r.text(1), Data: r.blob(2)})
		}, "SELECT seq, hash, data FROM audit WHERE shard = ? AND seq > ? ORDER BY seq LIMIT +?", int64(shard), after, int64(limit))
	})
	return result(links, err)
}

// Extend implements storage.Chains.
func (s *Store) Extend(ctx context.Context, shard int, links storage.Links) error {
	return s.writeDurably(ctx, func(c *conn) error { return extend(c, shard, links) })
}

func extend(c *conn, shard int, links storage.Links) error {
	if len(links.Add) == 0 {
		return nil
	}
	if !moveHead(c, int64(shard), links.After, links.Head()) {
		return storage.ErrMoved
	}
	for i, link := range links.Add {
		c.exec("INSERT INTO audit VALUES (?, ?, ?, ?)", int64(shard), links.After.Length+int64(i)+1, link.Hash, link.Data)
	}
	return nil
}

func moveHead(c *conn, shard int64, from, to storage.Head) bool {
	if from == (storage.Head{}) {
		return c.exec("INSERT OR IGNORE INTO audit_heads VALUES (?, ?, ?)", shard, to.Length, to.Mark)
	}
	return c.exec("UPDATE audit_heads SET length = ?, mark = ? WHERE shard = ? AND length = ? AND mark = ?",
		to.Length, to.Mark, shard, from.Length, from.Mark)
}
