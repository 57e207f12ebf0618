package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/internal/clip"
)

const (
	maxPageLines  = 2000
	maxPageBytes  = 60_000
	maxLineBytes  = 2000
	maxImageBytes = 20 << 20 // bounds memory; model.CheckImage sets the real limit
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

type read struct {
	FilePath string `json:"file_path"`
	Offset   int    `json:"offset,omitempty"`
	Limit    int    `json:"limit,omitempty"`
	Pages    string `json:"pages,omitempty"` // other agents' key for PDFs, which are named as binary
	remark
}

func (r *read) check() (Call, error) {
	if r.Offset < 0 || r.Limit < 0 {
		return nil, errors.New("offset and limit cannot be negative; lines count from 1")
	}
	return r, checkPath("file_path", r.FilePath)
}

func (r *read) Title() string { return "Read " + oneLine(r.FilePath) }

func (r *read) Preview(env *Env) (Preview, error) {
	if !isOutput(r.FilePath) {
		f, err := env.open(context.Background(), r.FilePath)
		if err != nil {
			return Preview{}, err
		}
		f.Close()
	}
	return previewInput(r)
}

func (r *read) Run(ctx context.Context, env *Env) (Result, error) {
	result, err := r.run(ctx, env)
	return conclude(ctx, result, err)
}

func (r *read) run(ctx context.Context, env *Env) (Result, error) {
	f, err := env.open(ctx, r.FilePath)
	if err != nil {
		return Result{}, err
	}
	defer f.Close()
	in := bufio.NewReaderSize(f, 16<<10)
	start, err := in.Peek(sniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return Result{}, err
	}
	// A command's output is shown as text even if it holds a stray NUL.
	if isBinary(start) && !isOutput(r.FilePath) {
		mediaType := http.DetectContentType(start)
		if slices.Contains(imageTypes, mediaType) {
			return r.image(ctx, env, in)
		}
		return Result{}, fmt.Errorf("%s is a binary file (%s), not UTF-8 text; inspect or convert it with Bash", r.FilePath, mediaType)
	}
	if bytes.HasPrefix(start, []byte(byteOrderMark)) {
		_, _ = in.Discard(len(byteOrderMark)) // already buffered
	}
	text, err := r.page(ctx, in)
	return Result{Text: text}, err
}

func (r *read) image(ctx context.Context, env *Env, in io.Reader) (Result, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxImageBytes))
	if err != nil {
		return Result{}, err
	}
	if len(data) == maxImageBytes {
		return Result{}, fmt.Errorf("%s is too large an image to show; make a smaller copy with Bash", r.FilePath)
	}
	mediaType, err := model.CheckImage(data)
	if err != nil {
		return Result{}, fmt.Errorf("cannot show %s: %w", r.FilePath, err)
	}
	blob, err := env.PutBlob(ctx, bytes.NewReader(data))
	if err != nil {
		return Result{}, err
	}
	return Result{
		Text:   fmt.Sprintf("%s (%s, %d bytes)", r.FilePath, mediaType, len(data)),
		Images: []model.Image{{MediaType: mediaType, Blob: blob, Data: data}},
	}, nil
}

// page numbers the lines that were asked for, reading no further than it must.
func (r *read) page(ctx context.Context, in *bufio.Reader) (string, error) {
	first, limit := max(r.Offset, 1), min(cmp.Or(r.Limit, maxPageLines), maxPageLines)
	var out, line []byte
	for n := 1; ; n++ {
		var size int
		var err error
		line, size, err = nextLine(ctx, in, line[:0])
		switch {
		case err != nil:
			return string(out), err
		case size == 0 && n == 1:
			return "(empty file)", nil
		case size == 0 && n <= first:
			return "", fmt.Errorf("offset %d is past the end of %s, which has %s", first, r.FilePath, plural(n-1, "line"))
		case size == 0:
			return string(out), nil
		case n < first:
			continue
		case n-first == limit || len(out) >= maxPageBytes:
			return fmt.Sprintf("%s[More follows; continue with offset %d]", out, n), nil
		}
		line = trimEnding(line)
		out = fmt.Appendf(out, "%d\t%s", n, clip.Head(line, maxLineBytes))
		if len(line) > maxLineBytes {
			out = fmt.Appendf(out, "… [line clipped from %d bytes; Grep shows the text around a match]", size)
		}
		out = append(out, '\n')
	}
}

// nextLine consumes a line of any length and appends its start to buf. size
// includes the line's ending, and is 0 at the end of the input.
func nextLine(ctx context.Context, in *bufio.Reader, buf []byte) (start []byte, size int, err error) {
	for ctx.Err() == nil {
		piece, err := in.ReadSlice('\n')
		if size == 0 {
			buf = append(buf, piece...)
		}
		size += len(piece)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return buf, size, err
		}
	}
	return buf, size, ctx.Err()
}
