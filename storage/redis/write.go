package redis

import (
	"context"
	"errors"
	"fmt"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/wilco/wilco/internal/sleep"
)

const (
	// confirmWithin is under the client's read time-out of five seconds.
	confirmWithin = 3 * time.Second
	// A cluster's client learns of a moved slot in the background.
	redirectPause = 50 * time.Millisecond
	redirectTries = 40
)

// run runs a script, sending its text again if the server has forgotten it.
// Its keys must share a hash tag.
func (s *Store) run(ctx context.Context, script *goredis.Script, keys []string, args ...any) *goredis.Cmd {
	cmd := goredis.NewCmd(ctx)
	err := s.write(ctx, keys[0], func(pipe goredis.Pipeliner) { cmd = script.EvalSha(ctx, pipe, keys, args...) })
	if goredis.HasErrorPrefix(err, "NOSCRIPT") {
		err = s.write(ctx, keys[0], func(pipe goredis.Pipeliner) { cmd = script.Eval(ctx, pipe, keys, args...) })
	}
	cmd.SetErr(translate(err))
	return cmd
}

// write sends what queue adds to the primary that has key, and returns once its
// replicas have it too. If that is several commands, each must be safe to repeat.
//
// It goes round a cluster's client, which would repeat a command whose reply was
// lost, and could not send WAIT down the same connection. A redirect says that
// nothing was done, so only that is tried again. ASK is waited out, since a
// script needs all of its keys in one place.
func (s *Store) write(ctx context.Context, key string, queue func(goredis.Pipeliner)) error {
	for try := 1; ; try++ {
		err := s.writeOnce(ctx, key, queue)
		if s.cluster == nil || err == nil || isRefusal(err) {
			return err
		}
		s.cluster.ReloadState(ctx)
		_, moved := goredis.IsMovedError(err)
		_, moving := goredis.IsAskError(err)
		if !moved && !moving && !goredis.IsTryAgainError(err) && !errors.Is(err, errReplica) || try == redirectTries {
			return err
		}
		sleep.For(ctx, redirectPause)
	}
}

func (s *Store) writeOnce(ctx context.Context, key string, queue func(goredis.Pipeliner)) error {
	client, err := s.clientFor(ctx, key)
	if err != nil {
		return err
	}
	p := s.primaryAt(client)
	fit, err := s.recentFitness(ctx, p, client)
	if err != nil {
		return err
	}
	pipe := client.Pipeline()
	queue(pipe)
	var wait *goredis.Cmd
	if fit.confirmations > 0 {
		wait = pipe.Do(ctx, "WAIT", fit.confirmations, confirmWithin.Milliseconds())
	}
	if _, err = pipe.Exec(ctx); err == nil && wait != nil {
		if confirmed, _ := wait.Int(); confirmed < fit.confirmations {
			err = s.tooFewReplicas(confirmed, fit.confirmations)
		}
	}
	if err != nil && !isRefusal(err) {
		p.fit.Store(nil) // the next write may reach another server
	}
	return err
}

func (s *Store) clientFor(ctx context.Context, key string) (*goredis.Client, error) {
	if s.cluster != nil {
		return s.cluster.MasterForKey(ctx, key)
	}
	return s.client.(*goredis.Client), nil
}

func (s *Store) tooFewReplicas(have, need int) error {
	remedy := "restart Wilco if one is gone for good"
	switch {
	case s.replicas != everyReplica:
		remedy = "lower replicas in REDIS_URL"
	case s.cluster != nil:
		remedy = "run CLUSTER FORGET on every node if one is gone for good"
	case s.sentinels != nil:
		remedy = "run SENTINEL RESET on every sentinel if one is gone for good"
	}
	return unfitError(fmt.Sprintf("%d of the %d replicas that must confirm a write are keeping up, so a failover could lose it; "+
		"bring the others back, or %s", have, need, remedy))
}
