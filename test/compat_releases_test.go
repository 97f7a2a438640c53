//go:build compat

package test

import "testing"

func TestTheReleasedPollerPublishesNoMemberAloneAndAllElse(t *testing.T) {
	t.Parallel()
	s := newReleasedSite(t)
	s.poller("migrate", "--database-url", s.url)
	s.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, status) SELECT i, 1, 1, 'News', 4 FROM generate_series(1, 600) i;
	        UPDATE wm_news SET user_id = 0 WHERE id = 590;
	        SELECT presstime.create_release('Due', now(), ARRAY(SELECT generate_series(2, 500, 2))),
	               presstime.create_release('Later', now() + '1 day', ARRAY(SELECT generate_series(501, 600)));
	        UPDATE wm_news SET publish_time = NULL`)
	const state = `SELECT concat_ws(' ', count(*) FILTER (WHERE status = 9), count(*) FILTER (WHERE status = 9 AND (id % 2 = 0 OR id > 500)),
	                                (SELECT count(*) FROM presstime.jobs WHERE kind = 'publish'),
	                                (SELECT due + retrying + failed FROM presstime.dashboard WHERE kind = 'publish'),
	                                (SELECT count(*) FROM presstime.event WHERE type = 'job.failed')) FROM wm_news`
	s.releasedPoller("once")
	s.expect("250 0 0 0 0", state)

	old := s.startReleased("run", "--id=old")
	s.exec(`UPDATE wm_news SET title = 'Edited' WHERE status = 4; UPDATE wm_news SET status = 4 WHERE id = 499`)
	s.await("250 0 0 0 0", state)
	must(t, old.Stop())

	s.poller("once") // with only the released grants
	s.expect("500 250 0 0 0", state)
}
