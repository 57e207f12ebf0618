package library

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/internal/folder"
	"github.com/wilco/wilco/internal/sleep"
)

const (
	unnamedKey = "library:unnamed"
	// keptFor is how long a bundle outlasts its last name: longer than a backup
	// takes, or a step that began with it.
	keptFor = 24 * time.Hour
	// deletingFor is how long a deletion may take. Put waits for twice that.
	deletingFor = 10 * time.Second
)

// unnamed lists the stored bundles that nothing names, by digest.
type unnamed struct {
	Bundles map[string]waiting `json:"bundles,omitempty"`
}

type waiting struct {
	Since time.Time `json:"since"`
	// Doomed is set before a deletion starts, so that Put never overlaps one.
	Doomed time.Time `json:"doomed,omitzero"`
}

func (w waiting) beingDeleted(now time.Time) bool { return now.Sub(w.Doomed).Abs() < 2*deletingFor }

// spare takes a bundle off the list of those to collect.
func (l Library) spare(ctx context.Context, ref Ref) error {
	for {
		var busy bool
		_, err := update(ctx, l.Store, unnamedKey, func(u *unnamed) error {
			if busy = u.Bundles[ref.Digest].beingDeleted(time.Now()); !busy {
				delete(u.Bundles, ref.Digest)
			}
			return nil
		})
		if err != nil || !busy {
			return err
		}
		if !sleep.For(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// Collect deletes the bundles that nothing has named for a day, and then this
// machine's folders of those that are gone. Any number of workers may run it.
func (l Library) Collect(ctx context.Context, now time.Time) error {
	named, err := l.named(ctx)
	if err != nil || named == nil {
		return err
	}
	parts := map[string][]string{}
	for object, err := range l.Bus.Objects(ctx, BucketName, dispatcher.Place{}) {
		if err != nil {
			return err
		}
		parts[path.Dir(object.Name)] = append(parts[path.Dir(object.Name)], object.Name)
	}
	limited, cancel := context.WithTimeout(ctx, deletingFor)
	defer cancel()
	doomed, err := l.doom(limited, now, parts, named)
	for _, digest := range doomed {
		for _, name := range parts[digest] {
			if err == nil {
				err = l.Bus.DeleteObject(limited, BucketName, name)
			}
		}
		delete(parts, digest)
	}
	if err != nil {
		return err
	}
	_, err = l.Bus.SweepBucket(ctx, BucketName, dispatcher.Place{}, now.Add(-time.Hour))
	return errors.Join(err, l.cleanDisk(now, func(digest string) bool { return named[digest] || parts[digest] != nil }))
}

// named is nil for a store that has never named a bundle, which may be the wrong one.
func (l Library) named(ctx context.Context) (map[string]bool, error) {
	record, err := Read(ctx, l.Store)
	if err != nil {
		return nil, err
	}
	offered, err := l.offerings(ctx)
	if err != nil || len(record.Requests)+len(offered) == 0 {
		return nil, err
	}
	named := map[string]bool{}
	for _, plugin := range record.Plugins {
		named[plugin.Bundle.Digest] = true
	}
	for _, ref := range offered {
		named[ref.Digest] = true
	}
	return named, nil
}

// doom brings the list up to date, and gives the digests whose time has come.
func (l Library) doom(ctx context.Context, now time.Time, stored map[string][]string, named map[string]bool) (doomed []string, err error) {
	_, err = update(ctx, l.Store, unnamedKey, func(u *unnamed) error {
		doomed = nil
		if u.Bundles == nil {
			u.Bundles = map[string]waiting{}
		}
		maps.DeleteFunc(u.Bundles, func(digest string, w waiting) bool {
			return (named[digest] || stored[digest] == nil) && !w.beingDeleted(now)
		})
		for digest := range stored {
			switch w, listed := u.Bundles[digest]; {
			case named[digest]:
			case !listed:
				u.Bundles[digest] = waiting{Since: now}
			case now.Sub(w.Since) > keptFor:
				u.Bundles[digest], doomed = waiting{w.Since, now}, append(doomed, digest)
			}
		}
		return nil
	})
	return doomed, err
}

func (l Library) cleanDisk(now time.Time, wanted func(digest string) bool) error {
	entries, err := os.ReadDir(l.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		// A new one may be of a bundle that was stored since the listing. One that
		// is left half removed is found out before it is used.
		if info, missing := entry.Info(); missing == nil && !wanted(entry.Name()) && now.Sub(info.ModTime()) > time.Hour {
			err = errors.Join(err, folder.Remove(filepath.Join(l.Dir, entry.Name())))
		}
	}
	return err
}
