package formats

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/storage"
	st "github.com/wilco/wilco/storage/storagetest"
	"github.com/wilco/wilco/tests/chat"
)

const newer = 999

func TestANewerStoreOrBackupIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	const remedy = "release that wrote it or a newer one"
	files := func(s *site) string {
		return run(t, s.wilco.Dir(), "sh", "-c", "find data -type f -size +0 | sort | xargs cksum")
	}

	s := unpack(t, folder, storage.FormatVersion)
	db := st.Must(sql.Open("sqlite", s.path("data/wilco.db")))(t)
	st.Must(db.Exec(fmt.Sprint("PRAGMA user_version = ", newer)))(t)
	st.OK(t, db.Close())
	before := files(s)
	s.mustExit(1, remedy, "serve")
	st.Equal(t, files(s), before)

	s = unpack(t, servers, storage.FormatVersion)
	client := clientOf(t, s.backend.Redis)
	writes := func() string {
		return client.InfoMap(t.Context(), "persistence").Item("Persistence", "rdb_changes_since_last_save")
	}
	for _, key := range client.Keys(t.Context(), "*").Val() { // or its expiry would count
		st.OK(t, client.Persist(t.Context(), key).Err())
	}
	before = writes()
	st.OK(t, client.Set(t.Context(), "wilco:format", newer, 0).Err())
	if before == writes() {
		t.Fatal("Redis does not count writes")
	}
	before = writes()
	s.mustExit(1, remedy, "serve")
	st.Equal(t, writes(), before)

	var file bytes.Buffer
	zipped, manifest := gzip.NewWriter(&file), fmt.Appendf(nil, `{"format":%d,"store_format":%[1]d}`, newer)
	archive := tar.NewWriter(zipped)
	st.OK(t, archive.WriteHeader(&tar.Header{Name: "wilco-backup.json", Size: int64(len(manifest))}))
	st.Must(archive.Write(manifest))(t)
	st.OK(t, errors.Join(archive.Close(), zipped.Close(), os.WriteFile(s.path(backupFile), file.Bytes(), 0o600)))
	s.mustExit(1, "restore it with the "+remedy, "restore", backupFile)
}

var (
	ownVersion = regexp.MustCompile(`^\{"(format|version)":\d+`)
	usageMonth = regexp.MustCompile(`^usage:\d+-\d+`)
)

// Some records have a version of their own, which a fleet may meet halfway through an upgrade.
func TestANewerRecordIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	s := unpack(t, folder, storage.FormatVersion)
	versioned := func(row storage.Row) (data *[]byte) {
		if row.Lane != nil && row.Lane.Job == (storage.Job{Session: sessionOf(s.Finished), Lane: workspace.Lane}) {
			return &row.Lane.Note
		} else if row.Record != nil && slices.Contains([]string{"memory", "schedules", "usage", "api-tokens", "library"}, strings.Split(row.Record.Key, ":")[0]) {
			return &row.Record.Record.Data
		}
		return nil
	}
	contents := func(store storage.Store) (all []string) {
		for _, row := range pick(t, store, func(row storage.Row) bool { return versioned(row) != nil }) {
			all = append(all, string(*versioned(row)))
		}
		return all
	}
	var before []string
	s.offline(func(store storage.Store, _ *dispatcher.Bus) {
		rewrite(t, store, func(row storage.Row) bool {
			data := versioned(row)
			if data != nil {
				*data = ownVersion.ReplaceAll(*data, fmt.Appendf(nil, `{"$1":%d`, newer))
			}
			if row.Record != nil { // the usage command reads only this month's
				row.Record.Key = usageMonth.ReplaceAllString(row.Record.Key, time.Now().UTC().Format("usage:2006-01"))
			}
			return data != nil
		})
		before = contents(store)
	})
	st.Equal(t, strings.Count(strings.Join(before, ""), fmt.Sprintf(`":%d,`, newer)), 7)

	s.mustExit(1, "upgrade", "plugin", "remove", "kit")
	s.serve()
	s.WaitN(2, chat.Text("upgrade")) // to the notes that waited
	s.ask(user, s.Granted, "/schedule add @yearly as nobody", "upgrade")
	s.MentionIn(user, s.Finished, "/diff") // these two are left for a worker that can answer
	s.MentionIn(user, s.Granted, "/usage")
	s.wilco.WaitOutput("a format that this release does not know; upgrade")
	s.wilco.WaitOutput("cannot read a usage record; upgrade")
	s.mustExit(1, "upgrade", "token", "create", "second")
	s.wilco.Terminate()
	s.offline(func(store storage.Store, _ *dispatcher.Bus) { st.Equal(t, contents(store), before) })
}
