package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// model serves Anthropic's Messages API with no think time. It checks nothing,
// since the strict stand-in's checks take longer than the steps being timed.
type model struct {
	URL    string
	serial atomic.Int64
	plays  sync.Map // by cue
}

// A play is one turn: its calls, one for each reply, and then the answer.
type play struct {
	cue   string
	calls []call
	hold  chan struct{} // if set, each request waits for it
	held  *sync.WaitGroup

	mu      sync.Mutex
	asked   []time.Time // when each request had been read
	replied []time.Time // when each reply was about to be written
	failure string
}

type call struct{ tool, input string }

func startModel(b *testing.B) *model {
	m := new(model)
	server := httptest.NewServer(m)
	b.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

func (m *model) newPlay(calls ...call) *play {
	p := &play{cue: fmt.Sprintf("cue-%08d", m.serial.Add(1)), calls: calls}
	m.plays.Store(p.cue, p)
	return p
}

// steps gives the time from each reply to the next request.
func (p *play) steps(b *testing.B) (steps []time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure != "" || len(p.asked) != len(p.calls)+1 {
		b.Fatalf("%d of %d steps were taken: %s", len(p.asked)-1, len(p.calls), p.failure)
	}
	for i := range p.calls {
		steps = append(steps, p.asked[i+1].Sub(p.replied[i]))
	}
	return steps
}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	buffer := bodies.Get().(*bytes.Buffer)
	buffer.Reset()
	_, err := buffer.ReadFrom(r.Body)
	asked, body := time.Now(), buffer.Bytes()
	at := max(0, bytes.LastIndex(body, []byte("cue-")))
	found, ok := m.plays.Load(string(body[at:min(at+len("cue-00000000"), len(body))]))
	if err != nil || !ok {
		http.Error(w, "no cue", http.StatusBadRequest)
		return
	}
	p := found.(*play)
	p.mu.Lock()
	step := len(p.asked)
	p.asked = append(p.asked, asked)
	if failed := bytes.Index(body[at:], []byte(`"is_error":true`)); failed >= 0 { // a failed call is quick, and proves nothing
		p.failure = string(body[max(0, at+failed-400):min(len(body), at+failed+400)])
	}
	p.mu.Unlock()
	if bodies.Put(buffer); p.hold != nil {
		p.held.Done()
		<-p.hold
	}
	reply := answerStream
	if step < len(p.calls) {
		reply = callStream(m.serial.Add(1), p.calls[step])
	}
	w.Header().Set("Content-Type", "text/event-stream")
	p.mu.Lock()
	p.replied = append(p.replied, time.Now())
	p.mu.Unlock()
	_, _ = w.Write(reply)
}

// lastWord ends the answer, which has 200 words and comes four at a time.
const lastWord = "finis"

var answerStream = func() []byte {
	deltas := make([]string, 50)
	for i := range deltas {
		deltas[i] = `{"type":"text_delta","text":"the quick brown fox "}`
	}
	deltas[49] = `{"type":"text_delta","text":"and so to ` + lastWord + `"}`
	return stream(`{"type":"text","text":""}`, "end_turn", deltas...)
}()

func callStream(id int64, c call) []byte {
	input, _ := json.Marshal(c.input)
	block := fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%q,"input":{}}`, id, c.tool)
	return stream(block, "tool_use", `{"type":"input_json_delta","partial_json":`+string(input)+`}`)
}

func stream(block, stop string, deltas ...string) []byte {
	var out strings.Builder
	event := func(kind, fields string) { fmt.Fprintf(&out, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fields) }
	event("message_start", `,"message":{"id":"msg_1","type":"message","role":"assistant","model":"`+modelID+`","content":[],"usage":{"input_tokens":1000,"output_tokens":1}}`)
	event("content_block_start", `,"index":0,"content_block":`+block)
	for _, delta := range deltas {
		event("content_block_delta", `,"index":0,"delta":`+delta)
	}
	event("content_block_stop", `,"index":0`)
	event("message_delta", `,"delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":200}`)
	event("message_stop", "")
	return []byte(out.String())
}

const modelID = "claude-sonnet-5-5"
