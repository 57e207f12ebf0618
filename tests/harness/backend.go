package harness

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/wilco/wilco/internal/testredis"
)

// Backend is where Wilco keeps its state. Several processes may share one from Servers.
type Backend struct {
	Redis *testredis.Server // nil when embedded
	NATS  *server.Server    // likewise
}

// Embedded is SQLite and NATS inside Wilco's own process.
var Embedded = Backend{}

// Servers starts a redis-server and a NATS server with JetStream, both on
// loopback. They last until the test ends.
func Servers(t testing.TB) Backend {
	t.Helper()
	return Backend{Redis: testredis.Start(t), NATS: NATS(t)}
}

// NATS starts a server with JetStream on loopback, in the test's own process.
func NATS(t testing.TB) *server.Server {
	t.Helper()
	return NATSIn(t, t.TempDir())
}

// NATSIn is NATS with its files in a given folder.
func NATSIn(t testing.TB, dir string) *server.Server {
	t.Helper()
	nats, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoLog: true, NoSigs: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	nats.Start()
	t.Cleanup(func() {
		nats.Shutdown()
		nats.WaitForShutdown()
	})
	if !nats.ReadyForConnections(patience) {
		t.Fatal("the NATS server did not start")
	}
	return nats
}

// EachBackend runs test as the subtests "embedded" and "servers".
func EachBackend(t *testing.T, test func(t *testing.T, backend Backend)) {
	t.Run("embedded", func(t *testing.T) { test(t, Embedded) })
	t.Run("servers", func(t *testing.T) { test(t, Servers(t)) })
}

func (b Backend) env() (env []string) {
	if b.Redis != nil {
		env = append(env, "REDIS_URL="+b.Redis.URL())
	}
	if b.NATS != nil {
		env = append(env, "NATS_URL="+b.NATS.ClientURL())
	}
	return env
}
