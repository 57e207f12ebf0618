package usage

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
)

const (
	sheetFormat = 1
	keptFor     = 400 * 24 * time.Hour
	payersIndex = "usage-payers"
	// maxWriters is how many processes' latest writes a sheet remembers.
	maxWriters   = 64
	writeTimeout = 5 * time.Second
	retryPause   = 500 * time.Millisecond
)

var errUnreadable = errors.New("this release cannot read a usage record; upgrade this worker")

// Kind is a kind of account.
type Kind string

// The kinds, as the configuration names them.
const (
	Person  Kind = "person"
	Channel Kind = "channel"
)

// sheet is one account's month, in one record. A person's has a line for each
// day, channel and model; a channel's, for each day.
type sheet struct {
	Format int     `json:"format"`
	Name   string  `json:"name,omitempty"`
	Lines  []Line  `json:"lines"`
	Writes []write `json:"writes"`
}

// write names a batch, so that one whose reply was lost is not added again.
type write struct {
	Writer string `json:"writer"`
	Serial int64  `json:"serial"`
}

func sheetKey(kind Kind, id, day string) string {
	return fmt.Sprintf("usage:%s:%s:%s", day[:len("2006-01")], kind, id)
}

func (s *sheet) add(line Line) {
	if i := slices.IndexFunc(s.Lines, func(l Line) bool { return l.Key == line.Key }); i >= 0 {
		s.Lines[i].add(line.Totals)
	} else {
		s.Lines = append(s.Lines, line)
	}
}

// batch is the charges that gather for a sheet while an earlier write is under way.
type batch struct {
	sheet
	write
	payer  string // empty for a channel's sheet
	sealed bool
	done   chan struct{}
}

// Ledger writes in the background, so that counting is in no request's way.
type Ledger struct {
	records storage.Records
	links   gate.Links
	log     *slog.Logger
	writer  string
	closing chan struct{}

	mu     sync.Mutex
	serial int64
	latest map[string]*batch // by sheet, until it is written
}

// NewLedger starts nothing, so one that only reads need not be closed.
func NewLedger(records storage.Records, links gate.Links, log *slog.Logger) *Ledger {
	return &Ledger{records: records, links: links, log: log, writer: rand.Text()[:12], closing: make(chan struct{}), latest: map[string]*batch{}}
}

// Receipt stands for a charge that may not be stored yet.
type Receipt []<-chan struct{}

// Wait returns once the charge is stored, or ctx has ended.
func (r Receipt) Wait(ctx context.Context) error {
	for _, done := range r {
		select {
		case <-done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Charge adds a line to its person's account and its channel's. It returns at
// once, and keeps trying while the store is away. The delay lets more urgent writes go first.
func (l *Ledger) Charge(line Line, delay time.Duration) Receipt {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.open(sheetKey(Person, line.Person, line.Day), delay)
	own.payer, own.Name = line.Person, line.Name
	own.add(Line{Key: Key{Day: line.Day, Channel: line.Channel, Model: line.Model}, Totals: line.Totals})
	shared := l.open(sheetKey(Channel, line.Channel, line.Day), delay)
	shared.add(Line{Key: Key{Day: line.Day}, Totals: line.Totals})
	return Receipt{own.done, shared.done}
}

// open gives a batch that can still be added to. The caller holds the lock.
func (l *Ledger) open(key string, delay time.Duration) *batch {
	before := l.latest[key]
	if before != nil && !before.sealed {
		return before
	}
	l.serial++
	b := &batch{write: write{l.writer, l.serial}, done: make(chan struct{})}
	l.latest[key] = b
	go func() {
		defer close(b.done)
		if time.Sleep(delay); before != nil {
			<-before.done
		}
		l.mu.Lock()
		b.sealed = true
		l.mu.Unlock()
		if err := l.persist(key, b); err != nil {
			l.log.Error("usage could not be recorded", "record", key, "error", err)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.latest[key] == b {
			delete(l.latest, key)
		}
	}()
	return b
}

func (l *Ledger) persist(key string, b *batch) error {
	for {
		switch err := l.store(key, b); {
		case err == nil, errors.Is(err, errUnreadable):
			return err
		case !errors.Is(err, storage.ErrConflict):
			select {
			case <-l.closing:
				return err
			case <-time.After(retryPause):
			}
		}
	}
}

func (l *Ledger) store(key string, b *batch) error {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	s, version, err := l.load(ctx, key)
	if err != nil || slices.Contains(s.Writes, b.write) {
		return err
	}
	if version == 0 && b.payer != "" {
		if err := l.records.Index(ctx, payersIndex, storage.Member{Name: b.payer, At: time.Now()}); err != nil {
			return err
		}
	}
	for _, line := range b.Lines {
		s.add(line)
	}
	others := slices.DeleteFunc(s.Writes, func(w write) bool { return w.Writer == l.writer })
	others = append(others[max(0, len(others)+1-maxWriters):], b.write)
	s.Format, s.Name, s.Writes = sheetFormat, b.Name, others
	data, _ := json.Marshal(s) // strings and finite numbers always encode
	return l.records.Swap(ctx, key, version, data, keptFor)
}

func (l *Ledger) load(ctx context.Context, key string) (s sheet, version int64, err error) {
	record, err := l.records.Get(ctx, key)
	if err == nil && record.Version > 0 && (json.Unmarshal(record.Data, &s) != nil || s.Format != sheetFormat) {
		err = fmt.Errorf("%s: %w", key, errUnreadable)
	}
	return s, record.Version, err
}

// settle waits for this process's charges so far: to some sheets, or else to all.
func (l *Ledger) settle(ctx context.Context, keys ...string) error {
	var pending Receipt
	l.mu.Lock()
	for key, b := range l.latest {
		if keys == nil || slices.Contains(keys, key) {
			pending = append(pending, b.done)
		}
	}
	l.mu.Unlock()
	return pending.Wait(ctx)
}

// Close writes what is pending, and waits only briefly for a store that is away.
func (l *Ledger) Close() {
	defer time.AfterFunc(4*retryPause, func() { close(l.closing) }).Stop()
	_ = l.settle(context.Background()) // which never ends
}

// Month gives an account's lines for the month that a time falls in. A person's
// account covers all of their linked ids.
func (l *Ledger) Month(ctx context.Context, kind Kind, id string, at time.Time) (lines []Line, err error) {
	for _, id := range l.links.Of(id) {
		key := sheetKey(kind, id, Day(at))
		if err := l.settle(ctx, key); err != nil {
			return nil, err
		}
		s, _, err := l.load(ctx, key)
		if err != nil {
			return nil, err
		}
		lines = append(lines, s.Lines...)
	}
	return lines, nil
}

// First is true for one caller only, on any worker, of all that give an
// occasion during a budget's period.
func (l *Ledger) First(ctx context.Context, occasion string, b Balance) (bool, error) {
	key := fmt.Sprintf("usage-said:%s:%s:%s:%s:%d:%v", occasion, b.Kind, l.links.Of(b.ID)[0], b.Measure, b.Resets.Unix(), b.Limit)
	n, err := l.records.Add(ctx, key, 1, time.Until(b.Resets)+time.Hour)
	return n == 1, err
}
