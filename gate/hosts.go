package gate

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

var (
	hostName      = lazyre.New(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	numberAsLabel = lazyre.New(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

// hostPattern is a host name, perhaps with stars, and a port or 0 for any.
type hostPattern struct {
	name string
	port int
}

func cleanHost(host string) string {
	host = strings.TrimSuffix(strings.ToLower(strings.Trim(host, "[]")), ".")
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String()
	}
	return host
}

// plainHost reports whether a cleaned host has no second spelling, as those in
// Unicode or with an address in octal do, under which a rule would miss it.
func plainHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || hostName.MatchString(host) && !numberAsLabel.MatchString(host)
}

func parseHost(text string) (hostPattern, error) {
	h := hostPattern{name: strings.TrimSpace(text)}
	valid := true
	if name, port, err := net.SplitHostPort(h.name); err == nil {
		h.name = name
		h.port, err = strconv.Atoi(port)
		valid = err == nil && h.port > 0 && h.port < 1<<16
	}
	h.name = cleanHost(h.name)
	if !valid || !plainHost(strings.ReplaceAll(h.name, "*", "x")) {
		return h, fmt.Errorf("%q is not a host: write example.com, *.example.com or example.com:8443, in ASCII, with no scheme or path", text)
	}
	return h, nil
}

// CheckHost says what is wrong with an entry of Rules.Hosts.
func CheckHost(pattern string) error {
	_, err := parseHost(pattern)
	return err
}

// urlHost gives the host of an http or https URL, with the port if it has one.
func urlHost(address string) (h hostPattern, scheme string, ok bool) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return h, "", false
	}
	h, err = parseHost(u.Host)
	return h, u.Scheme, err == nil && !strings.Contains(h.name, "*")
}

func (h hostPattern) String() string {
	if h.port == 0 {
		return h.name
	}
	return net.JoinHostPort(h.name, strconv.Itoa(h.port))
}

func (h hostPattern) match(host hostPattern) bool {
	if h.port != 0 && h.port != host.port {
		return false
	}
	if h.name == "*" || !strings.Contains(h.name, "*") {
		return h.name == "*" || h.name == host.name
	}
	pattern, anyDepth := strings.CutPrefix(h.name, "*.")
	want, got := strings.Split(pattern, "."), strings.Split(host.name, ".")
	extra := len(got) - len(want)
	if extra < 0 || anyDepth != (extra > 0) {
		return false
	}
	for i, label := range want {
		if ok, _ := path.Match(label, got[extra+i]); !ok { // parseHost admits no malformed pattern
			return false
		}
	}
	return true
}

// on fills in the scheme's port where none was given.
func (h hostPattern) on(scheme string) hostPattern {
	switch {
	case h.port != 0:
	case scheme == "http":
		h.port = 80
	default:
		h.port = 443
	}
	return h
}

// AllowsHost reports whether commands may reach the host without asking.
func (p *Policy) AllowsHost(host string, port int) bool { return p.admits(p.hosts, host, port) }

func (p *Policy) admits(patterns []hostPattern, host string, port int) bool {
	target := hostPattern{cleanHost(host), port}
	if !plainHost(target.name) || p.deny.host(target) != nil {
		return false
	}
	for _, pattern := range patterns {
		if pattern.match(target) {
			return true
		}
	}
	return false
}
