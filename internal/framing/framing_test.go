package framing

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"
)

func TestFramesSurviveAnySplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bodies := rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "bodies")
		var stream []byte
		for _, body := range bodies {
			stream = append(stream, Frame(body)...)
		}
		r := bufio.NewReader(iotest.OneByteReader(bytes.NewReader(stream)))
		for _, want := range bodies {
			if got, err := Read(r); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("got %q, %v; want %q", got, err, want)
			}
		}
		if _, err := Read(r); !errors.Is(err, io.EOF) {
			t.Fatalf("the end gave %v", err)
		}
	})
}

var streams = map[string]string{
	"content-length:2\nContent-Type: x\n\n{}":    "{}",
	"Content-Length: 3\r\n\r\n{}":                "unexpected EOF",
	"Content-Length: 2\r\n":                      "unexpected EOF",
	"Content-Length: -1\r\n\r\n":                 "one length",
	"Content-Length: 16777217\r\n\r\n":           "at most 16 MiB",
	"Content-Length: 1\r\nContent-Length: 2\r\n": "one length",
	"Starting the server\n":                      `"Starting the server" where a Content-Length`,
	strings.Repeat("a: b\r\n", 100):              "over 15 headers",
	strings.Repeat("x", 5000):                    "where a header belongs",
}

func TestBadFramesAreNamed(t *testing.T) {
	for stream, want := range streams {
		got, err := Read(bufio.NewReader(strings.NewReader(stream)))
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), want) {
			t.Errorf("%.60q gave %q, want %q", stream, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for stream := range streams {
		f.Add([]byte(stream))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		if body, err := Read(bufio.NewReader(bytes.NewReader(stream))); err == nil && !bytes.Contains(stream, append([]byte("\n"), body...)) {
			t.Errorf("%q is not in the stream", body)
		}
	})
}

func TestAPeerThatNeitherReadsNorAnswersHoldsNoCall(t *testing.T) {
	r, peer := io.Pipe()
	unread, w := io.Pipe()
	defer unread.Close()
	c := Open(r, w, func(_ *Conn, body []byte) (int, error) { return strconv.Atoi(string(body)) })
	for range 2 * maxQueued {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		if _, err := c.Call(ctx, c.Next(), "x"); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		cancel()
	}
	peer.Close()
	if _, err := c.Call(t.Context(), c.Next(), "x"); !errors.Is(err, ErrEnded) || len(c.pending) > 0 {
		t.Errorf("got %v, with %d calls left", err, len(c.pending))
	}
}
