package tools

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/wilco/wilco/dispatcher/wire"
)

const maxPostBytes = 10 << 20

type postFile struct {
	FilePath string `json:"file_path"`
	remark
}

func (f *postFile) check() (Call, error) { return f, checkFilePath("file_path", f.FilePath) }

func (f *postFile) Title() string { return "PostFile " + oneLine(f.FilePath) }

func (f *postFile) load(env *Env) (rel string, data []byte, err error) {
	p, err := env.locate(f.FilePath)
	if err != nil {
		return "", nil, err
	}
	defer p.root.Close()
	if data, err = p.readAll(maxPostBytes); err == nil && len(data) == 0 {
		err = fmt.Errorf("%s is empty, so there is nothing to share", p.rel)
	}
	if clean := env.Redact.String(string(data)); err == nil && clean != string(data) {
		if isBinary(data) || len(clean) > maxPostBytes {
			return "", nil, fmt.Errorf("%s holds a secret that cannot be redacted without damaging it; share a copy without the secret", p.rel)
		}
		data = []byte(clean)
	}
	return p.rel, data, err
}

// Preview holds a digest, so that different content is a different preview.
func (f *postFile) Preview(env *Env) (Preview, error) {
	rel, data, err := f.load(env)
	if err != nil {
		return Preview{}, err
	}
	return previewInput(&struct {
		*postFile
		FilePath string `json:"file_path"`
		Bytes    int    `json:"bytes"`
		SHA256   string `json:"sha256"`
	}{f, rel, len(data), fmt.Sprintf("%x", sha256.Sum256(data))})
}

func (f *postFile) Run(ctx context.Context, env *Env) (Result, error) {
	rel, data, err := f.load(env)
	if err != nil {
		return conclude(ctx, Result{}, err)
	}
	blob, err := env.PutBlob(ctx, bytes.NewReader(data))
	if err != nil {
		return conclude(ctx, Result{}, err)
	}
	return conclude(ctx, Result{
		Text:  fmt.Sprintf("Shared %s (%s) with the thread.", rel, plural(len(data), "byte")),
		Share: &wire.File{Name: filepath.Base(rel), MediaType: http.DetectContentType(data), Size: int64(len(data)), Blob: blob},
	}, nil)
}
