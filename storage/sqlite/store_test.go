package sqlite

import (
	"bufio"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wilco/wilco/storage"
	st "github.com/wilco/wilco/storage/storagetest"
)

func openAt(t testing.TB, path string) *Store {
	t.Helper()
	s := st.Must(Open(t.Context(), path))(t)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "wilco.db") }

func openNew(t testing.TB) storage.Store { return openAt(t, tempPath(t)) }

func TestConformance(t *testing.T) { st.Run(t, openNew) }

func BenchmarkStore(b *testing.B) { st.Benchmark(b, openNew) }

func wantRefusal(t *testing.T, path, message string) {
	t.Helper()
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), message) {
		t.Fatalf("got %v, want an error with %q", err, message)
	}
}

func TestFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new folder?#%20")
	s := openAt(t, filepath.Join(dir, "wilco.db"))
	st.OK(t, s.Swap(t.Context(), "k", 0, nil, 0))
	modes := map[string]os.FileMode{}
	for _, file := range st.Must(os.ReadDir(dir))(t) {
		modes[file.Name()] = st.Must(file.Info())(t).Mode()
	}
	st.Equal(t, modes, map[string]os.FileMode{"wilco.db": 0o600, "wilco.db-wal": 0o600, "wilco.db-shm": 0o600, "wilco.db.lock": 0o600})
}

func TestSecondOpenIsRefused(t *testing.T) {
	path, link := tempPath(t), tempPath(t)
	s := openAt(t, path)
	st.OK(t, os.Symlink(path, link))
	wantRefusal(t, path, "another Wilco process")
	wantRefusal(t, link, "another Wilco process")
	st.OK(t, s.Close())
	openAt(t, link)
}

func TestUnusableFilesAreRefusedUnchanged(t *testing.T) {
	newer, foreign, text := tempPath(t), tempPath(t), tempPath(t)
	st.OK(t, openAt(t, newer).Close())
	for path, statement := range map[string]string{newer: "PRAGMA user_version = 2", foreign: "CREATE TABLE t (x)"} {
		c := st.Must(dial(path))(t)
		c.exec(statement)
		st.OK(t, c.finish())
		st.OK(t, c.close())
	}
	st.OK(t, os.WriteFile(text, []byte(strings.Repeat("notes\n", 200)), 0o600))
	for path, message := range map[string]string{newer: "format version 2", foreign: "another program's", text: "restore it"} {
		before := string(st.Must(os.ReadFile(path))(t))
		wantRefusal(t, path, message)
		st.Equal(t, string(st.Must(os.ReadFile(path))(t)), before)
	}
	wantRefusal(t, t.TempDir(), "WILCO_DATA_DIR")
	wantRefusal(t, filepath.Join(text, "wilco.db"), "WILCO_DATA_DIR")
}

func TestKilledProcessLosesNothing(t *testing.T) {
	const pathVariable = "WILCO_TEST_WRITE_UNTIL_KILLED"
	ctx := t.Context()
	if path := os.Getenv(pathVariable); path != "" {
		s := openAt(t, path)
		parked := st.Must(s.Acquire(ctx, st.Work("parked"), "child", time.Hour))(t)
		st.OK(t, s.Release(ctx, parked.Lease, 0, time.Now().Add(time.Hour)))
		lease := st.Must(s.Acquire(ctx, st.Work("s"), "child", time.Hour))(t).Lease
		for at := int64(0); ; at++ {
			batch := st.Append(at, "entry")
			batch.Note = fmt.Append(nil, at+1)
			st.Must(s.Commit(ctx, lease, batch))(t)
			fmt.Println("committed")
		}
	}
	path := tempPath(t)
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = []string{pathVariable + "=" + path}
	lines := bufio.NewScanner(st.Must(child.StdoutPipe())(t))
	st.OK(t, child.Start())
	var acknowledged int64
	for lines.Scan() {
		st.Equal(t, lines.Text(), "committed")
		if acknowledged++; acknowledged == 600 { // past the first checkpoint
			wantRefusal(t, path, "another Wilco process")
			st.OK(t, child.Process.Kill())
		}
	}
	_ = child.Wait()

	s := openAt(t, path)
	_, err := s.Renew(ctx, storage.Lease{Job: st.Work("s"), Generation: 1}, time.Hour)
	st.Is(t, err, storage.ErrFenced)
	st.Equal(t, st.Must(s.Due(ctx, 9, time.Hour))(t), []storage.Job{st.Work("s")})
	claim := st.Must(s.Acquire(ctx, st.Work("s"), "parent", time.Hour))(t)
	st.Equal(t, claim.Generation, 2)
	st.Equal(t, claim.Length >= acknowledged, true)
	st.Equal(t, string(claim.Note), fmt.Sprint(claim.Length))
	st.Equal(t, int64(len(st.ReadAll(t, s, "s", false))), claim.Length)
}

func TestOnlyDurableWritesFlush(t *testing.T) {
	ctx, s := t.Context(), openAt(t, tempPath(t))
	lease := st.Must(s.Acquire(ctx, st.Work("s"), "a", time.Hour))(t).Lease
	st.Must(s.Commit(ctx, lease, storage.Batch{Note: []byte("a")}))(t)
	st.Equal(t, s.wal.flushed, 0)
	st.Must(s.Commit(ctx, lease, storage.Batch{Note: []byte("b"), Sync: true}))(t)
	st.Must(s.Enqueue(ctx, "s", "k", nil))(t)
	st.OK(t, s.Swap(ctx, "k", 0, nil, 0))
	st.Equal(t, s.wal.flushed, 3)

	// The file that gets flushed is the one that SQLite writes.
	st.Equal(t, os.SameFile(st.Must(s.wal.file.Stat())(t), st.Must(os.Stat(s.wal.file.Name()))(t)), true)
	st.OK(t, s.wal.file.Close())
	st.Equal(t, s.Swap(ctx, "k", 1, nil, 0) != nil, true)
}

func TestFullDiskFailsOnlyTheWriteThatDoesNotFit(t *testing.T) {
	ctx, s := t.Context(), openAt(t, tempPath(t))
	st.OK(t, s.write(ctx, func(c *conn) error { c.exec("PRAGMA max_page_count = 100"); return nil }))
	lease := st.Must(s.Acquire(ctx, st.Work("s"), "a", time.Hour))(t).Lease
	_, err := s.Commit(ctx, lease, storage.Batch{Entries: []storage.Entry{{}, {Data: make([]byte, 1<<20)}}})
	if err == nil || !strings.Contains(err.Error(), "full") {
		t.Fatalf("got %v, want a full disk", err)
	}
	st.Must(s.Commit(ctx, lease, st.Append(0, "fits")))(t)
	st.Equal(t, st.ReadAll(t, s, "s", false), []storage.Entry{{Seq: 1, Data: []byte("fits")}})
}

func TestExpiredRowsAreRemoved(t *testing.T) {
	ctx, s := t.Context(), openAt(t, tempPath(t))
	wantRows := func(want int64) {
		t.Helper()
		var rows int64
		st.OK(t, s.read(ctx, func(c *conn) { rows = c.number("SELECT count(*) FROM records") }))
		st.Equal(t, rows, want)
	}
	st.OK(t, s.Swap(ctx, "kept", 0, nil, time.Hour))
	for i := range 10 {
		st.OK(t, s.Swap(ctx, fmt.Sprint(i), 0, nil, time.Nanosecond))
		st.Must(s.Add(ctx, fmt.Sprint(i), 1, time.Nanosecond))(t)
	}
	wantRows(2)
	st.Must(s.Due(ctx, 1, 0))(t)
	wantRows(1)
}

func TestPagedQueriesNeitherScanNorSort(t *testing.T) {
	s := openAt(t, tempPath(t))
	for _, query := range []string{selectDue, selectInbox, selectLog, selectPosts, selectMembers} {
		var plan []string
		st.OK(t, s.read(t.Context(), func(c *conn) {
			c.each(func(r row) { plan = append(plan, r.text(3)) }, "EXPLAIN QUERY PLAN "+query, nil, nil, nil)
		}))
		if len(plan) != 1 || !strings.HasPrefix(plan[0], "SEARCH") {
			t.Errorf("%s: %q", query, plan)
		}
	}
}

func TestReadOnlyLeavesTheServerAlone(t *testing.T) {
	path := tempPath(t)
	if _, err := OpenReadOnly(path); err == nil || !strings.Contains(err.Error(), "WILCO_DATA_DIR") {
		t.Fatalf("got %v for a store that does not exist", err)
	}
	s := openAt(t, path)
	lease := st.Must(s.Acquire(t.Context(), st.Work("s"), "a", time.Hour))(t).Lease
	reader := st.Must(OpenReadOnly(path))(t)
	batch := storage.Batch{Audit: st.Links(storage.Head{}, "record")}
	st.Must(s.Commit(t.Context(), lease, batch))(t)
	st.Equal(t, st.Must(reader.Head(t.Context(), storage.ShardOf("s")))(t), batch.Audit.Head())
	st.OK(t, s.Close())
	openAt(t, path) // a server can start beside a reader
	st.OK(t, reader.Close())
}

func TestARememberedRecordIsNeverOlderThanAFinishedWrite(t *testing.T) {
	s := openNew(t)
	var written atomic.Int64
	var readers sync.WaitGroup
	const last = 200
	for range 3 {
		readers.Go(func() {
			for least := int64(0); least < last && !t.Failed(); runtime.Gosched() {
				least = written.Load()
				if record, err := s.Get(t.Context(), "key"); err != nil || record.Version < least {
					t.Errorf("read version %d, %v, after %d was written", record.Version, err, least)
				}
			}
		})
	}
	for version := range int64(last) {
		if err := s.Swap(t.Context(), "key", version, []byte("data"), 0); err != nil {
			t.Error(err)
		}
		written.Store(version + 1)
	}
	readers.Wait()
}

func TestNeitherAnImportNorAnotherProcessLeavesARecordStale(t *testing.T) {
	ctx, path := t.Context(), tempPath(t)
	s := openAt(t, path)
	reader := st.Must(Inspect(path))(t)
	defer reader.Close()
	wantVersion := func(want int64) {
		t.Helper()
		st.Equal(t, st.Must(s.Get(ctx, "k"))(t).Version, want)
		st.Equal(t, st.Must(reader.Get(ctx, "k"))(t).Version, want)
	}
	wantVersion(0)
	st.OK(t, s.Swap(ctx, "k", 0, nil, 0))
	wantVersion(1)
	st.OK(t, s.Import(ctx, []storage.Row{{Record: &storage.RecordRow{Key: "k", Record: storage.Record{Version: 7}}}}))
	wantVersion(7)
	st.OK(t, s.Swap(ctx, "k", 7, nil, -1))
	wantVersion(0)
}

func TestChangesThatShareATransactionStandOrFallAlone(t *testing.T) {
	s := openAt(t, tempPath(t))
	putThen := func(key string, then func(*conn) error) *change {
		return &change{operation: func(c *conn) error {
			put(c, kindRecord, key, 1, nil, 0)
			return then(c)
		}}
	}
	succeed := func(*conn) error { return nil }
	groups := []map[string]*change{
		{"a": putThen("a", succeed), "refused": putThen("refused", func(*conn) error { return storage.ErrConflict }),
			"panics": putThen("panics", func(*conn) error { panic("at this") }), "b": putThen("b", succeed)},
		{"c": putThen("c", succeed), "d": putThen("d", func(c *conn) error { c.exec("no statement"); return nil }), "e": putThen("e", succeed)},
		// As SQLite does when the disk is full, this ends the transaction.
		{"f": putThen("f", succeed), "g": putThen("g", func(c *conn) error { c.exec("ROLLBACK"); c.exec("no statement"); return nil }), "h": putThen("h", succeed)},
	}
	var stored []string
	for _, group := range groups {
		keys := slices.Sorted(maps.Keys(group))
		var changes []*change
		for _, key := range keys {
			changes = append(changes, group[key])
		}
		writer := <-s.writer
		writer.transactAll(changes)
		s.writer <- writer
		for _, key := range keys {
			if record := st.Must(s.Get(t.Context(), key))(t); (record.Version == 1) != (group[key].err == nil) {
				t.Errorf("%s is at version %d, and was told %v", key, record.Version, group[key].err)
			} else if record.Version == 1 {
				stored = append(stored, key)
			}
		}
	}
	if !slices.Equal(stored, []string{"a", "b", "c", "e", "h"}) {
		t.Errorf("stored %q", stored)
	}
}
