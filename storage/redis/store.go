// Package redis keeps Wilco's state in Redis, for any number of processes: on
// one server, behind Sentinel, or in a Cluster.
package redis

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"

	goredis "github.com/redis/go-redis/v9"

	"github.com/wilco/wilco/storage"
)

// Store is a storage.Store. A context can cancel a command only before it is
// sent. After a network error, a write has happened either wholly or not at all.
type Store struct {
	settings
	// client is for reading. Writes go through write, which has replicas confirm them.
	client    goredis.UniversalClient
	cluster   *goredis.ClusterClient // the same client, or nil
	sentinels []*goredis.SentinelClient
	close     func() error

	primaries    sync.Map     // *primary by address
	lastSentinel atomic.Int32 // the one that answered last
	log          atomic.Pointer[slog.Logger]
}

var _ storage.Store = (*Store)(nil)

// Open connects to a redis:// or rediss:// URL, and checks that every primary
// is fit to hold the store.
func Open(ctx context.Context, rawURL string) (*Store, error) {
	return connect(ctx, rawURL, checkWritable)
}

// Inspect makes the checks of Open, and writes nothing. The store is for reading.
func Inspect(ctx context.Context, rawURL string) (*Store, error) {
	return connect(ctx, rawURL, func(ctx context.Context, s *Store) error {
		if err := s.Ready(ctx); err != nil {
			return err
		}
		version, err := s.client.Get(ctx, formatKey).Result()
		if errors.Is(err, goredis.Nil) {
			return nil
		} else if err != nil {
			return err
		}
		return checkVersion(version)
	})
}

func checkWritable(ctx context.Context, s *Store) error {
	if err := s.Ready(ctx); err != nil {
		return err
	}
	version, err := s.run(ctx, formatScript, []string{formatKey}, storage.FormatVersion).Text()
	if err != nil {
		return errors.Unwrap(err)
	}
	return checkVersion(version)
}

func checkVersion(version string) error {
	if version != strconv.Itoa(storage.FormatVersion) {
		return unfitError(fmt.Sprintf("its data has format version %q and this Wilco knows only version %d; "+
			"run the Wilco release that wrote it or a newer one, or name another database in REDIS_URL",
			version, storage.FormatVersion))
	}
	return nil
}

// Close closes the connections.
func (s *Store) Close() error { return s.close() }
