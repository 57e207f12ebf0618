package model

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wilco/wilco/internal/lazyre"
)

const maxRetryAfter = time.Hour

// refusal is an error that the server reported.
type refusal struct {
	status     int    // for an error inside a stream, the status that it stands for
	codes      string // its type and codes
	message    string
	retryAfter time.Duration
	midStream  bool
}

func (r *refusal) Error() string { return fmt.Sprintf("HTTP %d %s: %s", r.status, r.codes, r.message) }

// statuses gives the meaning of the error types that arrive without a status.
var statuses = map[string]int{
	"invalid_request_error": 400, "invalid_prompt": 400, "context_length_exceeded": 400, "invalid_image": 400,
	"authentication_error": 401, "billing_error": 402, "insufficient_quota": 402, "permission_error": 403,
	"not_found_error": 404, "request_too_large": 413, "rate_limit_error": 429, "rate_limit_exceeded": 429,
}

// parseRefusal reads an error object, or an error that is only a string.
func parseRefusal(e gjson.Result) *refusal {
	kind, code := e.Get("type").Str, e.Get("code")
	r := &refusal{
		status:  cmp.Or(statuses[code.Str], statuses[kind], http.StatusInternalServerError),
		codes:   strings.TrimSpace(kind + " " + code.Str + " " + e.Get("details.error_code").Str),
		message: strings.TrimSpace(cmp.Or(e.Str, e.Get("message").Str, e.Get("detail").Str) + " " + e.Get("metadata.raw").Str),
	}
	if n := code.Int(); n >= 400 && n < 600 {
		r.status = int(n)
	}
	return r
}

func httpRefusal(response *http.Response, body []byte) *refusal {
	e := gjson.ParseBytes(body)
	if e.IsArray() { // as Gemini sends it
		e = e.Get("0")
	}
	inner := e.Get("error")
	if inner.Exists() {
		e = inner
	}
	r := parseRefusal(e)
	if response.StatusCode != http.StatusOK || !inner.Exists() {
		r.status = response.StatusCode
	}
	r.retryAfter = retryAfter(response.Header)
	return r
}

// streamRefusal gives the error that an event carries, if any.
func streamRefusal(event gjson.Result) *refusal {
	e := event.Get("error")
	switch kind := event.Get("type").Str; {
	case e.IsObject() || e.Str != "":
	case kind == "error":
		e = event
	case kind == "response.failed":
		e = event.Get("response.error")
	default:
		return nil
	}
	r := parseRefusal(e)
	r.midStream = true
	return r
}

func retryAfter(h http.Header) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		seconds = time.Until(at).Seconds()
	} else {
		seconds, _ = strconv.ParseFloat(h.Get("Retry-After"), 64) // zero if absent
	}
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}

// These causes have no status or type of their own on most servers.
var (
	overflowText = lazyre.New(`(?i)context_length_exceeded|exceed_context_size|prompt is too long|maximum context length|` +
		`exceeds? (the )?(\w+ )?context (window|size|limit|length)|input token count.*exceeds|longer than the maximum model length|reduce the length of the messages`)
	staleText  = lazyre.New("(?i)bound to a different|signature|thinking.? block|be .thinking|encrypted.content|'reasoning'|Item with id|reasoning_(content|details)")
	creditText = lazyre.New(`(?i)insufficient_quota|spend_limit|credit balance|usage limits`)
	badKeyText = lazyre.New(`(?i)API key not valid|valid API key`)
	imageText  = lazyre.New(`(?i)image|\bvision|multi-?modal`)
)

func (r *refusal) says(text *lazyre.Regexp) bool { return text.MatchString(r.codes + " " + r.message) }

func (r *refusal) isMissingEndpoint() bool {
	missing := r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed || r.status == http.StatusNotImplemented
	return missing && !r.midStream && !strings.Contains(strings.ToLower(r.codes+r.message), "model")
}

func (r *refusal) isAboutKey() bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusBadRequest && r.says(badKeyText)
}

func (r *refusal) isAboutImages() bool {
	switch r.status {
	case 400, 404, 415, 422, 500: // OpenRouter says 404 and llama.cpp 500
		return !r.midStream && r.says(imageText) && !r.says(overflowText)
	}
	return false
}

func (c *conversation) explainRefusal(r *refusal) *Error {
	p := c.provider
	said := fmt.Sprintf("HTTP %d", r.status)
	if r.message != "" {
		said += fmt.Sprintf(": %.300s", strings.Join(strings.Fields(p.scrub(r.message)), " "))
	}
	fail := func(failure Failure, format string, args ...any) *Error {
		return &Error{Failure: failure, RetryAfter: r.retryAfter, Public: fmt.Sprintf(format, args...), Cause: errors.New(p.scrub(r.Error()))}
	}
	switch status := r.status; {
	case r.isAboutKey():
		// The server's words are left out, as they may quote a part of the key.
		return &Error{Public: fmt.Sprintf("%s did not accept the API key (HTTP %d). Check %s and restart Wilco.", p.name, status, p.keySetting)}
	case status == http.StatusPaymentRequired || r.says(creditText):
		return fail(Permanent, "The %s account is out of credit or at its spending limit (%s). Add credit or raise the limit.", p.name, said)
	case status == http.StatusTooManyRequests:
		return fail(Transient, "%s is limiting the rate of requests (%s). Try again shortly.", p.name, said)
	case status == http.StatusRequestEntityTooLarge || r.says(overflowText):
		return fail(Overflow, "The conversation no longer fits %s (%s). Start a new thread or choose a model with a larger context.", c.prefix.Model, said)
	case status == http.StatusRequestTimeout || status == http.StatusConflict || status >= 500 && status != http.StatusNotImplemented:
		return fail(Transient, "%s is overloaded or failing (%s). Try again shortly.", p.name, said)
	case c.hasNative && status >= 400 && r.says(staleText):
		return fail(StaleThinking, "%s refused the model's earlier thinking (%s). If this repeats, start a new thread.", p.name, said)
	case status == http.StatusForbidden:
		return fail(Permanent, "%s does not let this key use %s (%s). Check the permissions of the key in %s.", p.name, c.prefix.Model.ID, said, p.keySetting)
	case status == http.StatusNotFound:
		return fail(Permanent, "%s could not find the model %s (%s). Check the model's name and %s.", p.name, c.prefix.Model.ID, said, p.urlSetting)
	case status < 400:
		return fail(Permanent, "%s did not answer as a streaming model API does (%s). Check %s.", p.base.Host, said, p.urlSetting)
	}
	return fail(Permanent, "%s refused the request (%s). Check the settings of %s or choose another model.", p.name, said, c.prefix.Model)
}

func (c *conversation) explainTransport(err error) *Error {
	p := c.provider
	var request *url.Error
	unreachable := errors.As(err, &request)
	if unreachable {
		err = request.Err // without the address
	}
	e := &Error{Failure: Transient, Cause: errors.New(p.scrub(err.Error()))}
	switch {
	case errors.Is(err, errStalled):
		e.Public = fmt.Sprintf("%s sent nothing useful for %s. Try again, and check the server at %s if it repeats.", p.name, c.models.stall, p.base.Host)
	case errors.As(err, new(*tls.CertificateVerificationError)), errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		e.Failure = Permanent
		e.Public = fmt.Sprintf("No secure connection could be made to %s (%s). Check %s and the server's certificate.", p.base.Host, e.Cause, p.urlSetting)
	case unreachable:
		e.Public = fmt.Sprintf("%s could not be reached at %s (%s). Check that the server is up and that %s is right.", p.name, p.base.Host, e.Cause, p.urlSetting)
	default:
		e.Public = fmt.Sprintf("The reply from %s broke off (%s). Try again.", p.name, e.Cause)
	}
	return e
}

// scrub takes the provider's credentials out of text that may quote them.
func (p *provider) scrub(text string) string {
	user := p.base.User.Username()
	password, _ := p.base.User.Password()
	secrets := []string{p.key, p.base.User.String(), password, user, p.base.RawQuery}
	if p.base.User != nil {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	}
	for _, values := range p.base.Query() {
		secrets = append(secrets, values...)
	}
	for _, secret := range secrets {
		if len(secret) >= 3 { // anything shorter is a placeholder, and is in most words
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}

// checkNothingDropped catches Ollama answering from only a part of the history,
// which it does silently. Real text has well under eight bytes to a token.
func (c *conversation) checkNothingDropped(u Usage) error {
	const bytesPerToken, believable = 8, 1000
	read, window := u.Prompt(), c.spec.ContextWindow
	dropped := read >= believable && c.textBytes > read*bytesPerToken || window > 0 && c.textBytes > window*4
	if c.provider.name != "ollama" || !dropped {
		return nil
	}
	return &Error{Failure: Overflow, Public: fmt.Sprintf("Ollama read only %d tokens of a longer conversation. "+
		"Restart Ollama with a larger OLLAMA_CONTEXT_LENGTH, or start a new thread.", read)}
}
