//go:build compat

package e2e

import (
	"net/http"
	"strings"
	"testing"
)

// visibleState reads all that an upgrade must keep. It names the released columns, as more may be
// added, and leaves out the one that grows with the clock and the kind that version 11 lacks.
func (s *releasedSite) visibleState() map[string]string {
	s.t.Helper()
	state := map[string]string{everyRow(): s.value(everyRow())}
	for _, rows := range []string{
		"SELECT kind, key, state, due_at, attempts, next_attempt_at, last_error FROM presstime.jobs",
		"SELECT kind, key, due_at, done_at, poller, outcome, lateness_seconds FROM presstime.history",
		"SELECT kind, paused, scheduled, due, retrying, failed, done_last_hour, p99_lateness_seconds, last_error FROM presstime.dashboard WHERE kind <> 'release'",
		"SELECT article_id, event_id, event_type, kind, state, due_at, attempts, next_attempt_at, last_error, done_at FROM presstime.deliveries",
		"SELECT presstime.timezone()",
		"SELECT xmin, * FROM offer",
	} {
		query := `SELECT string_agg(r::text, E'\n' ORDER BY r::text) FROM (` + rows + `) r`
		state[query] = s.value(query)
	}
	return state
}

func (s *releasedSite) addNews(title string, userID int, after string) {
	s.t.Helper()
	s.exec(`INSERT INTO wm_news (user_id, channel_id, type, status, title, content, publish_time)
	        VALUES ($1, 1, 0, 4, $2, '[]', now() + $3::interval)`, userID, title, after)
}

// leaveWorkUndone has the released poller do some work of each kind, and leave more in each state.
func (s *releasedSite) leaveWorkUndone() {
	const titled = "SELECT id FROM wm_news WHERE title = "
	s.setTemplate(`{{.Title}}{{if eq .Title "Page refused"}}{{index .Labels 9}}{{end}}`)
	old := s.startReleased(s.old, "run", "--id=old")

	// Done.
	for _, title := range []string{"Down already", "Down parked", "Down paused", "Down later"} {
		s.addNews(title, 1, "0")
	}
	s.awaitPublished()
	s.withdraw(titled+"'Down already'", "0")
	s.exec(`INSERT INTO offer (ends) VALUES (now())`)
	s.await("true", "SELECT count(*) > 0 FROM tick")
	s.awaitIdle()

	// Parked, and scheduled.
	s.exec(`ALTER TABLE wm_news ADD CONSTRAINT obstacle CHECK (enable = 1) NOT VALID`)
	s.exec(`ALTER TABLE expiry ADD CONSTRAINT obstacle CHECK (false) NOT VALID`)
	s.exec(`ALTER TABLE tick ADD CONSTRAINT obstacle CHECK (false) NOT VALID`)
	s.partner.answer(http.StatusBadRequest)
	s.addNews("No author", 2, "0")
	s.addNews("Page refused", 1, "0")
	s.addNews("Later", 1, "1 day")
	s.withdraw(titled+"'Down parked'", "0")
	s.withdraw(titled+"'Down later'", "1 day")
	s.exec(`INSERT INTO offer (ends) VALUES (now()), (now() + interval '1 day')`)
	s.await("deadline:offers deliver:partner deliver:site publish schedule:tick takedown",
		`SELECT string_agg(kind, ' ' ORDER BY kind) FROM presstime.dashboard WHERE failed > 0`)

	// Undelivered: the webhook is down, and the pages are paused.
	s.partner.answer(http.StatusServiceUnavailable)
	s.releasedPoller(s.old, "pause", "deliver:site")
	s.addNews("Undelivered", 1, "0")
	s.await("true", `SELECT count(*) > 0 FROM presstime.deliveries d JOIN wm_news n USING (article_id)
	                 WHERE n.title = 'Undelivered' AND d.state = 'retrying'`)
	must(s.t, old.Stop())

	// Due, and paused. Only the pages are left to go on by themselves.
	s.releasedPoller(s.old, "resume", "deliver:site")
	for kind := range strings.FieldsSeq(pausedKinds) {
		s.releasedPoller(s.old, "pause", kind)
	}
	s.addNews("Paused", 1, "0")
	s.withdraw(titled+"'Down paused'", "0")
	s.exec(`INSERT INTO offer (ends) VALUES (now()); SELECT presstime.trigger('report')`)
	s.await("deadline:offers failed; deliver:partner failed retrying; deliver:site due failed; publish due failed scheduled; "+
		"schedule:report due scheduled; schedule:tick due failed; takedown due failed scheduled", `
		SELECT string_agg(kind || ' ' || states, '; ' ORDER BY kind COLLATE "C") FROM (
			SELECT kind, string_agg(DISTINCT state, ' ' ORDER BY state) AS states FROM presstime.jobs
			WHERE (kind, state) <> ('deliver:partner', 'due') -- whether a last event was tried is chance
			GROUP BY kind) kinds`)
}

const pausedKinds = "publish takedown deadline:offers schedule:tick schedule:report deliver:partner"

func TestWorkThatAnOldVersionLeftIsKeptAndFinished(t *testing.T) {
	t.Parallel()
	fromEachOldVersion(t, keepsAndFinishesWork)
}

func keepsAndFinishesWork(t *testing.T, old oldVersion) {
	s := newReleasedSite(t, old)
	s.leaveWorkUndone()

	s.expect(old.schema, "SELECT max(version_id) FROM presstime.schema_version")
	before := s.visibleState()
	s.poller("migrate", "--database-url", s.url)
	for query, want := range before {
		s.expect(want, query)
	}
	s.expect("true", "SELECT max(version_id) > 18 FROM presstime.schema_version")

	// With every cause of failure gone, what was parked or paused still waits for an operator.
	s.exec(`ALTER TABLE wm_news DROP CONSTRAINT obstacle; ALTER TABLE expiry DROP CONSTRAINT obstacle; ALTER TABLE tick DROP CONSTRAINT obstacle;
	        INSERT INTO ap_author (name, wm_user_id) VALUES ('Night desk', 2)`)
	s.setTemplate("{{.Title}}")
	s.partner.answer(http.StatusOK)
	const parked = `SELECT string_agg(kind || ' ' || key, ', ' ORDER BY kind, key) FROM presstime.jobs WHERE state = 'failed'`
	wasParked := s.value(parked)
	s.poller("check")
	s.poller("once", "--id=new")
	s.expect("deliver:site", `SELECT string_agg(DISTINCT kind, ' ') FROM presstime.history WHERE poller = 'new'`)

	api := &desk{t, freeAddr(t), tourSecret}
	start(t, "api", nil, "--database-url", s.apiURL, "--listen", api.address, "--api-tokens", operatorTokens)
	awaitProbe(t, api.address, "/readyz", http.StatusOK)
	api.browse("/", "/calendar", "/news", "/problems")
	for kind := range strings.FieldsSeq(pausedKinds) {
		api.call(http.MethodPost, "/v1/jobs/"+kind+"/resume", "{}")
	}
	s.poller("once", "--id=new")
	s.expect(wasParked, parked)
	s.expect("Later, No author", `SELECT string_agg(title, ', ' ORDER BY title) FROM wm_news WHERE status <> 9`)
	s.expect("Down already, Down paused", `SELECT string_agg(title, ', ' ORDER BY title) FROM wm_news WHERE enable = 0`)
	s.expect("{over,open,open,over}", `SELECT array_agg(state ORDER BY id) FROM offer`)
	s.expect("1", `SELECT count(*) FROM report`)

	// This stands for waiting until the scheduled work is due.
	s.exec(`UPDATE wm_news SET publish_time = now() WHERE title = 'Later';
	        UPDATE presstime.takedown SET due_at = now() WHERE due_at > now();
	        UPDATE offer SET ends = now() WHERE ends > now();
	        UPDATE presstime.schedule SET next_slot = previous_slot, previous_slot = previous_slot - interval '1 year' WHERE name = 'report'`)
	for kind := range strings.FieldsSeq(pausedKinds + " deliver:site") {
		s.poller("retry", kind)
	}
	poller := s.startReplica("new")
	s.awaitIdle()
	s.stopWhenQuiet(poller.Process)
	s.wantAllDoneOnce()
	s.expect("2", `SELECT count(*) FROM report`)
}

func TestWhatAnOldVersionParkedForItsAgeStaysParked(t *testing.T) {
	t.Parallel()
	fromEachOldVersion(t, func(t *testing.T, old oldVersion) {
		s := newReleasedSite(t, old)
		for _, title := range []string{"Untouched", "Dumped", "Redated"} {
			s.addNews(title, 1, "-30 days")
		}
		parked := "3"
		if old.schema == "18" {
			parked = "4"
			s.addNews("Member", 1, "1 day")
			s.exec(`SELECT presstime.create_release('Old', '2020-01-01Z', array_agg(id)) FROM wm_news WHERE title = 'Member'; UPDATE presstime.release SET set_at = due_at`)
		}
		poller := s.startReleased(old, "run", "--max-age=48h")
		s.await(parked, `SELECT count(*) FROM presstime.jobs WHERE last_error LIKE 'older than%'`)
		must(t, poller.Stop())

		// A dump gives each row a new xmin, as these updates do.
		s.exec(`UPDATE wm_news SET title = title WHERE title = 'Dumped'; UPDATE wm_news SET publish_time = now() - interval '1 day' WHERE title = 'Redated'`)
		s.poller("migrate", "--database-url", s.url)
		s.exec(`UPDATE wm_news SET title = title`)
		s.poller("once")
		s.expect("Redated", `SELECT string_agg(title, ' ') FROM ap_article`)
		s.poller("retry", "publish")
		s.poller("once")
		s.expect("3", `SELECT count(*) FROM ap_article`)
	})
}

func TestEveryFeatureWorksWithTheReleasedGrants(t *testing.T) {
	t.Parallel()
	fromEachOldVersion(t, worksWithReleasedGrants)
}

func worksWithReleasedGrants(t *testing.T, old oldVersion) {
	in := newLeadnews(t)
	in.exec(`CREATE SCHEMA wemedia; ALTER TABLE wm_news SET SCHEMA wemedia;
	         ALTER DATABASE ` + in.value("SELECT current_database()") + ` SET search_path = public, wemedia`)
	in.connect(in.url)
	in.releasedPoller(old, "migrate", "--timezone=Asia/Shanghai")
	pollerURL, apiURL := in.grantAsReleased(old)
	in.exec(tourTables + `GRANT SELECT, UPDATE ON offer TO presstime_poller; GRANT INSERT ON report TO presstime_poller`)

	in.poller("migrate")
	in.tour(pollerURL, apiURL)
	in.poller("migrate", "--database-url", pollerURL) // as each pod does when it starts
}

func TestAnUpgradeFinishesTheTakedownsThatVersion11WouldLose(t *testing.T) {
	t.Parallel()
	s := newReleasedSite(t, version11)
	s.partner.answer(http.StatusServiceUnavailable)
	for _, title := range []string{"Stays", "Deleted", "News deleted", "Down"} {
		s.addNews(title, 1, "0")
	}
	s.releasedPoller(s.old, "once")
	s.withdraw(`SELECT id FROM wm_news WHERE title = 'News deleted'`, "0")
	s.exec(`DELETE FROM wm_news WHERE title = 'News deleted'; DELETE FROM ap_article WHERE title = 'Deleted'; UPDATE wm_news SET enable = 0 WHERE title = 'Down'`)

	s.poller("migrate", "--database-url", s.url, "--timezone=Pacific/Pago_Pago")
	s.partner.answer(http.StatusOK)
	s.poller("retry", "deliver:partner")
	s.poller("once")
	s.wantPages("Stays")
	s.expect("done", `SELECT outcome FROM presstime.history WHERE kind = 'takedown'`)
	s.expect("", `SELECT string_agg(sink, ' ') FROM presstime.still_public`)
	wantText(t, strings.Join(s.partner.acceptedIDs(), " ")+" ", "evt_1 ", "evt_2 ", "evt_3 ", "evt_4 ")
}
