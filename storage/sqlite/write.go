package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
)

// maxGroup bounds how long one transaction keeps the others waiting.
const maxGroup = 64

// A change is one operation on its way to the writer.
type change struct {
	operation func(*conn) error
	durable   bool
	done      chan struct{}
	// Set before done is closed.
	err    error
	commit int64
}

// write applies all of an operation or none of it. The result survives the
// process, but not the machine.
func (s *Store) write(ctx context.Context, operation func(*conn) error) error {
	return s.submit(ctx, &change{operation: operation})
}

// writeDurably is write, and then waits for the disk.
func (s *Store) writeDurably(ctx context.Context, operation func(*conn) error) error {
	c := &change{operation: operation, durable: true}
	if err := s.submit(ctx, c); err != nil {
		return err
	}
	return s.wal.flush(c.commit)
}

func (s *Store) submit(ctx context.Context, c *change) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.done = make(chan struct{})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.closed:
		return errClosed
	case s.changes <- c:
		<-c.done
		return c.err
	}
}

// keepWriting gives the changes that wait at the same time one transaction, so
// that a page which they share is written once. It also spares every caller the
// deep stack that SQLite needs.
func (s *Store) keepWriting() {
	for group := make([]*change, 0, maxGroup); ; group = group[:0] {
		select {
		case <-s.closed:
			return
		case first := <-s.changes:
			group = append(group, first)
		}
		writer := <-s.writer
		for more := true; more && len(group) < maxGroup; {
			select {
			case next := <-s.changes:
				group = append(group, next)
			default:
				more = false
			}
		}
		writer.transactAll(group)
		s.writer <- writer
		for _, c := range group {
			if c.durable {
				c.commit = s.wal.commits.Add(1)
			}
			close(c.done)
		}
		clear(group)
	}
}

// run keeps one operation's panic from ending the process.
func (c *change) run(writer *conn) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return c.operation(writer)
}

// transactAll undoes a change that fails, and keeps the others. Only a failure
// that ends the transaction, as a full disk does, fails those before it too.
// Those after it then get a transaction of their own.
func (c *conn) transactAll(group []*change) {
	if len(group) == 1 {
		group[0].err = c.transact(group[0].run)
		return
	}
	tried := 0
	failure := c.transact(func(c *conn) error {
		for _, next := range group {
			tried++
			if next.err = c.attempt(next.run); c.err != nil {
				break
			}
		}
		return nil
	})
	if failure == nil {
		return
	}
	for _, failed := range group[:tried] {
		failed.err = failure
	}
	if tried < len(group) {
		c.transactAll(group[tried:])
	}
}

// attempt is transact within a transaction. It leaves c.err set if that has ended.
func (c *conn) attempt(operation func(*conn) error) error {
	c.exec("SAVEPOINT change")
	err := operation(c)
	cause := c.err
	if err = cmp.Or(c.finish(), err); err != nil {
		c.exec("ROLLBACK TO change")
	}
	if c.exec("RELEASE change"); c.err != nil {
		c.err = cmp.Or(cause, c.err)
	}
	return err
}
