package claudecode

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/wilco/wilco/agentworker/model"
)

var prefix = model.Prefix{Model: model.Ref{Provider: "anthropic", ID: "m"}, Tools: []model.Tool{{Name: "Read"}, {Name: "Rare", Deferred: true}}}

func quoted(text string) string { return strings.ReplaceAll(text, "'", `"`) }

func TestOnlyARequestForTheAgentsModelAndToolsPasses(t *testing.T) {
	const head, read = `{'model':'m','stream':true,`, `{'name':'mcp__wilco__Read'}`
	for body, want := range map[string]string{
		head + `'tools':[` + read + `]}`: "",
		head:                             "not JSON",
		`{'model':'dear','stream':true}`: `the model "dear"`,
		`{'model':'m'}`:                  "does not stream",
		head + `'tools':[]}`:             "did not offer the model the tool Read",
		head + `'tools':[` + read + `,{'name':'Bash'}]}`:                      `of its own, "Bash"`,
		head + `'tools':[{'name':'mcp__wilco__Read','type':'web_search_1'}]}`: "of its own",
		head + `'tools':[` + read + `],'mcp_servers':[]}`:                     "provider to run tools",
	} {
		if err := newDoor(prefix, "").check([]byte(quoted(body))); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", body, err, want)
		}
	}
}

func TestTheDoorServesOneEndpointToOneProcess(t *testing.T) {
	for _, c := range []struct {
		method, path, key string
		want              int
	}{
		{http.MethodPost, "/v1/messages", "other", http.StatusUnauthorized},
		{http.MethodPost, "/v1/messages/batches", "pass", http.StatusNotFound},
		{http.MethodPost, "/v1/files", "pass", http.StatusNotFound},
		{http.MethodGet, "/v1/messages", "pass", http.StatusNotFound},
	} {
		ended, cancel := context.WithCancel(t.Context())
		cancel() // or one that got in would wait for a Send
		r, w := httptest.NewRequestWithContext(ended, c.method, c.path, nil), httptest.NewRecorder()
		r.Header.Set("X-Api-Key", c.key)
		if newDoor(prefix, "pass").ServeHTTP(w, r); w.Code != c.want {
			t.Errorf("%v gave %d", c, w.Code)
		}
	}
}

func TestARequestMustCarryTheNews(t *testing.T) {
	news := []model.Message{{Results: []model.Result{{CallID: "b", Text: "ok\n"}}}, {Text: "turn left"}}
	result := func(id, content string) string {
		return `{'role':'user','content':[{'type':'tool_result','tool_use_id':'` + id + `','content':` + content + `}]}`
	}
	const steer = `,{'role':'system','content':'The user says: turn left'}`
	for messages, want := range map[string]bool{
		result("b", `'ok'`) + steer:                           true,
		result("b", `[{'type':'text','text':'ok'}]`) + steer:  true,
		result("b", `'ok'`):                                   false,
		result("a", `'ok'`) + steer:                           false,
		result("b", `'No such tool'`) + steer:                 false,
		result("b", `'ok'`) + `,{'role':'assistant'}` + steer: false,
	} {
		if got := carries([]byte(quoted(`{'messages':[`+messages+`]}`)), news); got != want {
			t.Errorf("%s gave %v", messages, got)
		}
	}
}

func TestAReplyHasTheSameMarkAfterStorage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		input, _ := json.MarshalIndent(map[string]string{"command": rapid.String().Draw(t, "command")}, "", " ")
		sent := model.Message{Role: model.Assistant, Text: rapid.String().Draw(t, "text"), Calls: []model.Call{{ID: "a", Name: "Bash", Input: input}}}
		var read model.Message
		if stored, err := json.Marshal(sent); err != nil || json.Unmarshal(stored, &read) != nil {
			t.Fatal("it cannot be stored")
		}
		if markAfter(mark{}, sent) != markAfter(mark{}, read) || markAfter(mark{}, sent) == markAfter(mark{1}, sent) {
			t.Error("a mark depends on storage, or not on what came before")
		}
	})
}

func FuzzOnlyACallThatTheGateSawIsPermittedOrAnswered(f *testing.F) {
	for _, id := range []string{"seen", "unseen"} {
		f.Add(quoted(`{'subtype':'can_use_tool','tool_use_id':'` + id + `','input':{}}`))
		f.Add(quoted(`{'subtype':'mcp_message','server_name':'wilco','message':{'id':1,'method':'tools/call','params':{'_meta':{'claudecode/toolUseId':'` + id + `'}}}}`))
	}
	f.Add(quoted(`{'subtype':'hook_callback'}`))
	f.Fuzz(func(t *testing.T, line string) {
		if !json.Valid([]byte(line)) {
			return
		}
		asked := gjson.Parse(line)
		response, err := respond(asked, prefix, []model.Result{{CallID: "seen", Text: "it ran"}})
		if err != nil {
			return
		}
		data, err := json.Marshal(response)
		if err != nil {
			t.Fatal(err)
		}
		answer := gjson.ParseBytes(data)
		if answer.Get("behavior").Exists() && asked.Get("tool_use_id").Str != "seen" ||
			answer.Get("mcp_response.result.content").Exists() && asked.Get("message.params._meta.claudecode/toolUseId").Str != "seen" {
			t.Errorf("%s was answered with %s", line, data)
		}
	})
}
