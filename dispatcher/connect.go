package dispatcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/wilco/wilco/internal/serverurl"
)

// Connect uses the NATS servers that NATS_URL names, and keeps reconnecting to
// them for as long as the bus is open.
func Connect(ctx context.Context, rawURL string, log *slog.Logger) (*Bus, error) {
	reconnected := make(chan struct{}, 1)
	conn, replicas, err := dial(rawURL, reconnected, log)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	bus, err := newBus(ctx, conn, replicas, end)
	if err == nil {
		go bus.remakeAfterReconnects(life, reconnected, log)
	}
	return bus, err
}

// Inspect checks that NATS takes the login and that JetStream answers, and
// creates nothing. It gives the server's version.
func Inspect(ctx context.Context, rawURL string) (version string, err error) {
	conn, _, err := dial(rawURL, make(chan struct{}, 1), slog.New(slog.DiscardHandler))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	b := &Bus{conn: conn}
	if b.js, err = jetstream.New(conn); err != nil {
		return "", err
	}
	if err = b.Ready(ctx); errors.Is(err, jetstream.ErrStreamNotFound) { // the first start makes it
		err = nil
	}
	return conn.ConnectedServerVersion(), b.explain(err)
}

func dial(rawURL string, reconnected chan struct{}, log *slog.Logger) (*nats.Conn, int, error) {
	u, err := serverurl.NATS.Parse(rawURL)
	if err != nil {
		return nil, 0, err
	}
	replicas, replicasErr := u.Number("replicas", 1, 5, 0)
	tlsConfig, tlsErr := u.TLSConfig()
	login, loginErr := loginFor(u)
	if err := cmp.Or(replicasErr, tlsErr, loginErr); err != nil {
		return nil, 0, err
	}
	options := []nats.Option{
		login,
		nats.Name("wilco"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(), // the server may yet be given the login back
		nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(3 * time.Second), // a silent node is left after three
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost NATS; reconnecting", "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) {
			log.Info("NATS is back")
			signal(reconnected)
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS", "error", err) }),
	}
	if tlsConfig != nil {
		options = append(options, nats.Secure(tlsConfig))
	}
	// The client is given bare hosts, so that none of its errors can hold a password.
	conn, err := nats.Connect(strings.Join(u.Hosts, ","), options...)
	if err != nil {
		return nil, 0, explainConnect(u, err)
	}
	return conn, replicas, nil
}

func loginFor(u *serverurl.URL) (nats.Option, error) {
	password, err := u.ReadPassword()
	switch {
	case err != nil:
		return nil, err
	case !u.Query.Has("creds_file") && u.User != "" && password != "":
		return nats.UserInfo(u.User, password), nil
	case !u.Query.Has("creds_file"):
		return nats.Token(cmp.Or(password, u.User)), nil
	case u.User+password != "":
		return nil, errors.New("NATS_URL has both creds_file and a user, password or token; keep one")
	}
	return loginFromFile(u)
}

// loginFromFile takes a .creds file or a bare nkey seed. It is read for each
// connection, so that a renewed JWT needs no restart.
func loginFromFile(u *serverurl.URL) (nats.Option, error) {
	text, err := u.Read("creds_file")
	if err != nil {
		return nil, err
	}
	path := u.Query.Get("creds_file")
	bySeed, err := nats.NkeyOptionFromSeed(path)
	if err != nil {
		return nil, errors.New("creds_file in NATS_URL holds no user's seed; name a .creds file, or a file with a seed that starts with SU")
	}
	if strings.Contains(text, "USER JWT") {
		return nats.UserCredentials(path), nil
	}
	return bySeed, nil
}

func explainConnect(u *serverurl.URL, err error) error {
	remedy := u.TLSRemedy(err)
	switch {
	case errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthExpired) || errors.Is(err, nats.ErrAuthRevoked) || errors.Is(err, nats.ErrNkeysNotSupported):
		return fmt.Errorf("NATS at %s refused the credentials; correct the user and password, the token or creds_file in NATS_URL", u.Where())
	case errors.Is(err, nats.ErrSecureConnWanted):
		remedy = "turn TLS on in the server, or start NATS_URL with nats://"
	case remedy == "" && u.Secure && !u.Query.Has("cert_file") && !errors.Is(err, nats.ErrNoServers):
		remedy = "check NATS_URL, and whether the server wants a client certificate (?cert_file=PATH&key_file=PATH)"
	}
	return fmt.Errorf("cannot reach NATS at %s (%w); %s", u.Where(), err,
		cmp.Or(remedy, "start it, correct NATS_URL, or unset NATS_URL to use the built-in one"))
}
