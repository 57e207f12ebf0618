package library

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
)

// Handler serves a Remote at /api/plugins. Whoever mounts it admits only the operator.
func (l Library) Handler() http.Handler {
	mux := http.NewServeMux()
	serve := func(pattern string, do func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := do(w, r); errors.As(err, new(refusal)) {
				http.Error(w, err.Error(), http.StatusConflict)
			} else if err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
			}
		})
	}
	serve("GET /api/plugins/{$}", func(w http.ResponseWriter, r *http.Request) error {
		plugins, err := l.Plugins(r.Context())
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		return json.NewEncoder(w).Encode(plugins)
	})
	serve("GET /api/plugins/{name}", func(w http.ResponseWriter, r *http.Request) error {
		bundle, err := l.Files(r.Context(), r.PathValue("name"))
		if err == nil {
			w.Header().Set("Content-Type", "application/x-tar")
			_, err = w.Write(bundle)
		}
		return err
	})
	serve("POST /api/plugins/{$}", func(w http.ResponseWriter, r *http.Request) error {
		p, err := readPackage(http.MaxBytesReader(w, r.Body, maxBundleBytes+1<<20))
		if err != nil {
			return refusal{err}
		}
		return l.Install(r.Context(), p)
	})
	serve("DELETE /api/plugins/{name}", func(_ http.ResponseWriter, r *http.Request) error {
		return l.Remove(r.Context(), r.PathValue("name"))
	})
	return mux
}

// readPackage reads a Plugin's JSON, and straight after it the bundle.
func readPackage(body io.Reader) (p Package, err error) {
	decoder := json.NewDecoder(body)
	if err := decoder.Decode(&p.Plugin); err != nil {
		return p, err
	} else if p.Bundle.Size < 0 || p.Bundle.Size > maxBundleBytes {
		return p, errTooLarge
	}
	p.Files = make(Bundle, p.Bundle.Size)
	if _, err = io.ReadFull(io.MultiReader(decoder.Buffered(), body), p.Files); err == nil && p.Files.Ref() != p.Bundle {
		err = errors.New("the files were damaged on the way; try again")
	}
	return p, err
}

// Remote is the Registry of a running server, whose built-in store or NATS no
// other process can open. It makes one call below /api/, which fails unless the
// answer is a success.
type Remote func(ctx context.Context, method, path string, body []byte) (*http.Response, error)

// Plugins implements Registry.
func (call Remote) Plugins(ctx context.Context) (plugins []Plugin, _ error) {
	response, err := call(ctx, http.MethodGet, "plugins/", nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&plugins)
	return plugins, err
}

// Files implements Registry.
func (call Remote) Files(ctx context.Context, name string) (Bundle, error) {
	response, err := call(ctx, http.MethodGet, "plugins/"+url.PathEscape(name), nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(io.LimitReader(response.Body, maxBundleBytes))
}

// Install implements Registry.
func (call Remote) Install(ctx context.Context, p Package) error {
	body, err := json.Marshal(p.Plugin)
	if err != nil {
		return err
	}
	return call.send(ctx, http.MethodPost, "plugins/", append(body, p.Files...))
}

// Remove implements Registry.
func (call Remote) Remove(ctx context.Context, name string) error {
	return call.send(ctx, http.MethodDelete, "plugins/"+url.PathEscape(name), nil)
}

func (call Remote) send(ctx context.Context, method, path string, body []byte) error {
	response, err := call(ctx, method, path, body)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
