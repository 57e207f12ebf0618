package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/url"

	engine "modernc.org/sqlite"
)

// conn is one connection with its prepared statements. After a statement
// fails, the rest do nothing until finish collects the error, so that an
// operation reads as straight-line code.
type conn struct {
	raw        driver.Conn
	statements map[string]statement
	err        error
}

type statement interface {
	driver.StmtExecContext
	driver.StmtQueryContext
	io.Closer
}

// row is one result. Tables are STRICT, so each column's type is known, and
// NULL reads as the zero value.
type row []driver.Value

func (r row) int(i int) int64   { v, _ := r[i].(int64); return v }
func (r row) text(i int) string { v, _ := r[i].(string); return v }
func (r row) blob(i int) []byte { v, _ := r[i].([]byte); return v }

func dial(path string, pragmas ...string) (*conn, error) {
	return dialWith(path, url.Values{"mode": {"rwc"}}, pragmas...)
}

func dialWith(path string, options url.Values, pragmas ...string) (*conn, error) {
	// The wait is for outside tools, such as a backup; Wilco has one writer.
	options["_pragma"] = append([]string{"busy_timeout(5000)"}, pragmas...)
	name := url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}
	raw, err := new(engine.Driver).Open(name.String())
	if err != nil {
		return nil, err
	}
	return &conn{raw: raw, statements: map[string]statement{}}, nil
}

func (c *conn) prepare(query string) statement {
	if c.err != nil {
		return nil
	}
	if s, ok := c.statements[query]; ok {
		return s
	}
	s, err := c.raw.Prepare(query)
	if err != nil {
		c.err = err
		return nil
	}
	c.statements[query] = s.(statement)
	return c.statements[query]
}

func bind(args []driver.Value) []driver.NamedValue {
	bound := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		bound[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return bound
}

// exec runs a statement and reports whether it changed a row.
func (c *conn) exec(query string, args ...driver.Value) bool {
	s := c.prepare(query)
	if s == nil {
		return false
	}
	result, err := s.ExecContext(context.Background(), bind(args))
	if err != nil {
		c.err = err
		return false
	}
	var changed int64
	changed, c.err = result.RowsAffected()
	return changed > 0
}

// each visits a query's rows. The row is reused, but its values may be kept.
func (c *conn) each(visit func(row), query string, args ...driver.Value) {
	c.until(func(r row) bool { visit(r); return false }, query, args...)
}

// until is each, but stops at the row for which done is true.
func (c *conn) until(done func(row) bool, query string, args ...driver.Value) {
	s := c.prepare(query)
	if s == nil {
		return
	}
	rows, err := s.QueryContext(context.Background(), bind(args))
	if err != nil {
		c.err = err
		return
	}
	r := make(row, len(rows.Columns()))
	for err = rows.Next(r); err == nil && !done(r); {
		err = rows.Next(r)
	}
	if c.err = rows.Close(); err != nil && !errors.Is(err, io.EOF) {
		c.err = err
	}
}

// number returns a query's one integer, or 0 if it has no row.
func (c *conn) number(query string, args ...driver.Value) (n int64) {
	c.each(func(r row) { n = r.int(0) }, query, args...)
	return n
}

// finish returns the first failed statement's error and readies the connection.
func (c *conn) finish() error {
	err := c.err
	c.err = nil
	if err != nil {
		return fmt.Errorf("sqlite: %w", err)
	}
	return nil
}

// transact applies all of an operation or none of it.
func (c *conn) transact(operation func(*conn) error) error {
	c.exec("BEGIN IMMEDIATE")
	err := operation(c)
	if err == nil {
		c.exec("COMMIT")
	}
	// A failed statement outranks whatever the operation concluded from it.
	if failure := c.finish(); failure != nil {
		err = failure
	}
	if err != nil {
		c.exec("ROLLBACK")
		c.err = nil // SQLite has already rolled back after some errors
	}
	return err
}

func (c *conn) close() error {
	var err error
	for _, s := range c.statements {
		err = errors.Join(err, s.Close())
	}
	return errors.Join(err, c.raw.Close())
}
