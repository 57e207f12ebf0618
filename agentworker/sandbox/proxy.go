package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/wilco/wilco/internal/lazyre"
	"github.com/wilco/wilco/internal/netguard"
)

const (
	// maxConnections bounds the worker's descriptors that one command can hold. More wait their turn.
	maxConnections = 128
	maxBlocked     = 32
)

var (
	silent = log.New(io.Discard, "", 0)
	// validHost is narrow because a refused name is shown to people.
	validHost = lazyre.New(`^[a-z0-9._:-]{1,253}$`)
)

// A proxy is one command's way out: HTTP and CONNECT, to the hosts that it was allowed.
type proxy struct {
	allow     func(host string, port int) bool
	own       http.Handler // may be nil
	guard     *netguard.Guard
	server    http.Server
	transport http.Transport
	cancel    context.CancelFunc
	serving   sync.WaitGroup

	mu      sync.Mutex
	blocked []string
}

// startProxy takes over socket. If that cannot be served, the command finds the port closed.
func startProxy(socket *os.File, c Command, guard *netguard.Guard) *proxy {
	defer socket.Close()
	ctx, cancel := context.WithCancel(context.Background())
	p := &proxy{allow: c.AllowHost, own: c.Serve, guard: guard, cancel: cancel}
	p.transport = http.Transport{DialContext: guard.DialContext, DisableCompression: true, MaxIdleConns: 16}
	p.server = http.Server{
		Handler: p, ErrorLog: silent, ReadHeaderTimeout: time.Minute, IdleTimeout: 5 * time.Second, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	if listener, err := net.FileListener(socket); err == nil {
		limited := &limitedListener{Listener: listener, slots: make(chan struct{}, maxConnections), ctx: ctx}
		p.serving.Go(func() { _ = p.server.Serve(limited) })
	}
	return p
}

// close ends every connection and returns the hosts that were refused.
func (p *proxy) close() []string {
	p.cancel()
	p.server.Close()
	p.serving.Wait()
	p.transport.CloseIdleConnections()
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.blocked)
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p.own != nil && r.URL.Host == "" {
		p.own.ServeHTTP(w, r)
		return
	}
	host, portText := netguard.Normalize(r.URL.Hostname()), r.URL.Port()
	tunnel := r.Method == http.MethodConnect
	if !tunnel {
		portText = cmp.Or(portText, map[string]string{"http": "80", "https": "443"}[r.URL.Scheme])
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || !validHost.MatchString(host) {
		http.Error(w, "Wilco's proxy takes CONNECT host:port, or a request for an absolute URL.", http.StatusBadRequest)
		return
	}
	if p.allow == nil || !p.allow(host, int(port)) {
		p.refuse(w, host, "this command was not granted that host")
		return
	}
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		switch op, _ := errors.AsType[*net.OpError](err); {
		case errors.Is(err, netguard.ErrPrivate):
			p.refuse(w, host, netguard.ErrPrivate.Error())
		case tunnel || op != nil && op.Op == "dial":
			http.Error(w, fmt.Sprintf("Wilco's proxy could not reach %s: %v", host, err), http.StatusBadGateway)
		default: // which must not read as an invitation to repeat it
			http.Error(w, fmt.Sprintf("Wilco's proxy got no answer from %s, which may have acted on the request: %v", host, err), http.StatusBadGateway)
		}
	}
	if !tunnel {
		forward := httputil.ReverseProxy{
			Rewrite:   func(pr *httputil.ProxyRequest) { pr.Out.URL.RawQuery = pr.In.URL.RawQuery },
			Transport: &p.transport, ErrorHandler: fail, ErrorLog: silent, FlushInterval: -1,
		}
		forward.ServeHTTP(w, r)
	} else if err := p.tunnel(w, r); err != nil {
		fail(w, r, err)
	}
}

func (p *proxy) refuse(w http.ResponseWriter, host, why string) {
	p.mu.Lock()
	if len(p.blocked) < maxBlocked && !slices.Contains(p.blocked, host) {
		p.blocked = append(p.blocked, host)
	}
	p.mu.Unlock()
	http.Error(w, fmt.Sprintf("Wilco's sandbox blocked %s: %s.", host, why), http.StatusForbidden)
}

func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request) error {
	// The request's own context would end when the client closes its sending half.
	ctx := p.server.BaseContext(nil)
	remote, err := p.guard.DialContext(ctx, "tcp", r.URL.Host)
	if err != nil {
		return err
	}
	defer remote.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, func() {
		client.Close()
		remote.Close()
	})()
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n") // the copies notice a failure
	var sending sync.WaitGroup
	sending.Go(func() {
		relay(remote, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), client))
	})
	relay(client, remote)
	sending.Wait()
	return nil
}

// relay copies one direction of a tunnel and passes on its end.
func relay(to net.Conn, from io.Reader) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
		to.Close()
	}
}

type limitedListener struct {
	net.Listener
	slots chan struct{}
	ctx   context.Context
}

func (l *limitedListener) Accept() (net.Conn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
	release := sync.OnceFunc(func() { <-l.slots })
	conn, err := l.Listener.Accept()
	if err != nil {
		release()
		return nil, err
	}
	return &limitedConn{conn.(*net.TCPConn), release}, nil
}

type limitedConn struct {
	*net.TCPConn
	release func()
}

func (c *limitedConn) Close() error {
	c.release()
	return c.TCPConn.Close()
}
