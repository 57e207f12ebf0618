package servers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/internal/testredis"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/redis"
	st "github.com/wilco/wilco/storage/storagetest"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/harness"
)

func (r redisSet) conform(t *testing.T, url string, primaries ...*testredis.Server) {
	var except []string
	if os.Getenv("WILCO_SLOW_TESTS") == "" {
		except = []string{"Model"} // a minute on a cluster, for scripts that storage/redis models on one server
	}
	st.Run(t, func(t testing.TB) storage.Store {
		for _, primary := range primaries {
			r.do(primary, "FLUSHALL")
		}
		return open(t, url)
	}, except...)
}

func withTLS(t testing.TB) redisSet {
	c := newCerts(t)
	return redisSet{t, &c}
}

func TestClusterConforms(t *testing.T) {
	t.Parallel()
	r := redisSet{t: t}
	nodes := r.cluster("60000")
	r.conform(t, r.url("", nodes[1]), nodes[:3]...)

	url := r.url("", nodes...)
	store := open(t, url)
	st.Equal(t, st.Must(store.Spend(t.Context(), []storage.Quota{{Counters: []string{"a", "b"}, TTL: time.Hour}, {Counters: []string{"c"}, TTL: time.Hour}}))(t), -1)
	st.OK(t, store.Close())
	st.OK(t, st.Must(redis.OpenReadOnly(t.Context(), url))(t).Close())
	wantText(t, refusal(t, strings.Replace(url, "?", "/2?", 1)), "only database 0")
	r.do(nodes[2], "CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	wantText(t, refusal(t, url), nodes[2].Addr()+`: its maxmemory-policy is "allkeys-lru"`)
}

func TestClusterConformsOverTLS(t *testing.T) {
	slow(t)
	r := withTLS(t)
	nodes := r.cluster("60000")
	r.conform(t, r.url("", nodes...), nodes[:3]...)
}

func TestSentinelConformsOverTLS(t *testing.T) {
	slow(t)
	r := withTLS(t)
	primary := r.start()
	r.conform(t, r.url(throughSentinel, r.sentinel(primary, r.replicaOf(primary))), primary)
}

func TestRedisOverTLS(t *testing.T) {
	t.Parallel()
	r := withTLS(t)
	server := r.start()
	url := r.url("", server)
	st.Equal(t, open(t, url).Durability(t.Context()), "")
	open(t, strings.Replace(url, ":"+password, "", 1)+"&password_file="+write(t, "\ufeff"+password+"\r\n"))

	base, _, _ := strings.Cut(url, "?")
	stranger := newCerts(t)
	wantText(t, refusal(t, base), "ca_file")
	wantText(t, refusal(t, base+"?"+stranger.query()), "ca_file")
	wantText(t, refusal(t, base+"?ca_file="+r.certs.ca), "cert_file")
	wantText(t, refusal(t, base+"?ca_file="+r.certs.key), "holds no certificate")
	wantText(t, refusal(t, strings.Replace(url, r.certs.key, stranger.key, 1)), "its unencrypted key")
	wantText(t, refusal(t, strings.Replace(base, "rediss", "redis", 1)), "rediss://")
	wantText(t, refusal(t, strings.Replace(url, password, "hunter3", 1)), "user name or password")
}

func TestARedisThatWouldNotReplayItsWritesIsRefused(t *testing.T) {
	t.Parallel()
	r := redisSet{t: t}
	server := testredis.Start(t, strings.Fields("--user default off --user wilco on >"+password+" "+rights)...)
	store, err := redis.Open(t.Context(), r.url("", server))
	if err != nil {
		wantText(t, err, "user default off ~* +@all")
		return
	}
	defer store.Close() // a version that Wilco takes to be mended has to be
	st.Must(store.Enqueue(t.Context(), "s", "key", nil))(t)
	server.Restart()
	st.Equal(t, st.Must(open(t, r.url("", server)).Exists(t.Context(), "s"))(t), true)
}

func TestAWriteFailsUnlessEveryReplicaHasIt(t *testing.T) {
	t.Parallel()
	ctx, r := t.Context(), redisSet{t: t}
	primary := r.start()
	r.replicaOf(primary)
	silent := r.replicaOf(primary)
	store, lax := open(t, r.url("", primary)), open(t, r.url("replicas=1", primary))
	wantText(t, lax.Durability(ctx), "a failover may lose")
	wantText(t, refusal(t, r.url("replicas=3", primary)), "2 of the 3 replicas")
	lease := st.Must(store.Acquire(ctx, st.Work("s"), "a", time.Hour))(t).Lease

	// A repeat changes nothing, and must wait all the same. The connections are
	// new, so that none has an unconfirmed write of its own.
	again, committer := open(t, r.url("", primary)), open(t, r.url("", primary))
	thaw := silent.Freeze()
	st.Must(lax.Enqueue(ctx, "s", "key", nil))(t)
	st.Must(lax.Commit(ctx, lease, st.Append(0, "intent")))(t)
	repeated := make(chan error)
	go func() { _, err := committer.Commit(ctx, lease, st.Append(0, "intent")); repeated <- err }()
	_, err := again.Enqueue(ctx, "s", "key", nil)
	wantText(t, err, "1 of the 2 replicas")
	wantText(t, <-repeated, "1 of the 2 replicas")

	// Once the silence shows, nothing is even tried, so no lease is used up.
	eventually(t, "readiness", func() error { return lacks(store.Ready(ctx), "1 of the 2 replicas") })
	_, err = store.Acquire(ctx, st.Work("other"), "a", 0)
	wantText(t, err, "1 of the 2 replicas")
	thaw()
	eventually(t, "readiness", func() error { return store.Ready(ctx) })
	st.Equal(t, st.Must(store.Acquire(ctx, st.Work("other"), "a", 0))(t).Generation, 1)

	silent.Stop() // the primary now forgets it, and Wilco does not
	r.await(primary, "connected_slaves:1", "INFO", "replication")
	wantText(t, store.Ready(ctx), "1 of the 2 replicas")
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	r := redisSet{t: t}
	old := r.start()
	replica := r.replicaOf(old, "--appendfsync", "everysec")
	sentinel, gone := r.sentinel(old, replica), testredis.Start(t)
	gone.Stop()
	url := r.url(throughSentinel, gone, sentinel)
	wantText(t, refusal(t, r.url("master_name=main", sentinel)), "sentinel_password")
	wantText(t, refusal(t, strings.Replace(url, "=main", "=other", 1)), "correct master_name")
	wantText(t, refusal(t, "redis://:hunter-admin@"+sentinel.Addr()), "add ?master_name")
	wantText(t, refusal(t, r.url(throughSentinel, old)), "not a sentinel")
	wantText(t, refusal(t, r.url("", old, replica)), "not a cluster")

	w := startTeam(t, "", "REDIS_URL="+url)
	card := w.ask()
	old.Stop()
	w.Press(chat.Bob, card, "Approve")
	r.await(replica, "role:master", "INFO", "replication")
	// The old primary could come back and be promoted, so a new process waits for it too.
	eventually(t, "opening", func() error { return lacks(refusal(t, url), "0 of the 1 replicas") })
	w.waitForProbe("503 the store")
	w.mustHaveRun(0)

	old.Restart()
	r.do(old, "REPLICAOF", "127.0.0.1", replica.Port()) // as the sentinel would in 10 seconds
	w.Wait(card.Thread, chat.Text("Done"))
	w.mustHaveRun(1)
	w.wilco.WaitOutput("appendfsync everysec")
	wantText(t, w.wilco.Run([]string{"audit", "--outcome", "ok"}, "").Output(), "runs.txt")

	old.Stop()
	w.waitForProbe("503 the store")
	r.do(sentinel, "SENTINEL", "RESET", "main")
	w.waitForProbe("200")
}

func TestClusterFailover(t *testing.T) {
	t.Parallel()
	ctx, r := t.Context(), redisSet{t: t}
	nodes := r.cluster("5000")
	old, replica := nodes[0], nodes[3]
	store := open(t, r.url("", nodes...))
	session := r.sessionOn(old, store)
	lease := st.Must(store.Acquire(ctx, st.Work(session), "a", time.Hour))(t).Lease
	w := startTeam(t, "", "REDIS_URL="+r.url("", nodes...))
	card := w.ask()

	r.do(replica, "CONFIG", "SET", "maxmemory-policy", "volatile-lru")
	st.Must(store.Commit(ctx, lease, st.Append(0, "intent")))(t)
	old.Stop()
	w.Press(chat.Bob, card, "Approve")
	commit := func() error { _, err := store.Commit(ctx, lease, st.Append(1, "result")); return err }
	eventually(t, "a write to the promoted replica", func() error { return lacks(commit(), "volatile-lru") })
	w.waitForProbe("503 the store")

	r.do(replica, "CONFIG", "SET", "maxmemory-policy", "noeviction")
	eventually(t, "a write once it is fit", commit)
	st.Equal(t, len(st.ReadAll(t, store, session, false)), 2)
	w.Wait(card.Thread, chat.Text("Done"))
	w.mustHaveRun(1)

	old.Restart()
	r.awaitReplica(replica, old)
	r.await(replica, "slave "+r.do(replica, "CLUSTER", "MYID"), "CLUSTER", "NODES")
	id := r.do(old, "CLUSTER", "MYID")
	old.Stop()
	eventually(t, "opening", func() error { return lacks(refusal(t, r.url("", nodes...)), "CLUSTER FORGET") })
	for _, node := range nodes[1:] {
		r.do(node, "CLUSTER", "FORGET", id)
	}
	w.waitForProbe("200")
}

func TestMovingOntoACluster(t *testing.T) {
	t.Parallel()
	r, file := redisSet{t: t}, filepath.Join(t.TempDir(), "wilco.backup")
	old := startTeam(t, "")
	card := old.ask()
	old.wilco.Terminate()
	st.Equal(t, old.wilco.Run([]string{"backup", file}, "").ExitCode, 0)

	env := append(old.Env(), "REDIS_URL="+r.url("", r.cluster("60000")...), "NATS_URL="+natsURL(startNATSCluster(t)...))
	w := &team{old.Chat, t, harness.Prepare(t, harness.Options{Config: old.people(), Env: env})}
	st.Equal(t, w.wilco.Run([]string{"restore", file}, "").ExitCode, 0)
	w.wilco.Restart()
	w.Connect(w.wilco.BaseURL())
	w.Press(chat.Bob, card, "Approve")
	w.Wait(card.Thread, chat.Text("Done"))
	w.mustHaveRun(1)
	st.Equal(t, w.wilco.Run([]string{"backup", file + "2"}, "").ExitCode, 0)
}

func TestAWriteFollowsItsSlot(t *testing.T) {
	t.Parallel()
	ctx, r := t.Context(), redisSet{t: t}
	nodes := r.cluster("60000")
	from, to := nodes[1], nodes[2]
	store := open(t, r.url("", nodes...))
	session := r.sessionOn(from, store)
	slot := r.do(from, "CLUSTER", "KEYSLOT", fmt.Sprintf("{%d}", storage.ShardOf(session)))
	target := r.do(to, "CLUSTER", "MYID")
	r.do(to, "CLUSTER", "SETSLOT", slot, "IMPORTING", r.do(from, "CLUSTER", "MYID"))
	r.do(from, "CLUSTER", "SETSLOT", slot, "MIGRATING", target)
	for _, key := range st.Must(r.try(from, "CLUSTER", "GETKEYSINSLOT", slot, 100).StringSlice())(t) {
		r.do(from, "MIGRATE", "127.0.0.1", to.Port(), key, 0, 60000, "AUTH", "hunter-admin")
	}
	_, err := store.Enqueue(ctx, session, "midway", nil)
	wantText(t, err, "ASK")
	for _, node := range []*testredis.Server{to, from, nodes[0]} {
		r.do(node, "CLUSTER", "SETSLOT", slot, "NODE", target)
	}
	eventually(t, "a write", func() error { _, err := store.Enqueue(ctx, session, "late", nil); return err })
	st.Equal(t, len(st.Must(store.Inbox(ctx, session, 0))(t)), 2)
}

func BenchmarkReplicas(b *testing.B) {
	for replicas := range 3 {
		b.Run(fmt.Sprint(replicas), func(b *testing.B) {
			r := redisSet{t: b}
			primary := r.start()
			for range replicas {
				r.replicaOf(primary)
			}
			store := open(b, r.url("", primary))
			lease := st.Must(store.Acquire(b.Context(), st.Work("s"), "a", time.Hour))(b).Lease
			for batch := st.Append(0, strings.Repeat("x", 4096)); b.Loop(); batch.At++ {
				st.Must(store.Commit(b.Context(), lease, batch))(b)
			}
		})
	}
}
