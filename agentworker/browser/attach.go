package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/chromedp"
	"github.com/gorilla/websocket"
)

const attachPatience = 10 * time.Second

// devToolsAddress reads a DevTools address as an admin types it.
func devToolsAddress(typed string) (*url.URL, error) {
	if typed = strings.Trim(typed, " <>"); !strings.Contains(typed, "://") {
		typed = "http://" + typed
	}
	u, err := url.Parse(typed)
	if err != nil || u.Hostname() == "" || u.User != nil || !among(u.Scheme, "http https ws wss") {
		return nil, errors.New("give the browser's DevTools address, such as localhost:9222 or ws://HOST:PORT/devtools/browser/ID, with no user name or password")
	}
	return u, nil
}

// socketAt gives the WebSocket of the browser at a DevTools address, asking it if need be.
func socketAt(ctx context.Context, address url.URL) (string, error) {
	if !strings.HasPrefix(address.Scheme, "http") {
		return address.String(), nil
	}
	ctx, cancel := context.WithTimeout(ctx, attachPatience)
	defer cancel()
	address.Path = "/json/version"
	request := &http.Request{Method: http.MethodGet, URL: &address, Header: http.Header{}}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request.WithContext(ctx))
	if err != nil {
		return "", notListening(address.Host, err)
	}
	defer response.Body.Close()
	var version struct {
		Socket string `json:"webSocketDebuggerUrl"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&version) // which leaves it empty
	named, err := url.Parse(version.Socket)
	if err != nil || named.Path == "" {
		return "", notListening(address.Host, errors.New("something else answers there"))
	}
	// The host stays the one that the admin gave.
	address.Scheme, address.Path = strings.Replace(address.Scheme, "http", "ws", 1), named.Path
	return address.String(), nil
}

// Probe checks a DevTools address, and gives it in full.
func Probe(ctx context.Context, typed string) (address, host string, err error) {
	u, err := devToolsAddress(typed)
	if err != nil {
		return "", "", err
	}
	_, err = socketAt(ctx, *u)
	return u.String(), u.Host, err
}

func notListening(host string, cause error) error {
	return fmt.Errorf("no browser's DevTools answer this worker at %s (%w); start Chromium with --remote-debugging-port and a --user-data-dir of its own", host, cause)
}

func attach(ctx context.Context, typed string) (chromedp.Transport, error) {
	address, err := devToolsAddress(typed)
	if err != nil {
		return nil, err
	}
	at, err := socketAt(ctx, *address)
	if err != nil {
		return nil, err
	}
	socket, response, err := (&websocket.Dialer{HandshakeTimeout: startPatience}).DialContext(ctx, at, nil)
	if err != nil {
		return nil, notListening(address.Host, err)
	}
	response.Body.Close()
	socket.SetReadLimit(maxMessage)
	return &socketTransport{Conn: socket}, nil
}

type socketTransport struct {
	*websocket.Conn
	writing sync.Mutex
}

func (s *socketTransport) Read(_ context.Context, message *cdproto.Message) error {
	_, data, err := s.ReadMessage()
	if err != nil {
		return err
	}
	return jsonv2.Unmarshal(data, message, chromedp.DefaultUnmarshalOptions)
}

func (s *socketTransport) Write(_ context.Context, message *cdproto.Message) error {
	data, err := jsonv2.Marshal(message, chromedp.DefaultMarshalOptions)
	if err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return errors.Join(s.SetWriteDeadline(time.Now().Add(attachPatience)), s.WriteMessage(websocket.TextMessage, data))
}
