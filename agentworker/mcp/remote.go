package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/netguard"
)

const (
	maxRedirects = 5
	// farewell is how long requests may go on after the server's site has ended.
	farewell = time.Second
)

var errTooLarge = fmt.Errorf("it sent a message of over %d MiB; ask it for less", maxMessageBytes>>20)

// remote is a server that is reached by HTTP. Its headers go to its own origin alone.
type remote struct {
	address *url.URL
	legacy  bool
	key     string // of its binding
	headers http.Header
	wire    *http.Transport
	life    context.Context
	remedy  atomic.Pointer[string] // for the latest request that failed
}

func newRemote(site context.Context, s *Server, grant *binding.Grant) (*remote, error) {
	r := &remote{legacy: s.Transport == "sse", key: grant.Key, headers: http.Header{}}
	text, unset := grant.Expand(s.URL)
	for name, value := range s.Headers {
		value, missing := grant.Expand(value)
		if unset = append(unset, missing...); strings.TrimSpace(value) != "" {
			r.headers.Set(name, strings.TrimSpace(value))
		}
	}
	if err := unsetError(grant.Key, unset); err != nil {
		return nil, err
	}
	var err error
	if r.address, err = url.Parse(strings.TrimSpace(text)); err != nil || !netguard.IsWeb(r.address) {
		return nil, errors.New("its url is not an http or https address; correct the definition")
	}
	// A definition may name its own host, unless the admin has listed some.
	hosts := s.bound().Hosts
	if len(hosts) == 0 {
		hosts = []string{r.address.Host}
	}
	if !s.session.Place.Policy.Reaches(gate.Decision{Hosts: hosts}, r.address.Hostname(), netguard.Port(r.address)) {
		return nil, fmt.Errorf("it is at %s, which a deny rule bars or the hosts of the binding %q leave out; an admin can change that in wilco.yaml", r.address.Host, grant.Key)
	}
	r.wire = &http.Transport{DialContext: s.session.Dial, ForceAttemptHTTP2: true, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 256 << 10}
	life, end := context.WithCancel(context.WithoutCancel(site))
	context.AfterFunc(site, func() { time.AfterFunc(farewell, end) })
	r.life = life
	return r, nil
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && netguard.Port(a) == netguard.Port(b)
}

func (r *remote) transport() sdk.Transport {
	client := &http.Client{Transport: r, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects || next.Method != via[0].Method {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	if r.legacy {
		return lasting{&sdk.SSEClientTransport{Endpoint: r.address.String(), HTTPClient: client}, r.life}
	}
	// Its retries only resume a stream, with GET. Without an OAuthHandler it never repeats a POST.
	return &sdk.StreamableClientTransport{Endpoint: r.address.String(), HTTPClient: client, MaxRetries: 2}
}

// lasting keeps a stream open after the start that opened it.
type lasting struct {
	sdk.Transport
	life context.Context
}

func (l lasting) Connect(context.Context) (sdk.Connection, error) { return l.Transport.Connect(l.life) }

// RoundTrip also sees each redirect, and the address to which a legacy server asks to be written.
func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	if !sameOrigin(req.URL, r.address) {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, fmt.Errorf("it pointed to %s://%s, which Wilco does not follow; if that is right, put it in the definition", req.URL.Scheme, req.URL.Host)
	}
	ctx, cancel := context.WithCancel(req.Context())
	disarm := context.AfterFunc(r.life, cancel)
	release := func() { disarm(); cancel() }
	sending, _ := ctx.Value(deliveryKey{}).(*delivery)
	if req.Method != http.MethodPost || sending == nil || sending.arrived.Load() {
		sending = new(delivery) // what follows a call says nothing of it
	}
	req = req.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sending.arrived.Store(true) }}))
	for name, values := range r.headers {
		if req.Header.Get(name) == "" {
			req.Header[name] = values
		}
	}
	resp, err := r.wire.RoundTrip(req)
	if err != nil {
		if release(); errors.Is(err, netguard.ErrPrivate) {
			r.remedy.Store(new("An admin can list it under sandbox.private_hosts in wilco.yaml."))
		}
		return nil, err
	}
	switch status := resp.StatusCode; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		r.remedy.Store(new(fmt.Sprintf("It wants credentials, and Wilco does not sign in by OAuth. Give the definition a header such as Authorization: Bearer ${TOKEN}, and list that secret in wilco.yaml under bindings: {%q: {secrets: […]}}.", r.key)))
		fallthrough
	case status == http.StatusTemporaryRedirect, status == http.StatusPermanentRedirect, status >= 400 && status < 500 && status != http.StatusRequestTimeout && status != clientClosed:
		sending.arrived.Store(false)
	}
	body := &body{ReadCloser: resp.Body, left: maxMessageBytes, release: release}
	// The SDK bounds each event of a stream, but reads anything else whole.
	body.endless = resp.StatusCode == http.StatusOK && strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
	resp.Body = body
	return resp, nil
}

// clientClosed is what some proxies answer for a request that they gave up on.
const clientClosed = 499

// delivery says whether a server may have acted on a request.
type delivery struct{ arrived atomic.Bool }

type deliveryKey struct{}

type body struct {
	io.ReadCloser
	left    int
	endless bool
	release func()
}

func (b *body) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if b.endless {
		return n, err
	}
	if b.left -= n; b.left < 0 {
		return 0, errTooLarge
	}
	return n, err
}

func (b *body) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

// abort has nothing to add to the notice of cancellation that the SDK sends.
func (*remote) abort() {}

func (r *remote) close() { r.wire.CloseIdleConnections() }

func (r *remote) explain() string {
	if remedy := r.remedy.Swap(nil); remedy != nil {
		return *remedy
	}
	return ""
}
