package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"testing"
)

var consoleCode = regexp.MustCompile(`/console#code=(\w+)`)

// Console is one person's sign-in to the console's API.
type Console struct {
	t         testing.TB
	client    *http.Client
	base, key string
}

// Console signs in with the link in an answer to `/wilco console`.
func (w *Wilco) Console(answer string) *Console {
	w.t.Helper()
	code := consoleCode.FindStringSubmatch(answer)
	if code == nil {
		w.t.Fatalf("no link to the console in %q", answer)
	}
	jar, _ := cookiejar.New(nil) // which never fails
	c := &Console{t: w.t, client: &http.Client{Jar: jar, Timeout: patience}, base: w.BaseURL()}
	var pass struct{ Key string }
	if err := json.Unmarshal([]byte(c.call(http.MethodPost, "/api/sign-in", `{"code":"`+code[1]+`"}`)), &pass); err != nil {
		w.t.Fatal(err)
	}
	c.key = pass.Key
	return c
}

// Get gives the answer from an address below /api/console/, which must be a success.
func (c *Console) Get(path string) string {
	c.t.Helper()
	return c.call(http.MethodGet, "/api/console/"+path, "")
}

func (c *Console) call(method, path, body string) string {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.base+path, strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	request.Header.Set("Wilco-Key", c.key)
	response, err := c.client.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		c.t.Fatalf("%s gave %s, %v: %s", path, response.Status, err, answer)
	}
	return string(answer)
}
