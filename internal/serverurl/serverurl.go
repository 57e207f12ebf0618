// Package serverurl reads REDIS_URL and NATS_URL, which may name several hosts,
// a login, and the files for TLS. Its errors never quote the URL.
package serverurl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

// Kind describes one variable's URLs.
type Kind struct {
	Variable   string
	Plain, TLS string // the schemes
	Port       int
	Options    []string // beside those for TLS and password_file
}

// The two kinds.
var (
	Redis = Kind{"REDIS_URL", "redis", "rediss", 6379, []string{"replicas", "master_name", "sentinel_username", "sentinel_password", "pool_size"}}
	NATS  = Kind{"NATS_URL", "nats", "tls", 4222, []string{"replicas", "creds_file"}}
)

var sharedOptions = []string{"password_file", "ca_file", "cert_file", "key_file"}

// URL is a parsed URL.
type URL struct {
	Kind
	Secure         bool
	Hosts          []string // each HOST:PORT
	User, Password string
	Path           string // without its slash
	Query          url.Values
}

// nextURL finds where a list such as nats://a,nats://b goes on. Other commas
// may be part of a password.
var nextURL = lazyre.New(`\s*,\s*([A-Za-z]+://)`)

// Parse reads SCHEME://[USER:PASSWORD@]HOST[:PORT][,HOST…][/PATH][?OPTIONS], or
// a list of such URLs that differ only in their hosts. It opens no file.
func (k Kind) Parse(raw string) (*URL, error) {
	u := &URL{Kind: k, Query: url.Values{}}
	if k.Variable == Redis.Variable && strings.Contains(raw, "master_name=") {
		u.Port = 26379
	}
	for i, part := range strings.Split(nextURL.ReplaceAllString(strings.TrimSpace(raw), "\x00$1"), "\x00") {
		if err := u.add(part, i == 0); err != nil {
			return nil, err
		}
	}
	known := slices.Concat(k.Options, sharedOptions)
	for _, name := range slices.Sorted(maps.Keys(u.Query)) {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s has an unknown option after its ?; the options are %s", k.Variable, strings.Join(known, ", "))
		}
	}
	switch has := u.Query.Has; {
	case has("cert_file") != has("key_file"):
		return nil, fmt.Errorf("%s needs both cert_file and key_file, or neither", k.Variable)
	case !u.Secure && (has("ca_file") || has("cert_file")):
		return nil, fmt.Errorf("%s names files for TLS, so start it with %s://", k.Variable, k.TLS)
	case has("password_file") && u.Password != "":
		return nil, fmt.Errorf("%s has both a password and password_file; keep one", k.Variable)
	}
	return u, nil
}

func (u *URL) add(part string, first bool) error {
	scheme, rest, found := strings.Cut(part, "://")
	if !found && u.Variable == NATS.Variable { // as NATS's own tools allow
		scheme, rest = u.Plain, part
	}
	rest, query, _ := strings.Cut(rest, "?")
	authority, path, _ := strings.Cut(rest, "/")
	at := strings.LastIndex(authority, "@")
	rawUser, rawPassword, _ := strings.Cut(authority[:max(at, 0)], ":")
	user, userErr := url.PathUnescape(rawUser)
	password, passwordErr := url.PathUnescape(rawPassword)
	options, optionsErr := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B"))
	scheme = strings.ToLower(scheme)
	// An @ past the hosts means that part of a password was taken for a host.
	if errors.Join(userErr, passwordErr, optionsErr) != nil || scheme != u.Plain && scheme != u.TLS || strings.Contains(path+query, "@") {
		return u.invalid()
	}
	if !first && (u.Secure != (scheme == u.TLS) || at >= 0 && (user != u.User || password != u.Password)) {
		return fmt.Errorf("the addresses in %s differ in their scheme or login; write those once, as in %s://USER:PASSWORD@HOST1,HOST2", u.Variable, u.Plain)
	}
	if first {
		u.Secure, u.User, u.Password = scheme == u.TLS, user, password
	}
	u.Path = cmp.Or(path, u.Path)
	maps.Copy(u.Query, options)
	for host := range strings.SplitSeq(authority[at+1:], ",") {
		parsed, err := url.Parse("//" + strings.TrimSpace(host))
		if err != nil || parsed.Hostname() == "" || strings.Contains(host, "#") {
			return u.invalid()
		}
		u.Hosts = append(u.Hosts, net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), strconv.Itoa(u.Port))))
	}
	return nil
}

func (k Kind) invalid() error {
	return fmt.Errorf("%s is not valid; write it as %s://[USER:PASSWORD@]HOST[:PORT][,HOST2][?OPTION=VALUE], "+
		"with %s:// for TLS, and percent-encode any of / ? # %% @ in a password or an option", k.Variable, k.Plain, k.TLS)
}

// Where names the hosts, for messages.
func (u *URL) Where() string { return strings.Join(u.Hosts, ", ") }

// Number reads an option, giving absent if the URL lacks it.
func (u *URL) Number(name string, least, most, absent int) (int, error) {
	if !u.Query.Has(name) {
		return absent, nil
	}
	n, err := strconv.Atoi(u.Query.Get(name))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s in %s must be a number from %d to %d", name, u.Variable, least, most)
	}
	return n, nil
}
