package publish

import (
	"sync"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

func TestAReleaseIsOneCommitAndDatesItsMembers(t *testing.T) {
	f := newReleaseFixture(t)
	f.exec(`SELECT presstime.create_release(' Budget ', now() + '1 hour', '{1, 2, 2}')`)
	f.work()
	f.want("3 4 5", visible)
	f.exec(`SELECT presstime.add_to_release(1, take_down => '{3}'); DELETE FROM presstime.event;
	        UPDATE wm_news SET publish_time = CASE id WHEN 1 THEN NULL ELSE now() - interval '1 day' END WHERE id < 3`)
	f.work()
	f.want("3 4 5", visible)
	f.want("publish 0 0 0 0, release 1 0 0 0", counts)
	f.want("release 1 scheduled Budget", `SELECT string_agg(concat_ws(' ', kind, key, state, title), ', ')
	                                      FROM presstime.jobs JOIN presstime.upcoming USING (kind, key)`)

	f.exec(`SELECT presstime.move_release(1, '2026-01-01Z'); UPDATE wm_news SET publish_time = now() + '1 year' WHERE id = 2`)
	f.work()
	f.want("1 2 4 5", visible)
	f.want("article.published 1, article.published 2, article.down 3, release.published", releaseEvents)
	f.want(`{"name": "Budget", "published": 2, "releaseId": "1", "takenDown": 1}`, `SELECT data - 'at' FROM presstime.event WHERE type = 'release.published'`)
	f.want("1", `SELECT count(DISTINCT c.xmin::text) FROM ap_article_config c JOIN wm_news n USING (article_id) WHERE n.id <= 3`)
	f.want("2", `SELECT count(*) FROM wm_news n JOIN ap_article a ON a.id = n.article_id WHERE n.publish_time = '2026-01-01Z' AND a.publish_time = '2026-01-01Z'`)
	f.want("1 3 t", `SELECT concat_ws(' ', key, rows, lateness_seconds < 3600) FROM presstime.history WHERE kind = 'release'`)
	f.want("published", `SELECT state FROM presstime.releases`)
	f.refuses(`SELECT presstime.cancel_release(1)`, "has been published")

	f.exec(`UPDATE wm_news SET title = 'Mended', status = 4 WHERE id = 1`) // it is free again
	f.work()
	f.want("1", `SELECT count(*) FROM ap_article WHERE title = 'Mended'`)
}

func TestOneMemberBlocksAllUntilItIsMended(t *testing.T) {
	for name, c := range map[string]struct{ spoil, problem, mend string }{
		"not approved": {`UPDATE wm_news SET status = 1 WHERE id = 2`, "not approved: it is in review", `UPDATE wm_news SET status = 4 WHERE id = 2`},
		"no author": {`UPDATE wm_news SET user_id = 9 WHERE id = 2`, "no author: no row of ap_author has wm_user_id 9",
			`INSERT INTO ap_author (name, wm_user_id) VALUES ('Night desk', 9)`},
		"too long": {`ALTER TABLE ap_article ALTER title TYPE varchar(6); UPDATE wm_news SET title = '七个字的标题呀' WHERE id = 2`,
			"too long: 7 characters, and ap_article.title holds 6", `ALTER TABLE ap_article ALTER title TYPE varchar(7)`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newReleaseFixture(t)
			f.exec(`SELECT presstime.create_release('A', now() + '1 day', '{1, 2, 3}'), presstime.create_release('B', now() + '1 day', '{4}');` + c.spoil)
			f.want("2 "+c.problem, `SELECT string_agg(news_id || ' ' || problem, ', ') FROM presstime.release_members`)
			f.want("1 0", `SELECT string_agg(problems::text, ' ' ORDER BY id) FROM presstime.releases`)

			f.exec(`SELECT presstime.move_release(id, now()) FROM presstime.releases`)
			f.work()
			f.work()
			f.want("4 5", visible)
			f.want("release 1 retrying 0 news 2: "+c.problem, releaseTroubles)
			f.want("news 2: "+c.problem, `SELECT last_error FROM presstime.dashboard WHERE kind = 'release'`)
			f.want("article.published 5, release.blocked, article.published 4, release.published", releaseEvents)

			f.exec(c.mend)
			f.work()
			f.want("1 2 3 4 5", visible)
			f.want("", releaseTroubles)
		})
	}
}

func TestAMemberThatIsRefusedIsNamedAndItsEditFreesTheRelease(t *testing.T) {
	f := newReleaseFixture(t)
	f.exec(`ALTER TABLE ap_article ADD CONSTRAINT tidy CHECK (title <> 'News 4'); SELECT presstime.create_release('A', now(), '{1, 2, 3, 4, 5}')`)
	f.work()
	f.work()
	f.want("", visible)
	f.want("job.failed", releaseEvents)
	f.want(`release 1 failed 1 news 4: new row for relation "ap_article" violates check constraint "tidy" (SQLSTATE 23514)`, releaseTroubles)
	f.exec(`UPDATE wm_news SET title = 'Tidy' WHERE id = 4`)
	f.want("due", `SELECT state FROM presstime.jobs WHERE kind = 'release'`)
	f.work()
	f.want("1 2 3 4 5", visible)
}

func TestALockedMemberDelaysItsReleaseAndNeverSplitsIt(t *testing.T) {
	f := newReleaseFixture(t)
	f.exec(`SELECT presstime.create_release('A', now(), '{1, 2, 3}'), presstime.create_release('B', now(), '{4, 5}')`)
	editor := f.db.MustBeginTx(t.Context(), nil)
	editor.MustExec(`UPDATE wm_news SET status = 2 WHERE id = 3`)
	f.work()
	f.want("4 5", visible)
	f.want("true", `SELECT attempts = 0 AND last_error LIKE 'news 3: waiting for a lock%' FROM presstime.jobs WHERE kind = 'release'`)
	if err := editor.Commit(); err != nil {
		t.Fatal(err)
	}
	f.work()
	f.want("4 5", visible)
	f.want("release 1 retrying 0 news 3: not approved: it is rejected", releaseTroubles)
}

func TestLeavingAReleasePublishesNothing(t *testing.T) {
	f := newReleaseFixture(t)
	f.exec(`UPDATE wm_news SET publish_time = '2020-01-01Z' WHERE id = 2; UPDATE wm_news SET status = 0 WHERE id = 4;
	        SELECT presstime.create_release('A', now() + '1 day', '{1, 2, 3, 4, 5}');
	        UPDATE wm_news SET publish_time = '2090-01-01Z' WHERE id = 3;
	        SELECT presstime.move_release(1, now());
	        SELECT presstime.remove_from_release(1, '{1}');
	        SELECT presstime.change_release(1, publish => '{3, 4, 5}', name => 'B')`)
	f.want("B 3", `SELECT name || ' ' || members FROM presstime.releases`)
	f.work()
	f.exec(`SELECT presstime.cancel_release(1), presstime.cancel_release(1)`)
	f.work()
	f.want("", visible)
	f.want("", releaseTroubles)
	f.want("3, 3 2020, 3 2090, 0, 3", `SELECT string_agg(concat_ws(' ', status, extract(year FROM publish_time AT TIME ZONE 'UTC')), ', ' ORDER BY id) FROM wm_news`)
	f.exec(`SELECT presstime.create_release('C', now(), '{5}'); UPDATE wm_news SET status = 4 WHERE id IN (1, 5)`)
	f.work()
	f.want("1 5", visible)
}

func TestAReleaseThatCannotBeIsRefusedWhole(t *testing.T) {
	f := newReleaseFixture(t)
	f.exec(`SELECT presstime.create_release('A', now() + '1 day', '{1}'); UPDATE wm_news SET status = 9 WHERE id = 5`)
	for call, words := range map[string]string{
		`create_release(' ', now(), '{2}')`:                                    "needs a name",
		`create_release('B', 'infinity', '{2}')`:                               "needs a time",
		`create_release('B', NULL, '{2}')`:                                     "needs a time",
		`create_release('B', now(), NULL)`:                                     "at least one news",
		`create_release('B', now(), '{2, 77}')`:                                "there is no news 77",
		`create_release('B', now(), '{2, NULL}')`:                              "there is no news NULL",
		`create_release('B', now(), '{2}', '{1}')`:                             "news 1 is already in the release 1",
		`create_release('B', now(), '{2}', '{2}')`:                             "both go out and come down",
		`create_release('B', now(), '{2, 5}')`:                                 "news 5 is already published",
		`create_release('B', now(), ARRAY(SELECT generate_series(2, 10002)))`:  "10,000 news at most",
		`add_to_release(1, ARRAY(SELECT generate_series(2, 10001))::bigint[])`: "10,000 news at most",
		`remove_from_release(1, '{1}')`:                                        "at least one news",
		`move_release(99, now())`:                                              "there is no release 99",
		`forget('release')`:                                                    "built in",
		`emit('release.published')`:                                            "Presstime's own",
		`emit('news.missed')`:                                                  "Presstime's own",
	} {
		f.refuses("SELECT presstime."+call, words)
	}
	f.want("1 1", `SELECT (SELECT count(*) FROM presstime.releases) || ' ' || count(publish_time) FROM wm_news`)
	f.want("false", `SELECT presstime.takes('{%}', 'release.published') OR presstime.takes('{%}', 'news.missed')`)
}

func TestPausesAndTheAgeLimitHoldARelease(t *testing.T) {
	f := newReleaseFixture(t)
	f.exec(`SELECT presstime.create_release('A', now(), '{1, 2, 3, 4, 5}'), presstime.pause('publish')`)
	f.work()
	f.want("release 1 retrying 0 the kind publish is paused", releaseTroubles)

	f.cfg.MaxAge = time.Hour
	f.exec(`SELECT presstime.resume('publish'); UPDATE presstime.release SET due_at = now() - interval '1 day', set_at = now() - interval '1 day'`)
	f.work()
	f.want("release 1 failed 1 older than the age limit of 1h0m0s: `poller retry release` releases it", releaseTroubles)

	f.cfg.MaxAge = 0
	f.exec(`UPDATE wm_news SET title = 'Edited' WHERE id = 1; SELECT presstime.change_release(1, name => 'B')`)
	f.work()
	f.want("failed", `SELECT state FROM presstime.jobs WHERE kind = 'release'`)

	f.cfg.MaxAge = time.Hour
	f.exec(`SELECT presstime.retry('release')`)
	f.work()
	f.want("1 2 3 4 5", visible)
}

func TestAReleaseThatCannotTakeDownStopsNoOther(t *testing.T) {
	f := newReleaseFixture(t)
	f.exec(`SELECT presstime.create_release('A', now(), '{1, 2}', '{5}'), presstime.create_release('B', now(), '{3, 4}');
	        ALTER TABLE wm_news DISABLE TRIGGER presstime_follow_enable`)
	f.work()
	f.want("3 4 5", visible)
	f.want("true", `SELECT attempts = 0 AND last_error LIKE '%presstime_follow_enable%' FROM presstime.jobs WHERE kind = 'release'`)
}

func TestAMemberIsItsNewsAndItsArticleNotTheirIDs(t *testing.T) {
	f := newReleaseFixture(t)
	f.work()
	f.exec(`SELECT presstime.create_release('A', now(), '{}', '{1}'), presstime.create_release('B', now(), '{}', '{2, 3}');
	        UPDATE wm_news SET article_id = NULL WHERE id = 1;
	        DELETE FROM wm_news WHERE id = 2; UPDATE wm_news SET id = 2 WHERE id = 4`)
	f.work()
	f.want("4", `SELECT count(*) FROM presstime.visible_articles`)
	f.want("2 3 5", visible)
	f.want("release 2 retrying 0 news 2: deleted: take it out of the release", releaseTroubles)

	f.exec(`UPDATE wm_news SET status = 4, article_id = 77 WHERE id IN (1, 5); SELECT presstime.create_release('C', now() + '1 day', '{1, 5}')`)
	f.want("news 5 has the same article", `SELECT problem FROM presstime.release_members WHERE release_id = 3 AND news_id = 1`)
}

func TestAColumnThatRoundsTimesHidesNoMember(t *testing.T) {
	f := newReleaseFixture(t)
	f.exec(`DROP VIEW presstime.unhidden_articles CASCADE; DROP TRIGGER presstime_keep_path ON ap_article; ALTER TABLE ap_article ALTER publish_time TYPE timestamptz(0)`)
	f.migrate()
	f.exec(`SELECT presstime.create_release('A', '2026-01-01 00:00:00.9Z', '{1, 2, 3, 4, 5}')`)
	f.work()
	f.want("5", `SELECT count(*) FROM ap_article WHERE publish_time = '2026-01-01Z'`)
}

// Each round, a release is made of news that a publisher is claiming at that moment.
func TestNewsThatJoinsWhileItIsClaimedIsInTheReleaseOrOut(t *testing.T) {
	f := newReleaseFixture(t)
	for id := 100; id < 140; id++ {
		pgtest.Exec(t, f.db, `INSERT INTO wm_news (id, user_id, channel_id, status) VALUES ($1, 1, 1, 4)`, id)
		var racing sync.WaitGroup
		racing.Go(func() {
			_, _ = f.db.Exec(`SELECT presstime.create_release('A', now() + '1 day', ARRAY[$1::bigint])`, id)
		})
		racing.Go(func() { _, _ = f.db.Exec(`SELECT pg_sleep($1), presstime.publish('test')`, float64(id%10)/2000) })
		racing.Wait()
	}
	f.work()
	f.want("40", `SELECT count(*) FROM wm_news WHERE id >= 100 AND (status = 9) <> (id IN (TABLE presstime.held_news))`)
}
