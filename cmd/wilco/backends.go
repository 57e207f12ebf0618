package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/storage/redis"
	"github.com/wilco/wilco/storage/sqlite"
)

// inUseError says that another process has the built-in store or NATS.
type inUseError struct{ error }

func (s *server) openStore(ctx context.Context) error {
	url := config.Getenv("REDIS_URL")
	if url == "" {
		store, err := sqlite.Open(ctx, s.env.StorePath())
		s.store = store
		return err
	}
	store, err := redis.Open(ctx, url)
	if err != nil {
		return err
	}
	store.WarnTo(ctx, s.log)
	s.store = store
	return nil
}

func (s *server) openBus(ctx context.Context) (err error) {
	if url := config.Getenv("NATS_URL"); url != "" {
		s.bus, err = dispatcher.Connect(ctx, url, s.log)
		return err
	}
	if err := lockForLife(filepath.Join(s.env.DataDir, "nats.lock")); err != nil {
		return err
	}
	s.bus, err = dispatcher.Embed(ctx, filepath.Join(s.env.DataDir, "nats"))
	return err
}

// lockForLife keeps a second built-in NATS from writing the same files.
func lockForLife(path string) error {
	fd, err := syscall.Open(path, os.O_CREATE|os.O_RDWR|syscall.O_CLOEXEC, 0o600)
	if err == nil {
		err = syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB)
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return inUseError{fmt.Errorf("another wilco serve is using %s; stop it, or set WILCO_DATA_DIR to another folder", filepath.Dir(path))}
	} else if err != nil {
		return fmt.Errorf("locking %s: %w", path, err)
	}
	return nil
}
