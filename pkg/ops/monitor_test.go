package ops_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/ops"
	"github.com/presstime/presstime/pkg/pgtest"
)

func want(t *testing.T, m *ops.Monitor, path string, status int, parts ...string) {
	t.Helper()
	mux, response := http.NewServeMux(), httptest.NewRecorder()
	m.Mount(mux)
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	if response.Code != status {
		t.Errorf("%s: got %d, want %d", path, response.Code, status)
	}
	for _, part := range parts {
		if !strings.Contains(response.Body.String(), part) {
			t.Errorf("%s lacks %q:\n%s", path, part, response.Body)
		}
	}
}

func TestHealthFailsOnlyWhileStuckAndReadinessWaitsForTheStart(t *testing.T) {
	db, _ := pgtest.New(t)
	m := ops.NewMonitor(db, "dev")
	want(t, m, "/healthz", http.StatusOK)
	want(t, m, "/readyz", http.StatusServiceUnavailable)
	m.Ready()
	want(t, m, "/readyz", http.StatusOK)
	m.FailHealthWhen(func() error { return errors.New("a pass of publish is late") })
	want(t, m, "/healthz", http.StatusServiceUnavailable, "a pass of publish is late")
}

func TestPassesAreCounted(t *testing.T) {
	db, _ := pgtest.New(t)
	m := ops.NewMonitor(db, "dev")
	observe := m.WatchPasses().Observe
	observe("deliver:site", engine.Result{Done: 2, Failed: 1, Lateness: []float64{0.02, 4}}, 2*time.Second, nil)
	observe("deliver:site", engine.Result{Outage: errors.New("down")}, time.Second, nil)
	observe("deliver:site", engine.Result{Done: 1}, time.Second, errors.New("cut short"))
	want(t, m, "/metrics", http.StatusOK,
		`presstime_jobs_done_total{kind="deliver:site"} 3`,
		`presstime_jobs_failed_total{kind="deliver:site"} 1`,
		`presstime_pass_errors_total{kind="deliver:site"} 2`,
		`presstime_lateness_seconds_bucket{kind="deliver:site",le="0.025"} 1`,
		`presstime_lateness_seconds_bucket{kind="deliver:site",le="5"} 2`,
		`presstime_pass_duration_seconds_sum{kind="deliver:site"} 4`)
}

func TestALockedViewDoesNotFailTheScrape(t *testing.T) {
	db, _ := pgtest.New(t)
	m := ops.NewMonitor(db, "dev")
	m.Ready()
	lock := db.MustBeginTx(t.Context(), nil)
	lock.MustExec("LOCK wm_news")
	want(t, m, "/metrics", http.StatusOK, "presstime_database_up 0", "presstime_build_info")
	if err := lock.Rollback(); err != nil {
		t.Fatal(err)
	}
}
