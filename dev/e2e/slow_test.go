package e2e

import (
	"testing"
)

// These two wait out the real time limits of a batch.

func TestTakedownsThatAreSlowTogetherAllHappen(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.approve(200, 0)
	in.poller("once")
	in.exec(`CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.1); RETURN new; END';
		CREATE TRIGGER linger BEFORE UPDATE ON wm_news FOR EACH ROW EXECUTE FUNCTION linger();
		SELECT presstime.schedule_takedown(id, now()) FROM wm_news`)
	in.startReplica("a")
	for _, least := range []int{1, 100, 200} {
		in.await("true", `SELECT count(*) >= $1 FROM ap_article_config WHERE is_down = 1`, least)
	}
	in.wantRuleValue("200", `SELECT count(*) FROM presstime.history WHERE kind = 'takedown'`)
}

func TestARowWhoseThenOutlastsTheLimitDelaysNoLaterRow(t *testing.T) {
	t.Parallel()
	in := newExamples(t, "deadlines:\n  close: {table: task, due: due, set: due = NULL, then: SELECT pg_sleep(40) FROM expired WHERE id = 3}\n")
	in.exec(`CREATE TABLE task (id int PRIMARY KEY, due timestamptz); INSERT INTO task SELECT generate_series(1, 5), now()`)
	in.startReplica("a")
	const sleeping = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`
	in.await("1", sleeping+` AND query_start < now() - interval '20 seconds'`)
	in.await("3 retrying 0", `SELECT concat_ws(' ', key, state, attempts) FROM presstime.jobs`)
	in.await("1 2 4 5", `SELECT string_agg(key, ' ' ORDER BY key) FROM presstime.history`)

	in.await("1", sleeping)
	retry := in.value(`SELECT query_start FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`)
	in.exec(`INSERT INTO task VALUES (6, now())`)
	in.await("1", `SELECT count(*) FROM presstime.history WHERE key = '6'`)
	in.wantRuleValue("1", sleeping+` AND query_start = '`+retry+`'`)
}
