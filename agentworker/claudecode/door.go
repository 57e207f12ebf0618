package claudecode

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/wilco/wilco/agentworker/model"
)

// maxRequest is above the API's own limit, whose refusal starts a compaction.
const maxRequest = 64 << 20

// A request is one that the CLI wants to make of the model.
type request struct {
	header  http.Header
	body    []byte
	refused error       // why it may not be made
	answer  chan []byte // takes the reply's events
}

// A door is what the CLI takes for the provider. It sends nothing on: a request
// waits here until a Send takes it, so none can be made off the books.
type door struct {
	prefix   model.Prefix
	pass     string
	requests chan *request
}

func newDoor(prefix model.Prefix, pass string) *door {
	return &door{prefix: prefix, pass: pass, requests: make(chan *request)}
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost || r.URL.Path != "/v1/messages" {
		http.NotFound(w, r)
		return
	} else if subtle.ConstantTimeCompare([]byte(r.Header.Get("X-Api-Key")), []byte(d.pass)) != 1 {
		http.Error(w, "That is not this process's key.", http.StatusUnauthorized)
		return
	}
	made := &request{header: r.Header, answer: make(chan []byte, 1)}
	if made.body, made.refused = io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest)); made.refused == nil {
		made.refused = d.check(made.body)
	}
	select {
	case d.requests <- made:
	case <-r.Context().Done():
		return
	}
	select {
	case events := <-made.answer:
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = w.Write(events) // a CLI that missed it is replaced
	case <-r.Context().Done():
	}
}

// check refuses whatever would act or cost without Wilco's knowing: another
// model, or a tool that the CLI or the provider would run.
func (d *door) check(body []byte) error {
	if !json.Valid(body) {
		return errors.New("its request is not JSON")
	}
	fields := gjson.ParseBytes(body).Map()
	switch asked := fields["model"].Str; {
	case asked != d.prefix.Model.ID:
		return fmt.Errorf("it asked for the model %.80q, not %s", asked, d.prefix.Model.ID)
	case !fields["stream"].Bool():
		return errors.New("its request does not stream")
	case fields["mcp_servers"].Exists() || fields["container"].Exists():
		return errors.New("it asked the provider to run tools")
	}
	missing := d.prefix.Declared()
	for _, tool := range fields["tools"].Array() {
		name, kind := tool.Get("name").Str, tool.Get("type").Str
		i := slices.IndexFunc(missing, func(t model.Tool) bool { return toolPrefix+t.Name == name })
		if i < 0 || kind != "" && kind != "custom" {
			return fmt.Errorf("it offered the model a tool of its own, %.80q", name)
		}
		missing = slices.Delete(missing, i, i+1)
	}
	if len(missing) > 0 {
		return fmt.Errorf("it did not offer the model the tool %s, whose name or schema may not be valid for the API", missing[0].Name)
	}
	return nil
}

// carries reports whether a request shows the model all the text of the news,
// after its last reply. The CLI shortens, replaces or puts off some things.
func carries(body []byte, news []model.Message) bool {
	var shown strings.Builder
	answered := map[string]bool{}
	for _, m := range slices.Backward(gjson.GetBytes(body, "messages").Array()) {
		if m.Get("role").Str == string(model.Assistant) {
			break
		}
		for _, block := range m.Get("content").Array() { // a string is a list of itself
			shown.WriteString(block.Str + block.Get("text").Str)
			answered[block.Get("tool_use_id").Str] = true
			for _, inner := range block.Get("content").Array() {
				shown.WriteString(inner.Str + inner.Get("text").Str)
			}
		}
	}
	lacks := func(text string) bool { return !strings.Contains(shown.String(), strings.TrimSpace(text)) }
	return !slices.ContainsFunc(news, func(m model.Message) bool {
		return lacks(m.Text) || slices.ContainsFunc(m.Results, func(r model.Result) bool { return !answered[r.CallID] || lacks(r.Text) })
	})
}
