package slackbot

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wilco/wilco/bot/slack"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakeslack"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

// base is the stand-in's scheme and host.
func (r *rig) base() string { return strings.TrimSuffix(r.APIURL(), "/api/") }

// send posts a body with the signature of signed, or with none if that is empty.
func (r *rig) send(contentType, body, signed string, age time.Duration) (status int, answer string) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.url+slack.Path, strings.NewReader(body))
	must(r.t, err)
	request.Header.Set("Content-Type", contentType)
	if timestamp := strconv.FormatInt(time.Now().Add(-age).Unix(), 10); signed != "" {
		request.Header.Set("X-Slack-Request-Timestamp", timestamp)
		request.Header.Set("X-Slack-Signature", fakeslack.Sign(timestamp, []byte(signed)))
	}
	response, err := http.DefaultClient.Do(request)
	must(r.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(r.t, err)
	return response.StatusCode, string(data)
}

func TestOnlySignedRequestsCountBesideSocketMode(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{})
	event := func(text string) string {
		return `{"event":{"type":"message","channel":"D1","user":"` + r.UserID(chat.Alice) + `","ts":"1.00000` + strconv.Itoa(len(text)) + `","thread_ts":"1.000004","text":"` + text + `"}}`
	}
	bad, good, huge := event("bad"), event("good"), strings.Repeat(" ", 4<<20+1)
	const challenge = `{"type":"url_verification","challenge":"abc"}`
	for _, c := range []struct {
		name, contentType, body, signed string
		age                             time.Duration
		want                            int
	}{
		{"unsigned", jsonType, bad, "", 0, 401},
		{"altered", jsonType, bad, good, 0, 401},
		{"old", jsonType, bad, bad, 6 * time.Minute, 401},
		{"from the future", jsonType, bad, bad, -6 * time.Minute, 401},
		{"an unsigned challenge", jsonType, challenge, "", 0, 401},
		{"too large", jsonType, huge, huge, 0, 413},
		{"a probe", formType, "ssl_check=1&token=x", "", 0, 200},
		{"a command dressed as a probe", formType, "ssl_check=1&text=bad&user_id=U01&channel_id=C01&trigger_id=1", "", 0, 200},
		{"unreadable", jsonType, "{", "{", 0, 200},
		{"signed", jsonType, good, good, time.Minute, 200},
		{"replayed", jsonType, good, good, time.Minute, 200},
	} {
		if status, answer := r.send(c.contentType, c.body, c.signed, c.age); status != c.want || strings.Contains(answer, "abc") {
			t.Errorf("%s: %d %s", c.name, status, answer)
		}
	}
	first := r.Next()
	r.Mention(chat.Alice, "by socket")
	if second := r.Next(); first.Text != "good" || second.Text != "by socket" {
		t.Errorf("got %q, then %q", first.Text, second.Text)
	}
	config := r.config()
	config.SigningSecret = ""
	adapter, err := slack.New(t.Context(), config, r.Deps)
	if must(t, err); adapter.Handler() != nil {
		t.Error("there is a handler without a signing secret")
	}
}
