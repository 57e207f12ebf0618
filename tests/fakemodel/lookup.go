package fakemodel

import (
	"net/http"
	"slices"
	"strings"
)

// serveLookUp answers the free calls about models and keys, and reports whether the request was one.
func serveLookUp(w http.ResponseWriter, r *http.Request, options Options) bool {
	id, single := strings.CutPrefix(r.URL.Path, "/v1/models/")
	if !single && r.URL.Path != "/v1/models" && r.URL.Path != "/v1/key" {
		return false
	}
	api := Chat
	if r.Header.Get("Anthropic-Version") != "" {
		api = Anthropic
	}
	listed := []object{}
	for _, name := range options.Models {
		listed = append(listed, object{"id": name})
	}
	switch {
	case r.Header.Get("Authorization") != "Bearer "+Key:
		(&refusal{http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: " + r.Header.Get("Authorization")}).write(w, api)
	case single && len(listed) > 0 && !slices.Contains(options.Models, id):
		(&refusal{status: http.StatusNotFound, message: "model: " + id}).write(w, api)
	case single:
		_, _ = w.Write(encode(object{"id": id}))
	default:
		_, _ = w.Write(encode(object{"data": listed}))
	}
	return true
}
