package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/redact"
)

const (
	tailBytes       = 2000
	maxBlockedHosts = 8
	notFound        = 127 // bash's exit code
)

// process is a server on standard input and output.
type process struct {
	*sandbox.Process
	key    string // of its binding
	redact *redact.Redactor
	stderr io.WriteCloser // redacts, before anything is cut
	flush  sync.Once
	tail   clip.End

	mu      sync.Mutex
	blocked []string
}

func startProcess(s *Server, grant *binding.Grant, site *resident.Site) (*process, error) {
	dirs, c, err := s.command(grant, site.Dirs)
	if err != nil {
		return nil, err
	}
	p := &process{key: grant.Key, redact: s.session.Redact, tail: clip.End{Limit: tailBytes}}
	p.stderr = p.redact.Writer(&p.tail)
	c.Output, c.AllowHost = p.stderr, func(host string, port int) bool {
		allowed := grant.Reaches(host, port)
		p.mu.Lock()
		defer p.mu.Unlock()
		if !allowed && len(p.blocked) < maxBlockedHosts && !slices.Contains(p.blocked, host) {
			p.blocked = append(p.blocked, host)
		}
		return allowed
	}
	p.Process, err = site.Start(dirs, c)
	return p, err
}

func (p *process) transport() sdk.Transport {
	stray := func(line []byte) { _, _ = p.tail.Write([]byte(p.redact.String(string(line)) + "\n")) }
	return &sdk.IOTransport{Reader: io.NopCloser(newMessages(p.Stdout, stray)), Writer: p.Stdin, MaxLineLength: -1}
}

func (p *process) abort() { _ = p.Close() }

// close gives the server, whose input has ended, until the site kills it.
func (p *process) close() {
	_ = p.Stdin.Close()
	<-p.Done()
}

func (p *process) explain() string {
	var notes []string
	ended := false
	select {
	case <-p.Done():
		ended = true
		p.flush.Do(func() { _ = p.stderr.Close() })
		switch exit, err := p.Wait(); {
		case err == nil && exit.Code == notFound:
			notes = append(notes, "A program was not found. Install it in a system folder, or put it on Wilco's PATH and its folder in sandbox.read_paths.")
		case err == nil:
			notes = append(notes, fmt.Sprintf("It exited with code %d.", exit.Code))
		case !errors.Is(err, context.Canceled):
			notes = append(notes, "Its sandbox failed: "+err.Error())
		}
	default:
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.blocked) > 0 {
		notes = append(notes, fmt.Sprintf("The sandbox kept it from %s. An admin can allow that in wilco.yaml, under bindings: {%q: {hosts: […]}}.", strings.Join(p.blocked, ", "), p.key))
	}
	if tail := strings.TrimSpace(p.tail.String()); ended && tail != "" {
		notes = append(notes, "The last that it printed:\n"+strings.ToValidUTF8(tail, ""))
	}
	return strings.Join(notes, "\n")
}

// messages leaves out the banners and log lines that many servers print among
// their messages, at which the SDK would hang up.
type messages struct {
	lines   *bufio.Scanner
	stray   func(line []byte)
	pending []byte
}

func newMessages(from io.Reader, stray func([]byte)) *messages {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxMessageBytes)
	return &messages{lines: lines, stray: stray}
}

func (m *messages) Read(into []byte) (int, error) {
	for len(m.pending) == 0 {
		if !m.lines.Scan() {
			if errors.Is(m.lines.Err(), bufio.ErrTooLong) {
				return 0, errTooLarge
			}
			return 0, errors.New("its output ended")
		}
		line := bytes.TrimSpace(bytes.TrimPrefix(m.lines.Bytes(), []byte("\ufeff")))
		if isMessage(line) {
			m.pending = append(slices.Clip(line), '\n')
		} else if len(line) > 0 {
			m.stray(line)
		}
	}
	n := copy(into, m.pending)
	m.pending = m.pending[n:]
	return n, nil
}

func isMessage(line []byte) bool {
	path := "jsonrpc"
	if bytes.HasPrefix(line, []byte("[")) { // a batch
		path = "0.jsonrpc"
	}
	return json.Valid(line) && gjson.GetBytes(line, path).Str == "2.0"
}
