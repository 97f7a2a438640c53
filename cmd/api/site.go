package main

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/presstime/presstime/cmd/api/internal/access"
	"github.com/presstime/presstime/cmd/api/internal/console"
	"github.com/presstime/presstime/cmd/api/internal/ops"
	"github.com/presstime/presstime/cmd/api/internal/rest"
	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/monitor"
	"github.com/presstime/presstime/pkg/news"
)

// site is every route. Until it is open, only the monitor's answer.
type site struct {
	*http.ServeMux

	open atomic.Bool
}

func newSite(db *database.DB, tokens access.Tokens, watch *monitor.Monitor, log *slog.Logger) *site {
	s := &site{ServeMux: http.NewServeMux()}
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "presstime_http_request_duration_seconds", Help: "Requests that this api has served, by part (api or console).",
	}, []string{"part", "method", "code"})
	watch.Register(durations)
	watch.Mount(s.ServeMux)

	mount := func(part string, handler http.Handler, patterns ...string) {
		measured := promhttp.InstrumentHandlerDuration(durations.MustCurryWith(prometheus.Labels{"part": part}), s.guard(handler))
		for _, pattern := range patterns {
			s.Handle(pattern, measured)
		}
	}
	desk, board := news.NewDesk(db), ops.NewBoard(db)
	mount("api", rest.New(desk, board, tokens, log), "/v1/", "/openapi.json")
	mount("console", console.New(desk, board, tokens, log), "/")
	return s
}

func (s *site) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// No cache may keep an article after its takedown.
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if !s.open.Load() {
			w.Header().Set("Retry-After", "1")
			rest.WriteProblem(w, http.StatusServiceUnavailable, "the api is waiting for its database")
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}
