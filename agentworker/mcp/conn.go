package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wilco/wilco/agentworker/resident"
)

const (
	handshakeVersion = "2025-11-25" // the last that begins with initialize; a server may answer with an older one
	newestVersion    = ""
	// maxMessageBytes is the SDK's own limit for a line or an event.
	maxMessageBytes = sdk.DefaultMaxLineLength
	// rejectedByTransport is the code of an error that the SDK makes up, and no server sent.
	rejectedByTransport = -32005
)

var errWrongGreeting = errors.New("the server refused initialize")

// link is a way to a server: a process, or HTTP.
type link interface {
	transport() sdk.Transport
	// abort stops whatever the server is doing, as far as that can be done.
	abort()
	// explain says what is known of a failure, and what would help.
	explain() string
	close()
}

// conn is a server that has started.
type conn struct {
	*sdk.ClientSession
	link  link
	site  *resident.Site
	roots []*sdk.Root

	changes atomic.Int64 // to the list of tools
	listing atomic.Pointer[Listing]
}

func connect(ctx context.Context, s *Server, site *resident.Site, version string) (c *conn, err error) {
	place := s.session.Place
	c = &conn{site: site, roots: []*sdk.Root{}}
	if s.IsLocal() {
		place.Dirs = site.Dirs
		c.link, err = startProcess(s, place.Grant(s.Origin, "mcp", s.Name), site)
	} else {
		c.link, err = newRemote(site.Context(), s, place.Grant(s.Origin, "mcp", s.Name))
	}
	if err != nil {
		return nil, err
	}
	// With no handlers for them, sampling and elicitation are neither offered nor served.
	options := &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{},
		MultiRoundTrip:         &sdk.MultiRoundTripOptions{Disabled: true},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { c.changes.Add(1) },
	}
	if s.access() != hidden {
		options.Capabilities.RootsV2 = &sdk.RootCapabilities{}
		c.roots = append(c.roots, &sdk.Root{Name: "workspace", URI: (&url.URL{Scheme: "file", Path: site.Dirs.Workspace}).String()})
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "wilco", Version: "1"}, options)
	client.AddRoots(c.roots...)

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// The SDK does not heed ctx in every wait, but each ends with the site.
	disarm := context.AfterFunc(ctx, site.End)
	c.ClientSession, err = client.Connect(ctx, c.link.transport(), &sdk.ClientSessionOptions{ProtocolVersion: version})
	if !disarm() && err == nil {
		err = errors.Join(ctx.Err(), c.ClientSession.Close())
	}
	if err != nil {
		return nil, c.notStarted(ctx, err, version)
	}
	go func() {
		_ = c.Wait()
		site.End()
	}()
	return c, nil
}

func (c *conn) notStarted(ctx context.Context, err error, version string) error {
	defer c.link.close()
	if version == handshakeVersion && answered(err) {
		return errWrongGreeting
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it did not answer within %v", startTimeout)
	}
	return errors.New(c.failed(err))
}

// lastWords is how long a server that has gone silent gets to exit by itself, and so to give its exit code.
const lastWords = 500 * time.Millisecond

// failed gives up on the server, and describes how it ended.
func (c *conn) failed(err error) string {
	if p, ok := c.link.(*process); ok {
		select {
		case <-p.Done():
		case <-time.After(lastWords):
		}
	}
	c.link.abort()
	c.site.Retire() // over HTTP, other calls may yet be answered
	return c.describe(err)
}

func (c *conn) describe(err error) string {
	return strings.TrimSpace(err.Error() + "\n" + c.link.explain())
}

// Close ends the session politely. The site then kills whatever is left.
func (c *conn) Close() error {
	defer c.link.close()
	return c.ClientSession.Close()
}

// answered reports whether an error is the server's own reply to a request.
func answered(err error) bool {
	reply, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && reply.Code != rejectedByTransport
}

func unsetError(key string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return fmt.Errorf("its definition uses %s, for which there is no value. An admin can give one in wilco.yaml, under bindings: {%q: {secrets: […]}} or env; Wilco's own environment is never used",
		strings.Join(slices.Compact(names), ", "), key)
}
