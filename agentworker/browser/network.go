package browser

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strconv"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"

	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/netguard"
)

// endpoint gives a web address's host:port, or else "".
func endpoint(u *url.URL) string {
	usual := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if usual == "" || u.Hostname() == "" {
		return ""
	}
	return net.JoinHostPort(netguard.Normalize(u.Hostname()), cmp.Or(u.Port(), usual))
}

// open lets the browser reach a host that the gate has passed, and move up to https there.
func (b *browser) open(u *url.URL) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.opened[endpoint(u)] = true; u.Port() == "" {
		b.opened[endpoint(&url.URL{Scheme: "https", Host: u.Host})] = true
	}
}

// reaches applies the host policy. A deny rule holds even for a host that was opened.
func (b *browser) reaches(hostPort string) bool {
	b.mu.Lock()
	judge, opened, ending := b.judge, b.opened[hostPort], b.ending
	b.mu.Unlock()
	verdict := judge("https://" + hostPort + "/")
	return !ending && (verdict == gate.Allow || verdict == gate.Ask && opened)
}

func remember(hosts []string, host string) []string {
	if len(hosts) >= maxNotes || slices.Contains(hosts, host) {
		return hosts
	}
	return append(hosts, host)
}

// passesProxy also sees what interception cannot: WebSockets and service workers.
func (b *browser) passesProxy(host string, port int) bool {
	hostPort := net.JoinHostPort(host, strconv.Itoa(port))
	if b.reaches(hostPort) {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refused = remember(b.refused, hostPort)
	return false
}

// intercept decides one of a page's requests. An answer fails only if the request has gone.
func (b *browser) intercept(ctx context.Context, f *frames, paused fetch.EventRequestPaused) {
	t := f.tab
	if t.blank.Load() {
		html := []*fetch.HeaderEntry{{Name: "Content-Type", Value: "text/html"}}
		_ = do(ctx, f.session, fetch.FulfillRequest, fetch.FulfillRequestParams{RequestID: paused.RequestID, ResponseCode: 200, ResponseHeaders: html, Body: []byte("<p>")})
		return
	}
	u, err := url.Parse(paused.Request.URL)
	allowed := err == nil && endpoint(u) != "" && b.reaches(endpoint(u))
	if allowed && b.attached { // which has no proxy to guard it
		allowed = b.service.Sandbox.Guard().Check(ctx, u.Hostname()) == nil
	}
	allowed = allowed || err == nil && among(u.Scheme, "blob data") // which never leave the browser
	b.mu.Lock()
	allowed = allowed && b.spaces[t.space.owner] == t.space
	if !allowed && err == nil && endpoint(u) != "" {
		t.space.blocked = remember(t.space.blocked, endpoint(u))
	}
	b.mu.Unlock()
	if allowed {
		_ = do(ctx, f.session, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: paused.RequestID})
	} else {
		_ = do(ctx, f.session, fetch.FailRequest, fetch.FailRequestParams{RequestID: paused.RequestID, ErrorReason: network.ErrorReasonBlockedByClient})
	}
}

// blockedHosts lists what a space could not reach. It is called with mu held.
func (b *browser) blockedHosts(s *space) []string {
	hosts := slices.Clone(s.blocked)
	for _, host := range b.refused {
		hosts = remember(hosts, host)
	}
	return hosts
}
