package publish

import "testing"

const missed = `SELECT coalesce(string_agg(news_id::text, ' ' ORDER BY news_id), '') FROM presstime.missed`

func TestNewsInReviewAtItsTimeIsMissedOnceUntilSomeoneActs(t *testing.T) {
	f := newReleaseFixture(t)
	// One transaction, in which now() stands still.
	f.exec(`UPDATE wm_news SET publish_time = now() + '600 ms';
	        UPDATE wm_news SET status = 1;
	        UPDATE wm_news SET status = 2 WHERE id = 4;
	        SELECT presstime.create_release('A', now() + '600 ms', '{5}');
	        INSERT INTO wm_news (id, status, publish_time) VALUES
	          (6, 3, now() + '600 ms'), (7, 1, '2021-01-01'), (8, 1, now() + '100 ms'), (9, 1, NULL), (10, 0, now() + '600 ms'), (11, 1, now() + '1 day')`)
	f.exec(`SELECT pg_sleep(0.6)`)
	f.want("1 2 3 6", missed) // with no poller
	f.work()
	f.exec(`UPDATE wm_news SET title = 'Edited', status = 3 WHERE id = 1`)
	f.work()
	f.want("1 2 3 6", missed)
	f.want("4", `SELECT sum(missed) FROM presstime.dashboard`)
	f.want("release.blocked, news.missed 1, news.missed 2, news.missed 3, news.missed 6", releaseEvents)

	f.exec(`UPDATE wm_news SET status = 2 WHERE id = 1; UPDATE wm_news SET status = 1 WHERE id = 1;
	        UPDATE wm_news SET publish_time = now() + '1 day' WHERE id = 2; DELETE FROM wm_news WHERE id = 3;
	        INSERT INTO wm_news (id, status) VALUES (3, 0); UPDATE wm_news SET status = 1 WHERE id = 3; UPDATE wm_news SET status = 4 WHERE id = 6`)
	f.want("", missed)
}

func TestAdoptionNotesOnlyTimesThatAreToCome(t *testing.T) {
	f := newReleaseFixture(t)
	f.exec(`DROP TRIGGER presstime_review_inserted ON wm_news;
	        INSERT INTO wm_news (id, status, publish_time) VALUES (6, 1, '2021-01-01'), (7, 3, now() + '1 day'), (8, 0, now() + '1 day')`)
	f.migrate()
	f.want("7", `SELECT string_agg(news_id::text, ' ') FROM presstime.in_review`)
}

func TestAFormerMemberCanMissItsOwnTime(t *testing.T) {
	f := newReleaseFixture(t)
	f.exec(`UPDATE wm_news SET status = 1, publish_time = '2090-01-01Z' WHERE id <= 2;
	        SELECT presstime.create_release('A', '2090-01-01Z', '{1, 2}'); SELECT presstime.cancel_release(1)`)
	f.want("2", `SELECT count(*) FROM presstime.in_review JOIN wm_news ON id = news_id WHERE status = 3`)
}
