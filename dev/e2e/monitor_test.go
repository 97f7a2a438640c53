package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

// probe returns the status and body of a GET, and 0 if nothing answers.
func probe(address, path string) (int, string) {
	response, err := (&http.Client{Timeout: 20 * time.Second}).Get("http://" + address + path)
	if err != nil {
		return 0, ""
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, ""
	}
	return response.StatusCode, string(body)
}

func awaitProbe(t *testing.T, address, path string, want int) {
	t.Helper()
	pgtest.Eventually(t, http.StatusText(want)+" from "+path, func() bool {
		status, _ := probe(address, path)
		return status == want
	})
}

// awaitSeries waits until one scrape has all of these lines.
func awaitSeries(t *testing.T, address string, lines ...string) {
	t.Helper()
	pgtest.Eventually(t, strings.Join(lines, "; "), func() bool {
		status, body := probe(address, "/metrics")
		for _, line := range lines {
			if !strings.Contains(body, "\n"+line+"\n") {
				return false
			}
		}
		return status == http.StatusOK
	})
}

func TestMetricsTellOfWorkBacklogAndRole(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	cluster := in.startEtcd()
	leader := in.startReplica("a", "--max-attempts=1")
	in.awaitPollers("a leader")
	standby := in.startReplica("b")
	awaitProbe(t, standby.listen, "/readyz", http.StatusOK)

	in.approve(5, 0)
	in.approve(1, time.Hour)
	in.exec(`INSERT INTO wm_news (user_id, channel_id, status) VALUES (404, 1, 4)`)
	backlog := []string{`presstime_backlog_jobs{kind="publish",state="scheduled"} 1`, `presstime_backlog_jobs{kind="publish",state="failed"} 1`}
	awaitSeries(t, leader.listen, append(backlog, `presstime_role{role="leader"} 1`,
		`presstime_jobs_done_total{kind="publish"} 5`, `presstime_jobs_failed_total{kind="publish"} 1`,
		`presstime_lateness_seconds_count{kind="publish"} 5`, `presstime_oldest_overdue_seconds{kind="publish"} 0`)...)
	awaitSeries(t, standby.listen, append(backlog, `presstime_role{role="standby"} 1`, `presstime_role{role="leader"} 0`,
		`presstime_pollers{role="leader"} 1`, `presstime_pass_duration_seconds_count{kind="publish"} 0`)...)

	must(t, cluster.Close())
	awaitSeries(t, standby.listen, `presstime_pollers{role="acting"} 1`)
	for _, path := range []string{"/healthz", "/readyz"} {
		awaitProbe(t, leader.listen, path, http.StatusOK)
		awaitProbe(t, standby.listen, path, http.StatusOK)
	}
}

func TestAnOutageOfTheDatabaseFailsReadinessAlone(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	proxy, url := in.databaseProxy()
	proxy.Cut()
	api := freeAddr(t)
	start(t, "api", nil, "--database-url", url, "--listen", api, "--api-tokens", operatorTokens)
	addresses := []string{in.startReplica("a", "--database-url", url).listen, api}
	expect := func(ready int, series string) {
		t.Helper()
		for _, address := range addresses {
			awaitProbe(t, address, "/readyz", ready)
			awaitSeries(t, address, series)
			if status, body := probe(address, "/healthz"); status != http.StatusOK {
				t.Errorf("/healthz: %d %s", status, body)
			}
		}
	}
	expect(http.StatusServiceUnavailable, "presstime_database_up 0")
	proxy.Restore()
	expect(http.StatusOK, "presstime_database_up 1")
	proxy.Silence()
	expect(http.StatusServiceUnavailable, "presstime_database_up 0")
	proxy.Restore()
	expect(http.StatusOK, `presstime_paused{kind="publish"} 0`)
}

func TestAnAddressInUseStopsThePollerAtOnce(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	first := in.startReplica("a")
	awaitProbe(t, first.listen, "/healthz", http.StatusOK)
	wantText(t, in.refused("run", "--listen", first.listen), "--listen", first.listen)
}
