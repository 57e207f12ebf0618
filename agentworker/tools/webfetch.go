package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/wilco/wilco/internal/netguard"
)

const (
	maxURLBytes  = 8 << 10
	maxRedirects = 10
)

type webFetch struct {
	URL string `json:"url"`
	// Prompt only says why: the model gets the page itself.
	Prompt string `json:"prompt,omitempty"`
	remark

	target *url.URL
}

func (f *webFetch) check() (_ Call, err error) {
	f.target, err = pageURL(new(url.URL), strings.TrimSpace(f.URL))
	return f, err
}

// pageURL reads an address, which may be relative to base.
func pageURL(base *url.URL, address string) (*url.URL, error) {
	u, err := base.Parse(address)
	switch {
	case len(address) > maxURLBytes:
		return nil, fmt.Errorf("url is over %d bytes", maxURLBytes)
	case err != nil || !netguard.IsWeb(u):
		return nil, errors.New("url must be a whole http or https address, such as https://example.com/docs")
	case u.User != nil: // on a card, it could pass for the host
		return nil, errors.New("url cannot hold a user name or password")
	}
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return u, nil
}

func (f *webFetch) Title() string { return "WebFetch " + oneLine(f.URL) }

func (f *webFetch) Preview(*Env) (Preview, error) { return previewInput(f) }

func (f *webFetch) Run(ctx context.Context, env *Env) (Result, error) {
	return fromWeb(ctx, env, func(ctx context.Context) (string, error) {
		response, at, err := f.follow(ctx, env)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		text, err := pageText(ctx, env, response, at)
		if err == nil {
			text = fmt.Sprintf("[The content of %s follows. %s]\n%s", at, untrusted, cmp.Or(text, "(no text; the page may need JavaScript)"))
		}
		if response.StatusCode >= http.StatusMultipleChoices {
			err = errors.Join(fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode)), err)
		}
		return text, err
	})
}

// follow gives the first answer that is no redirect, and its address.
func (f *webFetch) follow(ctx context.Context, env *Env) (*http.Response, *url.URL, error) {
	at := f.target
	for range maxRedirects + 1 {
		response, err := get(ctx, env.Web.pages, at, http.Header{"Accept": {"text/markdown, text/html;q=0.9, */*;q=0.8"}})
		if errors.Is(err, netguard.ErrPrivate) {
			err = netguard.ErrPrivate // without the address that the name has inside
		}
		if err != nil {
			return nil, nil, fmt.Errorf("cannot fetch from %s: %w", at.Host, err)
		}
		location := response.Header.Get("Location")
		if response.StatusCode/100 != 3 || location == "" {
			return response, at, nil
		}
		response.Body.Close()
		if at, err = pageURL(at, location); err != nil {
			return nil, nil, fmt.Errorf("the page redirects to an address that cannot be fetched: %w", err)
		}
		if sameHost(f.target, at) {
			continue
		}
		if err = errors.New("it is another host"); env.MayFetch != nil {
			err = env.MayFetch(at.String())
		}
		if err != nil {
			return nil, nil, fmt.Errorf("the page redirects to %s, which was not fetched (%w); if you need it, call WebFetch with that URL", at, err)
		}
	}
	return nil, nil, fmt.Errorf("the page redirects more than %d times", maxRedirects)
}

// sameHost reports whether an approval of one address covers another: the same
// name and port, or a move up to https.
func sameHost(approved, next *url.URL) bool {
	return netguard.Normalize(approved.Hostname()) == netguard.Normalize(next.Hostname()) &&
		approved.Port() == next.Port() && (approved.Scheme == next.Scheme || next.Scheme == "https")
}

// pageText gives HTML as Markdown, and other text as it is.
func pageText(ctx context.Context, env *Env, response *http.Response, at *url.URL) (string, error) {
	body, err := readBody(response)
	if err != nil || len(body) == 0 {
		return "", err
	}
	contentType := cmp.Or(response.Header.Get("Content-Type"), http.DetectContentType(body))
	mediaType, params, _ := mime.ParseMediaType(contentType) // a malformed one is judged by its content
	if mediaType == "text/html" || mediaType == "application/xhtml+xml" {
		page, err := charset.NewReader(bytes.NewReader(body), contentType)
		if err != nil {
			return "", err
		}
		return markdown(ctx, env, page, at)
	}
	decoded, err := charset.NewReaderLabel(cmp.Or(params["charset"], "utf-8"), bytes.NewReader(body))
	if err == nil {
		body, err = io.ReadAll(decoded)
	}
	if err == nil && (isBinary(body) || mediaType == "application/pdf") {
		err = fmt.Errorf("the answer is binary (%q), not text; download it with Bash", mediaType)
	}
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(string(body), byteOrderMark), nil
}
