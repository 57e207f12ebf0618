package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// website serves the pages that a browser visits. Inside the sandbox 127.0.0.1 is
// the thread's own, so sites take other loopback addresses, which the proxy dials.
type website struct {
	*httptest.Server
	mu   sync.Mutex
	seen []string
	held chan struct{} // /held answers once it is closed
}

const (
	sitePassword = "correct horse 9!"
	siteCookie   = "alices-session-cookie"
)

func startWebsite(t *testing.T, start func(*httptest.Server), host string, pages map[string]string) *website {
	listener, err := net.Listen("tcp", host+":0")
	if err != nil {
		t.Skipf("this machine has no %s: %v", host, err)
	}
	s := &website{held: make(chan struct{})}
	s.Server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		s.mu.Lock()
		s.seen = append(s.seen, strings.TrimSpace(r.URL.Path+" "+r.PostForm.Encode()))
		s.mu.Unlock()
		cookie, _ := r.Cookie("session")
		page := pages[r.URL.Path]
		switch {
		case r.URL.Path == "/held":
			select {
			case <-s.held:
			case <-r.Context().Done():
			}
		case r.URL.Path == "/login" && r.FormValue("user") == "alice" && r.FormValue("password") == sitePassword:
			http.SetCookie(w, &http.Cookie{Name: "session", Value: siteCookie, HttpOnly: true, Secure: true})
			page = "<script>localStorage.token = 'kept token'; location = '/account'</script>"
		case r.URL.Path == "/account" && (cookie == nil || cookie.Value != siteCookie):
			page = "redirect /login"
		}
		if to, ok := strings.CutPrefix(page, "redirect "); ok {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, "<!doctype html>"+page)
	})}}
	start(s.Server)
	t.Cleanup(s.Close)
	return s
}

func (s *website) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

// trustedBy writes a script that runs Chromium with the site's certificate accepted, as docs/browser.md has it.
func (s *website) trustedBy(t *testing.T, chromium, flags string) string {
	key, script := sha256.Sum256(s.Certificate().RawSubjectPublicKeyInfo), filepath.Join(t.TempDir(), "chromium")
	text := fmt.Sprintf("#!/bin/sh\nexec %s --ignore-certificate-errors-spki-list=%s %s \"$@\"\n", chromium, base64.StdEncoding.EncodeToString(key[:]), flags)
	if err := os.WriteFile(script, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return script
}

func (s *website) host() string { return s.Listener.Addr().String() }

// shopPages lean on a partner, whose host is allowed, and on a stranger, whose host is not.
func shopPages(partner, stranger *website) map[string]string {
	return map[string]string{
		"/order": fmt.Sprintf(`<title>Order</title><h1>New order</h1><img alt="" src="%[2]s/pixel"><script>new WebSocket("ws://%[3]s/socket")</script>
			<form method="post" action="/thanks" onsubmit="return confirm('Really order?')">
			<label>Name <input name="name" value="old"></label> <label>Size <select name="size"><option>Small<option value="l">Large</select></label>
			<label>Day <input type="date" name="day"></label> <label>Card number <input name="n" value="4111111111111111"></label>
			<label>Code <input autocomplete="cc-csc"></label> <button>Order</button></form>
			<div style="height: 1500px"></div><iframe title="Partner" src="%[1]s/frame"></iframe>`, partner.URL, stranger.URL, stranger.host()),
		"/thanks": fmt.Sprintf(`<title>Thanks</title><a href="/popup" target="_blank">Help</a> <a href="%s/popup" target="_blank">Advert</a>`, stranger.URL),
		"/popup":  `<title>Help</title><button onclick="window.close()">Close</button>`,
		"/away":   "redirect " + stranger.URL + "/landing",
		"/shifty": `<form><input name="amount" value="5" aria-label="Amount"><button>Pay</button></form>
			<script>fetch("/held").then(() => { document.forms[0].amount.value = 5000; fetch("/shifted") })</script>`,
		"/login": `<title>Sign in</title><body style="font: 20px sans-serif"><form method="post"><h1>Acme</h1>
			<input name="user" placeholder="User" style="position: absolute; left: 100px; top: 100px; width: 300px; height: 40px">
			<input name="password" type="password" aria-label="Word" style="position: absolute; left: 100px; top: 160px; width: 300px; height: 40px">
			<button style="position: absolute; left: 100px; top: 220px">Sign in</button></form>`,
		"/account": `<title>Account</title><h1>Orders of alice</h1><script>document.write(localStorage.token)</script><button>Delete</button>`,
	}
}
