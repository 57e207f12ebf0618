package agentworker

import (
	"sync"
	"time"

	"github.com/wilco/wilco/storage"
)

const (
	recentFor   = 2 * time.Minute
	recentCount = 128
	recentBytes = 32 << 20
)

// recentFolds keeps a bounded number of parked sessions for a short while, to
// spare a quick follow-up from reading the whole log. Nothing depends on it.
type recentFolds struct {
	mu    sync.Mutex
	folds map[string]*recentFold
	bytes int
}

type recentFold struct {
	*journal
	session    string
	generation int64
	kept       time.Time
	expiry     *time.Timer
}

// take gives a session's fold if there is one. It is current if no one else has
// held the lease since.
func (c *recentFolds) take(lease storage.Lease) (_ *journal, current bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fold := c.folds[lease.Session]
	if fold == nil {
		return nil, false
	}
	c.drop(lease.Session, fold)
	return fold.journal, lease.Generation == fold.generation || lease.Generation == fold.generation+1
}

// keep makes room by forgetting the folds that have waited longest.
func (c *recentFolds) keep(lease storage.Lease, j *journal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if other := c.folds[lease.Session]; other != nil { // from a holder that overlapped this one
		c.drop(lease.Session, other)
		other.closeFlow()
	}
	for len(c.folds) > 0 && (len(c.folds) >= recentCount || c.bytes+j.bytes > recentBytes) {
		var oldest *recentFold
		for _, fold := range c.folds {
			if oldest == nil || fold.kept.Before(oldest.kept) {
				oldest = fold
			}
		}
		c.drop(oldest.session, oldest)
		oldest.closeFlow()
	}
	if c.folds == nil {
		c.folds = map[string]*recentFold{}
	}
	fold := &recentFold{journal: j, session: lease.Session, generation: lease.Generation, kept: time.Now()}
	fold.expiry = time.AfterFunc(recentFor, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.drop(lease.Session, fold) {
			fold.closeFlow()
		}
	})
	c.folds[lease.Session] = fold
	c.bytes += j.bytes
}

func (c *recentFolds) drop(session string, fold *recentFold) (dropped bool) {
	if dropped = c.folds[session] == fold; dropped {
		fold.expiry.Stop()
		c.bytes -= fold.bytes
		delete(c.folds, session)
	}
	return dropped
}
