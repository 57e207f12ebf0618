// Package storage is the one narrow store that holds all of Wilco's state. Its
// backends, sqlite and redis, know nothing of what the bytes mean.
package storage

import (
	"context"
	"errors"
	"hash/fnv"
	"slices"
	"time"
)

// FormatVersion is written into every new store. A backend refuses to open a
// store of a version it does not know.
const FormatVersion = 1

// Shards is fixed for the life of a store. No atomic write crosses shards.
const Shards = 64

// ShardOf places a session. A descendant's id is its thread's id, a slash and
// more, so a whole tree shares one shard.
func ShardOf(session string) int {
	h := fnv.New32a()
	_, _ = h.Write([]byte(ThreadOf(session)))
	return int(h.Sum32() % Shards)
}

// Errors that callers act on.
var (
	ErrHeld     = errors.New("another process holds the lease")
	ErrFenced   = errors.New("the lease was lost")
	ErrMore     = errors.New("more has arrived since the holder last looked")
	ErrConflict = errors.New("someone else wrote first")
)

// Lane names one kind of work on a session. Each lane has its own lease, due
// time, note and head.
type Lane string

// Work is the lane that runs a session. It alone appends to the log, and its
// head is the position of the newest inbox item. Any other lane reads posts,
// and its head is the log's length at the last commit that woke it.
const Work Lane = "work"

// Job is one lane of one session.
type Job struct {
	Session string
	Lane    Lane
}

// Lease is the right to act on a job. Every acquisition raises the generation.
type Lease struct {
	Job
	Generation int64
}

// Claim is a new lease, with what its holder needs first.
type Claim struct {
	Lease
	Length int64  // the position of the log's last entry
	Inbox  []Item // the Work lane's first page of unconsumed items
	Note   []byte // what the lane's holders last saved
}

// Item is one element of an inbox. Positions start at 1 and are never reused.
type Item struct {
	Seq  int64
	Data []byte
}

// Entry is one element of a log. Positions start at 1 and have no gaps, but a
// log that has expired lacks its beginning.
type Entry struct {
	Seq  int64 // ignored by Commit
	Post bool  // meant for people, so that delivery can skip the rest
	Data []byte
}

// Batch is one atomic, fenced write.
type Batch struct {
	At       int64   // the log's length before Entries; checked only when there are some
	Entries  []Entry // Work lane only
	Consumed int64   // inbox items up to this position are removed; Work lane only
	Note     []byte  // replaces the lane's note unless nil
	Wake     []Lane  // lanes whose head moves to the new length, and which fall due; never Work
	Audit    Links   // extends the chain of the session's shard; ErrMoved refuses the whole batch
	Sync     bool    // reach the disk before returning
	// Serial rises with each batch under a lease. Where a network could deliver a
	// batch after a later one, the store refuses it with ErrConflict.
	Serial int64
}

// Check refuses a batch that a lane may not commit.
func (b Batch) Check(lane Lane) error {
	if lane != Work && (len(b.Entries) > 0 || b.Consumed > 0) {
		return errors.New("only the work lane may append or consume")
	}
	if slices.Contains(b.Wake, Work) {
		return errors.New("only Enqueue wakes the work lane")
	}
	return nil
}

// Wakeup says who to tell that a job has something to do.
type Wakeup struct {
	Job
	Holder string // empty when no lease is live
}

// Page bounds what Inbox, Read and Acquire return in one call.
const Page = 256

// Sessions holds logs, inboxes, leases and due times.
//
// A job that is held is due when its lease ends. One that is not held is due
// at the earliest of the time that Release set and any later wake. Leases and
// due times go by the store's clock.
type Sessions interface {
	// Enqueue durably adds data to the inbox and makes the Work lane due. A
	// session remembers each key for good: a repeat adds
	// nothing, and still reports whom to wake.
	Enqueue(ctx context.Context, session, key string, data []byte) (Wakeup, error)
	// Exists reports whether anything was ever enqueued for the session.
	Exists(ctx context.Context, session string) (bool, error)
	// Inbox returns a page of the unconsumed items after a position.
	Inbox(ctx context.Context, session string, after int64) ([]Item, error)
	// Read returns a page of the entries after a position. Only the last page
	// is shorter than Page, with postsOnly too.
	Read(ctx context.Context, session string, after int64, postsOnly bool) ([]Entry, error)

	// Acquire takes a job's lease, or fails with ErrHeld.
	Acquire(ctx context.Context, job Job, holder string, ttl time.Duration) (Claim, error)
	// Renew extends a lease and returns the lane's head. Like Commit and
	// Release, it fails with ErrFenced once the lease has been released or
	// another holder has acquired the job; expiry alone does not fence.
	Renew(ctx context.Context, lease Lease, ttl time.Duration) (head int64, err error)
	// Commit applies a batch and returns one Wakeup for each lane in its Wake.
	// Repeating the lease's last append, with the same entries, changes nothing
	// and succeeds; any other At that is not the log's length is ErrConflict.
	Commit(ctx context.Context, lease Lease, batch Batch) ([]Wakeup, error)
	// Release ends a lease and sets when the job is next due; the zero time
	// means never. If the lane's head is past seen it fails with ErrMore and
	// the lease stays. A negative seen releases regardless.
	Release(ctx context.Context, lease Lease, seen int64, due time.Time) error
	// Due returns up to limit overdue jobs and postpones each by retry, so
	// that several sweepers announce a job once. Its cost does not grow with
	// the number of jobs that are not due. It picks the longest overdue,
	// whatever their shard, and returns them in no particular order.
	Due(ctx context.Context, limit int, retry time.Duration) ([]Job, error)
}

// Record is a small value with a version. Version 0 means that it is absent.
type Record struct {
	Data    []byte
	Version int64
}

// Member is one element of an index.
type Member struct {
	Name string
	At   time.Time // kept to the millisecond
}

// Records holds what belongs to no one session.
type Records interface {
	// Get returns the zero Record for a key that is absent or has expired.
	Get(ctx context.Context, key string) (Record, error)
	// Swap durably writes data if the record still has the given version, and
	// otherwise fails with ErrConflict. A ttl of 0 keeps it for good, and a
	// negative one removes it.
	Swap(ctx context.Context, key string, version int64, data []byte, ttl time.Duration) error
	// Add raises a counter and returns its new value. The counter is dropped
	// ttl after it was created, or never if that ttl was 0. Counters and
	// records do not share keys.
	Add(ctx context.Context, key string, delta int64, ttl time.Duration) (int64, error)
	// Index adds a member to an index, or moves it to a new time.
	Index(ctx context.Context, index string, member Member) error
	// Unindex removes a member, if the index has it.
	Unindex(ctx context.Context, index, name string) error
	// List returns an index's members, newest first.
	List(ctx context.Context, index string, offset, limit int) ([]Member, error)
}

// Store is a whole backend. All of its methods are safe for concurrent use.
type Store interface {
	Sessions
	Records
	Chains
	Aging
	Portable
	Close() error
}
