package web

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/wilco/wilco/storage"
)

const (
	codeLife   = 15 * time.Minute
	signInLife = 30 * 24 * time.Hour

	// A sign-in has two halves. The cookie is hidden from scripts, but browsers
	// send it to every port of the host, such as a test server that the agent
	// wrote. The key, which the page sends in this header, stays with its origin.
	keyHeader = "Wilco-Key"

	valid = "valid"
	spent = "spent"
)

var (
	errSignedOut = refusal{http.StatusUnauthorized, "You are not signed in. Run `wilco link` for a sign-in link."}
	errBadCode   = refusal{http.StatusUnauthorized, "That link has been used or has expired."}
)

// secretKey names a secret's record by its hash, so that a copy of the store signs nobody in.
func secretKey(kind, secret string) string {
	return fmt.Sprintf("web-%s:%x", kind, sha256.Sum256([]byte(secret)))
}

// SignInLink returns a link that signs one browser in, once, within 15 minutes.
func (s *Server) SignInLink(ctx context.Context) (string, error) {
	code := rand.Text()
	if err := s.deps.Store.Swap(ctx, secretKey("code", code), 0, []byte(valid), codeLife); err != nil {
		return "", fmt.Errorf("save a sign-in code: %w", err)
	}
	return s.Origin() + "/login?code=" + code, nil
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

// spend ends a valid record, and reports whether this call was the one that did.
func (s *Server) spend(ctx context.Context, key string) (bool, error) {
	record, err := s.deps.Store.Get(ctx, key)
	if err != nil || string(record.Data) != valid {
		return false, err
	}
	err = s.deps.Store.Swap(ctx, key, record.Version, []byte(spent), codeLife)
	if errors.Is(err, storage.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) error {
	body, err := readJSON[struct {
		Code string `json:"code"`
	}](w, r, 1<<10)
	if err != nil {
		return err
	}
	first, err := s.spend(r.Context(), secretKey("code", body.Code))
	if err != nil {
		return err
	}
	if !first {
		return errBadCode
	}
	secret, key := rand.Text(), rand.Text()
	if err := s.deps.Store.Swap(r.Context(), signInKey(secret, key), 0, []byte(valid), signInLife); err != nil {
		return err
	}
	setCookie(w, r, secret, signInLife)
	return writeJSON(w, map[string]string{"key": key})
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) error {
	if _, err := s.spend(r.Context(), presentedSignIn(r)); err != nil {
		return err
	}
	setCookie(w, r, "", -time.Second)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) authorize(r *http.Request) error {
	if s.hasToken(r) {
		return nil
	}
	key := presentedSignIn(r)
	if key == "" {
		return errSignedOut
	}
	record, err := s.deps.Store.Get(r.Context(), key)
	if err == nil && string(record.Data) != valid {
		return errSignedOut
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
