package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/headroom"
	"github.com/wilco/wilco/internal/redact"
	"github.com/wilco/wilco/storage"
)

func serveCommand() *cobra.Command {
	var role string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run Wilco: the chat adapters, the web chat and a worker",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), role) },
	}
	cmd.Flags().StringVar(&role, "role", "all", "run one `SIDE` only: bot or worker, with NATS_URL and REDIS_URL set")
	return cmd
}

// server is one process's parts. Each side adds to it, and nothing runs until
// every part has been set up without error.
type server struct {
	role   string
	env    config.Env
	config *config.Config
	log    *slog.Logger
	store  storage.Store
	bus    *dispatcher.Bus
	redact *redact.Redactor

	restore dispatcher.Restore
	lookUps map[wire.Platform]dispatcher.LookUp // of the adapters that run here
	sees    map[wire.Platform]bot.Sees

	listener net.Listener
	mux      *http.ServeMux
	services []func(context.Context) error
	checks   []func() error // all pass when the process is ready
	banner   []string
}

func serve(ctx context.Context, role string) (err error) {
	s := &server{role: role, mux: http.NewServeMux(), lookUps: map[wire.Platform]dispatcher.LookUp{}}
	if s.env, err = config.LoadEnv(); err != nil {
		return err
	}
	if err := config.CheckRole(role); err != nil {
		return err
	}
	if s.config, err = config.Load(s.env); err != nil {
		return err
	}
	headroom.Adapt()
	stopProfile, err := startProfile(config.Getenv("WILCO_PROFILE"), role)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopProfile()) }()
	s.redact = s.config.Redactor()
	if s.log, err = newLog(s.redact); err != nil {
		return err
	}
	if err := s.makeDataFolder(); err != nil {
		return err
	}
	if s.listener, err = net.Listen("tcp", s.env.Listen); err != nil {
		return fmt.Errorf("%w; if Wilco is not already running, set WILCO_LISTEN to a free HOST:PORT", err)
	}
	defer s.listener.Close()
	if err := s.openStore(ctx); err != nil {
		return err
	}
	defer s.store.Close()
	if err := s.openBus(ctx); err != nil {
		return err
	}
	defer s.bus.Close()
	s.bus.Redact = s.redact
	if s.restore, err = s.bus.Serve(ctx, s.store); err != nil {
		return err
	}

	if role != "worker" {
		if err := s.addBot(ctx); err != nil {
			return err
		}
	}
	if role != "bot" {
		if err := s.addWorker(ctx); err != nil {
			return err
		}
	}
	if role == "worker" {
		s.banner = append(s.banner, "Probes and metrics: http://"+s.listener.Addr().String())
	}
	return s.run(ctx)
}

func (s *server) run(ctx context.Context) error {
	s.addProbes()
	group, ctx := errgroup.WithContext(ctx)
	for _, service := range append(s.services, s.serveHTTP) {
		group.Go(func() error { return service(ctx) })
	}
	for _, line := range append(s.banner, "Wilco is ready.") {
		fmt.Println(line)
	}
	if err := group.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (s *server) serveHTTP(ctx context.Context) error {
	httpServer := &http.Server{
		Handler:           s.mux,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx }, // ends event streams
	}
	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = httpServer.Shutdown(patience)
	return httpServer.Close()
}
