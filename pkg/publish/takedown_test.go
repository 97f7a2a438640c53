package publish

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

const (
	down = `SELECT coalesce(string_agg(article_id::text, ' ' ORDER BY article_id), '') FROM ap_article_config WHERE is_down = 1`
	left = `SELECT coalesce(string_agg(key || ' ' || state, ', ' ORDER BY key), '') FROM presstime.jobs WHERE kind = 'takedown'`

	takedownEvents = `SELECT coalesce(string_agg(concat_ws(' ', type, data->>'newsId', data->>'articleId', data->'version'), ', ' ORDER BY id), '')
	          FROM presstime.event`
)

// newsroom has the news 1 to 4, published as the articles 11 to 14, and a sink for their events.
func newsroom(t *testing.T) *pg.DB {
	t.Parallel()
	db, _ := pgtest.New(t)
	pgtest.Exec(t, db, `
		INSERT INTO wm_news (id, status, article_id) SELECT i, 9, i + 10 FROM generate_series(1, 4) i;
		INSERT INTO ap_article (id, publish_time) SELECT article_id, '2024-03-09Z' FROM wm_news;
		INSERT INTO ap_article_config (article_id) SELECT article_id FROM wm_news;
		INSERT INTO presstime.kind (kind, events, digest) VALUES ('deliver:all', '{article.%}', '')`)
	return db
}

// pass makes one pass, and returns its wait.
func pass(t *testing.T, db *pg.DB, done, failed int) time.Duration {
	t.Helper()
	result, err := NewTakedowns(db, "test", engine.RetryPolicy{MaxAttempts: 1, Backoff: time.Hour}).Pass(t.Context(), engine.Pass{})
	if err != nil || result.Done != done || result.Failed != failed {
		t.Fatalf("the pass did %d and failed %d, want %d and %d: %v", result.Done, result.Failed, done, failed, err)
	}
	return result.Wait
}

func TestAClientWithNoRightsOnOurSchemaTakesDownInItsOwnTransaction(t *testing.T) {
	db, role := newsroom(t), pgtest.UniqueName()
	pgtest.Exec(t, db, `CREATE ROLE `+role+`; GRANT SELECT, UPDATE ON wm_news TO `+role)
	tx := db.MustBeginTx(t.Context(), nil)
	tx.MustExec(`SET LOCAL ROLE ` + role + `; SET LOCAL search_path = ''; UPDATE public.wm_news SET enable = 0 WHERE id = 1; RESET ROLE; RESET search_path`)
	var inside string
	if err := tx.Get(&inside, down); err != nil || inside != "11" {
		t.Errorf("down inside the transaction: %q, %v", inside, err)
	}
	pgtest.Want(t, db, "", down)
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
	pgtest.Exec(t, db, `UPDATE wm_news SET enable = 0 WHERE id = 1; UPDATE wm_news SET enable = NULL WHERE id <= 2`)
	pgtest.Want(t, db, "", down)
	pgtest.Want(t, db, "article.down 1 11 2, article.up 1 11 3", takedownEvents)
	pgtest.Want(t, db, 2, `SELECT count(*) FROM presstime.delivery`)
	pgtest.Want(t, db, true, `SELECT first_publish_time = '2024-03-09Z' FROM presstime.article`)
}

func TestDownAlwaysAppliesAndUpOnlyWhilePublished(t *testing.T) {
	db := newsroom(t)
	pgtest.Exec(t, db, `
		UPDATE wm_news SET status = 1 WHERE id = 1;
		DELETE FROM ap_article_config WHERE article_id = 12;
		DELETE FROM ap_article WHERE id = 13;
		UPDATE wm_news SET article_id = NULL, status = 0 WHERE id = 4;
		UPDATE wm_news SET enable = 0 WHERE id = 1; UPDATE wm_news SET enable = 0`)
	pgtest.Want(t, db, "11 12 13", down)
	pgtest.Exec(t, db, `UPDATE wm_news SET enable = 1; UPDATE wm_news SET enable = 0 WHERE id = 1`)
	pgtest.Want(t, db, "11", down)
	pgtest.Want(t, db, "article.down 1 11 2, article.down 2 12 2, article.down 3 13 2, article.up 2 12 3", takedownEvents)
}

func TestATakedownIsScheduledMovedAndCancelled(t *testing.T) {
	db := newsroom(t)
	pgtest.Exec(t, db, `SELECT presstime.schedule_takedown(id, now() + interval '1 hour') FROM wm_news`)
	pass(t, db, 0, 0)
	pgtest.Want(t, db, 4, `SELECT scheduled FROM presstime.dashboard WHERE kind = 'takedown'`)

	pgtest.Exec(t, db, `SELECT presstime.schedule_takedown(id, now() - interval '1 day') FROM wm_news WHERE id <= 3; DELETE FROM wm_news WHERE id = 3`)
	pgtest.Want(t, db, true, `SELECT presstime.cancel_takedown(2)`)
	pgtest.Exec(t, db, `SELECT presstime.pause('takedown')`)
	pass(t, db, 0, 0)
	pgtest.Want(t, db, "1 due, 3 due, 4 scheduled", left)
	pgtest.Exec(t, db, `SELECT presstime.resume('takedown')`)
	pass(t, db, 2, 0)

	pgtest.Want(t, db, "11 13", down)
	pgtest.Want(t, db, "4 scheduled", left)
	pgtest.Want(t, db, false, `SELECT presstime.cancel_takedown(1)`)
	pgtest.Want(t, db, "1 done, 3 done", `SELECT string_agg(key || ' ' || outcome, ', ' ORDER BY key) FROM presstime.history WHERE lateness_seconds < 3600`)
	for _, args := range []string{"99, now()", "1, NULL", "1, 'infinity'"} {
		if _, err := db.Exec(`SELECT presstime.schedule_takedown(` + args + `)`); err == nil {
			t.Errorf("schedule_takedown(%s) was accepted", args)
		}
	}
}

func TestABadOrLockedRowDelaysNoOther(t *testing.T) {
	db := newsroom(t)
	pgtest.Exec(t, db, `ALTER TABLE wm_news ADD CHECK (id <> 1 OR enable = 1 OR title IS NOT NULL); SELECT presstime.schedule_takedown(id, now()) FROM wm_news`)
	editor := db.MustBeginTx(t.Context(), nil)
	editor.MustExec(`UPDATE wm_news SET title = 'Open' WHERE id = 2; UPDATE ap_article_config SET is_comment = 0 WHERE article_id = 13`)
	pass(t, db, 1, 1)
	pgtest.Want(t, db, "1 failed, 2 due, 3 retrying", left)
	pgtest.Want(t, db, "1 1 1", `SELECT concat_ws(' ', failed, due, retrying) FROM presstime.dashboard WHERE kind = 'takedown'`)
	if pass(t, db, 0, 0) == 0 {
		t.Error("a locked row makes the loop spin")
	}
	if err := editor.Commit(); err != nil {
		t.Fatal(err)
	}
	pgtest.Exec(t, db, `UPDATE wm_news SET title = 'Mended' WHERE id = 1; SELECT presstime.retry('takedown')`)
	pass(t, db, 3, 0)
	pgtest.Want(t, db, "11 12 13 14", down)
	pgtest.Want(t, db, 0, `SELECT count(*) FROM presstime.failure`)
}

func TestATakedownThatWouldHaveNoEffectIsNeitherDoneNorDropped(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ spoil, want string }{
		"no trigger":                   {`DROP TRIGGER presstime_follow_enable ON wm_news`, "poller migrate"},
		"no trigger for the statement": {`DROP TRIGGER presstime_follow_news ON wm_news`, "poller migrate"},
		"nothing that announces":       {`ALTER TABLE presstime.change DISABLE TRIGGER USER`, "poller migrate"},
		"a disabled trigger":           {`ALTER TABLE wm_news DISABLE TRIGGER USER`, "poller migrate"},
		"another column took its name": {`ALTER TABLE wm_news RENAME enable TO old; ALTER TABLE wm_news ADD enable int DEFAULT 1`, "poller migrate"},
		"hidden news":                  {`ALTER TABLE wm_news ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON wm_news USING (id % 2 = 1)`, "hide rows of public.wm_news"},
		"articles hidden from the trigger": {
			`ALTER FUNCTION presstime.follow_news OWNER TO ROLE_NAME; ALTER TABLE ap_article ENABLE ROW LEVEL SECURITY`, "hide rows of public.ap_article",
		},
	} {
		t.Run(name, func(t *testing.T) {
			db, role := newsroom(t), pgtest.UniqueName()
			pgtest.Exec(t, db, strings.ReplaceAll(`CREATE ROLE ROLE_NAME; GRANT USAGE ON SCHEMA presstime TO ROLE_NAME;
				GRANT ALL ON ALL TABLES IN SCHEMA public, presstime TO ROLE_NAME;
				SELECT presstime.schedule_takedown(id, now()) FROM wm_news WHERE id <= 2;`+c.spoil, "ROLE_NAME", role))
			poller := pgtest.Open(t, pgtest.Server(t).URL(pgtest.Get[string](t, db, "SELECT current_database()"))+"&role="+role)
			_, err := NewTakedowns(poller, "test", engine.RetryPolicy{MaxAttempts: 1, Backoff: time.Hour}).Pass(t.Context(), engine.Pass{})
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			pgtest.Want(t, db, "1 due, 2 due", left)
			pgtest.Want(t, db, 0, `SELECT count(*) FROM wm_news WHERE enable = 0`)
		})
	}
}

const history = `SELECT coalesce(string_agg(key || ' ' || outcome, ', ' ORDER BY key), '') FROM presstime.history`

func TestAnImportedRowThatIsDisabledAndUpGoesDown(t *testing.T) {
	db := newsroom(t)
	pgtest.Exec(t, db, `
		INSERT INTO wm_news (id, status, article_id, enable) VALUES (5, 9, 15, 0), (6, 9, 16, 0);
		INSERT INTO ap_article (id, publish_time) VALUES (15, '2024-03-09Z'), (16, now() + interval '5 years');
		INSERT INTO ap_article_config (article_id) VALUES (15); -- the other has no config row yet
		SELECT presstime.schedule_takedown(5, now()); UPDATE wm_news SET enable = 0 WHERE id = 6`)
	pass(t, db, 1, 0)
	pgtest.Exec(t, db, `UPDATE wm_news SET enable = 0 WHERE id >= 5`)
	pgtest.Want(t, db, "15 16", down)
	pgtest.Want(t, db, "article.down 5 15 2", takedownEvents) // nobody has had the other
}

func TestAVetoedTakedownIsNotDone(t *testing.T) {
	t.Parallel()
	for name, trigger := range map[string]string{
		"of the news":   `TRIGGER veto BEFORE UPDATE ON wm_news FOR EACH ROW WHEN (OLD.id = 1) EXECUTE FUNCTION veto()`,
		"of the config": `TRIGGER veto BEFORE UPDATE ON ap_article_config FOR EACH ROW WHEN (OLD.article_id = 11) EXECUTE FUNCTION veto()`,
		"afterwards":    `TRIGGER veto AFTER UPDATE ON wm_news FOR EACH STATEMENT EXECUTE FUNCTION undo()`,
		"at the commit": `CONSTRAINT TRIGGER veto AFTER UPDATE ON wm_news INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION undo()`,
	} {
		t.Run(name, func(t *testing.T) {
			db := newsroom(t)
			pgtest.Exec(t, db, `
				CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
				CREATE FUNCTION undo() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE ap_article_config SET is_down = 0 WHERE article_id = 11; RETURN NULL; END';
				CREATE `+trigger+`; SELECT presstime.schedule_takedown(id, now()) FROM wm_news WHERE id <= 2`)
			pass(t, db, 1, 1)
			pgtest.Want(t, db, "1 failed", left)
			pgtest.Want(t, db, "2 done", history)
			pgtest.Want(t, db, "article.down 2 12 2", takedownEvents)
		})
	}
}

func TestATakedownBelongsToItsArticle(t *testing.T) {
	t.Parallel()
	const another = `INSERT INTO wm_news (id, status, article_id) VALUES (1, 9, 21); INSERT INTO ap_article (id) VALUES (21);
	                 INSERT INTO ap_article_config (article_id) VALUES (21);`
	for name, c := range map[string]struct{ then, disabled string }{
		"the news is deleted":      {`DELETE FROM wm_news WHERE id = 1`, ""},
		"the table is emptied":     {`TRUNCATE wm_news`, ""},
		"the news forgets it":      {`UPDATE wm_news SET article_id = NULL WHERE id = 1`, "1"},
		"the news gets a new id":   {`UPDATE wm_news SET id = 9 WHERE id = 1`, "9"},
		"the news is loaded again": {`DELETE FROM wm_news WHERE id = 1; INSERT INTO wm_news (id, status, article_id) VALUES (1, 9, 11)`, "1"},
		"another takes its id":     {`DELETE FROM wm_news WHERE id = 1;` + another, ""},
		"that one cancels its own": {`DELETE FROM wm_news WHERE id = 1;` + another + `SELECT presstime.cancel_takedown(1)`, ""},
		"that one has a later one": {`DELETE FROM wm_news WHERE id = 1;` + another + `SELECT presstime.schedule_takedown(1, now() + interval '1 day')`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			db := newsroom(t)
			// It is set before the publish, so only the triggers can know of the article.
			pgtest.Exec(t, db, `UPDATE wm_news SET article_id = NULL WHERE id = 1; SELECT presstime.schedule_takedown(1, now());
			                    UPDATE wm_news SET article_id = 11 WHERE id = 1;`+c.then)
			pass(t, db, 1, 0)
			pgtest.Want(t, db, "11", down)
			pgtest.Want(t, db, c.disabled, `SELECT coalesce(string_agg(id::text, ' '), '') FROM wm_news WHERE enable = 0`)
			pgtest.Want(t, db, "article.down 11", `SELECT string_agg(type || ' ' || article_id, ', ') FROM presstime.event`)
			pgtest.Want(t, db, strings.Contains(c.then, "1 day"), `SELECT EXISTS (SELECT FROM presstime.jobs WHERE key = '1' AND state = 'scheduled')`)
		})
	}
}

func TestATakedownWithNoNewsIsSkippedCancelledOrParked(t *testing.T) {
	db := newsroom(t)
	pgtest.Exec(t, db, `
		UPDATE wm_news SET article_id = NULL WHERE id = 1; SELECT presstime.schedule_takedown(id, now()) FROM wm_news WHERE id <= 3;
		DELETE FROM wm_news; SELECT presstime.cancel_takedown(2); ALTER TABLE ap_article_config ADD CONSTRAINT obstacle CHECK (is_down = 0)`)
	pass(t, db, 0, 1)
	pgtest.Want(t, db, "1 skipped", history)
	pgtest.Want(t, db, "3 failed", left)
	pgtest.Want(t, db, 1, `SELECT failed FROM presstime.dashboard WHERE kind = 'takedown'`)
	pgtest.Exec(t, db, `ALTER TABLE ap_article_config DROP CONSTRAINT obstacle; SELECT presstime.retry('takedown')`)
	pass(t, db, 1, 0)
	pgtest.Want(t, db, "13", down)
}

func TestATakedownSparesANewsAndArticleThatTookBothIDs(t *testing.T) {
	db := newsroom(t)
	pgtest.Exec(t, db, `
		SELECT presstime.schedule_takedown(1, now()); TRUNCATE wm_news, ap_article, ap_article_config;
		INSERT INTO wm_news (id, status, article_id) VALUES (1, 9, 11); INSERT INTO ap_article (id) VALUES (11); INSERT INTO ap_article_config (article_id) VALUES (11)`)
	pass(t, db, 0, 0)
	pgtest.Want(t, db, "", down)
	pgtest.Want(t, db, "1 skipped", history)
}

func TestATakedownSparesAnArticleThatTookTheIDOfAFormerOne(t *testing.T) {
	db := newsroom(t)
	pgtest.Exec(t, db, `SELECT presstime.schedule_takedown(1, now()); UPDATE wm_news SET article_id = NULL WHERE id = 1;
	                    DELETE FROM ap_article WHERE id = 11; INSERT INTO ap_article (id) VALUES (11)`)
	pass(t, db, 1, 0)
	pgtest.Want(t, db, "", down)
}

func TestTakedownsAndRedatesInOppositeOrdersDoNotDeadlock(t *testing.T) {
	db := newsroom(t)
	a, b := db.MustBeginTx(t.Context(), nil), db.MustBeginTx(t.Context(), nil)
	a.MustExec(`SET LOCAL lock_timeout = '10s'; UPDATE wm_news SET enable = 0 WHERE id = 1`)
	b.MustExec(`SET LOCAL lock_timeout = '10s'; UPDATE wm_news SET enable = 0 WHERE id = 2`)
	a.MustExec(`UPDATE ap_article SET publish_time = '2023-01-01Z', title = 'Edited' WHERE id = 12`)
	b.MustExec(`UPDATE ap_article SET publish_time = '2023-01-01Z', title = 'Edited' WHERE id = 11`)
	var commits errgroup.Group
	commits.Go(a.Commit)
	commits.Go(b.Commit)
	if err := commits.Wait(); err != nil {
		t.Fatal(err)
	}
	pgtest.Want(t, db, "11 12", `SELECT string_agg(article_id::text, ' ' ORDER BY article_id) FROM presstime.event WHERE type = 'article.down'`)
	pgtest.Want(t, db, 0, `SELECT count(*) FROM presstime.change`)
}

func TestATakedownInSQLIsOnTheTimelineAndAScheduledOneOnlyInHistory(t *testing.T) {
	db := newsroom(t)
	pgtest.Exec(t, db, `UPDATE wm_news SET enable = 0 WHERE id = 1; UPDATE ap_article_config SET is_delete = 1 WHERE article_id = 12;
	                    SELECT presstime.schedule_takedown(3, now())`)
	pass(t, db, 1, 0)
	pgtest.Exec(t, db, `UPDATE wm_news SET enable = 1 WHERE id = 1`)
	pgtest.Want(t, db, "1 down, 2 down, 1 up", `SELECT string_agg(news_id || ' ' || action, ', ' ORDER BY id) FROM presstime.audit WHERE actor = session_user`)
}
