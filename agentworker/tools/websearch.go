package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/lazyre"
	"github.com/wilco/wilco/internal/netguard"
)

const (
	maxQueryRunes   = 400 // Brave's limits
	maxQueryWords   = 50
	maxHits         = 10
	maxSnippetBytes = 500
)

type webSearch struct {
	Query   string   `json:"query"`
	Allowed []string `json:"allowed_domains,omitempty"`
	Blocked []string `json:"blocked_domains,omitempty"`
	remark
}

var domainName = lazyre.New(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

func fitsQuery(query string) bool {
	return utf8.RuneCountInString(query) <= maxQueryRunes && len(strings.Fields(query)) <= maxQueryWords
}

func (s *webSearch) check() (Call, error) {
	if strings.TrimSpace(s.Query) == "" || !fitsQuery(s.Query) {
		return nil, fmt.Errorf("query is required, of at most %d characters and %d words", maxQueryRunes, maxQueryWords)
	}
	for _, domains := range [][]string{s.Allowed, s.Blocked} {
		for i, given := range domains {
			if domains[i] = strings.TrimPrefix(netguard.Normalize(strings.TrimSpace(given)), "*."); !domainName.MatchString(domains[i]) {
				return nil, fmt.Errorf("%q is not a domain; write it like go.dev, with no scheme or path", oneLine(given))
			}
		}
	}
	return s, nil
}

func (s *webSearch) Title() string { return "WebSearch " + oneLine(s.Query) }

func (s *webSearch) Preview(*Env) (Preview, error) { return previewInput(s) }

// hit is a result. SearXNG calls its snippet content, and Brave description.
type hit struct{ Title, URL, Content, Description string }

func (s *webSearch) Run(ctx context.Context, env *Env) (Result, error) {
	return fromWeb(ctx, env, func(ctx context.Context) (string, error) {
		hits, err := env.Web.search(ctx, s.narrowed())
		if err != nil {
			return "", err
		}
		if hits = slices.DeleteFunc(hits, s.excludes); len(hits) == 0 {
			return "No results.", nil
		}
		short := func(text string) string {
			return clip.Head(strings.Join(strings.Fields(env.Redact.String(html.UnescapeString(text))), " "), maxSnippetBytes)
		}
		var list strings.Builder
		fmt.Fprintf(&list, "[A list of search results follows. %s]\n", untrusted)
		for i, h := range hits[:min(len(hits), maxHits)] {
			fmt.Fprintf(&list, "\n%d. %s\n%s\n%s\n", i+1, short(h.Title), h.URL, short(cmp.Or(h.Content, h.Description)))
		}
		return list.String(), nil
	})
}

// narrowed asks for the allowed domains, since filtering one page of general
// results would leave few.
func (s *webSearch) narrowed() string {
	if query := s.Query + " site:" + strings.Join(s.Allowed, " OR site:"); len(s.Allowed) > 0 && fitsQuery(query) {
		return query
	}
	return s.Query
}

func (s *webSearch) excludes(h hit) bool {
	u, err := url.Parse(h.URL)
	if err != nil || !netguard.IsWeb(u) || len(h.URL) > maxURLBytes {
		return true
	}
	within := func(domain string) bool { return strings.HasSuffix("."+netguard.Normalize(u.Hostname()), "."+domain) }
	return slices.ContainsFunc(s.Blocked, within) || len(s.Allowed) > 0 && !slices.ContainsFunc(s.Allowed, within)
}

func (w *Web) search(ctx context.Context, query string) ([]hit, error) {
	if !w.CanSearch() {
		return nil, errors.New("no search server is configured; use WebFetch on a page that you know")
	}
	u, header := *w.searchURL, http.Header{"Accept": {"application/json"}}
	values := u.Query()
	if values.Set("q", query); w.braveKey == "" {
		values.Set("format", "json")
	} else {
		values.Set("count", "20")
		values.Set("text_decorations", "false")
		header.Set("X-Subscription-Token", w.braveKey)
	}
	u.RawQuery = values.Encode()
	response, err := get(ctx, w.searches, &u, header)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the search server: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the search server answered %d; %s", response.StatusCode, w.remedy(response.StatusCode))
	}
	body, err := readBody(response)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Results []hit
		Web     struct{ Results []hit }
		Failed  []json.RawMessage `json:"unresponsive_engines"`
	}
	if json.Unmarshal(body, &answer) != nil {
		return nil, errors.New("the search server did not answer with results in JSON; an admin should check its URL")
	}
	if len(answer.Results) == 0 && len(answer.Failed) > 0 {
		return nil, fmt.Errorf("there are no results, but %s did not answer SearXNG; try again later", plural(len(answer.Failed), "engine"))
	}
	return append(answer.Results, answer.Web.Results...), nil
}

func (w *Web) remedy(status int) string {
	switch {
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return "try again later"
	case status < http.StatusBadRequest:
		return "redirects are not followed, so an admin should configure its final URL"
	case w.braveKey != "":
		return "an admin should check the Brave key and its plan"
	case status == http.StatusForbidden:
		return "an admin should add json to search.formats in SearXNG's settings.yml"
	}
	return "an admin should check its URL"
}
