package model

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpproxy"
)

const (
	maxEventBytes  = 32 << 20
	maxStreamBytes = 256 << 20
	maxErrorBytes  = 64 << 10
	maxAttempt     = time.Hour // ends a stream that only ever sends keep-alives
	drainTime      = 200 * time.Millisecond
	doneEvent      = `"[DONE]"`
)

var (
	errStalled = errors.New("the server stalled")
	errCut     = errors.New("the stream ended early")
	errGarbled = errors.New("the stream held an event that is not JSON")
)

func newClient(getenv func(string) string) *http.Client {
	either := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToLower(name))) }
	proxy := (&httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}).ProxyFunc()
	return &http.Client{
		// A redirect would take the conversation somewhere that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
			DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
			TLSHandshakeTimeout: 15 * time.Second,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     90 * time.Second,
		},
	}
}

// Send never repeats a request. It does make a different one when the server
// says that it has no Responses API, or that it will not take the images.
func (c *conversation) Send(ctx context.Context, onText func(string)) (Reply, error) {
	for {
		reply, err := c.attempt(ctx, onText)
		var refused *refusal
		switch {
		case err == nil:
			if c.api != c.provider.api {
				c.provider.onlyChat.Store(true)
			}
			if err := c.checkNothingDropped(reply.Usage); err != nil {
				return Reply{Usage: reply.Usage}, err
			}
			return reply, nil
		case ctx.Err() != nil:
			return reply, ctx.Err()
		case !errors.As(err, &refused):
			return reply, c.explainTransport(err)
		case c.provider.mayBeChat && c.api == c.provider.api && refused.isMissingEndpoint():
			c.api = apis["chat"]
		case c.gallery.count > 0 && refused.isAboutImages():
			c.blind = true
		default:
			return reply, c.explainRefusal(refused)
		}
		c.encodeAll()
	}
}

func (c *conversation) attempt(ctx context.Context, onText func(string)) (Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.models.stall, func() { cancel(errStalled) })
	defer watchdog.Stop()
	request, err := c.request(ctx)
	if err != nil {
		return Reply{}, err
	}
	response, err := c.models.client.Do(request)
	if err != nil {
		return Reply{}, cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	if kind := response.Header.Get("Content-Type"); response.StatusCode != http.StatusOK || strings.HasPrefix(kind, "application/json") || strings.HasPrefix(kind, "text/html") {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status says enough without it
		return Reply{}, httpRefusal(response, body)
	}
	body := &watchedReader{io.LimitReader(response.Body, maxStreamBytes), watchdog, c.models.stall, time.Now().Add(maxAttempt)}
	reply, err := c.receive(c.relayed.record(body), onText)
	if err != nil {
		return reply, cmp.Or(context.Cause(ctx), err)
	}
	// A connection is reused only once its response has been read to the end.
	watchdog.Reset(drainTime)
	_, _ = io.Copy(io.Discard, response.Body)
	return reply, nil
}

func (c *conversation) request(ctx context.Context) (*http.Request, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, c.provider.endpoint(c.api.path), nil)
	if err != nil {
		return nil, err
	}
	parts := c.body()
	for _, part := range parts {
		r.ContentLength += int64(len(part))
	}
	open := func() io.ReadCloser { return io.NopCloser(new(slices.Clone(parts))) }
	r.Body, r.GetBody = open(), func() (io.ReadCloser, error) { return open(), nil }
	r.Header.Set("Content-Type", "application/json")
	c.provider.introduce(r.Header)
	c.relayed.describe(r.Header, c.provider.key)
	return r, nil
}

func (p *provider) endpoint(path string) string {
	if strings.HasSuffix(p.base.Path, "/v1") {
		path = strings.TrimPrefix(path, "v1/")
	}
	return p.base.JoinPath(path).String()
}

func (p *provider) introduce(h http.Header) {
	h.Set("User-Agent", "wilco")
	if p.key != "" {
		h.Set("Authorization", "Bearer "+p.key)
	}
	if p.api.name == "anthropic" {
		h.Set("Anthropic-Version", anthropicVersion)
	}
}

// watchedReader puts off the watchdog whenever bytes arrive.
type watchedReader struct {
	io.Reader
	watchdog *time.Timer
	stall    time.Duration
	deadline time.Time
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.watchdog.Reset(min(r.stall, time.Until(r.deadline)))
	return n, err
}

// receive reads a stream of server-sent events to its last one.
func (c *conversation) receive(body io.Reader, onText func(string)) (Reply, error) {
	a := &answer{c: c, onText: onText}
	d := c.api.newDecoder(a)
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxEventBytes)
	for data := []byte(nil); ; {
		if data = nextEvent(lines, data[:0]); len(data) == 0 {
			break
		}
		if string(data) == "[DONE]" {
			data = []byte(doneEvent)
		}
		if !json.Valid(data) {
			return a.brokeOff(), errGarbled
		}
		event := gjson.ParseBytes(data)
		if refused := streamRefusal(event); refused != nil {
			return a.brokeOff(), refused
		}
		if a.begun = true; d.event(event) {
			break
		}
	}
	if !d.finish() {
		return a.brokeOff(), cmp.Or(lines.Err(), errCut)
	}
	return a.reply(), nil
}

// nextEvent appends the data of the next event that has any. Event names are
// skipped, since every API repeats them in the data.
func nextEvent(lines *bufio.Scanner, data []byte) []byte {
	for len(data) <= maxEventBytes && lines.Scan() {
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))
		if len(line) == 0 && len(data) > 0 {
			break
		}
		if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			if len(data) > 0 {
				data = append(data, '\n')
			}
			data = append(data, bytes.TrimSpace(value)...)
		}
	}
	return data
}
