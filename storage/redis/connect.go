package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/wilco/wilco/internal/serverurl"
	"github.com/wilco/wilco/internal/sleep"
)

// The client's logger is global, and repeats errors that callers receive anyway.
var silenceClient = sync.OnceFunc(logging.Disable)

// everyReplica stands for a URL that does not say how many must confirm a write.
const everyReplica = -1

// settings is what REDIS_URL says.
type settings struct {
	url      *serverurl.URL
	options  goredis.UniversalOptions
	replicas int
}

func parseURL(rawURL string) (settings, error) {
	u, err := serverurl.Redis.Parse(rawURL)
	if err != nil {
		return settings{}, err
	}
	database, err := strconv.ParseUint(cmp.Or(u.Path, "0"), 10, 16)
	if err != nil {
		return settings{}, errors.New("the database in REDIS_URL is not a number; write it as redis://HOST/0")
	}
	password, passwordErr := u.ReadPassword()
	tlsConfig, tlsErr := u.TLSConfig()
	replicas, replicasErr := u.Number("replicas", 0, 100, everyReplica)
	poolSize, poolErr := u.Number("pool_size", 1, 10000, 0)
	s := settings{url: u, replicas: replicas, options: goredis.UniversalOptions{
		Addrs: u.Hosts, DB: int(database), Username: u.User, Password: password, TLSConfig: tlsConfig,
		MasterName: u.Query.Get("master_name"), SentinelUsername: u.User, SentinelPassword: password,
		PoolSize: poolSize, PipelinePoolSize: -1,
		// A command whose reply was lost must not be sent again: it would count
		// twice, or report a conflict with its own first attempt.
		MaxRetries:               -1,
		DialerRetries:            1,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}}
	if u.Query.Has("sentinel_password") || u.Query.Has("sentinel_username") {
		s.options.SentinelUsername, s.options.SentinelPassword = u.Query.Get("sentinel_username"), u.Query.Get("sentinel_password")
	}
	return s, cmp.Or(passwordErr, tlsErr, replicasErr, poolErr)
}

// connect waits for a server that is still loading its data.
func connect(ctx context.Context, rawURL string, check func(context.Context, *Store) error) (*Store, error) {
	silenceClient()
	settings, err := parseURL(rawURL)
	if err != nil {
		return nil, err
	}
	s := &Store{settings: settings}
	if err = s.dial(ctx); err == nil {
		s.close = sync.OnceValue(s.closeClients)
		for err = check(ctx, s); goredis.IsLoadingError(err); err = check(ctx, s) {
			sleep.For(ctx, 100*time.Millisecond)
		}
		if err == nil {
			return s, nil
		}
		_ = s.Close()
	}
	return nil, fmt.Errorf("cannot use Redis at %s: %w", s.url.Where(), s.explain(err))
}

// dial asks the first host that answers what it is, and makes the client for that.
func (s *Store) dial(ctx context.Context) (err error) {
	if s.options.MasterName != "" {
		for _, host := range s.url.Hosts {
			options := s.optionsFor(host)
			options.DB, options.Username, options.Password = 0, s.options.SentinelUsername, s.options.SentinelPassword
			s.sentinels = append(s.sentinels, goredis.NewSentinelClient(options))
		}
		// The failover client's own errors do not say which login or name was wrong.
		known, err := s.sentinelReplicas(ctx)
		if err != nil {
			_ = s.closeClients()
			return explainSentinel(err)
		}
		client := goredis.NewFailoverClient(s.options.Failover())
		s.client, s.primaryAt(client).replicas = client, known
		return nil
	}
	var info map[string]string
	for _, host := range s.url.Hosts {
		options := s.optionsFor(host)
		options.DB = 0 // neither a sentinel nor a cluster has another
		probe := goredis.NewClient(options)
		info, err = readInfo(ctx, probe)
		if _ = probe.Close(); err == nil {
			break
		}
	}
	switch clustered := info["cluster_enabled"] == "1"; {
	case err != nil:
		return err
	case info["redis_mode"] == "sentinel" || info["server_mode"] == "sentinel":
		return unfitError("it is a sentinel; add ?master_name=NAME to REDIS_URL")
	case clustered && s.options.DB != 0:
		return unfitError("it is a cluster, which has only database 0; remove the number from REDIS_URL")
	case clustered:
		s.cluster = goredis.NewClusterClient(s.options.Cluster())
		s.client = s.cluster
	case len(s.url.Hosts) > 1:
		return unfitError("it is not a cluster; name one primary in REDIS_URL, or sentinels and ?master_name=NAME")
	default:
		s.client = goredis.NewClient(s.optionsFor(s.url.Hosts[0]))
	}
	return nil
}

func (s settings) optionsFor(host string) *goredis.Options {
	options := s.options.Simple()
	options.Addr = host
	return options
}

func (s *Store) closeClients() error {
	for _, sentinel := range s.sentinels {
		_ = sentinel.Close()
	}
	if s.client == nil {
		return nil
	}
	return s.client.Close()
}

// unfitError is a refusal that already names its remedy.
type unfitError string

func (e unfitError) Error() string { return string(e) }

func refusedLogin(err error) bool {
	_, answered := errors.AsType[goredis.Error](err)
	return goredis.IsAuthError(err) || answered && !goredis.IsPermissionError(err) && strings.Contains(strings.ToUpper(err.Error()), "AUTH")
}

func explainSentinel(err error) error {
	switch {
	case refusedLogin(err):
		return unfitError("the sentinels refused the user name or password; give theirs in REDIS_URL, as in &sentinel_password=PASSWORD")
	case goredis.HasErrorPrefix(err, "No such master"):
		return unfitError("the sentinels watch no primary of that name; correct master_name in REDIS_URL")
	case goredis.HasErrorPrefix(err, "unknown command"):
		return unfitError("it is not a sentinel; name the sentinels' ports in REDIS_URL, or remove master_name")
	}
	return err
}

func (s *Store) explain(err error) error {
	_, unfit := errors.AsType[unfitError](err)
	_, answered := errors.AsType[goredis.Error](err)
	switch remedy := s.url.TLSRemedy(err); {
	case unfit || errors.Is(err, context.Canceled):
		return err
	case refusedLogin(err):
		// A server's own words may quote the command, password and all.
		return errors.New("it refused the user name or password; correct them in REDIS_URL, as in redis://user:password@host")
	case goredis.IsPermissionError(err):
		return fmt.Errorf("%w; allow this user what docs/operations.md lists", err)
	case remedy != "":
		return fmt.Errorf("%w; %s", err, remedy)
	case answered:
		return fmt.Errorf("%w; check the server's log, and the database number in REDIS_URL", err)
	}
	if s.url.Secure && !s.url.Query.Has("cert_file") && !isDialError(err) { // a reset can overtake the alert
		return fmt.Errorf("%w; check that this port speaks TLS, and whether it wants a client certificate (?cert_file=PATH&key_file=PATH in REDIS_URL)", err)
	}
	return fmt.Errorf("%w; check that it is running, and the host, port and scheme (rediss:// for TLS) in REDIS_URL", err)
}

func isDialError(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}
