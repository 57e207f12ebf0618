package dispatcher

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Embed runs a NATS server inside this process, with its files in dir and no
// listener.
func Embed(ctx context.Context, dir string) (*Bus, error) {
	srv, err := server.NewServer(&server.Options{
		DontListen: true,
		NoSigs:     true,
		NoLog:      true,
		JetStream:  true,
		StoreDir:   dir,
		SyncAlways: true, // by default an acknowledged request waits two minutes for the disk
	})
	if err != nil {
		return nil, fmt.Errorf("starting the built-in NATS: %w", err)
	}
	shutdown := func() {
		srv.Shutdown()
		srv.WaitForShutdown()
	}
	srv.Start()
	if !srv.JetStreamEnabled() || !srv.ReadyForConnections(30*time.Second) {
		shutdown()
		return nil, fmt.Errorf("the built-in NATS did not start; check that %s is writable and its disk has room", dir)
	}
	conn, err := nats.Connect("", nats.InProcessServer(srv), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))
	if err != nil {
		shutdown()
		return nil, fmt.Errorf("connecting to the built-in NATS: %w", err)
	}
	return newBus(ctx, conn, 1, shutdown)
}
