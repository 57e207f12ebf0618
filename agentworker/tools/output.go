package tools

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/lazyre"
)

const (
	outputScheme   = "output://"
	maxResultBytes = 30_000
	maxWholeBytes  = 64 << 20
	spillBytes     = 256 << 10       // more than this waits in a file
	saveGrace      = 3 * time.Second // for keeping a cancelled command's output
)

var (
	errBlobStore = errors.New("the blob store failed")
	outputName   = lazyre.New(`^[\w-][\w.-]*$`)
)

func isOutput(path string) bool { return strings.HasPrefix(path, outputScheme) }

// PutBlob stores content under a new name that belongs to the session.
func (env *Env) PutBlob(ctx context.Context, content io.Reader) (string, error) {
	name := env.Session + "/" + strings.ToLower(rand.Text()[:16])
	if err := env.Blobs.PutBlob(ctx, name, content); err != nil {
		return "", fmt.Errorf("%w: %w", errBlobStore, err)
	}
	return name, nil
}

// Keep stores text as an output that the session's tools can read, and names it.
func (env *Env) Keep(ctx context.Context, text string) (string, error) {
	blob, err := env.PutBlob(ctx, strings.NewReader(text))
	return outputScheme + strings.TrimPrefix(blob, env.Session+"/"), err
}

// open opens a regular file of the workspace, redacted, or an output of the
// session, which was redacted before it was stored.
func (env *Env) open(ctx context.Context, path string) (io.ReadCloser, error) {
	name, ok := strings.CutPrefix(path, outputScheme)
	if !ok {
		p, err := env.locate(path)
		if err != nil {
			return nil, err
		}
		defer p.root.Close()
		return env.openRedacted(p)
	}
	unknown := fmt.Errorf("there is no %s in this thread; use the name that a clipped result gave", path)
	if !outputName.MatchString(name) {
		return nil, unknown
	}
	blob, err := env.Blobs.OpenBlob(ctx, env.Session+"/"+name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, unknown
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errBlobStore, err)
	}
	return blobReader{blob}, nil
}

func (env *Env) openRedacted(p place) (io.ReadCloser, error) {
	f, err := p.open()
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{env.Redact.Reader(f), f}, nil
}

// blobReader marks read errors as the store's.
type blobReader struct{ io.ReadCloser }

func (b blobReader) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", errBlobStore, err)
	}
	return n, err
}

// capture collects a command's output in bounded memory. Writes never fail, so
// a full disk does not break the command.
type capture struct {
	mu       sync.Mutex
	total    int64
	first    []byte   // the first spillBytes
	last     []byte   // at least the last maxResultBytes/2, and a rune more
	spill    *os.File // what follows first, up to maxWholeBytes in all
	spillErr error
	finished bool
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished {
		return len(p), nil
	}
	kept := p[:min(int64(len(p)), max(maxWholeBytes-c.total, 0))]
	inMemory := min(len(kept), spillBytes-len(c.first))
	c.first = append(c.first, kept[:inMemory]...)
	if inMemory < len(kept) && c.spillErr == nil {
		c.spillErr = c.spillOver(kept[inMemory:])
	}
	c.last = append(c.last, p[max(len(p)-maxResultBytes, 0):]...)
	if len(c.last) > 2*maxResultBytes {
		c.last = append(c.last[:0], c.last[len(c.last)-maxResultBytes:]...)
	}
	c.total += int64(len(p))
	return len(p), nil
}

func (c *capture) spillOver(p []byte) (err error) {
	if c.spill == nil {
		if c.spill, err = os.CreateTemp("", "wilco-output-"); err != nil {
			return err
		}
		// With no name, it cannot be opened by a command or outlive a crash.
		if err := os.Remove(c.spill.Name()); err != nil {
			return err
		}
	}
	_, err = c.spill.Write(p)
	return err
}

// finish gives the output, clipped if it is long, and then stores the whole.
func (c *capture) finish(ctx context.Context, env *Env) (Result, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finished = true
	if c.spill != nil {
		defer c.spill.Close()
	}
	text := validText(string(c.first))
	if c.total <= maxResultBytes && len(text) <= maxResultBytes {
		return Result{Text: text}, nil
	}

	var whole io.Reader = bytes.NewReader(c.first)
	size, extent := int64(len(c.first)), "the whole"
	if c.spillErr != nil {
		extent = fmt.Sprintf("the first %d bytes (the temporary folder could not take more)", size)
	} else if c.spill != nil {
		size = min(c.total, maxWholeBytes)
		whole = io.MultiReader(whole, io.NewSectionReader(c.spill, 0, size-spillBytes))
		if size < c.total {
			extent = fmt.Sprintf("the first %d MiB (the limit on what is kept)", maxWholeBytes>>20)
		}
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), saveGrace)
		defer cancel()
	}
	var result Result
	where := "the rest could not be kept"
	blob, err := env.PutBlob(ctx, whole)
	if err == nil {
		result.Whole = &wire.File{Name: "output.txt", MediaType: "text/plain", Size: size, Blob: blob}
		where = "Read or Grep " + outputScheme + strings.TrimPrefix(blob, env.Session+"/") + " for " + extent
	}
	const half = maxResultBytes / 2
	result.Text = fmt.Sprintf("%s\n[Clipped from %d bytes; %s]\n%s",
		clip.Head(text, half), c.total, where, clip.Tail(validText(string(clip.Tail(c.last, half))), half))
	return result, err
}

// output treats a whole text as a command's output is treated.
func (env *Env) output(ctx context.Context, text string) (Result, error) {
	var output capture
	_, _ = io.WriteString(&output, env.Redact.String(text)) // a capture never fails
	return output.finish(ctx, env)
}
