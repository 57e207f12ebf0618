package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
)

func TestThePublicAddressIsInLinksAndIsTheOnlyOtherName(t *testing.T) {
	s := newSite(t)
	s.config.PublicURL = "https://wilco.example.com"
	for host, want := range map[string]int{
		"Wilco.example.com": http.StatusOK, "wilco.example.com.example.net": http.StatusMisdirectedRequest, "example.com": http.StatusMisdirectedRequest,
	} {
		w := httptest.NewRecorder()
		if s.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://"+host+"/", nil)); w.Code != want {
			t.Errorf("%s: got %d, want %d", host, w.Code, want)
		}
	}

	code, ok := strings.CutPrefix(must(s.Invite(t.Context(), wire.Person{ID: "slack:U01"})), "https://wilco.example.com/console#code=")
	if !ok {
		t.Fatalf("got the link %s", code)
	}
	s.config.Restored = time.Now().Add(time.Minute)
	s.expect(http.StatusUnauthorized, http.MethodPost, "/api/sign-in", `{"code":"`+code+`"}`)
	s.config.Restored = time.Time{}
	if life := s.expect(http.StatusOK, http.MethodPost, "/api/sign-in", `{"code":"`+code+`"}`).Header().Get("Set-Cookie"); !strings.Contains(life, "Max-Age=43200") {
		t.Errorf("got the cookie %s", life)
	}
}
