package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

// limitedTo has the server refuse the poller any connection beyond a number, which would show as an error.
func (in *installation) limitedTo(connections int) (url string) {
	role := pgtest.UniqueName()
	in.exec(fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD '%[1]s' CONNECTION LIMIT %d IN ROLE pg_read_all_data, pg_write_all_data;
		GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA presstime TO %[1]s`, role, connections))
	_, rest, _ := strings.Cut(in.url, "@")
	return fmt.Sprintf("postgres://%s:%[1]s@%s", role, rest)
}

func TestSchedulesTakeTurnsAndStarveNoOtherWork(t *testing.T) {
	t.Parallel()
	const schedules = 120
	config := "deadlines:\n  close: {table: homework, where: status = 'open', due: deadline, set: status = 'closed'}\nschedules:\n"
	for i := range schedules {
		config += fmt.Sprintf("  s%d: {cron: '@yearly', sql: SELECT pg_advisory_xact_lock_shared(1)}\n", i)
	}
	in := newExamples(t, config)
	in.env = append(in.env, "PRESSTIME_POLLER_MAX_CONNECTIONS=10", "PRESSTIME_MAX_CONNECTIONS=1") // the second is the api's
	gate := in.db.MustBeginTx(t.Context(), nil)
	gate.MustExec(`SELECT pg_advisory_xact_lock(1)`)
	poller := in.startReplica("a", "--database-url", in.limitedTo(10))
	awaitProbe(t, poller.listen, "/readyz", http.StatusOK)
	in.exec(`UPDATE presstime.schedule SET next_slot = previous_slot`)
	awaitSeries(t, poller.listen, `presstime_connections_in_use{pool="schedules"} 1`, fmt.Sprintf(`presstime_connection_waits_total{pool="schedules"} %d`, schedules-1))

	in.approve(3, 0)
	in.awaitPublished()
	in.exec(`SELECT presstime.schedule_takedown(id, now()) FROM wm_news; INSERT INTO homework (title, deadline) VALUES ('Essay', now())`)
	in.await("deadline:close 1, publish 3, takedown 3",
		`SELECT string_agg(kind || ' ' || n, ', ' ORDER BY kind) FROM (SELECT kind, count(*) AS n FROM presstime.history GROUP BY kind) done`)
	in.awaitPollers("a leader")

	must(t, gate.Rollback())
	in.await(fmt.Sprint(schedules), `SELECT count(*) FROM presstime.history WHERE kind LIKE 'schedule:%'`)
	if output := poller.Output(); strings.Contains(output, "level=ERROR") || strings.Contains(output, "level=WARN") {
		t.Error("something failed")
	}
}

func TestTheWaitForAConnectionIsNoPartOfATimeout(t *testing.T) {
	t.Parallel()
	config := "schedules:\n  first: {cron: '@yearly', sql: SELECT pg_sleep(5)}\n  second: {cron: '@yearly', timeout: 1s, sql: SELECT 1}\n"
	in := newExamples(t, config)
	in.startReplica("a", "--max-connections=6", "--max-attempts=1")
	in.awaitPollers("a leader")
	in.exec(`SELECT presstime.trigger('first')`)
	in.await("1", `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`)
	in.exec(`SELECT presstime.trigger('second')`)
	in.await("schedule:first schedule:second", `SELECT string_agg(kind, ' ' ORDER BY done_at) FROM presstime.history`)
	in.wantRuleOutput("once --max-connections=5", 1, "needs at least 6")
	in.wantRuleOutput("run --max-connections=5", 1, "needs at least 6")
}

func TestATriggerThroughTheAPIWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	t.Parallel()
	in := newExamples(t, "schedules:\n  report: {cron: '@yearly'}\n")
	in.poller("once")
	proxy, url := in.databaseProxy()
	api := in.launchAPI("--database-url", url)
	awaitProbe(t, api.listen, "/readyz", http.StatusOK)

	// The first run's reply waits at a gate, and is lost there. A sequence counts the sendings, committed or not.
	in.exec(`CREATE SEQUENCE sent;
		CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('public.sent'), pg_advisory_xact_lock_shared(1); RETURN new; END $$;
		CREATE TRIGGER gate BEFORE INSERT ON presstime.schedule_run FOR EACH ROW EXECUTE FUNCTION gate()`)
	gate := in.db.MustBeginTx(t.Context(), nil)
	gate.MustExec(`SELECT pg_advisory_xact_lock(1)`)
	answered := make(chan int, 1)
	go func() { answered <- api.as("operator", "POST /v1/schedules/report/trigger", "").status }()
	in.await("1", `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
	proxy.Drop()
	must(t, gate.Rollback())
	if status := <-answered; status != http.StatusServiceUnavailable {
		t.Errorf("the answer is %d", status)
	}
	api.as("operator", "POST /v1/schedules/report/trigger", "").want(http.StatusAccepted)
	in.wantRuleValue("2 1", `SELECT last_value || ' ' || (SELECT count(*) FROM presstime.schedule_run) FROM sent`)
}

func TestATriggerThroughTheAPIWhoseCommitGetsNoReplyIsAccepted(t *testing.T) {
	t.Parallel()
	in := newExamples(t, "schedules:\n  report: {cron: '@yearly'}\n")
	in.poller("once")
	proxy, url := in.databaseProxy()
	api := in.launchAPI("--database-url", url)
	awaitProbe(t, api.listen, "/readyz", http.StatusOK)

	// A deferred trigger holds the commit, so that its reply is the next one.
	in.exec(`CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN new; END $$;
		CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON presstime.schedule_run INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate()`)
	gate := in.db.MustBeginTx(t.Context(), nil)
	gate.MustExec(`SELECT pg_advisory_xact_lock(1)`)
	answered := make(chan int, 1)
	go func() { answered <- api.as("operator", "POST /v1/schedules/report/trigger", "").status }()
	in.await("1", `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
	proxy.Silence()
	must(t, gate.Rollback())
	in.await("1", `SELECT count(*) FROM presstime.schedule_run`)
	proxy.Drop()
	if status := <-answered; status != http.StatusAccepted {
		t.Errorf("the answer is %d", status)
	}
	in.wantRuleValue("1 1", `SELECT (SELECT count(*) FROM presstime.schedule_run) || ' ' || count(*) FROM presstime.audit WHERE action = 'trigger'`)
}

func TestSlowRetriesOfSchedulesLeaveAConnectionToOtherSchedules(t *testing.T) {
	t.Parallel()
	config := "schedules:\n  quick: {cron: '@yearly', sql: SELECT 1}\n"
	for i := range 2 {
		config += fmt.Sprintf("  slow%d: {cron: '@yearly', sql: SELECT fail_then_hang()}\n", i)
	}
	in := newExamples(t, config)
	in.exec(failThenHang)
	gate := in.db.MustBeginTx(t.Context(), nil)
	gate.MustExec(`SELECT pg_advisory_xact_lock(1)`)
	poller := in.startReplica("a", "--max-connections=12", "--max-attempts=1") // two for all schedules
	in.awaitPollers("a leader")
	in.exec(`SELECT presstime.trigger('slow0'), presstime.trigger('slow1')`)
	in.await("2", `SELECT count(*) FROM presstime.jobs WHERE state = 'failed'`)
	in.exec(`SELECT presstime.retry(kind) FROM presstime.jobs`)
	in.await("1", hanging)
	awaitSeries(t, poller.listen, `presstime_connection_waits_total{pool="schedules"} 1`)

	in.exec(`SELECT presstime.trigger('quick')`)
	in.await("schedule:quick", `SELECT string_agg(kind, ' ') FROM presstime.history`)
	must(t, gate.Rollback())
	in.await("3", `SELECT count(*) FROM presstime.history`)
}

const (
	// failThenHang fails a first attempt, and holds a retry until the advisory lock 1 is free.
	failThenHang = `CREATE FUNCTION fail_then_hang() RETURNS void LANGUAGE plpgsql SET lock_timeout = 0 AS $$ BEGIN
		ASSERT EXISTS (SELECT FROM presstime.failure WHERE released); PERFORM pg_advisory_xact_lock_shared(1); END $$`
	hanging = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`
)

func TestSlowRetriesOfRulesLeaveAConnectionToOtherRules(t *testing.T) {
	t.Parallel()
	const slowRules = 4
	config := "deadlines:\n  close: {table: homework, where: status = 'open', due: deadline, set: status = 'closed'}\n"
	for i := range slowRules {
		config += fmt.Sprintf("  slow%d: {table: task, where: id = %[1]d, due: due, set: due = NULL, then: SELECT fail_then_hang()}\n", i)
	}
	in := newExamples(t, config)
	in.exec(`CREATE TABLE task (id int PRIMARY KEY, due timestamptz); INSERT INTO task SELECT generate_series(0, 3), now();` + failThenHang)
	gate := in.db.MustBeginTx(t.Context(), nil)
	gate.MustExec(`SELECT pg_advisory_xact_lock(1)`)
	in.startReplica("a", "--max-connections=12", "--max-attempts=1") // two for all rules
	in.await("4", `SELECT count(*) FROM presstime.jobs WHERE state = 'failed'`)
	in.exec(`SELECT presstime.retry(kind) FROM presstime.jobs`)
	in.await("1", hanging)
	in.await("4", `SELECT count(*) FROM presstime.failure WHERE next_attempt_at < now() - interval '2 seconds'`) // every rule has seen its retry

	in.exec(`INSERT INTO homework (title, deadline) VALUES ('Essay', now())`)
	in.await("deadline:close", `SELECT string_agg(kind, ' ') FROM presstime.history`)
	in.wantRuleValue("1", hanging)
	must(t, gate.Rollback())
	in.await("5", `SELECT count(*) FROM presstime.history`)
}
