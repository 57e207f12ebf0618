package dispatcher

import (
	"context"
	"io/fs"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	st "github.com/wilco/wilco/storage/storagetest"
)

// timed notes how long a download was given.
type timed struct {
	jetstream.ObjectStore
	given time.Duration
}

func (s *timed) Get(ctx context.Context, name string, options ...jetstream.GetObjectOpt) (jetstream.ObjectResult, error) {
	deadline, _ := ctx.Deadline()
	s.given = time.Until(deadline)
	return s.ObjectStore.Get(ctx, name, options...)
}

func TestASlowReaderGetsAWholeBlob(t *testing.T) {
	bus := st.Must(Embed(t.Context(), t.TempDir()))(t)
	defer bus.Close()
	st.Must(bus.blobs.PutString(t.Context(), "a/1", "x"))(t)
	blobs := &timed{ObjectStore: bus.blobs}
	bus.blobs = blobs
	st.OK(t, st.Must(bus.OpenBlob(t.Context(), "a/1"))(t).Close())
	st.Equal(t, blobs.given > time.Minute, true) // with none, the client allows five seconds
	_, err := bus.OpenBlob(t.Context(), "a/2")
	st.Is(t, err, fs.ErrNotExist)
}
