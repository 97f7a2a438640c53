package publish

import (
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/ops"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

func TestARowWithNoAuthorOrChannelBacksOffAndIsParked(t *testing.T) {
	f := newFixture(t)
	f.cfg.Retry.Backoff = time.Minute
	f.approve(1, 3)
	f.exec(`INSERT INTO presstime.kind (kind, events, digest) VALUES ('deliver:alerts', '{job.failed}', '');
	        UPDATE wm_news SET user_id = 8 WHERE id = 1; UPDATE wm_news SET channel_id = NULL WHERE id = 2`)
	f.sweep(1, 2)
	f.sweep(0, 0)
	f.want("1 retrying 1 no author: no row of ap_author has wm_user_id 8; 2 retrying 1 no channel: no row of ap_channel has id NULL", troubles)

	f.endBackoff()
	f.sweep(0, 2)
	f.want("00:02:00", `SELECT DISTINCT next_attempt_at - failed_at FROM presstime.failure`)
	f.want("", events)

	f.endBackoff()
	f.sweep(0, 2)
	f.endBackoff()
	f.sweep(0, 0)
	f.want("0 0 2 0 t", `SELECT concat_ws(' ', due, retrying, failed, oldest_overdue_seconds, last_error LIKE 'no %') FROM presstime.dashboard WHERE kind = 'publish'`)
	f.want("job.failed 1, job.failed 2", `SELECT string_agg(type || ' ' || (data ->> 'key'), ', ' ORDER BY id) FROM presstime.event`)

	// An edit releases one, and retry the other.
	f.exec(`UPDATE wm_news SET channel_id = 3 WHERE id = 2; INSERT INTO ap_author (wm_user_id) VALUES (8)`)
	f.sweep(1, 0)
	if released, err := ops.Retry(t.Context(), f.db, engine.Publish); released != 1 || err != nil {
		t.Fatalf("retry released %d (%v), want 1", released, err)
	}
	f.sweep(1, 0)
	f.want("0", `SELECT count(*) FROM presstime.failure`)
}

func TestARetryIsLateFromItsFirstAttemptAndAnEditedRowIsNot(t *testing.T) {
	f := newFixture(t)
	f.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, publish_time)
	        SELECT i, 8, 3, 4, now() - interval '2 hours' FROM generate_series(1, 2) i;
	        UPDATE presstime.kind SET drained_at = now() - interval '3 hours'`)
	f.sweep(0, 2)
	f.exec(`UPDATE presstime.kind SET drained_at = now();
	        INSERT INTO ap_author (wm_user_id) VALUES (8); UPDATE wm_news SET title = 'Edited' WHERE id = 2`)
	f.endBackoff()
	f.sweep(2, 0)
	f.want("2 0", `SELECT string_agg(round(lateness_seconds / 3600)::text, ' ' ORDER BY key) FROM presstime.history WHERE outcome = 'done'`)
}

func TestARejectedRowLeavesTheViews(t *testing.T) {
	f := newFixture(t)
	f.exec(`INSERT INTO wm_news (status) VALUES (4)`)
	f.sweep(0, 1)
	f.exec(`UPDATE wm_news SET status = 2`)
	f.want("", troubles)
	f.want("0 0 t", `SELECT concat_ws(' ', retrying, failed, last_error IS NULL) FROM presstime.dashboard WHERE kind = 'publish'`)
	f.want("0", `SELECT presstime.retry('publish')`)
}

func TestARowThatRaisesSpoilsNoOther(t *testing.T) {
	const raise = `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		IF new.title IN ('News 4', 'News 17') THEN RAISE 'not %', new.title USING ERRCODE = '45000'; END IF; RETURN new; END $$;`
	for name, trigger := range map[string]string{
		"at once":       `CREATE TRIGGER refuse BEFORE INSERT ON ap_article FOR EACH ROW EXECUTE FUNCTION refuse()`,
		"at the commit": `CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON ap_article INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.approve(1, 45)
			f.exec(raise + trigger)
			f.sweep(43, 2)
			f.want("17 retrying 1 not News 17 (SQLSTATE 45000); 4 retrying 1 not News 4 (SQLSTATE 45000)", troubles)
			f.want("43", `SELECT count(*) FROM ap_article_content`)
		})
	}
}

func TestABadRowBehindAWholeBatchOfLockedOnesIsFound(t *testing.T) {
	f := newFixture(t)
	f.approve(1, 14)
	f.exec(`ALTER TABLE ap_article ADD CHECK (title <> 'News 13')`)
	tx := f.hold(`SELECT FROM wm_news WHERE id <= 11 FOR UPDATE`)
	f.sweep(2, 1)
	f.commit(tx)
}

func TestNewsThatCannotBeMarkedGetsNoArticle(t *testing.T) {
	f := newFixture(t)
	f.approve(1, 3)
	f.exec(`CREATE FUNCTION ignore() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
	        CREATE TRIGGER ignore BEFORE UPDATE ON wm_news FOR EACH ROW WHEN (old.id = 2) EXECUTE FUNCTION ignore()`)
	f.sweep(2, 1)
	f.want("2 retrying 1 a trigger or policy on wm_news kept its status from changing (SQLSTATE 27000)", troubles)
	f.want("2", `SELECT count(*) FROM ap_article`)
}

func TestTwoRowsForOneArticleBothGoOut(t *testing.T) {
	f := newFixture(t)
	f.approve(1, 2)
	f.exec(`UPDATE wm_news SET article_id = 5`)
	f.sweep(2, 0)
	f.want("News 2", `SELECT string_agg(title, ' ') FROM ap_article`)
}

func TestAHeldArticleIsDeferredAtNoCost(t *testing.T) {
	f := newFixture(t)
	f.cfg.Retry.MaxAttempts = 1
	f.approve(1, 5)
	f.sweep(5, 0)
	f.exec(`UPDATE wm_news SET status = 4`)
	tx := f.hold(`UPDATE ap_article SET views = views + 1 WHERE title = 'News 3'`)
	f.sweep(4, 0)
	f.want("3 retrying 0", `SELECT concat_ws(' ', key, state, attempts) FROM presstime.jobs`)
	f.commit(tx)
	f.endBackoff()
	f.sweep(1, 0)
}

func TestARevokedGrantParksNothing(t *testing.T) {
	f := newFixture(t)
	f.cfg.Retry.MaxAttempts = 1
	f.approve(1, 3)
	role := pgtest.UniqueName()
	f.exec(`CREATE ROLE ` + role + ` IN ROLE pg_read_all_data;
	        GRANT EXECUTE ON FUNCTION presstime.new_ids TO ` + role + `;
	        GRANT ALL ON ALL TABLES IN SCHEMA public, presstime TO ` + role + `;
	        REVOKE INSERT ON ap_article_content FROM ` + role)
	owner := f.db
	f.db = pgtest.Open(t, pgtest.Server(t).URL(pgtest.Get[string](t, owner, `SELECT current_database()`))+"&role="+role)
	if _, err := f.try(); pg.Code(err) != "42501" {
		t.Fatalf("got %v, want a refusal", err)
	}
	f.want("", troubles)
	pgtest.Exec(t, owner, `GRANT INSERT ON ap_article_content TO `+role)
	f.sweep(3, 0)
}

func TestFaultsOfAWholeTableAreBlamedOnNoRow(t *testing.T) {
	f := newFixture(t)
	f.approve(1, 5)
	tx := f.hold(`LOCK ap_article IN SHARE MODE`)
	if _, err := f.try(); err == nil || !strings.Contains(err.Error(), "a whole table is locked") {
		t.Errorf("got %v, want the lock named", err)
	}
	f.commit(tx)

	f.exec(`SELECT setval('ap_article_id_seq', 9223372036854775807)`)
	if _, err := f.try(); pg.Code(err) != "2200H" {
		t.Errorf("got %v, want an exhausted sequence", err)
	}
	f.want("", troubles)
}

// stallNews4 stands for a row that runs into the statement's time limit.
const stallNews4 = `
	CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE query_canceled; END';
	CREATE TRIGGER stall BEFORE INSERT ON ap_article FOR EACH ROW WHEN (new.title = 'News 4') EXECUTE FUNCTION stall()`

func TestBatchesShrinkUntilASlowRowStandsAlone(t *testing.T) {
	f := newFixture(t)
	f.approve(1, 30)
	f.exec(stallNews4)
	f.cfg.Workers = 1
	f.sweep(29, 0)
	f.want("4 retrying 0", `SELECT concat_ws(' ', key, state, attempts) FROM presstime.jobs`)
}

func TestASlowRowIsFoundWhileScheduledArticlesGoOut(t *testing.T) {
	f := newFixture(t)
	f.approve(4, 6)
	f.exec(stallNews4)
	f.cfg.Workers = 1
	publisher := New(f.db, f.cfg)
	sweep, punctual := publisher.Sweep(), publisher.Punctual()
	for id := 100; id < 110; id++ {
		if _, err := sweep.Pass(t.Context(), engine.Pass{}); err != nil {
			t.Fatal(err)
		}
		f.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, publish_time) VALUES ($1, 7, 3, 4, now())`, id)
		if _, err := punctual.Pass(t.Context(), engine.Pass{}); err != nil {
			t.Fatal(err)
		}
	}
	f.want("5 6", published+` AND id < 100`)
}

func TestScansLeaveFailedRowsToARoundThatTriesEachOnce(t *testing.T) {
	f := newFixture(t)
	f.cfg.Retry = engine.RetryPolicy{MaxAttempts: 100, Backoff: time.Microsecond}
	f.cfg.Workers = 1 // only the back-off keeps a batch that began before a failure was recorded from trying the row too
	f.approve(1, 35)
	f.exec(`UPDATE wm_news SET user_id = 8`)
	f.sweep(0, 35)

	// An uncommitted retry holds one record, and a rejection voids another.
	tx := f.hold(`SELECT presstime.retry('publish', '1')`)
	f.exec(`UPDATE wm_news SET status = 2 WHERE id = 2`)
	f.approve(36, 36)
	f.sweep(1, 33)
	f.commit(tx)
	f.want("34", `SELECT count(*) FROM presstime.failure`)
}
