package discord

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/internal/lazyre"
	"github.com/wilco/wilco/internal/sleep"
)

const (
	callTimeout   = 15 * time.Second
	uploadTimeout = 5 * time.Minute
	// assumedRetryAfter stands in when Discord limits a call without saying for how long.
	assumedRetryAfter = 5 * time.Second
)

// rest calls Discord's HTTP API. It never waits for a rate limit or retries.
type rest struct {
	session  *discordgo.Session
	endpoint *url.URL
	web      *http.Transport
}

func newRest(token string, endpoint *url.URL) (*rest, error) {
	session, err := discordgo.New("Bot " + token)
	if err != nil {
		return nil, err
	}
	web := http.DefaultTransport.(*http.Transport).Clone()
	web.MaxIdleConnsPerHost = 32 // the default of 2 costs busy threads a handshake a call
	session.Client = &http.Client{Transport: &limiter{next: web, until: map[string]time.Time{}}, CheckRedirect: noRedirects}
	session.MaxRestRetries, session.ShouldRetryOnRateLimit = 0, false
	return &rest{session: session, endpoint: endpoint, web: web}, nil
}

func noRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func (r *rest) get(ctx context.Context, path string, into any) error {
	return r.call(ctx, http.MethodGet, path, nil, into)
}

// call sends body and decodes the answer into into. Either may be nil.
func (r *rest) call(ctx context.Context, method, path string, body, into any) (err error) {
	var data []byte
	if body != nil {
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return r.exchange(ctx, method, path, "application/json", data, into)
}

func (r *rest) exchange(ctx context.Context, method, path, contentType string, body []byte, into any) error {
	// discordgo's buckets sleep regardless of ctx, so each call gets an empty one.
	bucket := discordgo.NewRatelimiter().LockBucket("")
	answer, err := r.session.RequestWithLockedBucket(method, r.endpoint.String()+"/api/v10"+path, contentType, body, bucket, 0, discordgo.WithContext(ctx))
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // the address may hold an interaction's token
	}
	if err != nil || into == nil {
		return classify(err)
	}
	return json.Unmarshal(answer, into)
}

// limiter holds back the calls that Discord has said it would refuse, since
// enough 429s get an address banned.
type limiter struct {
	next http.RoundTripper

	mu    sync.Mutex
	until map[string]time.Time // by route; the global limit is under ""
}

var (
	minorID       = lazyre.New(`/(messages|members)/\d+`)
	byInteraction = lazyre.New(`/v10/(interactions|webhooks)/`)
)

func (l *limiter) RoundTrip(request *http.Request) (*http.Response, error) {
	route := request.Method + minorID.ReplaceAllString(request.URL.Path, "/$1/")
	wait := l.wait(route)
	if !byInteraction.MatchString(route) {
		wait = max(wait, l.wait(""))
	}
	if wait > 0 {
		_ = request.Body.Close()
		return nil, &bot.Throttled{After: wait}
	}
	response, err := l.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusTooManyRequests {
		if response.Header.Get("X-RateLimit-Remaining") == "0" {
			l.pause(route, headerSeconds(response, "X-RateLimit-Reset-After"))
		}
		return response, nil
	}
	defer response.Body.Close()
	var limit struct {
		Seconds float64 `json:"retry_after"`
		Global  bool    `json:"global"`
	}
	// The proxy in front of Discord answers with a page, and bans every route.
	if json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&limit) != nil || limit.Global {
		route = ""
	}
	if wait = seconds(limit.Seconds); wait <= 0 {
		wait = headerSeconds(response, "Retry-After")
	}
	if wait <= 0 {
		wait = assumedRetryAfter
	}
	l.pause(route, wait)
	return nil, &bot.Throttled{After: wait}
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func headerSeconds(response *http.Response, name string) time.Duration {
	n, _ := strconv.ParseFloat(response.Header.Get(name), 64) // absent is no wait
	return seconds(n)
}

func (l *limiter) wait(route string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.until[route])
}

func (l *limiter) pause(route string, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(l.until, func(_ string, until time.Time) bool { return until.Before(now) })
	if until := now.Add(wait); until.After(l.until[route]) {
		l.until[route] = until
	}
}

// patiently waits out rate limits for a short while. It is for a step that a
// retry from the start would only come back to.
func patiently(ctx context.Context, try func() error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, assumedRetryAfter)
	defer cancel()
	_ = persist(ctx, func() error {
		err = try()
		if throttled, ok := errors.AsType[*bot.Throttled](err); ok {
			return throttled
		}
		return nil
	})
	return err
}

// persist repeats try until it works, is refused, or ctx ends.
func persist(ctx context.Context, try func() error) error {
	const longest = 5 * time.Second
	for backoff := 100 * time.Millisecond; ; backoff = min(2*backoff, longest) {
		err := try()
		if err == nil || refused(err) {
			return err
		}
		pause := backoff
		if throttled, ok := errors.AsType[*bot.Throttled](err); ok {
			pause = throttled.After
		}
		if !sleep.For(ctx, pause) {
			return err
		}
	}
}
