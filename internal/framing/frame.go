// Package framing carries JSON messages behind Content-Length headers, as the
// Language Server and Debug Adapter protocols do.
package framing

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

const (
	// MaxBody bounds one message.
	MaxBody    = 16 << 20
	maxHeaders = 16
)

// Frame puts a body behind its header.
func Frame(body []byte) []byte {
	return append(fmt.Appendf(nil, "Content-Length: %d\r\n\r\n", len(body)), body...)
}

// Read gives the next body, or io.EOF between messages. The size of r's buffer
// bounds a header's line.
func Read(r *bufio.Reader) ([]byte, error) {
	length, err := readHeaders(r)
	if err != nil {
		return nil, err
	}
	var body bytes.Buffer // grows with what arrives, not with what was announced
	if _, err = io.CopyN(&body, r, length); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return body.Bytes(), err
}

func readHeaders(r *bufio.Reader) (length int64, err error) {
	length = -1
	for i := range maxHeaders {
		raw, err := r.ReadSlice('\n')
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			return 0, fmt.Errorf("it sent %.80q where a header belongs", raw)
		case errors.Is(err, io.EOF) && i+len(raw) > 0:
			return 0, io.ErrUnexpectedEOF
		case err != nil:
			return 0, err
		}
		line := strings.TrimSpace(string(raw))
		name, value, isHeader := strings.Cut(line, ":")
		switch {
		case line == "" && length >= 0:
			return length, nil
		case !isHeader:
			return 0, fmt.Errorf("it sent %.80q where a Content-Length header belongs", line)
		case strings.EqualFold(name, "Content-Length"):
			n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 63)
			if err != nil || n > MaxBody || length >= 0 {
				return 0, fmt.Errorf("it sent %.80q, and a message has one length, of at most %d MiB", line, MaxBody>>20)
			}
			length = int64(n)
		}
	}
	return 0, fmt.Errorf("it sent over %d headers", maxHeaders-1)
}
