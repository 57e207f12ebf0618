package lsp

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// quiet is how long a server that is not exact must be silent before it is
	// believed. Many publish syntax errors first, and type errors later.
	quiet = 750 * time.Millisecond
	// maxTold is how many changes are worth more than a restart.
	maxTold = 5000
	// hung is how long calls may wait in vain, with no sign of work, before a server is given up.
	hung = 45 * time.Second
)

// errBehind means that the server cannot be brought up to date, and must be restarted.
var errBehind = errors.New("files keep changing under it")

// A file is one that is to be checked, and then what came of that.
type file struct {
	rel, text string

	found   []diagnostic
	checked bool
	unsure  bool  // the server did not say which version it spoke of
	problem error // why it is not checked
}

// catchUp tells the server what has changed. Only of the changes that it has
// asked to hear of can it be trusted to take notice, and of the files it is sent.
func (c *client) catchUp(ctx context.Context, now *survey, sent []*file) error {
	var patterns []string
	c.heard.With(func(h *heard) { patterns = slices.Clone(h.patterns) })
	var told []object
	for name, kind := range c.known.changesTo(now) {
		switch {
		case slices.ContainsFunc(patterns, func(p string) bool { return doublestar.MatchUnvalidated(p, name) }):
			told = append(told, object{"uri": c.uri(name), "type": kind})
		case kind == modified && (isProse(name) || slices.ContainsFunc(sent, func(f *file) bool { return f.rel == name })):
		default:
			return errBehind
		}
	}
	if len(told) > maxTold || !c.known.samePackages(now) {
		return errBehind
	}
	if c.known = now; told == nil {
		return nil
	}
	return c.notify(ctx, watchMethod, object{"changes": told})
}

// check opens the files afresh and closes them again, so that no copy in the
// server outlives a change on disk.
func (c *client) check(ctx context.Context, files []*file) (err error) {
	defer func(began time.Time) { c.noteWait(began, err) }(time.Now())
	if !c.pulls {
		// What it published on closing them last time must not pass for an answer.
		if err := c.call(ctx, "$/wilco/sync", new(any), object{}); err != nil && !errors.As(err, new(*refusal)) {
			return err
		}
	}
	c.version++
	open := map[string]*document{}
	for _, f := range files {
		open[path.Join(c.dir, f.rel)] = &document{version: c.version}
	}
	c.heard.With(func(h *heard) { h.open, h.last = open, time.Now() })
	defer c.heard.With(func(h *heard) { h.open = nil })
	for _, f := range files {
		item := object{"uri": c.uri(f.rel), "languageId": c.server.language(f.rel), "version": c.version, "text": f.text}
		if err := c.notify(ctx, "textDocument/didOpen", object{"textDocument": item}); err != nil {
			return err
		}
	}
	collect := c.awaitPublished
	if c.pulls {
		collect = c.pullAll
	}
	err = collect(ctx, files)
	for _, f := range files { // after a time-out too: there is room in the queue unless it has stopped reading
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), quiet)
		failure := c.notify(closing, "textDocument/didClose", object{"textDocument": object{"uri": c.uri(f.rel)}})
		if cancel(); failure != nil {
			c.known = nil
			break
		}
	}
	return err
}

// noteWait has a hung server restarted, and leaves one that is only slow to finish loading.
func (c *client) noteWait(began time.Time, err error) {
	if err == nil {
		c.silent = 0
		return
	}
	c.heard.With(func(h *heard) { c.silent += min(time.Since(began), time.Since(h.last)) })
	if c.silent >= hung {
		c.known = nil
	}
}

// settle waits until the server has no job, has been quiet, and passes the test.
func (c *client) settle(ctx context.Context, test func(*heard) bool) error {
	for {
		var left time.Duration
		err := c.heard.Until(ctx, c.conn, func(h *heard) bool {
			left = quiet - time.Since(h.last)
			return len(h.jobs) == 0 && test(h)
		})
		if err != nil || left <= 0 {
			return err
		}
		select {
		case <-time.After(left):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *client) awaitPublished(ctx context.Context, files []*file) error {
	documentOf := func(h *heard, f *file) *document { return h.open[path.Join(c.dir, f.rel)] }
	err := c.settle(ctx, func(h *heard) bool {
		return !slices.ContainsFunc(files, func(f *file) bool { return !documentOf(h, f).published })
	})
	c.heard.With(func(h *heard) {
		for _, f := range files {
			d := documentOf(h, f)
			f.found, f.checked, f.unsure = d.found, err == nil, !d.versioned
		}
	})
	return err
}

func (c *client) pullAll(ctx context.Context, files []*file) error {
	for _, f := range files {
		if err := c.pull(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

// pull asks again if the server took up other work meanwhile, as one that is
// still loading answers that all is well.
func (c *client) pull(ctx context.Context, f *file) error {
	for again := false; ; {
		var stirs int
		if !c.server.exact || again {
			if err := c.settle(ctx, func(h *heard) bool { stirs = h.stirs; return true }); err != nil {
				return err
			}
		}
		var report struct{ Items *[]diagnostic }
		err := c.call(ctx, "textDocument/diagnostic", &report, object{"textDocument": object{"uri": c.uri(f.rel)}})
		refused, isRefusal := errors.AsType[*refusal](err)
		again = isRefusal && (refused.Code == contentModified || refused.Code == serverCancelled)
		c.heard.With(func(h *heard) {
			if again = again || !c.server.exact && h.stirs != stirs; again {
				h.last = time.Now()
			}
		})
		switch {
		case err != nil && !isRefusal:
			return err
		case again:
			continue
		case isRefusal:
			f.problem = err
		case report.Items == nil:
			f.problem = errors.New("its answer had no list of diagnostics")
		default:
			f.found, f.checked = *report.Items, true
		}
		return nil
	}
}
