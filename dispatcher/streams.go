package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/wilco/wilco/internal/sleep"
)

const (
	// clusterReplicas lets one node of a cluster be lost, with nothing acknowledged.
	clusterReplicas = 3
	// electionPatience is how long a cluster gets to choose its leaders.
	electionPatience = 30 * time.Second

	codeNoPeers      jetstream.ErrorCode = 10005
	codeUnavailable  jetstream.ErrorCode = 10008
	codeNotClustered jetstream.ErrorCode = 10074
	codeOffline      jetstream.ErrorCode = 10118
)

func hasCode(err error, code jetstream.ErrorCode) bool {
	failure, ok := errors.AsType[*jetstream.APIError](err)
	return ok && failure.ErrorCode == code
}

// electing reports a failure that a cluster gives while it has no leader.
func electing(err error) bool {
	return hasCode(err, codeUnavailable) || hasCode(err, codeOffline) || hasCode(err, codeNoPeers) || errors.Is(err, context.DeadlineExceeded)
}

// IsOutage tells NATS being silent, or without a leader, from a refusal, such as
// that of a server whose disk is full.
func IsOutage(err error) bool {
	return electing(err) || slices.ContainsFunc([]error{
		nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected, nats.ErrReconnectBufExceeded, jetstream.ErrNoStreamResponse,
	}, func(outage error) bool { return errors.Is(err, outage) })
}

// prepare creates the streams. With no replicas given, a cluster gets three.
func (b *Bus) prepare(ctx context.Context, replicas int) (err error) {
	if b.js, err = jetstream.New(b.conn); err != nil {
		return err
	}
	if b.replicas = max(replicas, 1); replicas == 0 && b.conn.ConnectedClusterName() != "" {
		b.replicas = clusterReplicas
	}
	for began := time.Now(); ; sleep.For(ctx, 250*time.Millisecond) {
		var requests jetstream.Stream
		if requests, err = b.requestStream(ctx); err == nil {
			b.replicas = max(b.replicas, requests.CachedInfo().Config.Replicas)
			b.blobs, err = b.Bucket(ctx, BlobBucket)
		}
		if hasCode(err, codeNotClustered) && replicas == 0 && b.replicas > 1 { // a leaf node names a cluster too
			b.replicas = 1
		} else if !electing(err) || ctx.Err() != nil || time.Since(began) > electionPatience {
			return b.explain(err)
		}
	}
}

func (b *Bus) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) || errors.Is(err, nats.ErrNoResponders):
		return errors.New("the NATS server has JetStream off; start it with --jetstream, or unset NATS_URL to use the built-in one")
	case hasCode(err, codeNoPeers) || hasCode(err, codeNotClustered):
		return fmt.Errorf("NATS cannot keep %d replicas (%w); start that many clustered nodes, or accept fewer with ?replicas=1 in NATS_URL", b.replicas, err)
	case errors.Is(b.conn.LastError(), nats.ErrPermissionViolation):
		return fmt.Errorf("%w; allow this user the subjects that docs/operations.md lists", b.conn.LastError())
	case electing(err):
		return fmt.Errorf("JetStream does not answer (%w); check that most of the NATS nodes are running", err)
	}
	return fmt.Errorf("creating Wilco's streams on NATS: %w", err)
}

func (b *Bus) requestStream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := b.js.Stream(ctx, requestStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.js.CreateStream(ctx, jetstream.StreamConfig{
			Name:      requestStream,
			Subjects:  []string{"wilco.requests.*"},
			Retention: jetstream.WorkQueuePolicy,
			Storage:   jetstream.FileStorage,
			Replicas:  b.replicas,
		})
	}
	if err != nil {
		return nil, err
	}
	return stream, b.harden(ctx, stream.CachedInfo().Config)
}

// Bucket opens an object store, or creates it on disk with as many replicas as
// the requests have. What is put in it is not redacted.
func (b *Bus) Bucket(ctx context.Context, name string) (jetstream.ObjectStore, error) {
	backing := "OBJ_" + name
	stream, err := b.js.Stream(ctx, backing)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = b.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: name, Storage: jetstream.FileStorage, Replicas: b.replicas})
		if err == nil || errors.Is(err, jetstream.ErrBucketExists) { // another process got there first
			stream, err = b.js.Stream(ctx, backing)
		}
	}
	if err == nil {
		err = b.harden(ctx, stream.CachedInfo().Config)
	}
	if err != nil {
		return nil, err
	}
	b.remake.Store(backing, func(ctx context.Context) error {
		_, err := b.Bucket(ctx, name)
		return err
	})
	return b.js.ObjectStore(ctx, name)
}

// harden changes only what could lose data, so that an operator's other
// settings last. Consumers have as many replicas as their stream.
func (b *Bus) harden(ctx context.Context, config jetstream.StreamConfig) error {
	if config.Storage != jetstream.FileStorage || config.PersistMode == jetstream.AsyncPersistMode {
		return fmt.Errorf("the stream %s acknowledges what is not on disk; delete it, and Wilco will create it with file storage", config.Name)
	}
	replicas := max(config.Replicas, b.replicas)
	// A direct read may be answered by a follower that lacks the latest write.
	direct := config.AllowDirect && replicas == 1
	if replicas == config.Replicas && direct == config.AllowDirect {
		return nil
	}
	config.Replicas, config.AllowDirect = replicas, direct
	_, err := b.js.UpdateStream(ctx, config)
	return err
}

// consumer creates a consumer of the requests, or opens it.
func (b *Bus) consumer(ctx context.Context, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	b.remake.Store(config.Durable, func(ctx context.Context) error {
		_, err := b.consumer(ctx, config)
		return err
	})
	return b.js.CreateOrUpdateConsumer(ctx, requestStream, config)
}

// remakeAfterReconnects makes the streams again, for a server that came back
// without its disk. It tries until it succeeds or ctx ends.
func (b *Bus) remakeAfterReconnects(ctx context.Context, reconnected <-chan struct{}, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-reconnected:
		}
		for b.remakeAll(ctx, log) != nil && ctx.Err() == nil {
			sleep.For(ctx, time.Second)
		}
	}
}

func (b *Bus) remakeAll(ctx context.Context, log *slog.Logger) error {
	_, err := b.js.Stream(ctx, requestStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		log.Error("NATS came back without its data, so waiting requests and saved files are lost; give it a store_dir that lasts")
		_, err = b.requestStream(ctx)
	}
	for _, remake := range b.remake.Range {
		if err == nil {
			err = remake.(func(context.Context) error)(ctx)
		}
	}
	return err
}
