package main

import (
	"log/slog"
	"os"

	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/internal/metrics"
	"github.com/wilco/wilco/internal/redact"
)

func newLog(redactor *redact.Redactor) (*slog.Logger, error) {
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if text := attr.Value.String(); redactor.String(text) != text {
			return slog.String(attr.Key, redactor.String(text))
		}
		return attr
	}}
	asJSON, err := config.JSONLogs()
	if asJSON {
		return slog.New(metrics.CountProblems(slog.NewJSONHandler(os.Stderr, options))), nil
	}
	return slog.New(metrics.CountProblems(slog.NewTextHandler(os.Stderr, options))), err
}
