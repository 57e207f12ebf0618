package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
)

// Inside gives the path in the workspace that a model's path leads to, with
// links resolved. It refuses one that a rule keeps from being read.
func (env *Env) Inside(path string) (rel string, err error) {
	if err = checkFilePath("a path", path); err == nil {
		rel, err = env.resolve(path)
	}
	if err == nil && (env.unreadable(rel) || filepath.IsLocal(path) && env.unreadable(filepath.Clean(path))) {
		return "", fmt.Errorf("a permission rule keeps %s from being read", path)
	}
	return rel, err
}

// Content reads, without redacting it, a regular file that Inside has named.
func (env *Env) Content(rel string, limit int64) ([]byte, error) {
	p, err := env.locate(rel)
	if err != nil {
		return nil, err
	}
	defer p.root.Close()
	return p.readAll(limit)
}

// Report ends an Action of another package as Bash ends: the text is redacted
// and clipped, and a failure becomes part of the result.
func (env *Env) Report(ctx context.Context, text string, failure error) (Result, error) {
	var output capture
	_, _ = io.WriteString(&output, env.Redact.String(text)) // a capture never fails
	result, err := output.finish(ctx, env)
	return conclude(ctx, result, errors.Join(failure, err))
}
