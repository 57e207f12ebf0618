// Package github turns a workspace's commits into a pull request. Propose
// changes nothing, and says exactly what Publish would do.
package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	api "github.com/google/go-github/v93/github"
)

const (
	publicSite     = "https://github.com"
	requestTimeout = 30 * time.Second
)

// Target is where a channel's pull requests go. The zero value is nowhere.
type Target struct {
	Owner, Name string
	Base        string // empty for the default branch
}

func (t Target) String() string { return t.Owner + "/" + t.Name }

// Options set up a Client.
type Options struct {
	Site   string // as ParseSite gives it
	Token  string
	Logins map[string]string // by a person's id
}

// Client reaches one GitHub. It is safe for concurrent use.
type Client struct {
	options Options
	api     *api.Client
}

// ParseSite gives the scheme and host of a GitHub. Empty means github.com.
func ParseSite(written string) (string, error) {
	if written = strings.TrimSpace(written); written == "" {
		return publicSite, nil
	}
	u, err := url.Parse(written)
	if err == nil && u.Hostname() != "" && u.User == nil && u.RawQuery+u.Fragment == "" && strings.Trim(strings.TrimPrefix(u.Path, "/api/v3"), "/") == "" {
		address, _ := netip.ParseAddr(u.Hostname())
		if u.Scheme == "https" || u.Scheme == "http" && address.IsLoopback() {
			host := strings.ToLower(u.Host)
			if isCloud(strings.TrimPrefix(host, "api.")) {
				host = strings.TrimPrefix(host, "api.")
			}
			return u.Scheme + "://" + host, nil
		}
	}
	return "", errors.New("write the site's address as https://github.example.com, with no login or path")
}

// isCloud is true of the sites whose API has a host of its own.
func isCloud(host string) bool { return host == "github.com" || strings.HasSuffix(host, ".ghe.com") }

func apiURL(site string) string {
	if scheme, host, _ := strings.Cut(site, "://"); isCloud(host) {
		return scheme + "://api." + host + "/"
	}
	return site + "/api/v3/"
}

// New uses no network.
func New(options Options) (*Client, error) {
	// A redirect leads to a repository other than the one that was configured.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client, err := api.NewClient(
		api.WithHTTPClient(&http.Client{Timeout: requestTimeout, CheckRedirect: stay}),
		api.WithURLs(new(apiURL(options.Site)), nil), api.WithAuthToken(options.Token), api.WithUserAgent("wilco"))
	return &Client{options, client}, err
}

// Check fails unless the token can see the repository.
func (c *Client) Check(ctx context.Context, to Target) error {
	_, err := c.defaultBranch(ctx, to)
	return err
}

func (c *Client) defaultBranch(ctx context.Context, to Target) (string, error) {
	repository, _, err := c.api.Repositories.Get(ctx, to.Owner, to.Name)
	if err != nil {
		return "", explain(err, to)
	} else if repository.GetArchived() {
		return "", fmt.Errorf("%s is archived; an admin should unarchive it, or configure another repository", to)
	}
	return repository.GetDefaultBranch(), nil
}

// openFor gives a branch's open pull request, or nil if it never had one.
func (c *Client) openFor(ctx context.Context, to Target, branch string) (*api.PullRequest, error) {
	all, _, err := c.api.PullRequests.List(ctx, to.Owner, to.Name, &api.PullRequestListOptions{
		State: "all", Head: to.Owner + ":" + branch, ListOptions: api.ListOptions{PerPage: 100},
	})
	if err != nil {
		return nil, explain(err, to)
	}
	for _, pull := range all { // the newest is first
		switch head := pull.GetHead(); {
		case head.GetRef() != branch || !strings.EqualFold(head.GetRepo().GetFullName(), to.String()):
		case pull.GetState() == "open":
			return pull, nil
		case err != nil:
		case pull.MergedAt != nil:
			err = fmt.Errorf("this thread's pull request, %s, has been merged; further changes need a new thread", pull.GetHTMLURL())
		default:
			err = fmt.Errorf("this thread's pull request, %s, was closed; someone must reopen it on GitHub, or start a new thread", pull.GetHTMLURL())
		}
	}
	return nil, err
}

// errNoAnswer marks a request that may or may not have taken effect.
var errNoAnswer = errors.New("GitHub gave no clear answer")

// explain adds the remedy to an error of the API.
func explain(err error, to Target) error {
	if limit, ok := errors.AsType[*api.RateLimitError](err); ok {
		return fmt.Errorf("the token's rate limit is used up; try again after %s", limit.Rate.Reset.UTC().Format("15:04:05 MST"))
	}
	if limit, ok := errors.AsType[*api.AbuseRateLimitError](err); ok {
		return slowDown(limit.GetRetryAfter())
	}
	if _, ok := errors.AsType[*api.RedirectionError](err); ok {
		return fmt.Errorf("%s has moved; an admin should check pull_requests.repository and github.url", to)
	}
	refusal, ok := errors.AsType[*api.ErrorResponse](err)
	if !ok || refusal.Response.StatusCode >= http.StatusInternalServerError {
		return fmt.Errorf("%w (%w); try again later", errNoAnswer, err)
	}
	remedy := "change the call, or have an admin check pull_requests: in wilco.yaml"
	switch refusal.Response.StatusCode {
	case http.StatusTooManyRequests:
		return slowDown(0)
	case http.StatusUnauthorized:
		remedy = "the token is wrong or has expired, so an admin should replace it and restart Wilco"
	case http.StatusForbidden:
		remedy = "an admin should let the token write the contents and pull requests of " + to.String() + ", and authorize it for single sign-on if that is required"
	case http.StatusNotFound:
		remedy = "an admin should check that " + to.String() + " exists, and that the token was given access to it"
	}
	said := []string{refusal.Message}
	for _, detail := range refusal.Errors {
		if detail.Message == "" {
			detail.Message = detail.Field + " " + detail.Code
		}
		said = append(said, detail.Message)
	}
	return fmt.Errorf("GitHub answered %d (%.500s); %s", refusal.Response.StatusCode, strings.Join(said, ": "), remedy)
}

func slowDown(wait time.Duration) error {
	if wait <= 0 {
		wait = time.Minute
	}
	return fmt.Errorf("GitHub's secondary rate limit was reached; try again in %v", wait.Round(time.Second))
}
