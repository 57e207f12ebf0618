package dispatcher

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// BlobBucket holds outputs, images and attachments, each under a name that
	// starts with its session's id and a slash.
	BlobBucket = "wilco-blobs"

	// storedKey keeps an object's age through a restore.
	storedKey = "wilco-stored"
	// objectWithin replaces the five seconds that the client gives an object.
	objectWithin = 15 * time.Minute
)

// Object describes what a bucket holds under one name.
type Object struct {
	Bucket   string            `json:"bucket"`
	Name     string            `json:"name"`
	Stored   time.Time         `json:"stored"`
	Metadata map[string]string `json:"metadata,omitempty"`
	Size     int64             `json:"-"`
	// Place is where Objects found it.
	Place Place `json:"-"`
}

// Place is a position in one bucket. The zero Place is the start, and so is any
// of a bucket that has since been made anew.
type Place struct {
	Created  int64  `json:"created,omitempty"`
	Sequence uint64 `json:"sequence,omitempty"`
}

func objectOf(bucket string, info *jetstream.ObjectInfo) Object {
	object := Object{Bucket: bucket, Name: info.Name, Stored: info.ModTime, Metadata: info.Metadata, Size: int64(info.Size)}
	if stored, err := time.Parse(time.RFC3339Nano, info.Metadata[storedKey]); err == nil {
		object.Stored = stored
	}
	delete(object.Metadata, storedKey)
	return object
}

// Buckets names Wilco's object stores.
func (b *Bus) Buckets(ctx context.Context) (names []string, _ error) {
	lister := b.js.ObjectStoreNames(ctx)
	for name := range lister.Name() {
		if strings.HasPrefix(name, "wilco-") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, lister.Error()
}

// messages reads a stream without a consumer, which a work queue would refuse.
func messages(ctx context.Context, stream jetstream.Stream, subjects string, after uint64) iter.Seq2[*jetstream.RawStreamMsg, error] {
	return func(yield func(*jetstream.RawStreamMsg, error) bool) {
		for {
			msg, err := stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subjects))
			if errors.Is(err, jetstream.ErrMsgNotFound) || !yield(msg, err) || err != nil {
				return
			}
			after = msg.Sequence
		}
	}
}

func (b *Bus) backing(ctx context.Context, bucket string) (jetstream.Stream, error) {
	return b.js.Stream(ctx, "OBJ_"+bucket)
}

// Objects lists a bucket past a place, oldest first, without holding the list.
func (b *Bus) Objects(ctx context.Context, bucket string, after Place) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		stream, err := b.backing(ctx, bucket)
		if err != nil {
			if !errors.Is(err, jetstream.ErrStreamNotFound) {
				yield(Object{}, err)
			}
			return
		}
		after = after.within(stream)
		for msg, err := range messages(ctx, stream, descriptions(bucket), after.Sequence) {
			var info jetstream.ObjectInfo
			if err == nil {
				err = json.Unmarshal(msg.Data, &info)
			}
			if err != nil {
				yield(Object{}, err)
				return
			}
			info.ModTime = msg.Time
			object := objectOf(bucket, &info)
			if object.Place = (Place{after.Created, msg.Sequence}); !info.Deleted && !yield(object, nil) {
				return
			}
		}
	}
}

// opened spares a run of objects the round trips that opening their bucket takes.
func (b *Bus) opened(ctx context.Context, name string) (jetstream.ObjectStore, error) {
	if bucket, ok := b.buckets.Load(name); ok {
		return bucket.(jetstream.ObjectStore), nil
	}
	bucket, err := b.Bucket(ctx, name)
	if err == nil {
		b.buckets.Store(name, bucket)
	}
	return bucket, err
}

// download is an object's content, with a deadline that Close ends.
type download struct {
	jetstream.ObjectResult
	cancel context.CancelFunc
}

func (d download) Close() error {
	defer d.cancel()
	return d.ObjectResult.Close()
}

// openObject finds the object under the client's own short deadline, so that a
// server which is away is noticed at once, and lets reading it take long.
func openObject(ctx context.Context, store jetstream.ObjectStore, name string) (jetstream.ObjectResult, error) {
	_, err := store.GetInfo(ctx, name)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, objectWithin)
		var content jetstream.ObjectResult
		if content, err = store.Get(ctx, name); err == nil {
			return download{content, cancel}, nil
		}
		cancel()
	}
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return nil, fs.ErrNotExist
	}
	return nil, err
}

// ReadObject gives read an object and its content, or fails with fs.ErrNotExist.
func (b *Bus) ReadObject(ctx context.Context, bucket, name string, read func(Object, io.Reader) error) error {
	store, err := b.opened(ctx, bucket)
	if err != nil {
		return err
	}
	content, err := openObject(ctx, store, name)
	if err != nil {
		return err
	}
	defer content.Close()
	info, err := content.Info()
	if err != nil {
		return err
	}
	if whole, err := b.isWhole(ctx, bucket, info); !whole {
		return cmp.Or(err, fs.ErrNotExist)
	}
	return read(objectOf(bucket, info), content)
}

// RestoreObject stores an object as it was, age included.
func (b *Bus) RestoreObject(ctx context.Context, object Object, content io.Reader) error {
	ctx, cancel := context.WithTimeout(ctx, objectWithin)
	defer cancel()
	store, err := b.opened(ctx, object.Bucket)
	if err != nil {
		return err
	}
	meta := jetstream.ObjectMeta{Name: object.Name, Metadata: map[string]string{storedKey: object.Stored.Format(time.RFC3339Nano)}}
	maps.Copy(meta.Metadata, object.Metadata)
	_, err = store.Put(ctx, meta, content)
	return err
}

// DeleteObject removes an object, if there is one, and the marker that deleting leaves.
func (b *Bus) DeleteObject(ctx context.Context, bucket, name string) error {
	store, err := b.opened(ctx, bucket)
	if err != nil {
		return err
	}
	if err := store.Delete(ctx, name); errors.Is(err, jetstream.ErrObjectNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	stream, err := b.backing(ctx, bucket)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject("$O."+bucket+".M."+base64.URLEncoding.EncodeToString([]byte(name))))
}
