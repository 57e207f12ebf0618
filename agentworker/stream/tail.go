package stream

import (
	"context"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/wilco/wilco/storage"
)

// A running command's latest output is shared through a record, this much of it and this often.
const (
	TailBytes = 16 << 10
	tailEvery = 500 * time.Millisecond
	tailFor   = 48 * time.Hour
)

func tailKey(session string) string { return "tail:" + session }

// tail keeps the end of what is written to it.
type tail struct {
	mu    sync.Mutex
	bytes []byte
	grown bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes, t.grown = append(t.bytes, p[max(0, len(p)-TailBytes):]...), true
	if len(t.bytes) > 2*TailBytes {
		t.bytes = append(t.bytes[:0], t.bytes[len(t.bytes)-TailBytes:]...)
	}
	return len(p), nil
}

func (t *tail) take() (text string, grown bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if grown, t.grown = t.grown, false; grown {
		text = strings.ToValidUTF8(string(t.bytes[max(0, len(t.bytes)-TailBytes):]), "")
	}
	return text, grown
}

// ShareTail lets other sessions see the end of what is written, until ctx ends.
// A write to the store that fails is left for the next.
func ShareTail(ctx context.Context, records storage.Records, session string) io.Writer {
	t := new(tail)
	go func() {
		for tick := time.Tick(tailEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			if text, grown := t.take(); grown {
				if record, err := records.Get(ctx, tailKey(session)); err == nil {
					_ = records.Swap(ctx, tailKey(session), record.Version, []byte(text), tailFor)
				}
			}
		}
	}()
	return t
}

// ReadTail gives what a session has last shared.
func ReadTail(ctx context.Context, records storage.Records, session string) (string, error) {
	record, err := records.Get(ctx, tailKey(session))
	return string(record.Data), err
}
