package model

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestProbeTellsAWrongModelFromOneThatCannotBeConfirmed(t *testing.T) {
	for _, c := range []struct {
		model  string
		status int
		body   string
		want   error
	}{
		{"gemini/flash", 200, `{"data":[{"id":"models/flash"}]}`, nil},
		{"ollama/qwen", 200, `{"data":[{"id":"qwen:latest"}]}`, nil},
		{"ollama/qwen:8b", 200, `{"data":[{"id":"qwen:latest"}]}`, ErrNoSuchModel},
		{"llamacpp/any", 200, `{"data":[{"id":"weights.gguf"}]}`, nil},
		{"openrouter/a/b:nitro", 200, `{"data":[{"id":"a/b"}]}`, ErrUnconfirmed},
		{"openai/gpt", 403, `{"error":{"message":"Missing scopes: api.model.read"}}`, ErrUnconfirmed},
		{"anthropic/claude", 404, `Cannot GET /v1/models/claude`, ErrUnconfirmed},
		{"anthropic/claude", 404, `{"error":{"type":"not_found_error","message":"model: claude"}}`, ErrNoSuchModel},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				t.Errorf("%s: a %s could cost tokens", c.model, r.Method)
			}
			http.Error(w, c.body, c.status)
		}))
		ref, _ := ParseRef(c.model)
		models, err := New(Config{Providers: map[string]Provider{ref.Provider: {BaseURL: server.URL, Key: "key"}}})
		if err == nil {
			err = models.Probe(t.Context(), ref)
		}
		if server.Close(); !errors.Is(err, c.want) {
			t.Errorf("%s with %s: got %v, want %v", c.model, c.body, err, c.want)
		}
	}
}
