// Package netguard dials on behalf of untrusted callers. It refuses addresses
// that are not on the public internet, unless an admin listed them.
package netguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/wilco/wilco/internal/lazyre"
)

// ErrPrivate is wrapped by the error of a dial that the guard refused.
var ErrPrivate = errors.New("not a public address, and no admin has listed it as a private host")

// Guard holds the private destinations that may be dialled. The zero value allows none.
type Guard struct {
	names    []string // exact, or ".suffix" for a wildcard
	prefixes []netip.Prefix
}

var hostPattern = lazyre.New(`^(\*\.)?([a-z0-9_-]+\.)*[a-z0-9_-]*[a-z][a-z0-9_-]*$`)

// New parses a list of host names, wildcards (*.corp.example), addresses and CIDR ranges.
func New(private []string) (*Guard, error) {
	g := &Guard{}
	for _, entry := range private {
		text := Normalize(strings.TrimSpace(entry))
		if prefix, err := netip.ParsePrefix(text); err == nil {
			g.prefixes = append(g.prefixes, prefix)
		} else if addr, err := netip.ParseAddr(text); err == nil {
			addr = plain(addr)
			g.prefixes = append(g.prefixes, netip.PrefixFrom(addr, addr.BitLen()))
		} else if hostPattern.MatchString(text) {
			g.names = append(g.names, strings.TrimPrefix(text, "*"))
		} else {
			return nil, fmt.Errorf("private host %q: write a name, *.domain, an address or a CIDR range, with no scheme or port", entry)
		}
	}
	return g, nil
}

// Normalize gives a host name the form in which it is compared: lower case, no final dot.
func Normalize(host string) string {
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// Port gives the port of an http or https address, whether or not it is written.
func Port(address *url.URL) int {
	port, _ := strconv.Atoi(cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])) // url.Parse has checked it
	return port
}

// IsWeb reports whether an address is http or https, and names a host.
func IsWeb(address *url.URL) bool {
	return (address.Scheme == "http" || address.Scheme == "https") && address.Hostname() != ""
}

// DialContext is net.Dialer's. It checks each resolved address just before
// connecting to it, so a name cannot resolve one way for the check and another for the dial.
func (g *Guard) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: 30 * time.Second, Control: func(_, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		if !g.permits(host, target.Addr()) {
			return ErrPrivate
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, address)
}

// Check is for a caller that cannot do the dialling. A name may resolve otherwise for whoever does.
func (g *Guard) Check(ctx context.Context, host string) error {
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return !g.permits(host, addr) }) {
		return ErrPrivate
	}
	return err
}

func (g *Guard) permits(host string, addr netip.Addr) bool {
	addr, host = plain(addr), Normalize(host)
	return public(addr) || contains(g.prefixes, addr) || slices.ContainsFunc(g.names, func(name string) bool {
		return name == host || name[0] == '.' && strings.HasSuffix(host, name)
	})
}

// plain strips the forms that Prefix.Contains never matches.
func plain(addr netip.Addr) netip.Addr { return addr.WithZone("").Unmap() }

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	// reserved holds the special-purpose ranges that netip counts as global unicast.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier NAT, overlay networks
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("198.51.100.0/24"),
		netip.MustParsePrefix("203.0.113.0/24"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"), // includes Teredo
		netip.MustParsePrefix("2001:db8::/32"),
		netip.MustParsePrefix("2002::/16"), // 6to4 can wrap any IPv4 address
	}
)

func public(addr netip.Addr) bool {
	if nat64.Contains(addr) {
		bytes := addr.As16()
		addr = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	if addr.Is6() && !globalIPv6.Contains(addr) {
		return false
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !contains(reserved, addr)
}

func contains(prefixes []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(addr) })
}
