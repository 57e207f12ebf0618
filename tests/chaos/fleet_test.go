package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/wilco/wilco/internal/testredis"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/tests/drill"
	"github.com/wilco/wilco/tests/harness"
)

const (
	bot    = "bot"
	worker = "worker"
)

// fleet is two bots and three workers on Redis and NATS, under a supervisor.
// Only the test's goroutine uses it.
type fleet struct {
	*drill.Drill
	t       *testing.T
	random  *rand.Rand
	redis   *testredis.Server
	nats    *natsProcess
	peek    *goredis.Client
	members []*member

	ailing map[any]bool // the members and servers that a fault has hold of
	cures  []cure
}

// member is one process, with its own data folder and its own ways to the servers.
type member struct {
	*harness.Wilco
	name, role  string
	redis, nats *harness.Link
}

// cure ends a fault. It is tried from its time on, until it reports success.
type cure struct {
	at    time.Time
	apply func() bool
}

func startFleet(t *testing.T, d *drill.Drill, random *rand.Rand) *fleet {
	f := &fleet{Drill: d, t: t, random: random, redis: testredis.Start(t), nats: startNATS(t), ailing: map[any]bool{}}
	redisAddr := strings.TrimPrefix(f.redis.URL(), "redis://")
	f.peek = goredis.NewClient(&goredis.Options{Addr: redisAddr, MaxRetries: -1})
	t.Cleanup(func() { _ = f.peek.Close() })
	for i, role := range []string{bot, bot, worker, worker, worker} {
		m := &member{name: fmt.Sprint(role, i), role: role, redis: harness.NewLink(t, redisAddr, nil), nats: harness.NewLink(t, f.nats.addr(), nil)}
		m.Wilco = harness.Start(t, harness.Options{
			Args: []string{"--role", role}, Config: d.Config(),
			Env: append(d.Env(), "REDIS_URL=redis://"+m.redis.Addr(), "NATS_URL=nats://"+m.nats.Addr()),
		})
		f.members = append(f.members, m)
	}
	t.Cleanup(func() { // a process that is still stopped or cut off could not end
		for _, c := range f.cures {
			c.apply()
		}
	})
	d.Slack.WaitSockets(4)
	return f
}

// pick gives a healthy member in a role, or in any, or nil.
func (f *fleet) pick(role string) *member {
	first := f.random.IntN(len(f.members) * 6)
	candidates := slices.DeleteFunc(slices.Clone(f.members), func(m *member) bool {
		ready, ended := m.State()
		return role != "" && m.role != role || f.ailing[m] || !ready || ended
	})
	if len(candidates) == 0 {
		return nil
	}
	return candidates[first%len(candidates)]
}

// ail marks something as struck until its cure has worked.
func (f *fleet) ail(what any, lasting time.Duration, apply func() bool) {
	f.ailing[what] = true
	f.cures = append(f.cures, cure{time.Now().Add(lasting), func() bool {
		f.ailing[what] = !apply()
		return !f.ailing[what]
	}})
}

// tend ends the faults whose time is up, and restarts what has exited.
func (f *fleet) tend() {
	f.cures = slices.DeleteFunc(f.cures, func(c cure) bool { return time.Now().After(c.at) && c.apply() })
	for _, m := range f.members {
		ready, ended := m.State()
		if !ended || f.ailing[m] {
			continue
		}
		if ready { // only start-up may fail for want of a server
			f.t.Errorf("%s ended by itself:\n%s", m.name, m.Wait().Output())
		}
		f.relaunch(m, 500*time.Millisecond)
	}
	f.forgetRates()
}

func (f *fleet) relaunch(m *member, after time.Duration) {
	f.ail(m, after, func() bool {
		_, ended := m.State()
		if ended && f.t.Context().Err() == nil {
			m.Launch()
		}
		return ended
	})
}

// forgetRates lifts Wilco's pacing of its calls to Slack, under which a
// thousand turns would take half an hour. The stand-in sets no limits.
func (f *fleet) forgetRates() {
	if f.ailing[f.redis] {
		return
	}
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Second)
	defer cancel()
	if keys := f.peek.Keys(ctx, "wilco:{quota}:*").Val(); len(keys) > 0 {
		f.peek.Del(ctx, keys...)
	}
}

// resting reports that no fault lasts, and that no job is held or due within a minute.
func (f *fleet) resting() bool {
	soon := strconv.FormatInt(time.Now().Add(time.Minute).UnixMicro(), 10)
	for shard := range storage.Shards {
		if n, err := f.peek.ZCount(f.t.Context(), fmt.Sprintf("wilco:{%d}:due", shard), "-inf", soon).Result(); n > 0 || err != nil {
			return false
		}
	}
	return len(f.cures) == 0
}
