package dispatcher

import (
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	st "github.com/wilco/wilco/storage/storagetest"
)

// pausing runs a function when it is read, and yields nothing.
type pausing func()

func (p pausing) Read([]byte) (int, error) { p(); return 0, io.EOF }

func TestASweepRemovesOnlyWhatNoObjectNames(t *testing.T) {
	ctx, bus := t.Context(), st.Must(Embed(t.Context(), t.TempDir()))(t)
	defer bus.Close()
	stored := func() uint64 { return st.Must(bus.backing(ctx, BlobBucket))(t).CachedInfo().State.Msgs }
	for _, name := range []string{"a/kept", "a/deleted", "a/again"} {
		st.Must(bus.blobs.PutString(ctx, name, "x"))(t)
	}
	st.OK(t, bus.blobs.Delete(ctx, "a/deleted"))
	st.OK(t, bus.blobs.Delete(ctx, "a/again"))
	st.Must(bus.js.Publish(ctx, chunkSubject(BlobBucket, "killed"), []byte("half")))(t)
	// This one has a chunk before the line, and the rest after it.
	var line time.Time
	st.Must(bus.blobs.Put(ctx, jetstream.ObjectMeta{Name: "a/slow"}, io.MultiReader(strings.NewReader("x"), pausing(func() {
		for stored() < 6 {
			time.Sleep(time.Millisecond)
		}
		line = time.Now()
	}), strings.NewReader("y"))))(t)
	st.Must(bus.blobs.PutString(ctx, "a/again", "new"))(t)
	st.Must(bus.js.Publish(ctx, chunkSubject(BlobBucket, "under-way"), []byte("half")))(t)
	st.Equal(t, stored(), 10)

	place := st.Must(bus.SweepBucket(ctx, BlobBucket, Place{}, line))(t)
	st.Equal(t, stored(), 8)
	st.Must(bus.SweepBucket(ctx, BlobBucket, place, time.Now()))(t)
	st.Equal(t, stored(), 7)
	for name, want := range map[string]string{"a/kept": "x", "a/slow": "xy", "a/again": "new"} {
		st.Equal(t, st.Must(bus.blobs.GetString(ctx, name))(t), want)
	}
}

func TestAnUploadThatWasRefusedReadsAsMissing(t *testing.T) {
	ctx, bus := t.Context(), st.Must(Embed(t.Context(), t.TempDir()))(t)
	defer bus.Close()
	object := st.Must(bus.blobs.PutString(ctx, "a/1", "x"))(t)
	// What the client does when a chunk is refused and the description is not.
	st.OK(t, st.Must(bus.backing(ctx, BlobBucket))(t).Purge(ctx, jetstream.WithPurgeSubject(chunkSubject(BlobBucket, object.NUID))))
	st.Is(t, bus.ReadObject(ctx, BlobBucket, "a/1", func(Object, io.Reader) error { return nil }), fs.ErrNotExist)
}

func TestAnElectionIsAnOutageAndAFullDiskIsNot(t *testing.T) {
	const noRoom = 10047
	for code, want := range map[jetstream.ErrorCode]bool{codeUnavailable: true, codeOffline: true, noRoom: false} {
		st.Equal(t, IsOutage(fmt.Errorf("saving: %w", &jetstream.APIError{Code: 503, ErrorCode: code})), want)
	}
}
