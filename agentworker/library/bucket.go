package library

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/storage"
)

const (
	// BucketName is the object store that holds the bundles, each in parts named DIGEST/N.
	BucketName = "wilco-library"
	// The client sends all of an object without waiting for acknowledgements, so
	// a big bundle goes in parts that a server can buffer.
	partBytes   = 8 << 20
	partTimeout = 20 * time.Second
)

// errGone is for a bundle that asking again will not bring.
var errGone = errors.New("its files are missing from the NATS object store " + BucketName + ", or damaged there")

// Library is where an installation keeps its record and its bundles.
type Library struct {
	Store storage.Records
	Bus   *dispatcher.Bus
	// Dir is where this machine unpacks bundles.
	Dir string
}

func partName(ref Ref, n int) string { return fmt.Sprintf("%s/%d", ref.Digest, n) }

// Put stores a bundle, unless it is there and whole. Something has to name it
// within a day, or it is collected.
func (l Library) Put(ctx context.Context, bundle Bundle) (Ref, error) {
	ref := bundle.Ref()
	if err := l.spare(ctx, ref); err != nil {
		return ref, err
	}
	if _, err := l.fetch(ctx, ref); !errors.Is(err, errGone) {
		return ref, err
	}
	for n, part := range slices.Collect(slices.Chunk(bundle, partBytes)) {
		limited, cancel := context.WithTimeout(ctx, partTimeout)
		err := l.Bus.RestoreObject(limited, dispatcher.Object{Bucket: BucketName, Name: partName(ref, n), Stored: time.Now()}, bytes.NewReader(part))
		if cancel(); err != nil {
			return ref, fmt.Errorf("NATS did not take the files: %w", err)
		}
	}
	return ref, nil
}

// fetch gives a bundle only if it has the digest that was asked for.
func (l Library) fetch(ctx context.Context, ref Ref) (Bundle, error) {
	var all bytes.Buffer
	for n := 0; n*partBytes < min(ref.Size, maxBundleBytes); n++ {
		limited, cancel := context.WithTimeout(ctx, partTimeout)
		err := l.Bus.ReadObject(limited, BucketName, partName(ref, n), func(_ dispatcher.Object, content io.Reader) error {
			all.Grow(max(0, min(ref.Size, maxBundleBytes)-all.Len()) + bytes.MinRead)
			_, err := all.ReadFrom(io.LimitReader(content, partBytes+1))
			return err
		})
		if cancel(); errors.Is(err, fs.ErrNotExist) || errors.Is(err, jetstream.ErrDigestMismatch) {
			return nil, errGone
		} else if err != nil {
			return nil, fmt.Errorf("fetching a bundle from NATS: %w", err)
		}
	}
	if bundle := Bundle(all.Bytes()); bundle.Ref() == ref {
		return bundle, nil
	}
	return nil, errGone
}
