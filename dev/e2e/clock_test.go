//go:build integration

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

func TestWorkGoesOnOrSaysWhyNotAfterTheClockWasAhead(t *testing.T) {
	t.Parallel()
	clock, err := pgtest.NewClock()
	must(t, err)
	t.Cleanup(func() { must(t, clock.Close()) })
	var down atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(receiver.Close)
	in, _ := newServer(t, `
schedules:
  tick: {cron: '@every 1s', sql: "INSERT INTO window_run VALUES (presstime.previous_slot(), presstime.slot())"}
deadlines:
  remind: {table: homework, due: deadline, notify: true, then: SELECT FROM expired, max_age: 10m, poll_interval: 200ms}
sinks:
  partner: {type: webhook, url: "`+receiver.URL+`", secret: whsec_`+sinkSecret+`, events: [article.published]}
`, pgtest.PostgresOptions{Env: clock.Env()})
	in.exec(`CREATE TABLE window_run (start timestamptz, slot timestamptz PRIMARY KEY); INSERT INTO homework (title, deadline) VALUES ('Before', now()), ('Meanwhile', now() + interval '1 hour')`)
	poller := in.startReplica("a", "--max-attempts=100", "--retention=1h")
	in.await("2", `SELECT count(DISTINCT kind) FROM presstime.history`)
	dead := in.startReplica("dead", "--max-attempts=100", "--retention=1h")
	in.awaitPollers("a leader, dead standby")

	down.Store(true)
	must(t, clock.Set(2*time.Hour))
	in.approve(1, 0)
	in.exec(`INSERT INTO wm_news (user_id, channel_id, status, publish_time) VALUES (2, 1, 4, now() - interval '1 day'); -- its author is missing
	         INSERT INTO wm_news (id, user_id, channel_id, status, publish_time) VALUES (7, 1, 1, 0, now() - interval '1 day')`)
	in.await("deliver:partner publish", `SELECT string_agg(kind, ' ' ORDER BY kind) FROM presstime.jobs WHERE state = 'retrying'`)
	in.await("true", `SELECT previous_slot > now() - interval '1 minute' FROM presstime.schedule`)
	in.await("true", `SELECT drained_at > now() - interval '1 minute' FROM presstime.kind WHERE kind = 'deadline:remind'`)
	// The jump ends the lease, so either may lead now.
	in.await("leader standby", `SELECT string_agg(role, ' ' ORDER BY role) FROM presstime.pollers`)
	in.poller("once", "--retention=1h")
	must(t, dead.Signal(syscall.SIGKILL))
	must(t, clock.Set(0))

	down.Store(false)
	in.exec(`INSERT INTO ap_author (name, wm_user_id) VALUES ('Night desk', 2);
	         UPDATE wm_news SET status = 4 WHERE id = 7;
	         INSERT INTO homework (title, deadline) VALUES ('After', now())`)
	in.await("deadline:remind 3, deliver:partner 3, publish 3", `
		SELECT string_agg(kind || ' ' || n, ', ' ORDER BY kind)
		FROM (SELECT kind, count(*) AS n FROM presstime.history WHERE kind <> 'schedule:tick' AND outcome = 'done' GROUP BY kind) done`)
	in.awaitPollers("a leader")
	in.wantRuleValue("true", `SELECT min(lateness_seconds) >= 0 FROM presstime.history`)
	in.wantRuleValue("true", `SELECT min(p99_lateness_seconds) >= 0 FROM presstime.dashboard`)
	if _, metrics := probe(poller.listen, "/metrics"); strings.Contains(poller.Output(), "lateness=-") || strings.Contains(metrics, "} -") {
		t.Errorf("the log or a metric is negative:\n%s", metrics)
	}

	// Lateness counts from the present again, and not from the time that the poller remembers.
	in.await("true", `SELECT drained_at <= now() FROM presstime.kind WHERE kind = 'publish'`)
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, publish_time) VALUES (8, 1, 1, 4, now() - interval '1 day')`)
	in.await("true", `SELECT due_at BETWEEN done_at - interval '10 minutes' AND done_at FROM presstime.history WHERE kind = 'publish' AND key = '8'`)

	const gaps = `SELECT count(*) FROM (SELECT start <> lag(slot) OVER (ORDER BY slot) AS gap FROM window_run) windows WHERE gap`
	in.wantRuleValue("0", gaps)
	in.wantRuleValue("schedule:tick failing", `SELECT kind || ' ' || conditions FROM presstime.dashboard WHERE last_error LIKE '%poller reset schedule:tick%'`)
	awaitOutput(t, poller.Process, "poller reset schedule:tick")
	awaitSeries(t, poller.listen, "presstime_clock_faults 1")
	reset := in.value(`SELECT now()`)
	in.wantRuleOutput("reset schedule:tick", 0, "goes on from now")
	in.await("true", `SELECT count(*) > 1 FROM window_run WHERE slot BETWEEN $1 AND now()`, reset)
	awaitSeries(t, poller.listen, "presstime_clock_faults 0")
}
