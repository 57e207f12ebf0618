package redis

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/wilco/wilco/internal/testredis"
	"github.com/wilco/wilco/storage"
	st "github.com/wilco/wilco/storage/storagetest"
)

func TestAWriteThatACrashCutShortNeverComesBack(t *testing.T) {
	server := testredis.Start(t)
	extend := func(data string) {
		s := openAt(t, server.URL())
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); { // only INFO tells of a rewrite's end
			if info := st.Must(readInfo(t.Context(), st.Must(s.clientFor(t.Context(), ""))(t)))(t); info["aof_rewrite_in_progress"] == "0" {
				break
			}
		}
		if err := s.Extend(t.Context(), 0, storage.Links{Add: []storage.Link{{Hash: data, Data: []byte(data)}}, Mark: data}); err != nil {
			t.Fatal(err)
		}
		server.Stop()
	}
	extend("torn")
	files := st.Must(filepath.Glob(filepath.Join(server.Dir(), "appendonlydir", "*.incr.aof")))(t)
	st.Equal(t, len(files), 1)
	if err := os.Truncate(files[0], st.Must(os.Stat(files[0]))(t).Size()-20); err != nil { // within the script's last command
		t.Fatal(err)
	}
	server.Restart()
	extend("acknowledged")
	server.Restart()
	links := st.Must(openAt(t, server.URL()).Chain(t.Context(), 0, 0, 10))(t)
	st.Equal(t, links, []storage.Link{{Seq: 1, Hash: "acknowledged", Data: []byte("acknowledged")}})
}

func TestARefusedRewriteIsWarnedOf(t *testing.T) {
	warning := func(options ...string) string {
		return openAt(t, testredis.Start(t, append(options, "--rename-command", "BGREWRITEAOF", "")...).URL()).Durability(t.Context())
	}
	wantText(t, warning(), "+bgrewriteaof")
	st.Equal(t, warning("--aof-load-truncated", "no"), "")
}
