package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/wilco/wilco/agentworker/model"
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
	result, err := env.output(ctx, text)
	return conclude(ctx, result, errors.Join(failure, err))
}

// maxDeliveredImages bounds the pictures in one result.
const maxDeliveredImages = 10

// Deliver makes a result of what another program gave: redacted, clipped and
// saved like a command's output. Its error is Action.Run's.
func (env *Env) Deliver(ctx context.Context, text string, pictures ...[]byte) (Result, error) {
	result, err := env.output(ctx, text)
	for i, data := range pictures {
		if err != nil {
			break
		}
		mediaType, problem := model.CheckImage(data)
		if i == maxDeliveredImages {
			result.Text = withNote(result.Text, fmt.Sprintf("[%d more images are left out]", len(pictures)-i))
			break
		} else if problem != nil {
			result.Text = withNote(result.Text, fmt.Sprintf("[An image cannot be shown: %v]", problem))
			continue
		}
		var blob string
		if blob, err = env.PutBlob(ctx, bytes.NewReader(data)); err == nil {
			result.Images = append(result.Images, model.Image{MediaType: mediaType, Blob: blob, Data: data})
			result.Text = withNote(result.Text, fmt.Sprintf("[An image: %s, %d bytes]", mediaType, len(data)))
		}
	}
	result.Text = cmp.Or(result.Text, "(no output)")
	return conclude(ctx, result, err)
}
