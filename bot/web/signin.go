package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

const (
	codeLife   = 15 * time.Minute
	signInLife = 30 * 24 * time.Hour
	// Those are the operator's, and these everyone else's.
	inviteLife = 10 * time.Minute
	visitLife  = 12 * time.Hour

	// A sign-in has two halves. The cookie is hidden from scripts, but browsers
	// send it to every port of the host, such as a test server that the agent
	// wrote. The key, which the page sends in this header, stays with its origin.
	keyHeader = "Wilco-Key"

	passFormat = 1
)

var (
	errSignedOut = refusal{http.StatusUnauthorized, "You are not signed in. Run `wilco link` for a sign-in link."}
	errBadCode   = refusal{http.StatusUnauthorized, "That link has been used or has expired."}
)

// secretKey names a secret's record by its hash, so that a copy of the store signs nobody in.
func secretKey(kind, secret string) string {
	return fmt.Sprintf("web-%s:%x", kind, sha256.Sum256([]byte(secret)))
}

// pass is the record of a code or a sign-in.
type pass struct {
	Format int       `json:"format"`
	Person string    `json:"person"`
	Made   time.Time `json:"made"`
}

func (s *Server) savePass(ctx context.Context, key, person string, life time.Duration) error {
	data, _ := json.Marshal(pass{passFormat, person, time.Now()}) // strings and times always encode
	return s.deps.Store.Swap(ctx, key, 0, data, life)
}

// holder gives whose pass a record is, or "". A backup cannot know which of
// people's passes have ended since, so a restore voids them.
func (s *Server) holder(record storage.Record) string {
	var p pass
	if json.Unmarshal(record.Data, &p) != nil || p.Format != passFormat || p.Person != wire.Operator && p.Made.Before(s.config.Restored) {
		return ""
	}
	return p.Person
}

func (s *Server) newCode(ctx context.Context, person string, life time.Duration) (string, error) {
	code := rand.Text()
	if err := s.savePass(ctx, secretKey("code", code), person, life); err != nil {
		return "", fmt.Errorf("save a sign-in code: %w", err)
	}
	return code, nil
}

// SignInLink returns a link that signs one browser in as the operator, once, within 15 minutes.
func (s *Server) SignInLink(ctx context.Context) (string, error) {
	code, err := s.newCode(ctx, wire.Operator, codeLife)
	return s.Origin() + "/login?code=" + code, err
}

// Invite is the bot.Invite. The code follows a #, so it is in no request line and no Referer.
func (s *Server) Invite(ctx context.Context, person wire.Person) (string, error) {
	code, err := s.newCode(ctx, person.ID, inviteLife)
	return cmp.Or(s.config.PublicURL, s.Origin()) + "/console#code=" + code, err
}

func (s *Server) newLink(w http.ResponseWriter, r *http.Request) error {
	if !s.hasToken(r) {
		return refusal{http.StatusForbidden, "Only `wilco link` can make a sign-in link."}
	}
	link, err := s.SignInLink(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, Link{URL: link})
}

// spend ends a pass, and gives its holder if this call was the one that did.
func (s *Server) spend(ctx context.Context, key string) (string, error) {
	record, err := s.deps.Store.Get(ctx, key)
	if err != nil || s.holder(record) == "" {
		return "", err
	}
	err = s.deps.Store.Swap(ctx, key, record.Version, []byte("spent"), codeLife)
	if errors.Is(err, storage.ErrConflict) {
		return "", nil
	}
	return s.holder(record), err
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) error {
	body, err := readJSON[struct {
		Code string `json:"code"`
	}](w, r, 1<<10)
	if err != nil {
		return err
	}
	person, err := s.spend(r.Context(), secretKey("code", body.Code))
	if err != nil {
		return err
	}
	if person == "" {
		return errBadCode
	}
	secret, key, life := rand.Text(), rand.Text(), visitLife
	if person == wire.Operator {
		life = signInLife
	}
	if err := s.savePass(r.Context(), signInKey(secret, key), person, life); err != nil {
		return err
	}
	setCookie(w, r, secret, life)
	return writeJSON(w, map[string]string{"key": key})
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) error {
	if _, err := s.signedIn(r); err != nil {
		return err
	} else if _, err := s.spend(r.Context(), presentedSignIn(r)); err != nil {
		return err
	}
	setCookie(w, r, "", -time.Second)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// signedIn gives the id of the operator, or of a person who has signed in to the console.
func (s *Server) signedIn(r *http.Request) (string, error) {
	if s.hasToken(r) {
		return wire.Operator, nil
	}
	key := presentedSignIn(r)
	if key == "" {
		return "", errSignedOut
	}
	record, err := s.deps.Store.Get(r.Context(), key)
	if err == nil && s.holder(record) == "" {
		return "", errSignedOut
	}
	return s.holder(record), err
}

// authorize lets only the operator through.
func (s *Server) authorize(r *http.Request) error {
	id, err := s.signedIn(r)
	if err == nil && id != wire.Operator {
		return refusal{http.StatusForbidden, "The web chat is the operator's. Your sign-in is for the console, at /console."}
	}
	return err
}

func (s *Server) hasToken(r *http.Request) bool {
	return subtle.ConstantTimeCompare([]byte(bearer(r)), []byte(s.token)) == 1
}

func signInKey(secret, key string) string { return secretKey("sign-in", secret+" "+key) }

// presentedSignIn names the record of the request's sign-in, if it has a cookie.
func presentedSignIn(r *http.Request) string {
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return ""
	}
	return signInKey(cookie.Value, r.Header.Get(keyHeader))
}

// cookieName includes the port, so that two servers on one host keep separate sign-ins.
func cookieName(r *http.Request) string {
	_, port, _ := net.SplitHostPort(r.Host)
	return "wilco" + port
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: value, Path: "/api/", MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"), // behind a TLS proxy
	})
}
