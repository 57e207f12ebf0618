package agentworker

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/internal/metrics"
)

const (
	maxRetries   = 6 // about half a minute of waiting in all, unless the provider asks for more
	maxRetryWait = 30 * time.Minute
)

// modelFailed retries what can be retried, and otherwise ends the turn with a
// history that the next turn can use.
func (r *run) modelFailed(err error) {
	hasThinking := slices.ContainsFunc(r.state.History, func(m model.Message) bool { return m.Native != nil })
	switch failure := r.noteFailure(err); {
	case r.retryLater(failure):
	case failure.Failure == model.StaleThinking && hasThinking:
		r.record(session.Event{Epoch: &session.Epoch{Prefix: r.state.Prefix}})
	case failure.Failure == model.Overflow:
		r.overflowed(failure)
	default:
		r.fail(sentence(failure))
	}
}

// noteFailure logs and counts a failed request.
func (r *run) noteFailure(err error) *model.Error {
	failure := &model.Error{Public: "The model request failed; the server's log says why."}
	errors.As(err, &failure)
	r.Log.Warn("a model request failed", "session", r.hold.Session, "error", err, "cause", failure.Cause)
	metrics.ModelErrors.WithLabelValues(r.state.Prefix.Model.Provider).Inc()
	return failure
}

// retryLater puts the request off, if trying it again may help.
func (r *run) retryLater(failure *model.Error) bool {
	retries := r.state.Turn.Retries
	if failure.Failure != model.Transient || retries >= maxRetries || failure.RetryAfter > maxRetryWait {
		return false
	}
	until := time.Now().Add(max(failure.RetryAfter, backoff(retries)))
	r.record(session.Event{Deferred: &session.Deferred{Until: until, Why: failure.Public}})
	return true
}

// backoff is nothing at first, since a dropped connection is the usual cause.
func backoff(retries int) time.Duration {
	if retries == 0 {
		return 0
	}
	wait := time.Second << (retries - 1)
	return wait*3/4 + rand.N(wait/2)
}
