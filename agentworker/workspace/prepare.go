package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/wilco/wilco/internal/folder"
)

// maxNamed bounds the lists in an Arrival.
const maxNamed = 30

// Arrival says how the copy that is in use came to be.
type Arrival struct {
	// Origin is the same for as long as the workspace's changes are kept.
	Origin string `json:"origin"`
	// ID changes whenever the files are brought from a checkpoint.
	ID string `json:"id"`
	// Missing names ignored or oversize paths that the last copy had and this one lacks.
	Missing     []string `json:"missing,omitempty"`
	MoreMissing int      `json:"more_missing,omitempty"`
	// Behind says that the last copy had changes that could not be checkpointed.
	Behind bool `json:"behind,omitempty"`
	// Old says that this copy has ignored files from an earlier stay.
	Old bool `json:"old,omitempty"`
	// LostRefs names branches and tags that the source no longer has the commits of.
	LostRefs []string `json:"lost_refs,omitempty"`
}

// Ready reports whether the folders are up to date, when that is quick to tell.
func (l *Lease) Ready() (arrival Arrival, ready bool) {
	select {
	case l.busy <- struct{}{}:
		defer func() { <-l.busy }()
	default:
		return arrival, false
	}
	if !l.ready && l.head.Shared == l.m.options.Fleet {
		local, err := l.readCopy()
		l.ready = err == nil && l.isCurrent(local)
	}
	if l.ready {
		l.touch()
	}
	return l.head.Arrival, l.ready
}

// OtherDisk names the disk that has the up-to-date copy, if that is not this one.
func (l *Lease) OtherDisk(ctx context.Context) (disk string, err error) {
	err = l.locked(ctx, func(context.Context) error {
		if l.head.Copy != "" && l.head.Disk != l.m.options.Disk {
			disk = l.head.Disk
		}
		return nil
	})
	return disk, err
}

// Exists reports whether the workspace has been made, on any worker.
func (l *Lease) Exists(ctx context.Context) (exists bool, err error) {
	err = l.locked(ctx, func(context.Context) error {
		exists = l.head.exists()
		return nil
	})
	return exists, err
}

func (h *held) isCurrent(local localCopy) bool {
	switch links := h.head.Links; {
	case len(links) == 0 || links[0] != local.Origin || h.head.Copy == "":
		return false
	case h.head.Behind && h.head.wasIn(local): // even after a power cut, it has more than the chain
		return true
	case h.head.Shared: // a disk from a snapshot has the right name, but not the last link
		return h.head.Copy == local.name() && folder.Exists(h.beside(linksFolder, links[len(links)-1].Name))
	}
	return true
}

// Prepare brings the folders up to date: it makes the workspace from source if
// it is new, and otherwise rebuilds it from its checkpoints if this disk lacks
// it or is behind. source is empty, a git URL, a local git repository or a plain
// folder. Errors hold no credentials.
func (l *Lease) Prepare(ctx context.Context, source string) (arrival Arrival, err error) {
	limited, cancel := context.WithTimeout(ctx, creationTimeout)
	defer cancel()
	err = l.locked(limited, func(ctx context.Context) error {
		err := l.prepare(ctx, source)
		arrival = l.head.Arrival
		return err
	})
	switch {
	case err == nil:
		l.touch()
	case ctx.Err() != nil:
		err = ctx.Err()
	case limited.Err() != nil:
		err = fmt.Errorf("preparing the workspace took over %v; check the network, or set workspace: to a local clone", creationTimeout)
	}
	return arrival, err
}

func (h *held) prepare(ctx context.Context, source string) error {
	if h.ready {
		return nil
	}
	local, err := h.readCopy()
	found := err == nil
	if !found && folder.Exists(h.m.top(h.id)) {
		return fmt.Errorf("cannot use the folder %s (%w); move it away", h.m.top(h.id), err)
	}
	next := h.head
	if found && local.outlived(next) {
		if found, err = false, h.m.discard(h.m.top(h.id)); err != nil {
			return err
		}
	}
	switch {
	case next.exists() && !found && !next.Shared && h.m.options.Fleet:
		return errors.New("its files are only in the data folder of the all-in-one process that made it; run a worker on that folder, or start a new thread")
	case !next.exists() || !found && !next.Shared:
		if !found {
			if local, err = h.create(ctx, source); err != nil {
				return fmt.Errorf("cannot make the workspace: %w", err)
			}
		}
		next = head{Base: local.Base, Links: []linkRef{local.Origin}, Compact: local.Origin.Size, Arrival: Arrival{Origin: local.Origin.Name}}
	case !found || !h.isCurrent(local):
		if local, next.Arrival, err = h.bringHere(ctx, source, found); err != nil {
			return fmt.Errorf("cannot rebuild the workspace on this worker: %w", err)
		}
		next.Arrival.Behind, next.Behind = next.Behind, false
	}
	if h.m.options.Fleet && !next.Shared {
		if err := h.upload(ctx, h.beside(linksFolder), next.Links...); err != nil {
			return err
		}
		// Outside a fleet, the folder runs ahead of its chain.
		next.Behind, next.Litter = found, nil
	}
	next.Shared, next.Copy, next.Disk = h.m.options.Fleet, local.name(), h.m.options.Disk
	if err := h.commit(ctx, next); err != nil {
		return err
	}
	if local.Cache != next.Shared {
		local.Cache = next.Shared
		if err := h.writeCopy(local); err != nil {
			return err
		}
	}
	h.ready = true
	h.dropOtherLinks()
	return nil
}

// build fills a copy's folders out of sight, and then renames them into place.
func (h *held) build(ctx context.Context, fill func(*Workspace) (localCopy, error)) (localCopy, error) {
	stage, remove, err := h.m.stage()
	if err != nil {
		return localCopy{}, err
	}
	defer remove()
	w := at(stage)
	for _, dir := range []string{w.Dir, w.Home, w.Temp, w.beside(linksFolder)} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return localCopy{}, err
		}
	}
	local, err := fill(w)
	if err != nil {
		return local, err
	}
	local.Workspace, local.ID, local.Cache = h.id, rand.Text(), h.m.options.Fleet
	// Otherwise a power cut could keep the rename and lose the files' contents.
	if err := errors.Join(w.writeCopy(local), flushFiles(w), ctx.Err(), h.Check()); err != nil {
		return local, err
	}
	return local, os.Rename(stage, h.m.top(h.id))
}

// flushFiles spares an empty workspace the wait for the whole file system.
func flushFiles(w *Workspace) error {
	if files, err := os.ReadDir(w.Dir); err != nil || len(files) == 0 {
		return err
	}
	return flush(w.Dir)
}

func (h *held) create(ctx context.Context, source string) (localCopy, error) {
	from, err := parseSource(source)
	if err != nil {
		return localCopy{}, err
	}
	return h.build(ctx, func(w *Workspace) (local localCopy, err error) {
		var first link
		if local.Base, first.Origin.Tips, err = h.fill(ctx, w, from); err != nil {
			return local, err
		}
		if first.Origin.BaseFiles, err = packBaseFiles(w.Dir); err != nil {
			return local, err
		}
		if err := w.keepBaseFiles(first.Origin.BaseFiles); err != nil {
			return local, err
		}
		c, err := loadChain(w, nil)
		if err != nil {
			return local, err
		}
		pack := &linkWriter{dir: w.beside(linksFolder), limit: maxCopyBytes}
		defer pack.close()
		files, err := c.scan(ctx, h.m.secrets, pack)
		if err != nil {
			return local, err
		}
		c.saveSightings()
		first.Changes = c.base.changesTo(files)
		local.Origin, err = pack.finish(&first)
		return local, err
	})
}

// fill puts a source's files in a new copy.
func (h *held) fill(ctx context.Context, w *Workspace, from source) (b base, tips []string, err error) {
	switch from.kind {
	case nothing:
		return b, nil, nil
	case plainFolder:
		return b, nil, copyFolder(ctx, from.location, w.Dir, h.m.dir, h.m.options.Private)
	}
	mi, err := h.m.openMirror(ctx, from)
	if err != nil {
		return b, nil, err
	}
	defer mi.close()
	b.Location = from.location
	if b.Commit, tips, err = mi.cloneInto(ctx, w.Dir, "wilco/"+folderName(h.id)); err != nil {
		return b, nil, err
	}
	return b, tips, listBase(ctx, w)
}

// listBase records the files that have just been checked out.
func listBase(ctx context.Context, w *Workspace) error {
	s := &scan{seen: map[string]sighting{}, everything: true}
	found, err := s.run(ctx, w)
	if err != nil {
		return err
	}
	files := make([]listed, 0, len(found))
	for name, e := range found {
		files = append(files, listed{name, e, s.seen[name].Stamp})
	}
	return writeListing(w.beside(baseTreeFile), files)
}

// bringHere makes this disk's copy what the head says, whether or not there is one.
func (h *held) bringHere(ctx context.Context, source string, found bool) (local localCopy, arrival Arrival, err error) {
	r := restorer{m: h.m, base: h.head.Base, source: source}
	defer r.close()
	if found {
		if local, err = h.readCopy(); err == nil {
			err = h.download(ctx, h.beside(linksFolder))
		}
		if err == nil {
			arrival, err = r.catchUp(ctx, h.Workspace, h.head.Links)
		}
		return local, arrival, err
	}
	local, err = h.build(ctx, func(w *Workspace) (localCopy, error) {
		if err = h.download(ctx, w.beside(linksFolder)); err == nil {
			arrival, err = r.rebuild(ctx, w, h.head.Links)
		}
		return localCopy{Base: h.head.Base, Origin: h.head.Links[0]}, err
	})
	return local, arrival, err
}

// rebuild fills a new copy that has only its links.
func (r *restorer) rebuild(ctx context.Context, w *Workspace, refs []linkRef) (Arrival, error) {
	first, err := readLink(w.beside(linksFolder), refs[0])
	if err != nil {
		return Arrival{}, err
	}
	if err := w.keepBaseFiles(first.Origin.BaseFiles); err != nil {
		return Arrival{}, err
	}
	if r.base.Commit != "" {
		mi, err := r.mirror(ctx, first.Origin.Tips)
		if err != nil {
			return Arrival{}, err
		}
		index := filepath.Join(w.Temp, "index")
		if err := mi.checkOut(ctx, r.base.Commit, w.Dir, index); err != nil {
			return Arrival{}, err
		}
		if err := errors.Join(os.Remove(index), listBase(ctx, w)); err != nil {
			return Arrival{}, err
		}
	}
	return r.catchUp(ctx, w, refs)
}

// catchUp makes a copy's files those of the last link.
func (r *restorer) catchUp(ctx context.Context, w *Workspace, refs []linkRef) (Arrival, error) {
	c, err := loadChain(w, refs)
	if err != nil {
		return Arrival{}, err
	}
	have, err := c.scan(ctx, r.m.secrets, nil)
	if err != nil {
		return Arrival{}, err
	}
	a := Arrival{Origin: refs[0].Name, ID: rand.Text()}
	if a.LostRefs, err = r.restore(ctx, c, have, c.current); err != nil {
		return a, err
	}
	c.saveSightings()
	root, err := os.OpenRoot(w.Dir)
	if err != nil {
		return a, err
	}
	defer root.Close()
	missing := c.current.namesOf(func(name string, e entry) bool {
		if !e.leftOut() {
			return false
		}
		_, err := root.Lstat(name)
		a.Old = a.Old || err == nil
		return err != nil || e.Kind == unsaved // if something is there, it is an earlier version
	})
	slices.SortStableFunc(missing, func(a, b string) int { return len(a) - len(b) }) // folders such as node_modules matter most
	a.Missing, a.LostRefs = missing[:min(len(missing), maxNamed)], a.LostRefs[:min(len(a.LostRefs), maxNamed)]
	a.MoreMissing = len(missing) - len(a.Missing)
	a.Old = a.Old || len(have.namesOf(func(_ string, e entry) bool { return e.leftOut() })) > 0
	return a, nil
}
