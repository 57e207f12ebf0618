package servers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/wilco/wilco/internal/serverurl"
	"github.com/wilco/wilco/internal/testredis"
	"github.com/wilco/wilco/storage/redis"
	st "github.com/wilco/wilco/storage/storagetest"
)

// rights are those that docs/operations.md lists.
const rights = "~wilco:* +@all -@admin -@dangerous +info +config|get +acl|dryrun +bgrewriteaof"

// redisSet is a group of servers that want a password and, with certs, a client certificate.
type redisSet struct {
	t     testing.TB
	certs *certs
}

func (r redisSet) tlsOptions() []string {
	if r.certs == nil {
		return nil
	}
	return []string{"--port", "0", "--tls-port", "PORT", "--tls-replication", "yes", "--tls-cluster", "yes",
		"--tls-ca-cert-file", r.certs.ca, "--tls-cert-file", r.certs.cert, "--tls-key-file", r.certs.key}
}

func (r redisSet) start(options ...string) *testredis.Server {
	logins := strings.Fields("--requirepass hunter-admin --masterauth hunter-admin --user wilco on >" + password + " " + rights)
	return testredis.Start(r.t, slices.Concat(logins, r.tlsOptions(), options)...)
}

func (r redisSet) url(query string, servers ...*testredis.Server) string {
	var hosts []string
	for _, server := range servers {
		hosts = append(hosts, server.Addr())
	}
	rest := "://wilco:" + password + "@" + strings.Join(hosts, ",") + "?" + query
	if r.certs == nil {
		return "redis" + rest
	}
	return "rediss" + rest + "&" + r.certs.query()
}

// try runs a command as the server's admin.
func (r redisSet) try(server *testredis.Server, args ...any) *goredis.Cmd {
	tlsConfig := st.Must(st.Must(serverurl.Redis.Parse(r.url("", server)))(r.t).TLSConfig())(r.t)
	client := goredis.NewClient(&goredis.Options{Addr: server.Addr(), Password: "hunter-admin", TLSConfig: tlsConfig})
	defer client.Close()
	return client.Do(r.t.Context(), args...)
}

func (r redisSet) do(server *testredis.Server, args ...any) string {
	r.t.Helper()
	return fmt.Sprint(st.Must(r.try(server, args...).Result())(r.t))
}

func (r redisSet) await(server *testredis.Server, want string, args ...any) {
	r.t.Helper()
	eventually(r.t, fmt.Sprintln(args...), func() error { return lacks(r.try(server, args...).Val(), want) })
}

func (r redisSet) replicaOf(primary *testredis.Server, options ...string) *testredis.Server {
	replica := r.start(append(options, "--replicaof", "127.0.0.1", primary.Port())...)
	r.awaitReplica(primary, replica)
	return replica
}

func (r redisSet) awaitReplica(primary, replica *testredis.Server) {
	r.await(replica, "master_link_status:up", "INFO", "replication")
	r.await(primary, "port="+replica.Port()+",state=online", "INFO", "replication")
}

// sentinel watches a primary, and knows of its replica on return.
func (r redisSet) sentinel(primary, replica *testredis.Server) *testredis.Server {
	config := write(r.t, fmt.Sprintf(`requirepass hunter-admin
sentinel monitor main 127.0.0.1 %s 1
sentinel auth-pass main hunter-admin
sentinel down-after-milliseconds main 5000
sentinel failover-timeout main 10000
`, primary.Port()))
	sentinel := testredis.StartWith(r.t, []string{"redis-server", config, "--sentinel"}, r.tlsOptions()...)
	r.await(sentinel, "master-link-status:ok", "SENTINEL", "REPLICAS", "main")
	r.await(sentinel, replica.Addr(), "SENTINEL", "REPLICAS", "main")
	return sentinel
}

const throughSentinel = "master_name=main&sentinel_password=hunter-admin"

// cluster has three primaries, and then a replica of the first.
func (r redisSet) cluster(nodeTimeout string) (nodes []*testredis.Server) {
	for range 4 {
		nodes = append(nodes, r.start("--cluster-enabled", "yes", "--cluster-port", "SPARE", "--cluster-node-timeout", nodeTimeout))
	}
	for i, slots := range [][2]int{{0, 5460}, {5461, 10922}, {10923, 16383}} {
		r.do(nodes[i], "CLUSTER", "SET-CONFIG-EPOCH", i+1)
		r.do(nodes[i], "CLUSTER", "ADDSLOTSRANGE", slots[0], slots[1])
	}
	for i, node := range nodes {
		bus := r.try(node, "CONFIG", "GET", "cluster-port").Val().(map[any]any)["cluster-port"]
		for _, other := range nodes[:i] {
			r.do(other, "CLUSTER", "MEET", "127.0.0.1", node.Port(), bus)
		}
	}
	first := r.do(nodes[0], "CLUSTER", "MYID")
	r.await(nodes[3], "OK", "CLUSTER", "REPLICATE", first)
	r.awaitReplica(nodes[0], nodes[3])
	for _, node := range nodes {
		r.await(node, "cluster_state:ok", "CLUSTER", "INFO")
		r.await(node, "slave "+first, "CLUSTER", "NODES")
	}
	return nodes
}

// sessionOn finds a session whose keys a cluster's node has.
func (r redisSet) sessionOn(node *testredis.Server, store *redis.Store) string {
	for i := 0; ; i++ {
		session := fmt.Sprint("s", i)
		st.Must(store.Enqueue(r.t.Context(), session, "first", nil))(r.t)
		if strings.Contains(r.do(node, "KEYS", "*keys:"+session), session) {
			return session
		}
	}
}

func open(t testing.TB, url string) *redis.Store {
	t.Helper()
	store := st.Must(redis.Open(t.Context(), url))(t)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func refusal(t testing.TB, url string) error {
	store, err := redis.Open(t.Context(), url)
	if err == nil {
		_ = store.Close()
	}
	return cmp.Or(err, fmt.Errorf("it opened"))
}
