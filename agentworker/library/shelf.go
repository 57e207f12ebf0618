package library

import (
	"context"
	"sync"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/storage"
)

// Shelf keeps a worker's merged catalogs. The zero Shelf is ready to use.
type Shelf struct {
	sets sync.Map // the latest merged of each channel
}

type channel struct {
	configured *catalog.Set
	repository string
}

type merged struct {
	version int64
	offered *catalog.Found
	set     *catalog.Set
}

// Set gives all that a channel can use, as the same pointer until something changes.
func (s *Shelf) Set(ctx context.Context, records storage.Records, configured *catalog.Set, repository string, offered *catalog.Found) (*catalog.Set, error) {
	stored, err := records.Get(ctx, recordKey)
	if err != nil {
		return configured, err
	}
	key := channel{configured, repository}
	if kept, ok := s.sets.Load(key); ok && kept.(merged).version == stored.Version && kept.(merged).offered == offered {
		return kept.(merged).set, nil
	}
	record, err := decodeRecord(stored)
	if err != nil {
		return configured, err
	}
	var found catalog.Found
	if offered != nil {
		found = *offered
	}
	set := configured.With(found)
	set.Switches, set.Generation = record.Switches, record.Generation
	s.sets.Store(key, merged{stored.Version, offered, set})
	return set, nil
}
