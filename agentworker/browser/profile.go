package browser

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	jar "github.com/chromedp/cdproto/storage"

	"github.com/wilco/wilco/dispatcher"
)

const (
	profileLife     = 30 * 24 * time.Hour // since it last changed
	maxProfileBytes = 1 << 20
	maxStorageBytes = 32 << 10 // for one origin
	maxOrigins      = 20
)

// A profile is what keeps a person signed in. Each entry is JSON.
type profile struct {
	Cookies map[string]string `json:"cookies"` // by domain, path and name
	Storage map[string]string `json:"storage"` // each origin's localStorage
}

// merged gives stored with the changes from before to after, so that two threads keep each other's sign-ins.
func merged(stored, before, after map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, stored)
	for name, value := range before {
		if _, kept := after[name]; !kept && result[name] == value {
			delete(result, name)
		}
	}
	for name, value := range after {
		if before[name] != value {
			result[name] = value
		}
	}
	return result
}

// A vault is a person's record in the store.
type vault struct {
	Format int `json:"format"`
	// Stamp changes when the profile is forgotten, so that a browser cannot save it again.
	Stamp string `json:"stamp"`
	// Sealed has the profile under each key that workers use, by the key's fingerprint.
	Sealed map[string][]byte `json:"sealed"`
}

func profileKey(person string) string { return "browser-profile:" + person }

// Forget deletes a person's profile, and reports whether there was one.
func (s *Service) Forget(ctx context.Context, person string) (had bool, err error) {
	err = update(ctx, s.Store, profileKey(person), -1, func(v *vault) (bool, error) {
		had, *v = v.Stamp != "", vault{}
		return had, nil
	})
	return had, err
}

type sealer struct {
	cipher.AEAD
	fingerprint string
}

func (o Options) sealer() (s sealer, err error) {
	secret := []byte(o.Key)
	if len(secret) == 0 {
		if secret, err = ownKey(o.KeyFile); err != nil {
			return s, fmt.Errorf("keeping the key to browser profiles: %w", err)
		}
	}
	key := sha256.Sum256(secret)
	fingerprint := sha256.Sum256(key[:])
	block, _ := aes.NewCipher(key[:]) // the size is right
	s.fingerprint = hex.EncodeToString(fingerprint[:8])
	s.AEAD, err = cipher.NewGCMWithRandomNonce(block)
	return s, err
}

// ownKey links a finished file into place, so that processes which race agree.
func ownKey(path string) ([]byte, error) {
	if key, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	draft := path + "." + rand.Text()
	defer os.Remove(draft)
	if err := os.WriteFile(draft, []byte(rand.Text()+rand.Text()), 0o600); err != nil {
		return nil, err
	}
	if err := os.Link(draft, path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}

// open gives an empty profile if none was sealed with this key.
func (s sealer) open(v vault, person string) (p profile, err error) {
	sealed := v.Sealed[s.fingerprint]
	if sealed == nil {
		return p, nil
	}
	plain, err := s.Open(nil, nil, sealed, []byte(person))
	if err != nil || v.Format != recordFormat || json.Unmarshal(plain, &p) != nil {
		return p, errors.New("this person's saved browser profile cannot be read; they can remove it with /wilco browser forget")
	}
	return p, nil
}

// loadProfile gives no stamp for a person who has none.
func (s *Service) loadProfile(ctx context.Context, person string) (p profile, stamp string, err error) {
	v, _, err := dispatcher.ReadRecord[vault](ctx, s.Store, profileKey(person))
	if err != nil || v.Stamp == "" {
		return p, "", err
	}
	key, err := s.sealer()
	if err == nil {
		p, err = key.open(v, person)
	}
	return p, v.Stamp, err
}

// beginProfile gives the stamp of a person's profile, which it makes if need be.
func (s *Service) beginProfile(ctx context.Context, person string) (stamp string, err error) {
	err = update(ctx, s.Store, profileKey(person), profileLife, func(v *vault) (bool, error) {
		if v.Stamp == "" {
			*v = vault{Format: recordFormat, Stamp: rand.Text()}
		}
		stamp = v.Stamp
		return true, nil
	})
	return stamp, err
}

func (s *Service) saveProfile(ctx context.Context, person, stamp string, before, after profile) error {
	key, err := s.sealer()
	if err != nil {
		return err
	}
	return update(ctx, s.Store, profileKey(person), profileLife, func(v *vault) (bool, error) {
		stored, err := key.open(*v, person)
		if err != nil || v.Stamp != stamp {
			return false, err
		}
		plain, _ := json.Marshal(profile{merged(stored.Cookies, before.Cookies, after.Cookies), merged(stored.Storage, before.Storage, after.Storage)}) // strings always encode
		if len(plain) > maxProfileBytes {
			return false, errors.New("it is over 1 MiB; its owner can clear it with /wilco browser forget")
		}
		if v.Sealed == nil {
			v.Sealed = map[string][]byte{}
		}
		v.Sealed[key.fingerprint] = key.Seal(nil, nil, plain, []byte(person))
		return true, nil
	})
}

// isLocal is true of the names that lead to another server in every workspace.
func isLocal(host string) bool {
	host = strings.Trim(host, ".[]")
	addr, _ := netip.ParseAddr(host)
	return host == "localhost" || host == "127.0.0.1" || addr == netip.IPv6Loopback()
}

// save stores what has changed in a person's space. Storage is read only from
// the origins already kept, and with signedIn from any that is open.
func (b *browser) save(ctx context.Context, s *space, signedIn bool) error {
	if s.owner == "" {
		return nil
	}
	got, err := call(ctx, b.self, jar.GetCookies, jar.GetCookiesParams{BrowserContextID: s.context})
	if err != nil {
		return err
	}
	now := profile{Cookies: map[string]string{}, Storage: merged(s.saved.Storage, nil, nil)}
	for _, c := range got.Cookies {
		if !isLocal(c.Domain) && c.PartitionKey == nil {
			text, _ := json.Marshal(network.CookieParam{
				Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, Secure: c.Secure, HTTPOnly: c.HTTPOnly,
				SameSite: c.SameSite, Expires: cdp.TimeSinceEpoch(max(0, int64(c.Expires))),
			})
			now.Cookies[c.Domain+" "+c.Path+" "+c.Name] = string(text)
		}
	}
	for _, t := range b.tabsOf(s) {
		if signedIn || len(now.Storage) > 0 {
			t.noteStorage(ctx, now.Storage, signedIn)
		}
	}
	if maps.Equal(now.Cookies, s.saved.Cookies) && maps.Equal(now.Storage, s.saved.Storage) {
		return nil
	}
	if err = b.service.saveProfile(ctx, s.owner, s.stamp, s.saved, now); err == nil {
		s.saved = now
	}
	return err
}

func (t *tab) noteStorage(ctx context.Context, kept map[string]string, mayAdd bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if t.await(ctx) != nil {
		return
	}
	local, _ := inFrame[struct { // a page that does not answer keeps what it had
		Origin string
		Items  map[string]string
	}](ctx, t.page, t.mainFrame(), "storage")
	origin, err := url.Parse(local.Origin)
	if err != nil || endpoint(origin) == "" || isLocal(origin.Hostname()) {
		return
	}
	text, _ := json.Marshal(local.Items)
	if len(local.Items) == 0 {
		delete(kept, local.Origin)
	} else if len(text) <= maxStorageBytes && (kept[local.Origin] != "" || mayAdd && len(kept) < maxOrigins) {
		kept[local.Origin] = string(text)
	}
}

// restore fills a new space. It visits each origin as an empty page, with no request to its host.
func (b *browser) restore(ctx context.Context, s *space, saved profile) error {
	s.saved = saved
	cookies := make([]*network.CookieParam, len(saved.Cookies))
	for i, text := range slices.Collect(maps.Values(saved.Cookies)) {
		if err := json.Unmarshal([]byte(text), &cookies[i]); err != nil {
			return err
		}
	}
	set := func(cookies ...*network.CookieParam) error {
		return do(ctx, b.self, jar.SetCookies, jar.SetCookiesParams{Cookies: cookies, BrowserContextID: s.context})
	}
	if set(cookies...) != nil { // one that Chromium no longer takes must not cost the rest
		for _, cookie := range cookies {
			_ = set(cookie)
		}
	}
	if len(saved.Storage) == 0 {
		return ctx.Err()
	}
	t, err := b.openTab(ctx, s)
	if err != nil {
		return err
	}
	defer b.closeTab(ctx, t)
	t.blank.Store(true)
	for origin, items := range saved.Storage {
		if err := t.navigate(ctx, origin); err != nil {
			return err
		}
		if _, err := onNode[bool](ctx, node{in: t.page, frame: t.mainFrame()}, "store", json.RawMessage(items)); err != nil {
			return err
		}
	}
	return nil
}
