// Package sqlite keeps Wilco's state in one SQLite file, for one process.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	engine "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/wilco/wilco/storage"
)

// Two, so that one long read holds up neither writes nor other reads.
const readers = 2

// ErrInUse refuses to open a store twice.
var ErrInUse = errors.New("another Wilco process is using it")

var errClosed = errors.New("the store is closed")

// Store is a storage.Store. A context can cancel an operation only before it
// starts, so a context's error always means that nothing was written.
type Store struct {
	writer  chan *conn
	readers chan *conn
	conns   []*conn
	wal     wal
	lock    *os.File
	recent  recent

	changes chan *change
	writing sync.WaitGroup

	closed   chan struct{}
	closing  sync.Once
	closeErr error
}

var _ storage.Store = (*Store)(nil)

// Open opens the store at path, creating it and its folder if need be. Leases
// left by an earlier process are void, and their jobs are due at once.
func Open(ctx context.Context, path string) (*Store, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s := &Store{writer: make(chan *conn, 1), readers: make(chan *conn, readers), changes: make(chan *change), closed: make(chan struct{})}
	if err := s.open(path); err != nil {
		_ = s.closeFiles()
		return nil, fmt.Errorf("cannot open the store %s: %w%s", path, err, remedy(err))
	}
	s.writing.Go(s.keepWriting)
	return s, nil
}

// remedy completes the errors that come from the system or from SQLite.
func remedy(err error) string {
	failure, fromSQLite := errors.AsType[*engine.Error](err)
	if fromSQLite && (failure.Code() == codes.SQLITE_NOTADB || failure.Code() == codes.SQLITE_CORRUPT) {
		return "; restore it from a backup, or move it away to start afresh"
	}
	if _, fromSystem := errors.AsType[syscall.Errno](err); fromSystem || fromSQLite {
		return "; set WILCO_DATA_DIR to a writable folder on a local disk with free space"
	}
	return ""
}

func (s *Store) open(path string) error {
	path, err := create(path)
	if err != nil {
		return err
	}
	if s.lock, err = lock(path + ".lock"); err != nil {
		return err
	}
	// SQLite gives its side files the mode of the main one.
	if err := os.Chmod(path, 0o600); err != nil {
		return err
	}
	writer, err := dial(path, "synchronous(NORMAL)", "checkpoint_fullfsync(1)", "journal_size_limit(8388608)", "temp_store(MEMORY)")
	if err != nil {
		return err
	}
	s.conns = append(s.conns, writer)
	if err := setUp(writer); err != nil {
		return err
	}
	s.writer <- writer
	for range readers {
		// Every write empties a reader's cache, so a large one would be wasted.
		reader, err := dial(path, "query_only(1)", "cache_size(64)")
		if err != nil {
			return err
		}
		s.conns = append(s.conns, reader)
		s.readers <- reader
	}
	if s.wal.file, err = os.OpenFile(path+"-wal", os.O_RDWR, 0); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// create makes the file if it is absent and returns its real path, beside
// which SQLite keeps its side files. It never opens a file that exists, since
// closing it would drop the locks that SQLite holds on it in this process.
func create(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = f.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return "", syscall.EISDIR
	}
	return filepath.EvalSymlinks(path)
}

func lock(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return f, nil
	}
	_ = f.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w; stop that one, set WILCO_DATA_DIR to another folder, "+
			"or set REDIS_URL and NATS_URL to run several processes together", ErrInUse)
	}
	return nil, err
}

// Close waits for the operations that have started. Later ones fail.
func (s *Store) Close() error {
	s.closing.Do(func() {
		close(s.closed)
		s.writing.Wait()
		for _, pool := range []chan *conn{s.writer, s.readers} {
			for range cap(pool) {
				<-pool
			}
			close(pool)
		}
		s.closeErr = errors.Join(s.wal.flush(s.wal.commits.Load()), s.closeFiles())
	})
	return s.closeErr
}

func (s *Store) closeFiles() (err error) {
	for _, c := range s.conns {
		err = errors.Join(err, c.close())
	}
	if s.wal.file != nil {
		err = errors.Join(err, s.wal.file.Close())
	}
	if s.lock != nil {
		// Closing alone would leave the lock with any child that is just starting.
		err = errors.Join(err, syscall.Flock(int(s.lock.Fd()), syscall.LOCK_UN), s.lock.Close())
	}
	return err
}

// borrow runs use on one of a pool's connections.
func borrow(ctx context.Context, pool chan *conn, use func(*conn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case c, open := <-pool:
		if !open {
			return errClosed
		}
		defer func() { pool <- c }()
		return use(c)
	}
}

func (s *Store) read(ctx context.Context, query func(*conn)) error {
	return borrow(ctx, s.readers, func(c *conn) error {
		query(c)
		return c.finish()
	})
}

// glance is read for a few rows. It takes the writer if that is free, since
// every write empties the others' caches.
func (s *Store) glance(ctx context.Context, query func(*conn)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case c, open := <-s.writer:
		if !open {
			return errClosed
		}
		defer func() { s.writer <- c }()
		query(c)
		return c.finish()
	default:
		return s.read(ctx, query)
	}
}
