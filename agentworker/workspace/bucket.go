package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/internal/folder"
	"github.com/wilco/wilco/storage"
)

const (
	// BucketName is the object store that holds a fleet's checkpoints.
	BucketName = "wilco-workspaces"
	// The client sends all of an object without waiting for acknowledgements, so
	// a big link goes in parts that a server can buffer.
	partBytes = 8 << 20
	// Without a deadline, the client gives a whole download five seconds.
	partTimeout = 20 * time.Second
)

func (m *Manager) openBucket(ctx context.Context) (jetstream.ObjectStore, error) {
	m.mu.Lock()
	bucket := m.bucket
	m.mu.Unlock()
	if bucket != nil {
		return bucket, nil
	}
	bucket, err := m.options.Bucket(ctx, BucketName)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bucket = bucket
	return bucket, nil
}

// partName names an object that holds some of a link. It starts with the workspace's id.
func partName(id string, ref linkRef, offset int64) string {
	return fmt.Sprintf("%s/%s.%d", id, ref.Name, offset/partBytes)
}

// Needs lists the objects that a workspace's head names, and none for another lane.
func Needs(lane storage.LaneRow) (objects []dispatcher.Object) {
	h, err := decodeHead(lane.Note)
	if lane.Job.Lane != Lane || err != nil || !h.Shared {
		return nil
	}
	for _, ref := range h.Links {
		for offset := int64(0); offset < ref.Size; offset += partBytes {
			objects = append(objects, dispatcher.Object{Bucket: BucketName, Name: partName(lane.Job.Session, ref, offset)})
		}
	}
	return objects
}

// eachPart visits the objects that hold a link.
func (h *held) eachPart(ctx context.Context, ref linkRef, visit func(ctx context.Context, bucket jetstream.ObjectStore, name string, offset int64) error) error {
	for offset := int64(0); offset < ref.Size; offset += partBytes {
		limited, cancel := context.WithTimeout(ctx, partTimeout)
		bucket, err := h.m.openBucket(limited)
		if err == nil {
			err = visit(limited, bucket, partName(h.id, ref, offset), offset)
		}
		if cancel(); dispatcher.IsOutage(err) {
			return fmt.Errorf("%w: %w", ErrAway, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// upload puts links in the bucket, for a head that is to name them and have no
// Litter. A big upload is noted as litter first, since what it leaves if it is cut
// off could keep NATS full.
func (h *held) upload(ctx context.Context, dir string, refs ...linkRef) error {
	if err := h.deleteObjects(ctx, h.head.Litter); errors.Is(err, ErrAway) {
		return err
	}
	if sizeOf(refs) > partBytes {
		if err := h.setLitter(ctx, refs); err != nil {
			return err
		}
	}
	err := h.putParts(ctx, dir, refs)
	if err != nil && !errors.Is(err, ErrAway) {
		_ = h.deleteObjects(ctx, refs)
	}
	return err
}

func (h *held) setLitter(ctx context.Context, refs []linkRef) error {
	next := h.head
	next.Litter = refs
	return h.commit(ctx, next)
}

func (h *held) putParts(ctx context.Context, dir string, refs []linkRef) error {
	for _, ref := range refs {
		file, err := os.Open(filepath.Join(dir, ref.Name))
		if err != nil {
			return err
		}
		err = h.eachPart(ctx, ref, func(ctx context.Context, bucket jetstream.ObjectStore, name string, offset int64) error {
			_, err := bucket.Put(ctx, jetstream.ObjectMeta{Name: name}, io.NewSectionReader(file, offset, partBytes))
			return err
		})
		if _ = file.Close(); err != nil {
			return fmt.Errorf("NATS did not take the checkpoint: %w", err)
		}
	}
	return nil
}

// download brings into dir the head's links that it lacks.
func (h *held) download(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, ref := range h.head.Links {
		if folder.Exists(filepath.Join(dir, ref.Name)) {
			continue
		}
		err := h.downloadLink(ctx, dir, ref)
		if errors.Is(err, jetstream.ErrObjectNotFound) {
			return fmt.Errorf("one of its checkpoints is missing from the NATS object store %s; restore that from a backup, or start a new thread", BucketName)
		} else if err != nil {
			return fmt.Errorf("fetching a checkpoint from NATS: %w", err)
		}
	}
	return nil
}

func (h *held) downloadLink(ctx context.Context, dir string, ref linkRef) error {
	file, err := os.CreateTemp(dir, "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	err = h.eachPart(ctx, ref, func(ctx context.Context, bucket jetstream.ObjectStore, name string, _ int64) error {
		object, err := bucket.Get(ctx, name)
		if err != nil {
			return err
		}
		defer object.Close()
		_, err = io.Copy(file, object) // the client checks the digest
		return err
	})
	if err != nil {
		return err
	}
	return settle(file, filepath.Join(dir, ref.Name))
}

func (h *held) deleteObjects(ctx context.Context, refs []linkRef) error {
	for _, ref := range refs {
		err := h.eachPart(ctx, ref, func(ctx context.Context, bucket jetstream.ObjectStore, name string, _ int64) error {
			if err := h.Check(); err != nil { // its next holder may have uploaded the same first link
				return err
			}
			if err := bucket.Delete(ctx, name); !errors.Is(err, jetstream.ErrObjectNotFound) {
				return err
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
