package web

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/sqlite"
)

type site struct {
	*Server
	t *testing.T
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSite(t *testing.T) site {
	dir := t.TempDir()
	store := must(sqlite.Open(t.Context(), filepath.Join(dir, "wilco.db")))
	t.Cleanup(func() { store.Close() })
	bus := must(dispatcher.Embed(t.Context(), dir))
	t.Cleanup(bus.Close)
	deps := bot.Deps{Bus: bus, Store: store, Log: slog.New(slog.DiscardHandler)}
	return site{must(New(t.Context(), Config{TokenFile: filepath.Join(dir, "token"), Listen: "127.0.0.1:7420"}, deps)), t}
}

// do serves one request in memory. Headers come as names and values in turn.
func (s site) do(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, s.Origin()+path, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

func (s site) expect(status int, method, path, body string, headers ...string) *httptest.ResponseRecorder {
	s.t.Helper()
	w := s.do(method, path, body, headers...)
	if w.Code != status {
		s.t.Fatalf("%s %s %.80s: got %d %q, want %d", method, path, body, w.Code, w.Body, status)
	}
	return w
}

func (s site) bearer() []string { return []string{"Authorization", "Bearer " + s.token} }

func (s site) codeBody() string {
	_, code, _ := strings.Cut(must(s.SignInLink(s.t.Context())), "code=")
	return `{"code":"` + code + `"}`
}

func (s site) write(thread string, entries ...storage.Entry) {
	job := storage.Job{Session: "web:chat:" + thread, Lane: storage.Work}
	claim := must(s.deps.Store.Acquire(s.t.Context(), job, "test", time.Minute))
	must(s.deps.Store.Commit(s.t.Context(), claim.Lease, storage.Batch{At: claim.Length, Entries: entries}))
	must(0, s.deps.Store.Release(s.t.Context(), claim.Lease, -1, time.Time{}))
}

func entry(post wire.Post) storage.Entry {
	return storage.Entry{Post: true, Data: must(json.Marshal(post))}
}

func TestSignInNeedsBothHalvesAndEnds(t *testing.T) {
	s := newSite(t)
	w := s.expect(200, "POST", "/api/sign-in", s.codeBody())
	cookie := must(http.ParseSetCookie(w.Header().Get("Set-Cookie")))
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode {
		t.Errorf("the cookie is %v", cookie)
	}
	var reply struct{ Key string }
	must(0, json.Unmarshal(w.Body.Bytes(), &reply))
	both := []string{"Cookie", cookie.Name + "=" + cookie.Value, keyHeader, reply.Key}

	s.expect(200, "GET", "/api/threads", "", both...)
	s.expect(401, "GET", "/api/threads", "", both[:2]...)
	s.expect(401, "GET", "/api/threads", "", both[2:]...)
	s.expect(403, "POST", "/api/links", "", both...)
	s.expect(403, "POST", "/api/sign-out", "", append(both, "Sec-Fetch-Site", "same-site")...)
	s.expect(403, "POST", "/api/sign-out", "", append(both, "Origin", "http://127.0.0.1:3000")...)
	s.expect(204, "POST", "/api/sign-out", "", both...)
	s.expect(401, "GET", "/api/threads", "", both...)
}

func TestCodeWorksOnce(t *testing.T) {
	s := newSite(t)
	body := s.codeBody()
	var wins atomic.Int32
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if s.do("POST", "/api/sign-in", body).Code == http.StatusOK {
				wins.Add(1)
			}
		})
	}
	if group.Wait(); wins.Load() != 1 {
		t.Errorf("one code signed in %d times", wins.Load())
	}
	s.expect(401, "POST", "/api/sign-in", `{"code":""}`)
}

func TestEveryRouteIsGuarded(t *testing.T) {
	s := newSite(t)
	for _, route := range []string{
		"GET threads", "GET threads/a/events", "GET threads/a/files/1", "POST threads/a/requests", "POST links", "POST sign-out",
	} {
		method, path, _ := strings.Cut(route, " ")
		s.expect(401, method, "/api/"+path, "{}")
		s.expect(401, method, "/api/"+path, "{}", "Authorization", "Bearer "+s.token[1:])
	}
	if got := s.expect(200, "GET", "/", "").Header().Get("Content-Security-Policy"); !strings.Contains(got, "frame-ancestors 'none'") {
		t.Errorf("the content policy is %q", got)
	}
	r, w := httptest.NewRequest(http.MethodGet, "http://rebound.example/", nil), httptest.NewRecorder()
	if s.ServeHTTP(w, r); w.Code != http.StatusMisdirectedRequest {
		t.Errorf("a strange host name got %d", w.Code)
	}
}

func TestKnownHost(t *testing.T) {
	for host, want := range map[string]bool{
		"127.0.0.1:7420": true, "LocalHost:9000": true, "localhost": true, "[::1]:7420": true, "[::1]": true,
		"": false, "example.com:7420": false, "127.0.0.1.example.com": false, "localhost.example.com:7420": false,
	} {
		if got := knownHost(netip.IPv6Loopback(), host); got != want {
			t.Errorf("knownHost(%q) = %v", host, got)
		}
	}
	if !knownHost(netip.IPv6Unspecified(), "wilco.example.com") {
		t.Error("a server that is open to the network refused its own name")
	}
}

func TestBadRequestsAreRefusedAndListNothing(t *testing.T) {
	s := newSite(t)
	id := `{"id":"` + NewRequestID() + `",`
	for body, status := range map[string]int{
		`nonsense`:                                                           400,
		`{"id":"slack-1","text":"hi"}`:                                       400,
		id + `"text":" "}`:                                                   400,
		id + `"text":"hi","from":"boss"}`:                                    400,
		id + `"press":{"action":"bless","target":"a"}}`:                      400,
		id + `"press":{"action":"choose","target":"a:1"}}`:                   400,
		id + `"press":{"action":"choose","target":"a","options":[-1]}}`:      400,
		id + `"text":"` + strings.Repeat("a", 5<<20) + `"}`:                  413,
		id + `"text":"` + strings.Repeat("<", 200<<10) + `"}` /* encoded */ : 413,
	} {
		s.expect(status, "POST", "/api/threads/a/requests", body, s.bearer()...)
	}
	s.expect(400, "POST", "/api/threads/a%2Fchild/requests", id+`"text":"hi"}`, s.bearer()...)
	s.expect(400, "GET", "/api/threads/a/events?after=-1", "", s.bearer()...)
	if got := s.expect(200, "GET", "/api/threads", "", s.bearer()...).Body.String(); !strings.Contains(got, `"threads":[]`) {
		t.Errorf("the list is %s", got)
	}
}

func TestThreadsArePagedUnderTheirFirstWords(t *testing.T) {
	s := newSite(t)
	for i := range threadPage + 3 {
		for _, text := range []string{"first\n  words", "second"} {
			body := must(json.Marshal(Send{ID: NewRequestID(), Text: text}))
			s.expect(202, "POST", fmt.Sprintf("/api/threads/t%d/requests", i), string(body), s.bearer()...)
		}
	}
	for offset, want := range map[int]int{0: threadPage, threadPage: 3} {
		var list threadList
		must(0, json.Unmarshal(s.expect(200, "GET", fmt.Sprint("/api/threads?offset=", offset), "", s.bearer()...).Body.Bytes(), &list))
		if len(list.Threads) != want || list.More != (offset == 0) || list.Threads[0].Title != "first words" {
			t.Errorf("from %d: %+v", offset, list)
		}
	}
}

func TestStreamResumesAndNeedsNoHint(t *testing.T) {
	s := newSite(t)
	const posts = 2*storage.Page + 10
	var entries []storage.Entry
	for range posts {
		entries = append(entries, storage.Entry{Data: []byte("not for people")}, entry(wire.Post{Answer: &wire.Answer{Markdown: "a"}}))
	}
	s.write("a", entries...)
	server := httptest.NewServer(s)
	defer server.Close()
	r := must(http.NewRequest(http.MethodGet, server.URL+"/api/threads/a/events", nil))
	r.Header.Set("Authorization", "Bearer "+s.token)
	r.Header.Set("Last-Event-ID", "4")
	response := must((&http.Client{Timeout: time.Minute}).Do(r))
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	next := func() (event Event) {
		for {
			if data, ok := strings.CutPrefix(must(lines.ReadString('\n')), "data: "); ok {
				must(0, json.Unmarshal([]byte(data), &event))
				return event
			}
		}
	}
	for seq := int64(6); seq <= 2*posts; seq += 2 {
		if got := next(); got.Seq != seq || got.Post.Answer == nil {
			t.Fatalf("got %+v, want the answer at %d", got, seq)
		}
	}
	if got := next(); !got.Ready {
		t.Fatalf("got %+v, want ready", got)
	}
	s.write("a", storage.Entry{Post: true, Data: []byte("damaged")})
	if got := next(); got.Seq != 2*posts+1 || !got.Post.Notice.Problem {
		t.Errorf("got %+v, want a notice of the damaged entry", got)
	}
}

func TestDownloadIsNeverAPage(t *testing.T) {
	s := newSite(t)
	must(0, s.deps.Bus.PutBlob(t.Context(), "b1", strings.NewReader("<h1>hi</h1>")))
	s.write("a", storage.Entry{Data: []byte("{}")},
		entry(wire.Post{File: &wire.File{Name: "a\r\nb.html", MediaType: "text/html", Blob: "b1"}}),
		entry(wire.Post{File: &wire.File{Name: "gone", Blob: "b2"}}))
	got := s.expect(200, "GET", "/api/threads/a/files/2", "", s.bearer()...).Result()
	if body := must(io.ReadAll(got.Body)); string(body) != "<h1>hi</h1>" || got.Header.Get("Content-Type") != "application/octet-stream" ||
		got.Header.Get("Content-Disposition") != "attachment; filename*=utf-8''a%0D%0Ab.html" {
		t.Errorf("got %q with %v", body, got.Header)
	}
	for _, path := range []string{"a/files/0", "a/files/1", "a/files/3", "a/files/4", "b/files/2"} {
		s.expect(404, "GET", "/api/threads/"+path, "", s.bearer()...)
	}
}

func TestTokenIsPrivateAndLasts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "token")
	first := must(ensureToken(path))
	for range 2 {
		if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
			t.Errorf("the token's mode is %v", mode)
		}
		must(0, os.WriteFile(path, []byte("\ufeff"+first+" \r\n"), 0))
		must(0, os.Chmod(path, 0o644))
		if again := must(ensureToken(path)); again != first {
			t.Errorf("the token changed from %q to %q", first, again)
		}
	}
	must(0, os.WriteFile(path, nil, 0))
	if _, err := ensureToken(path); err == nil || !strings.Contains(err.Error(), "delete it") {
		t.Errorf("an empty file gave %v", err)
	}
}
