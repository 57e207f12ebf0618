package dispatcher

import (
	"context"
	"io"

	"github.com/nats-io/nats.go/jetstream"
)

// PutBlob stores content under a name, replacing any that had it.
func (b *Bus) PutBlob(ctx context.Context, name string, r io.Reader) error {
	_, err := b.blobs.Put(ctx, jetstream.ObjectMeta{Name: name}, b.Redact.Reader(r))
	return err
}

// OpenBlob fails with fs.ErrNotExist for an unknown name.
func (b *Bus) OpenBlob(ctx context.Context, name string) (io.ReadCloser, error) {
	return openObject(ctx, b.blobs, name)
}
