//go:build compat

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
)

const version18Tables = `
	CREATE TABLE booking (id int PRIMARY KEY, starts timestamptz);
	CREATE TABLE reminder (booking_id int);
	CREATE TABLE session (id int PRIMARY KEY, ends timestamptz);
	GRANT SELECT, UPDATE, DELETE ON booking, session TO presstime_poller;
	GRANT INSERT ON reminder TO presstime_poller`

const version18Config = `
sinks:
  %s
  %s
deadlines:
  remind: {table: booking, due: starts, notify: true, then: "INSERT INTO reminder SELECT id FROM expired"}
  purge: {table: session, due: ends, delete: true}`

func TestWhatOnlyVersion18HasIsKeptAndFinished(t *testing.T) {
	t.Parallel()
	s := newReleasedSite(t, version18)
	s.exec(version18Tables)
	s.configure(fmt.Sprintf(version18Config, folderSink("site", s.pages, "template: "+s.template), webhookSink(t, s.partner.receive)))
	const reminded = `SELECT string_agg(booking_id::text, ' ' ORDER BY booking_id) FROM reminder`
	const sessions = `SELECT string_agg(id::text, ' ' ORDER BY id) FROM session`
	const revisions = `SELECT string_agg(number || ' ' || title, ', ' ORDER BY number) FROM presstime.revision`

	// Done: a reminder, a purge, and a correction, which leaves a revision.
	s.addNews("First", 1, "0")
	s.addNews("Hidden", 1, "0")
	s.exec(`INSERT INTO booking VALUES (1, now()), (3, now() + '1 day'); INSERT INTO session VALUES (1, now()), (3, now() + '1 day')`)
	s.releasedPoller(version18, "once")
	s.exec(`UPDATE wm_news SET title = 'Second', status = 4 WHERE title = 'First'`)
	s.releasedPoller(version18, "once")
	s.expect("1", reminded)
	s.expect("3", sessions)
	s.expect("1 First", revisions)

	// Pending: one more of each, an open release, and the removal of a page that a direct write has hidden.
	s.addNews("Member", 1, "1 day")
	s.exec(`INSERT INTO booking VALUES (2, now()); INSERT INTO session VALUES (2, now());
	        UPDATE wm_news SET title = 'Third', status = 4 WHERE title = 'Second';
	        SELECT presstime.create_release('Launch', now() + '1 day', ARRAY(SELECT id FROM wm_news WHERE title = 'Member'));
	        UPDATE wm_news SET publish_time = now() WHERE title = 'Member';
	        UPDATE ap_article_config SET is_down = 1 WHERE article_id = (SELECT id FROM ap_article WHERE title = 'Hidden')`)
	const resyncLease = `SELECT concat(type, ' ', leased_until) FROM presstime.delivery d JOIN presstime.event e ON e.id = d.event_id`
	s.expect("article.resync infinity", resyncLease)

	before := s.visibleState()
	for _, rows := range []string{"TABLE presstime.notified", "TABLE presstime.revision", "TABLE presstime.release", "TABLE presstime.release_member"} {
		query := `SELECT string_agg(r::text, ' ' ORDER BY r::text) FROM (` + rows + `) r`
		before[query] = s.value(query)
	}
	s.poller("migrate", "--database-url", s.url)
	for query, want := range before {
		s.expect(want, query)
	}
	s.expect("article.resync ", resyncLease)

	s.poller("once")
	s.expect("1 2", reminded)
	s.expect("3", sessions)
	s.expect("1 First, 2 Second", revisions)
	s.wantPages("Third")

	s.exec(`SELECT presstime.move_release(id, now()) FROM presstime.release`)
	s.poller("once")
	s.expect("published", `SELECT state FROM presstime.releases`)
	s.expect("1 2", reminded)
	s.wantPages("Member", "Third")
}

// Version 18 let pollers for version 11 work on its schema, so its data can have their marks.
func TestADeliveryKeepsTheIDThatItsReceiverHasSeen(t *testing.T) {
	t.Parallel()
	s := newReleasedSite(t, version18)
	s.configure("sinks:\n  " + webhookSink(t, s.partner.receive))
	s.partner.answer(http.StatusServiceUnavailable)
	s.addNews("Tried by version 11", 1, "0")
	s.addNews("Tried by version 18", 1, "0")
	s.releasedPoller(version18, "once")
	s.exec(`UPDATE presstime.delivery SET last_error = 'out', without_nonce = CASE event_id WHEN 2 THEN false END`)

	s.poller("migrate", "--database-url", s.url)
	s.partner.answer(http.StatusOK)
	s.poller("retry", "deliver:partner")
	s.poller("once")
	want := []string{"evt_1", "evt_2_" + s.value(`SELECT nonce FROM presstime.event WHERE id = 2`)}
	if got := s.partner.acceptedIDs(); !slices.Equal(got, want) {
		t.Errorf("the receiver got %v, want %v", got, want)
	}
}

func TestAnUpgradePausesOnlyTheSinksOfACopy(t *testing.T) {
	t.Parallel()
	in := newEmptyInstallation(t)
	in.releasedPoller(version18, "migrate")
	in.exec(tasks)
	in.configure("deadlines: {purge: {table: task, due: due, delete: true}}\nsinks: {hook: {type: webhook, url: 'http://127.0.0.1:1', events: [ping]}}")
	in.releasedPoller(version18, "once")
	in.exec(`INSERT INTO task SELECT generate_series(1, 200)`)

	restored := in.restoredCopy()
	restored.poller("migrate")
	restored.expect("deliver:hook", pausedSinks)
	in.poller("migrate")
	wantText(t, in.poller("once"), "deadline:purge: 200 done")
	in.expect("0", `SELECT count(*) FROM presstime.dashboard WHERE paused`)
}

func TestAnUpgradeKeepsHidesAndAnUpThatIsWaiting(t *testing.T) {
	t.Parallel()
	s := newReleasedSite(t, version18)
	s.configure("sinks:\n  " + folderSink("site", s.pages, "template: "+s.template))
	for _, title := range []string{"Up later", "Deleted since", "Hidden", "Postdated"} {
		s.addNews(title, 1, "0")
	}
	s.releasedPoller(version18, "once")
	s.exec(`UPDATE wm_news SET enable = 0 WHERE title IN ('Up later', 'Deleted since'); UPDATE wm_news SET enable = 1, status = 1;
	        UPDATE ap_article_config c SET is_down = (a.title <> 'Postdated')::int, is_delete = (a.title = 'Deleted since')::int FROM ap_article a WHERE a.id = c.article_id;
	        UPDATE ap_article SET publish_time = publish_time + interval '5 years' WHERE title = 'Postdated'`)

	s.poller("migrate", "--database-url", s.url)
	s.exec(`UPDATE wm_news SET status = 4`)
	s.poller("once")
	s.expect("4", `SELECT count(*) FROM wm_news WHERE status = 9`)
	s.wantPages("Up later")
}
