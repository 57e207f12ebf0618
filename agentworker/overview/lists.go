package overview

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/usage"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

const threadPage = 30

// Reader answers the console's questions.
type Reader struct {
	Store  storage.Store
	Ledger *usage.Ledger
}

func members(ctx context.Context, records storage.Records, index string) (all []storage.Member, _ error) {
	for size := storage.Page; ; size *= 4 {
		page, err := records.List(ctx, index, len(all), size)
		if all = append(all, page...); err != nil || len(page) < size {
			return all, err
		}
	}
}

// Threads gives a page of the threads that a person sees, newest first. A thread
// that changes between two pages may be on both.
func (r Reader) Threads(ctx context.Context, shelf wire.Shelf, person string, sees wire.Sight, from wire.Bookmark) (page []wire.Listing, next wire.Bookmark, _ error) {
	channels, err := members(ctx, r.Store, channelIndex(shelf))
	if err != nil {
		return nil, nil, err
	}
	type candidate struct {
		storage.Member
		row string
	}
	var newest []candidate // one more than a page, to tell whether there is another
	for i, row := range append([]storage.Member{{Name: directRow(person)}}, channels...) {
		if i > 0 && len(newest) > threadPage && row.At.Before(newest[threadPage].At) {
			break // nor has any later channel a newer thread
		} else if i > 0 && !sees(wire.Place{Thread: wire.ChannelAt(row.Name)}) {
			continue
		}
		threads, err := r.Store.List(ctx, rowIndex(shelf, row.Name), max(from[row.Name], 0), threadPage+1)
		if err != nil {
			return nil, nil, err
		}
		for _, thread := range threads {
			newest = append(newest, candidate{thread, row.Name})
		}
		slices.SortStableFunc(newest, func(a, b candidate) int { return b.At.Compare(a.At) })
		newest = newest[:min(len(newest), threadPage+1)]
	}
	if len(newest) > threadPage {
		next, newest = wire.Bookmark{}, newest[:threadPage]
		maps.Copy(next, from)
	}
	for _, c := range newest {
		if next != nil {
			next[c.row]++
		}
		if e, _, err := readEntry(ctx, r.Store, c.Name); err != nil {
			return nil, nil, err
		} else if e.Format != 0 && sees(e.Place) {
			page = append(page, e.Listing)
		}
	}
	return page, next, nil
}

// Spending adds up the month that a time falls in: one person's, or with none everyone's.
func (r Reader) Spending(ctx context.Context, person string, month time.Time) (_ wire.Spending, err error) {
	var lines []usage.Line
	if start := usage.MonthStart(month); person == "" {
		lines, err = r.Ledger.Read(ctx, start, start.AddDate(0, 1, -1))
	} else {
		lines, err = r.Ledger.Month(ctx, usage.Person, person, month)
	}
	sum := func(keep func(usage.Key) usage.Key) (sums []wire.Spent) {
		for _, l := range usage.Sum(lines, keep) {
			name := cmp.Or(l.Day, l.Model, strings.TrimSpace(l.Name+" ("+l.Person+")"))
			sums = append(sums, wire.Spent{Name: name, Requests: l.Requests, Tokens: l.Tokens, Unpriced: l.Unpriced, USD: l.USD})
		}
		return sums
	}
	spending := wire.Spending{
		Days:   sum(func(k usage.Key) usage.Key { return usage.Key{Day: k.Day} }),
		Models: sum(func(k usage.Key) usage.Key { return usage.Key{Model: k.Model} }),
	}
	if person == "" {
		people := sum(func(k usage.Key) usage.Key { return usage.Key{Person: k.Person} })
		spending.People = people[:min(len(people), costliest)]
	}
	return spending, err
}

// costliest is how many people a month's spending names.
const costliest = 50
