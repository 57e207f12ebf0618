package library

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
)

// Shelf keeps what one worker has unpacked, read and merged.
type Shelf struct {
	Library

	stocks sync.Map // the latest *Stock of each channel

	building  chan struct{}    // held by whoever uses what follows, or a Folder
	plugins   map[string]*part // by name
	offerings map[string]*part // by repository
}

// NewShelf reads nothing yet.
func NewShelf(l Library) *Shelf {
	return &Shelf{Library: l, building: make(chan struct{}, 1), plugins: map[string]*part{}, offerings: map[string]*part{}}
}

type channel struct {
	local      *Local
	repository string
}

// Stock is all that a channel has. It never changes.
type Stock struct {
	Set *catalog.Set
	// Missing says what is installed or trusted but could not be had, with the
	// remedy. It may hold guards, so no turn is to go on without it.
	Missing []string
	// Unread has a note for each folder that could not be read.
	Unread []catalog.Note

	Trusted bool
	// Offered and Allow are the trusted repository's share.
	Offered catalog.Found
	Allow   []string
	// Behind is true if that has not been looked at since the last reload.
	Behind bool

	record, trust storage.Record
	offering      *part
}

// part is one bundle, as it was read.
type part struct {
	ref        Ref
	generation int64
	found      catalog.Found
	allow      []string
}

// Stock gives the same pointer until something changes, at the cost of reading
// the record, and a repository's. It fails only if a server is away.
func (s *Shelf) Stock(ctx context.Context, local *Local, repository string) (_ *Stock, err error) {
	next := new(Stock)
	if next.record, err = s.Store.Get(ctx, recordKey); err == nil && repository != "" {
		next.trust, err = s.Store.Get(ctx, trustKey(repository))
	}
	if err != nil {
		return nil, err
	}
	key := channel{local, repository}
	if last := s.last(key); last.matches(next) {
		return last, nil
	}
	select {
	case s.building <- struct{}{}:
		defer func() { <-s.building }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	last := s.last(key)
	if last.matches(next) {
		return last, nil
	} else if err := s.build(ctx, key, next); err != nil {
		return nil, err
	}
	if last != nil && last.Missing == nil && next.Missing == nil && same(last.record, next.record) && last.offering == next.offering {
		next.Set = last.Set
	}
	s.stocks.Store(key, next)
	return next, nil
}

func (s *Shelf) last(key channel) *Stock {
	kept, _ := s.stocks.Load(key)
	last, _ := kept.(*Stock)
	return last
}

// matches is false of one that lacks something, so that it is sought again.
func (s *Stock) matches(other *Stock) bool {
	return s != nil && s.Missing == nil && same(s.record, other.record) && same(s.trust, other.trust)
}

func same(a, b storage.Record) bool { return a.Version == b.Version && bytes.Equal(a.Data, b.Data) }

// build merges the sources, weakest first.
func (s *Shelf) build(ctx context.Context, key channel, stock *Stock) error {
	record, err := decode[Record](recordKey, stock.record)
	if err != nil {
		return err
	}
	set, unread := key.local.lay(key.local.bundled, catalog.Folder, record.Generation)
	maps.DeleteFunc(s.plugins, func(name string, _ *part) bool { return indexOf(record.Plugins, name) < 0 })
	for _, plugin := range record.Plugins {
		p, problem, err := s.open(ctx, s.plugins[plugin.Name], plugin.Bundle, record.Generation, func(dir string, p *part) (err error) {
			p.found, err = readPlugin(dir, plugin.Name)
			return err
		})
		if s.plugins[plugin.Name] = p; err != nil {
			return err
		} else if problem != nil {
			stock.Missing = append(stock.Missing, fmt.Sprintf("The plugin %s cannot be loaded: %v. "+
				"Whoever runs Wilco can type `wilco plugin update %[1]s` to fetch it again, or `wilco plugin remove %[1]s`.", plugin.Name, problem))
			continue
		}
		set = set.With(p.found)
	}
	set, stock.Unread = key.local.lay(set, catalog.Operator, record.Generation)
	stock.Unread = append(unread, stock.Unread...)
	if err := s.addOffering(ctx, key.repository, record.Generation, stock); err != nil {
		return err
	}
	stock.Set = set.With(stock.Offered) // always a new one
	stock.Set.Switches, stock.Set.Generation = record.Switches, record.Generation
	return nil
}

func (s *Shelf) addOffering(ctx context.Context, repository string, generation int64, stock *Stock) error {
	trust, err := decode[Trust]("of the repository's trust", stock.trust)
	if stock.Trusted, stock.Behind = trust.On, trust.On && trust.Generation < generation; !trust.On || trust.Offering == (Ref{}) {
		delete(s.offerings, repository)
		return err
	}
	p, problem, err := s.open(ctx, s.offerings[repository], trust.Offering, generation, readOffering)
	if s.offerings[repository] = p; problem != nil {
		stock.Missing = append(stock.Missing, fmt.Sprintf("What the trusted repository brings cannot be loaded: %v. "+
			"An admin can type /wilco reload to read it again, or /wilco untrust.", problem))
	} else if err == nil {
		stock.offering, stock.Offered, stock.Allow = p, p.found, p.allow
	}
	return err
}

// open gives a bundle as read, unless the kept part still is. A problem is one
// that waiting will not mend.
func (s *Shelf) open(ctx context.Context, kept *part, ref Ref, generation int64, read func(dir string, into *part) error) (_ *part, problem, err error) {
	dir := filepath.Join(s.Dir, ref.Digest)
	if _, err := os.Stat(dir); err == nil && kept != nil && kept.ref == ref && kept.generation == generation {
		return kept, nil, nil
	}
	if !holds(dir, ref) {
		bundle, err := s.fetch(ctx, ref)
		if errors.Is(err, errGone) {
			return nil, err, nil
		} else if err != nil {
			return nil, nil, err
		} else if problem := bundle.unpack(dir); problem != nil {
			return nil, fmt.Errorf("a worker could not unpack it (%w)", problem), nil
		}
	}
	p := &part{ref: ref, generation: generation}
	if problem := read(dir, p); problem != nil {
		return nil, problem, nil
	}
	return p, nil, nil
}

func readOffering(dir string, into *part) error {
	c, err := readCover(dir)
	if err != nil {
		return err
	}
	into.found = catalog.ReadProject(dir, ".", catalog.Repository)
	into.found.Notes = slices.Concat(c.notes("."), into.found.Notes)
	into.allow = AllowRules(os.DirFS(dir))
	return nil
}

// notes names the files that were left out as if the bundle were the folder label.
func (c cover) notes(label string) []catalog.Note {
	notes := slices.Clone(c.Notes)
	for i := range notes {
		notes[i].Path = path.Join(label, notes[i].Path)
	}
	return notes
}

// AllowRules gives a repository's. It gives none of settings that cannot be read, which stop a workspace anyway.
func AllowRules(base fs.FS) []string {
	text, _ := fs.ReadFile(base, settingsFile)
	rules, _, _ := gate.RulesFromSettings(text)
	return rules.Allow
}
