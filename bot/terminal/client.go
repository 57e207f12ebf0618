// Package terminal is Wilco at a command line: a client of the web chat's API.
package terminal

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/wilco/wilco/bot/web"
	"github.com/wilco/wilco/internal/sleep"
)

// Options says what to ask of which server.
type Options struct {
	URL       string // such as http://127.0.0.1:7420
	Token     string // a named token; empty for the one in TokenFile
	TokenFile string
	Text      string // a message or a chat command
	Thread    string // empty starts a new one
	// First holds chat commands that must succeed before Text is sent. Their answers go to Err.
	First []string

	In       io.Reader // answers to prompts, one a line
	Out, Err io.Writer // the answer; all else
	// Interactive says that Out is a terminal, so the answer is streamed.
	Interactive bool
}

const (
	// patience is how long a server that has answered may then be away, as for a restart.
	patience = 2 * time.Minute
	silence  = 3 * web.Heartbeat
)

type client struct {
	url, token string
	rejected   string // which token it is, and what to do if it is refused
	http       *http.Client
}

// refusal is an answer that a retry will not change.
type refusal struct{ error }

func newClient(opts Options) (*client, error) {
	if u, err := url.Parse(opts.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a server's address; give one such as http://127.0.0.1:7420", opts.URL)
	}
	token, rejected := opts.Token, "WILCO_TOKEN; make a new one there with `wilco token create NAME`"
	var err error
	if token == "" {
		token, err = web.ReadToken(opts.TokenFile)
		rejected = opts.TokenFile + "; set WILCO_DATA_DIR to that server's data folder"
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no token at %s; start the server with `wilco serve`, or set WILCO_DATA_DIR to the running server's data folder", opts.TokenFile)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("you may not read the token at %s; run this as the user who runs `wilco serve`", opts.TokenFile)
	case err != nil:
		return nil, err
	}
	// The token goes to the server alone: through no proxy, and after no redirect.
	return &client{strings.TrimRight(opts.URL, "/"), token, rejected, &http.Client{
		Transport:     &http.Transport{ResponseHeaderTimeout: silence, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func (c *client) call(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+"/api/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, refusal{err}
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no server answers at %s (%w); start one with `wilco serve`, or set WILCO_LISTEN to its address", c.url, errors.Unwrap(err))
	}
	if response.StatusCode < 300 {
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		return nil, refusal{fmt.Errorf("the server at %s refused the token in %s", c.url, c.rejected)}
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 300))
	err = errors.New(plain(fmt.Sprintf("%s answered %s: %s", c.url, response.Status, bytes.TrimSpace(text))))
	if response.StatusCode < 500 {
		return nil, refusal{err}
	}
	return nil, err
}

// persist repeats try while the server is away.
func persist(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(patience)
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		err := try()
		if err == nil || errors.As(err, new(refusal)) || time.Now().After(deadline) {
			return err
		}
		if !sleep.For(ctx, wait) {
			return err
		}
	}
}

func (c *client) send(ctx context.Context, thread string, send web.Send) error {
	body, err := json.Marshal(send)
	if err != nil {
		return err
	}
	return persist(ctx, func() error {
		response, err := c.call(ctx, http.MethodPost, "threads/"+thread+"/requests", body)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}

// update is an event, or word that the stream broke and is being reopened, or its final error.
type update struct {
	web.Event
	broke bool
	err   error
}

// follow passes on a thread's events, each once and in order, until ctx ends.
// A server that is not there at first is an error at once.
func (c *client) follow(ctx context.Context, thread string, updates chan<- update) {
	pass := func(u update) {
		select {
		case updates <- u:
		case <-ctx.Done():
		}
	}
	var after int64
	var ready bool
	listen := func() error {
		ready = false
		err := c.listen(ctx, thread, after, func(event web.Event) {
			after, ready = max(after, event.Seq), ready || event.Ready
			pass(update{Event: event})
		})
		if ready {
			return nil
		}
		return err
	}
	err := listen()
	for err == nil && ctx.Err() == nil {
		pass(update{broke: true})
		select { // a server that is shutting down ends each new stream at once
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
		err = persist(ctx, listen)
	}
	pass(update{err: err})
}

// listen reads one connection's events, and returns why it ended.
func (c *client) listen(ctx context.Context, thread string, after int64, fn func(web.Event)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	response, err := c.call(ctx, http.MethodGet, fmt.Sprintf("threads/%s/events?after=%d", thread, after), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	for {
		watchdog := time.AfterFunc(silence, cancel)
		line, err := lines.ReadBytes('\n')
		watchdog.Stop()
		if err != nil {
			return fmt.Errorf("the server at %s broke off (%w); check that it is Wilco, and read its log", c.url, err)
		}
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			var event web.Event
			if err := json.Unmarshal(data, &event); err != nil {
				return refusal{fmt.Errorf("the server at %s sent something unreadable (%w); use the same version of Wilco for both", c.url, err)}
			}
			fn(event)
		}
	}
}
