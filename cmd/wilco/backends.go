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
	"github.com/wilco/wilco/dispatcher/backup"
	"github.com/wilco/wilco/storage/redis"
	"github.com/wilco/wilco/storage/sqlite"
)

// inUseError says that another process has the built-in store or NATS.
type inUseError struct{ error }

func (s *server) makeDataFolder() error {
	if err := os.MkdirAll(s.env.DataDir, 0o700); err != nil {
		return fmt.Errorf("making Wilco's data folder: %w; set WILCO_DATA_DIR to a folder that you can write", err)
	}
	return nil
}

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

func (s *server) natsFolder() string { return filepath.Join(s.env.DataDir, "nats") }

func (s *server) openBus(ctx context.Context) (err error) {
	if url := config.Getenv("NATS_URL"); url != "" {
		s.bus, err = dispatcher.Connect(ctx, url, s.log)
		return err
	}
	if err := lockForLife(filepath.Join(s.env.DataDir, "nats.lock")); err != nil {
		return err
	}
	s.bus, err = dispatcher.Embed(ctx, s.natsFolder())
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

func isFleet() bool { return config.Getenv("NATS_URL") != "" && config.Getenv("REDIS_URL") != "" }

// withInstall opens what wilco serve would.
func withInstall(ctx context.Context, mustExist bool, use func(*server) error) (err error) {
	s := &server{}
	if s.env, err = config.LoadEnv(); err != nil {
		return err
	}
	if s.log, err = newLog(nil); err != nil {
		return err
	}
	redis, nats := config.Getenv("REDIS_URL") != "", config.Getenv("NATS_URL") != ""
	for part, builtIn := range map[string]bool{s.env.StorePath(): !redis, s.natsFolder(): !nats} {
		if _, err := os.Stat(part); mustExist && builtIn && err != nil {
			return fmt.Errorf("%w: %w", err, backup.ErrNothing)
		}
	}
	if !redis || !nats {
		if err := s.makeDataFolder(); err != nil {
			return err
		}
	}
	if err := s.openStore(ctx); errors.Is(err, sqlite.ErrInUse) {
		return inUseError{fmt.Errorf("another Wilco process is using %s, and the built-in store takes one at a time; stop it, run this again, then start it", s.env.DataDir)}
	} else if err != nil {
		return err
	}
	defer s.store.Close()
	if err := s.openBus(ctx); err != nil {
		return err
	}
	defer s.bus.Close()
	return use(s)
}
