package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

// slack is as much of Socket Mode and the Web API as a turn needs. Like the
// model it checks nothing, and it has no rate limits.
type slack struct {
	*httptest.Server
	serial  atomic.Int64
	threads sync.Map // by timestamp, a chan post

	mu     sync.Mutex
	socket *websocket.Conn // the newest
	opened chan struct{}
}

// post is an answer or a card.
type post struct {
	at     time.Time
	ts     string
	blocks string
}

func startSlack(b *testing.B) *slack {
	s := &slack{opened: make(chan struct{}, 100)}
	mux := http.NewServeMux()
	mux.HandleFunc("/socket", s.serveSocket)
	mux.HandleFunc("/api/{method}", s.serveAPI)
	s.Server = httptest.NewServer(mux)
	b.Cleanup(s.Close)
	return s
}

func (s *slack) env() []string {
	return []string{"SLACK_BOT_TOKEN=xoxb-bench", "SLACK_APP_TOKEN=xapp-bench", "SLACK_API_URL=" + s.URL + "/api/"}
}

func (s *slack) timestamp() string {
	return fmt.Sprintf("%d.%06d", time.Now().Unix(), s.serial.Add(1)%1e6)
}

func (s *slack) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	s.mu.Lock()
	s.socket = conn
	err = conn.WriteMessage(websocket.TextMessage, []byte(`{"type":"hello"}`))
	s.mu.Unlock()
	go func() {
		for range time.Tick(5 * time.Second) {
			if conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(time.Second)) != nil {
				return
			}
		}
	}()
	for s.opened <- struct{}{}; err == nil; {
		_, _, err = conn.ReadMessage()
	}
}

func (s *slack) serveAPI(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	at, fields := time.Now(), ""
	switch r.PathValue("method") {
	case "auth.test":
		fields = `,"team_id":"T01","user_id":"UWILCO","bot_id":"B01","url":"https://example.slack.com/"`
	case "apps.connections.open":
		fields = `,"url":"ws://` + r.Host + `/socket"`
	case "users.info":
		fields = `,"user":{"id":"U01","team_id":"T01","name":"asker"}`
	case "conversations.info":
		fields = `,"channel":{"id":"C01","is_channel":true,"is_member":true}`
	case "chat.postMessage", "chat.startStream":
		ts, blocks := s.timestamp(), r.Form.Get("blocks")
		fields = `,"channel":"C01","ts":"` + ts + `"`
		if thread, ok := s.threads.Load(r.Form.Get("thread_ts")); ok && (strings.Contains(blocks, lastWord) || strings.Contains(blocks, `"Approve"`)) {
			thread.(chan post) <- post{at, ts, blocks}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, `{"ok":true`+fields+`}`)
}

func (s *slack) send(kind, payload string) error {
	frame := fmt.Appendf(nil, `{"type":%q,"envelope_id":"e%d","payload":%s}`, kind, s.serial.Add(1), payload)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.socket.WriteMessage(websocket.TextMessage, frame)
}

// thread is one conversation in the channel.
type thread struct {
	*slack
	ts    string
	posts chan post
}

// mention sends both events that Slack does.
func (t *thread) mention(text string) error {
	ts, parent := t.timestamp(), `"thread_ts":"`+t.ts+`",`
	if t.ts == "" {
		t.ts, t.posts, parent = ts, make(chan post, 4), ""
		t.threads.Store(ts, t.posts)
	}
	for _, kind := range []string{"message", "app_mention"} {
		event := fmt.Sprintf(`{"type":%q,"user":"U01","team":"T01","channel":"C01","channel_type":"channel",%s"ts":%q,"event_ts":%[3]q,"text":"<@UWILCO> %s"}`, kind, parent, ts, text)
		if err := t.send("events_api", fmt.Sprintf(`{"type":"event_callback","team_id":"T01","event_id":"Ev%d","event":%s}`, t.serial.Add(1), event)); err != nil {
			return err
		}
	}
	return nil
}

const patience = 2 * time.Minute

func (t *thread) next() (post, error) {
	limit := time.NewTimer(patience)
	defer limit.Stop()
	select {
	case p := <-t.posts:
		return p, nil
	case <-limit.C:
		return post{}, fmt.Errorf("nothing came in %v", patience)
	}
}
