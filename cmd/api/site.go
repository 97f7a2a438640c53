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
	"github.com/presstime/presstime/cmd/api/internal/limit"
	"github.com/presstime/presstime/cmd/api/internal/rest"
	"github.com/presstime/presstime/pkg/news"
	"github.com/presstime/presstime/pkg/ops"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schema"
)

// site is the routes of the API and the console. Until it is open, they ask for patience.
type site struct {
	*http.ServeMux

	db           *pg.DB
	fourEyes     bool
	log          *slog.Logger
	gate         *limit.Gate
	failures     *access.Failures
	board        *ops.Board // set by open
	api, console atomic.Pointer[http.Handler]
}

func newSite(db *pg.DB, fourEyes bool, watch *ops.Monitor, log *slog.Logger) *site {
	s := &site{ServeMux: http.NewServeMux(), db: db, fourEyes: fourEyes, log: log, gate: limit.NewGate(), failures: access.NewFailures(log)}
	s.console.Store(new(console.Waiting(s.gate, log)))
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "presstime_http_request_duration_seconds", Help: "Requests that this api has served, by part (api or console).",
	}, []string{"part", "method", "code"})
	watch.Register(durations)

	mount := func(part string, handler *atomic.Pointer[http.Handler], patterns ...string) {
		measured := promhttp.InstrumentHandlerDuration(durations.MustCurryWith(prometheus.Labels{"part": part}), guard(handler))
		for _, pattern := range patterns {
			s.Handle(pattern, measured)
		}
	}
	mount("api", &s.api, "/v1/", "/openapi.json")
	mount("console", &s.console, "/")
	return s
}

// open adds the routes that the installation has, once its database has been verified.
func (s *site) open(ctx context.Context, users access.Users) error {
	installation, err := schema.Read(ctx, s.db)
	if err != nil {
		return err
	}
	var hidden []string
	if err := s.db.SelectContext(ctx, &hidden, `
		SELECT cause FROM unnest($1::text[]) name, presstime.hidden_rows(to_regclass(name), '{SELECT}') cause WHERE cause IS NOT NULL`,
		installation.Tables); err != nil && !pg.NeedsOperator(err) {
		return err
	}
	for _, cause := range hidden {
		s.log.Warn("rows that this role cannot see will be reported as not existing", "cause", cause)
	}
	s.board = ops.NewBoard(s.db, installation.Layout)
	s.admit(ctx, users)
	return nil
}

// admit lets in these users, and from now on no others. It does not wait for the database to do that.
func (s *site) admit(ctx context.Context, users access.Users) {
	desk := news.NewDesk(s.db, users.Editors()...).WithFourEyes(s.fourEyes)
	s.api.Store(new(rest.New(desk, s.board, s.gate, users.Tokens, s.failures, s.log)))
	s.console.Store(new(console.New(desk, s.board, s.gate, users, s.failures, s.log)))
	if !users.Tokens.Any() && users.Provider == nil {
		s.log.Warn("nobody can sign in, as --api-tokens-file has no token")
	}
	if s.board.Layout.HasArticles() {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		// This api shows no such link either way, so it can serve without.
		if ended, err := desk.EndOrphanedLinks(ctx); err != nil {
			s.log.Warn("cannot delete the preview links whose makers have lost their access", "error", err)
		} else if ended > 0 {
			s.log.Info("ended the preview links whose makers have lost their access", "links", ended)
		}
	}
}

func guard(handler *atomic.Pointer[http.Handler]) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// No cache may keep an article after its takedown.
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next := handler.Load()
		if next == nil {
			w.Header().Set("Retry-After", "1")
			rest.WriteProblem(w, http.StatusServiceUnavailable, "the api is waiting for its database")
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		(*next).ServeHTTP(w, r.WithContext(ctx))
	})
}
