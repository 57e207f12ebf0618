package terminal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"text/tabwriter"
	"time"

	"github.com/wilco/wilco/bot/web"
)

// Call makes one call below /api/, and fails unless the answer is a success.
func (opts Options) Call(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	c, err := newClient(opts)
	if err != nil {
		return nil, err
	}
	return c.call(ctx, method, path, body)
}

// fetch makes one call, and reads its answer.
func fetch[T any](ctx context.Context, opts Options, method, path string) (answer T, err error) {
	response, err := opts.Call(ctx, method, path, nil)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer); err != nil {
		return answer, fmt.Errorf("the server at %s sent something unreadable (%w); check that it is Wilco", opts.URL, err)
	}
	return answer, nil
}

// SignInLink asks the server for a new link to the web chat.
func SignInLink(ctx context.Context, opts Options) (string, error) {
	link, err := fetch[web.Link](ctx, opts, http.MethodPost, "links")
	return plain(link.URL), err
}

// CreateToken makes an API token.
func CreateToken(ctx context.Context, opts Options, name string) (web.Token, error) {
	return fetch[web.Token](ctx, opts, http.MethodPost, "tokens/"+url.PathEscape(name))
}

// RevokeToken ends one.
func RevokeToken(ctx context.Context, opts Options, name string) error {
	_, err := fetch[web.Token](ctx, opts, http.MethodDelete, "tokens/"+url.PathEscape(name))
	return err
}

// ListTokens prints a table of them.
func ListTokens(ctx context.Context, opts Options) error {
	tokens, err := fetch[[]web.Token](ctx, opts, http.MethodGet, "tokens")
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(opts.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tMADE\tRIGHTS OF")
	for _, t := range tokens {
		fmt.Fprintf(table, "%s\t%s\t%s\n", plain(t.Name), t.Made.UTC().Format(time.RFC3339), plain(cmp.Or(t.Person, "a user")))
	}
	return table.Flush()
}
