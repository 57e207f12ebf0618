package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/wilco/wilco/internal/folder"
)

// exclusively runs work on a workspace that nobody else is using. Otherwise it
// fails with ErrElsewhere or ErrInUse.
func (m *Manager) exclusively(ctx context.Context, id string, work func(context.Context, *held) error) error {
	l, err := m.Acquire(ctx, id)
	if err != nil {
		return err
	}
	defer l.Release()
	return l.locked(ctx, func(ctx context.Context) error {
		// Whoever comes later has to wait in Prepare.
		if all, _ := l.sharers(); all > 1 {
			return ErrInUse
		}
		return work(ctx, l.held)
	})
}

// IsBusy tells the errors that only mean that a workspace is being used.
func IsBusy(err error) bool { return errors.Is(err, ErrElsewhere) || errors.Is(err, ErrInUse) }

// Remove deletes a workspace's checkpoints and this disk's copy, unless it is
// busy. Other disks drop their copies in Evict. Using the id again starts anew.
func (m *Manager) Remove(ctx context.Context, id string) error {
	return m.RemoveIf(ctx, id, func(context.Context) error { return nil })
}

// RemoveIf is Remove, but first calls unwanted under the lease, and stops at its error.
func (m *Manager) RemoveIf(ctx context.Context, id string, unwanted func(context.Context) error) error {
	return m.exclusively(ctx, id, func(ctx context.Context, h *held) error {
		old := h.head
		if err := unwanted(ctx); err != nil || !old.exists() && !folder.Exists(m.top(id)) {
			return err
		}
		h.ready, h.chain = false, nil
		if err := h.commit(ctx, head{Removed: true}); err != nil {
			return err
		}
		err := m.discard(m.top(id))
		if old.Shared {
			err = errors.Join(err, h.deleteObjects(ctx, slices.Concat(old.Links, old.Litter)))
		}
		return err
	})
}

// HasUnpushedWork reports whether removing a workspace could lose changes that
// no remote has. It answers on any worker. In doubt, as when it is busy, it says yes.
func (m *Manager) HasUnpushedWork(ctx context.Context, id string) (unpushed bool, err error) {
	err = m.exclusively(ctx, id, func(ctx context.Context, h *held) error {
		local, err := h.readCopy()
		switch found := err == nil; {
		case found && h.isCurrent(local):
			if err := h.checkpointIdle(ctx); err != nil && !errors.As(err, new(LimitError)) {
				return err
			}
		case found && !local.outlived(h.head) && !h.head.Shared, h.head.exists() && !h.head.Shared && m.options.Fleet:
			unpushed = true // some folder is ahead of what the head knows
		}
		unpushed = unpushed || h.head.Unpushed || h.head.Behind
		return nil
	})
	if IsBusy(err) {
		return true, nil
	}
	return unpushed || err != nil, err
}

// Copy is a workspace's folder on this disk.
type Copy struct {
	Workspace string
	LastUsed  time.Time
	location  string
}

// Copies lists the workspaces that this disk has folders for.
func (m *Manager) Copies() (copies []Copy, err error) {
	entries, err := os.ReadDir(m.dir)
	if err = errors.Join(m.err, err); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		w := at(filepath.Join(m.dir, entry.Name()))
		if local, err := w.readCopy(); err == nil {
			if info, err := os.Stat(w.beside(copyFile)); err == nil {
				copies = append(copies, Copy{local.Workspace, info.ModTime(), local.Base.Location})
			}
		}
	}
	return copies, nil
}

// Evict removes this disk's copies that have been idle for a time and are only
// caches: their files are in the bucket, or their workspace has been removed.
// Their ignored files and home folders go with them.
func (m *Manager) Evict(ctx context.Context, idle time.Duration) (evicted int, err error) {
	if !m.options.Fleet {
		return 0, nil
	}
	copies, err := m.Copies()
	for _, c := range copies {
		if time.Since(c.LastUsed) < idle {
			continue
		}
		failure := m.exclusively(ctx, c.Workspace, func(ctx context.Context, h *held) error {
			if cache, err := h.isOnlyACache(ctx); err != nil || !cache {
				return err
			}
			h.ready, h.chain = false, nil
			evicted++
			return m.discard(m.top(h.id))
		})
		if !IsBusy(failure) && !errors.As(failure, new(LimitError)) {
			err = errors.Join(err, failure)
		}
	}
	return evicted, err
}

func (h *held) isOnlyACache(ctx context.Context) (bool, error) {
	local, err := h.readCopy()
	switch {
	case err != nil:
		return false, nil
	case h.head.Removed, local.Cache && local.outlived(h.head):
		return true, nil
	case !h.head.Shared:
		return false, nil
	case !h.isCurrent(local): // after a reboot, it may yet have files that no checkpoint took
		return !h.head.Partial || !h.head.wasIn(local), nil
	}
	err = h.checkpointIdle(ctx)
	return err == nil && !h.head.Partial, err
}

// checkpointIdle saves what a current copy has beyond its chain, such as the work
// of a command that was cut off, without making it ready for use.
func (h *held) checkpointIdle(ctx context.Context) error {
	h.ready = true
	_, err := h.checkpoint(ctx, nil)
	h.ready = false
	return err
}

// RemoveUnusedMirrors removes the mirrors that have been idle for a time and that
// no copy on this disk was made from.
func (m *Manager) RemoveUnusedMirrors(ctx context.Context, idle time.Duration) (removed int, err error) {
	copies, err := m.Copies()
	if err != nil {
		return 0, err
	}
	needed := map[string]bool{}
	for _, c := range copies {
		needed[m.mirrorDir(c.location)] = true
	}
	atOnce, cancel := context.WithCancel(ctx)
	cancel()
	entries, _ := os.ReadDir(filepath.Join(m.dir, mirrorsFolder))
	for _, entry := range entries {
		dir := filepath.Join(m.dir, mirrorsFolder, entry.Name())
		if !entry.IsDir() || needed[dir] {
			continue
		}
		lock, busy := lockFile(atOnce, dir+".use", syscall.LOCK_EX)
		if busy != nil {
			continue
		}
		if info, failure := lock.Stat(); failure == nil && time.Since(info.ModTime()) >= idle {
			removed, err = removed+1, errors.Join(err, m.discard(dir))
		}
		_ = lock.Close()
	}
	return removed, err
}

// ShareAll is Share for every copy on this disk. One that is too big for that
// stays whole only here, and is named in a warning.
func (m *Manager) ShareAll(ctx context.Context, log *slog.Logger) error {
	copies, err := m.Copies()
	for _, c := range copies {
		if err := m.Share(ctx, c.Workspace); errors.As(err, new(LimitError)) {
			log.Warn("a workspace's changes are only on this disk, so run a worker with this data folder", "session", c.Workspace, "error", err)
		} else if err != nil {
			return fmt.Errorf("moving the workspace of %s to NATS: %w", c.Workspace, err)
		}
	}
	return err
}

// Share checkpoints this disk's copy of a workspace into the bucket, so that any
// worker can go on with it. It moves an all-in-one install's workspaces to a
// fleet, and needs a Manager with Fleet set. Copies lists the ids.
func (m *Manager) Share(ctx context.Context, id string) error {
	return m.exclusively(ctx, id, func(ctx context.Context, h *held) error {
		local, err := h.readCopy()
		if err != nil || local.outlived(h.head) || h.head.Shared && !h.isCurrent(local) {
			return err
		}
		if err := h.prepare(ctx, ""); err != nil {
			return err
		}
		_, err = h.checkpoint(ctx, nil)
		return err
	})
}
