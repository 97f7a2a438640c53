package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
)

func TestAPIDoesNotStartWithoutGoodTokens(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	for tokens, cause := range map[string]string{"": "PRESSTIME_API_TOKENS", "desk:hush:editor": "unknown role", "x:operator:hush": "under 16 characters"} {
		output, code := finish(t, start(t, "api", in.env, "--listen", freeAddr(t), "--api-tokens", tokens))
		if code == 0 || !strings.Contains(output, cause) || strings.Contains(output, "hush") {
			t.Errorf("%q: exit code %d: %s", tokens, code, output)
		}
	}
}

func TestAPIOutlastsOutagesOfTheDatabase(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	proxy, url := in.databaseProxy()
	proxy.Cut()
	api := in.launchAPI("--database-url", url)
	awaitProbe(t, api.listen, "/healthz", http.StatusOK)
	for range 2 { // at its start, and later
		api.send("GET /v1/articles", "").lacks("127.0.0.1").wantProblem(http.StatusServiceUnavailable, "database")
		proxy.Restore()
		awaitProbe(t, api.listen, "/readyz", http.StatusOK)
		api.send("GET /v1/articles", "").want(http.StatusOK)
		api.send("GET /metrics", "").want(http.StatusOK, `presstime_http_request_duration_seconds_count{code="200",method="get",part="api"}`)
		proxy.Cut()
	}
}

func TestAPIFinishesARequestBeforeItStops(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.exec(`INSERT INTO wm_news (id) VALUES (1)`)
	api := in.startAPI()
	lock, err := in.db.Begin()
	must(t, err)
	_, err = lock.Exec(`SELECT FROM wm_news FOR UPDATE`)
	must(t, err)

	answered := make(chan int, 1)
	go func() {
		defer close(answered)
		answered <- api.as("editor", "POST /v1/news/1/submit", "").status
	}()
	in.await("1", `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
	must(t, api.Signal(syscall.SIGTERM))
	awaitProbe(t, api.listen, "/healthz", 0)
	must(t, lock.Rollback())
	if status := <-answered; status != http.StatusOK {
		t.Errorf("the request under way got %d", status)
	}
	if output, code := finish(t, api.Process); code != 0 || strings.Contains(output, "secret:") {
		t.Errorf("exit code %d: %s", code, output)
	}
}
