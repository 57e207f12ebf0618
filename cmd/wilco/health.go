package main

import (
	"context"
	"crypto/subtle"
	"fmt"
	"math"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/capacity"
	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/internal/metrics"
	"github.com/wilco/wilco/storage/redis"
)

const probePatience = 2 * time.Second

func (s *server) addProbes() {
	s.mux.HandleFunc("GET /healthz", s.alive)
	s.mux.HandleFunc("GET /readyz", s.ready)
	s.mux.HandleFunc("GET /metrics", s.metrics)
	metrics.Gauge("queue_depth", "Requests and turns that wait for a worker, in the whole fleet.", s.queueDepth)
}

// alive fails only for what a restart would mend.
func (s *server) alive(w http.ResponseWriter, _ *http.Request) {
	if !s.bus.Alive() {
		http.Error(w, "the connection to NATS has closed for good", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *server) storeReady(ctx context.Context) error {
	if store, ok := s.store.(*redis.Store); ok {
		return store.Ready(ctx)
	}
	_, err := s.store.Exists(ctx, "probe")
	return err
}

func (s *server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), probePatience)
	defer cancel()
	store := make(chan error, 1)
	if s.role == "bot" { // which takes requests without it, and so must keep getting them
		store <- nil
	} else {
		go func() { store <- s.storeReady(ctx) }() // so that a silent NATS does not use up its time
	}
	var problems []string
	// The servers' own errors name their addresses, which a probe need not learn.
	if s.bus.Ready(ctx) != nil {
		problems = append(problems, "NATS is unreachable")
	}
	if <-store != nil {
		problems = append(problems, "the store is unreachable or cannot take writes safely")
	}
	for _, check := range s.checks {
		if err := check(); err != nil {
			problems = append(problems, err.Error())
		}
	}
	if len(problems) > 0 {
		http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

// metrics needs no token only from a caller on this machine that is not a proxy.
func (s *server) metrics(w http.ResponseWriter, r *http.Request) {
	token := config.Getenv("WILCO_METRICS_TOKEN")
	host, _, _ := net.SplitHostPort(r.Host)
	local := s.listener.Addr().(*net.TCPAddr).IP.IsLoopback() && (host == "localhost" || net.ParseIP(host).IsLoopback()) &&
		r.Header.Get("X-Forwarded-For")+r.Header.Get("Forwarded") == ""
	if token == "" && !local || token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
		http.Error(w, "Send the bearer token that WILCO_METRICS_TOKEN is set to.", http.StatusUnauthorized)
		return
	}
	metrics.Handler().ServeHTTP(w, r)
}

// queueDepth is NaN when it is unknown, since 0 would scale the fleet down.
func (s *server) queueDepth() float64 {
	ctx, cancel := context.WithTimeout(context.Background(), probePatience)
	defer cancel()
	backlog, err := s.bus.Backlog(ctx)
	queued, storeErr := capacity.QueueDepth(ctx, s.store)
	if err != nil || storeErr != nil {
		return math.NaN()
	}
	return float64(backlog) + float64(queued)
}
