// Package metrics holds the process's Prometheus metrics.
package metrics

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// The metrics that are counted as things happen.
var (
	TurnSeconds     = histogram("turn_seconds", "Time from the start of a turn to its end, waits included.", "outcome")
	ApprovalSeconds = histogram("approval_seconds", "Time that a card stayed open.", "outcome")
	Tokens          = counter("tokens_total", "Tokens used.", "model", "kind")
	CostUSD         = counter("cost_usd_total", "Cost in US dollars, of the models whose price is known.", "model")
	Calls           = counter("calls_total", "Tool calls, by how they ended.", "outcome")
	ModelErrors     = counter("model_errors_total", "Model requests that failed, retried ones included.", "provider")
	AlertsDelayed   = plainCounter("alerts_delayed_total", "Alerts that had to wait because their channel refused them.")
	AlertsDropped   = plainCounter("alerts_dropped_total", "Alerts and digests that were given up because their channel or thread refused them.")
	problems        = counter("errors_total", "Warnings and errors logged.", "level")
)

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.NewCounterVec(prometheus.CounterOpts{Namespace: "wilco", Name: name, Help: help}, labels)
}

// plainCounter shows as 0 from the start, so that its first rise can be alerted on.
func plainCounter(name, help string) prometheus.Counter {
	return promauto.NewCounter(prometheus.CounterOpts{Namespace: "wilco", Name: name, Help: help})
}

func histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	buckets := []float64{1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600}
	return promauto.NewHistogramVec(prometheus.HistogramOpts{Namespace: "wilco", Name: name, Help: help, Buckets: buckets}, labels)
}

// Gauge adds a metric that is read at each scrape. The first with a name stays.
func Gauge(name, help string, read func() float64) {
	_ = prometheus.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "wilco", Name: name, Help: help}, read))
}

// Handler serves the metrics.
func Handler() http.Handler { return promhttp.Handler() }

// CountProblems counts the warnings and errors that pass through a log handler.
func CountProblems(next slog.Handler) slog.Handler {
	problems.WithLabelValues(slog.LevelWarn.String())
	problems.WithLabelValues(slog.LevelError.String())
	return counting{next}
}

type counting struct{ slog.Handler }

func (c counting) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelWarn {
		problems.WithLabelValues(record.Level.String()).Inc()
	}
	return c.Handler.Handle(ctx, record)
}

func (c counting) WithAttrs(attrs []slog.Attr) slog.Handler {
	return counting{c.Handler.WithAttrs(attrs)}
}

func (c counting) WithGroup(name string) slog.Handler { return counting{c.Handler.WithGroup(name)} }
