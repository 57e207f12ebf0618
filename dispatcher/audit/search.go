package audit

import (
	"context"
	"errors"
	"time"

	"github.com/wilco/wilco/storage"
)

const (
	searchPage = 50
	// searchReach is how many records one call looks at.
	searchReach = 10_000
)

// ErrBadSearch is wrapped by the errors that a search's own terms cause.
var ErrBadSearch = errors.New("that search cannot be made")

// Search gives a page of the records that are shown and that match, newest
// first. from is nil, or the next of the page before: for each shard, how many
// records are left. A page may be short, or empty; next is nil after the last.
//
// shown is asked before the filter is, so that how a search goes says nothing
// of what a withheld record holds.
func Search(ctx context.Context, store storage.ChainReader, filter Filter, from []int64, shown func(Record) bool) (found []Stored, next []int64, _ error) {
	m, err := filter.compile(time.Now())
	if err != nil || from != nil && len(from) != storage.Shards {
		return nil, nil, errors.Join(ErrBadSearch, err)
	}
	tails := make([]tail, storage.Shards)
	for shard := range tails {
		if tails[shard].shard = shard; from != nil {
			tails[shard].left = from[shard]
		} else if head, err := store.Head(ctx, shard); err != nil {
			return nil, nil, err
		} else {
			tails[shard].left = head.Length
		}
	}
	for looked := 0; ; looked++ {
		var newest *tail
		for i := range tails {
			t := &tails[i]
			if err := t.fill(ctx, store); err != nil {
				return nil, nil, err
			} else if len(t.read) > 0 && (newest == nil || t.last().At.After(newest.last().At)) {
				newest = t
			}
		}
		if newest == nil {
			return found, nil, nil
		} else if len(found) == searchPage || looked == searchReach {
			break
		}
		if record := newest.last(); shown(record.Record) && m.matches(record) {
			found = append(found, *record)
		}
		newest.read = newest.read[:len(newest.read)-1]
	}
	for _, t := range tails {
		if next = append(next, 0); len(t.read) > 0 {
			next[t.shard] = t.last().Seq
		}
	}
	return found, next, nil
}

// tail reads one chain backwards.
type tail struct {
	shard int
	left  int64 // links before those that were read
	size  int64 // of the last read; they start small, since a page takes few from each shard
	read  []Stored
}

func (t *tail) last() *Stored { return &t.read[len(t.read)-1] }

// fill passes over seals and damaged records, which are for Verify.
func (t *tail) fill(ctx context.Context, store storage.ChainReader) error {
	for len(t.read) == 0 && t.left > 0 {
		t.size = min(max(2*t.size, 4), page, t.left)
		links, err := store.Chain(ctx, t.shard, t.left-t.size, int(t.size))
		if err != nil {
			return err
		} else if len(links) == 0 { // the position is past the chain's end
			return ErrBadSearch
		}
		for _, link := range links {
			if record, err := decode(link); err == nil && !IsSeal(link) && link.Seq <= t.left {
				t.read = append(t.read, Stored{record, t.shard, link.Seq})
			}
		}
		t.left -= t.size
	}
	return nil
}
