package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

// visibleState reads all that an upgrade must keep. It names the released columns, as more may be
// added, and leaves out the one that grows with the clock and the kind that version 11 lacks.
func (s *oldSite) visibleState(dump string) map[string]string {
	s.t.Helper()
	sources := []string{
		"SELECT kind, key, state, due_at, attempts, next_attempt_at, last_error FROM presstime.jobs",
		"SELECT kind, key, due_at, done_at, poller, outcome, lateness_seconds FROM presstime.history",
		"SELECT kind, paused, scheduled, due, retrying, failed, done_last_hour, p99_lateness_seconds, last_error FROM presstime.dashboard WHERE kind <> 'release'",
		"SELECT article_id, event_id, event_type, kind, state, due_at, attempts, next_attempt_at, last_error, done_at FROM presstime.deliveries",
		"SELECT presstime.timezone()",
		"SELECT xmin, * FROM offer",
	}
	if dump == version18 {
		sources = append(sources, "TABLE presstime.notified", "TABLE presstime.revision", "TABLE presstime.release", "TABLE presstime.release_member")
	}
	state := map[string]string{everyRow(): s.value(everyRow())}
	for _, rows := range sources {
		query := `SELECT string_agg(r::text, E'\n' ORDER BY r::text) FROM (` + rows + `) r`
		state[query] = s.value(query)
	}
	return state
}

func TestWorkThatAnOldVersionLeftIsKeptAndFinishedOnce(t *testing.T) {
	fromEachOldVersion(t, func(t *testing.T, dump string) {
		s := newOldSite(t, dump)
		s.expect(strings.TrimPrefix(dump, "version"), "SELECT max(version_id) FROM presstime.schema_version")
		before := s.visibleState(dump)
		s.migrate()
		for query, want := range before {
			s.expect(want, query)
		}

		// With every cause of failure gone, what was parked or paused still waits for an operator.
		s.exec(`ALTER TABLE wm_news DROP CONSTRAINT obstacle; ALTER TABLE expiry DROP CONSTRAINT obstacle; ALTER TABLE tick DROP CONSTRAINT obstacle;
		        INSERT INTO ap_author (name, wm_user_id) VALUES ('Night desk', 2)`)
		const parked = `SELECT string_agg(kind || ' ' || key, ', ' ORDER BY kind, key) FROM presstime.jobs WHERE state = 'failed'`
		wasParked := s.value(parked)
		s.poller("check")
		s.poller("once", "--id=new")
		s.expect("Due, Down due", `SELECT concat_ws(', ', (SELECT title FROM wm_news WHERE id = 17 AND status = 4), (SELECT title FROM wm_news WHERE id = 7 AND enable = 1))`)

		api := &desk{t, freeAddr(t), tourSecret}
		start(t, "api", nil, "--database-url", s.urls["api"], "--listen", api.address, "--api-tokens", operatorTokens)
		awaitProbe(t, api.address, "/readyz", http.StatusOK)
		api.browse("/", "/calendar", "/news", "/problems")
		api.call(http.MethodPost, "/v1/jobs/publish/resume", "{}")
		api.call(http.MethodPost, "/v1/jobs/takedown/resume", "{}")
		s.exec(`SELECT presstime.retry('release', '3')`) // which the pause had put off by a second
		s.poller("once", "--id=new")
		s.expect(wasParked, parked)
		s.expect("No author, Later, Too old 12, Too old 13, Too old 14", `SELECT string_agg(title, ', ' ORDER BY id) FROM wm_news WHERE status <> 9 AND id < 20`)
		s.expect("Down already, Down due", `SELECT string_agg(title, ', ' ORDER BY id) FROM wm_news WHERE enable = 0`)
		s.expect("{over,open,over,open}", `SELECT array_agg(state ORDER BY id) FROM offer`)
		if dump == version18 {
			s.expect("{1,2} {3}", `SELECT concat(ARRAY(SELECT booking_id FROM reminder ORDER BY 1), ' ', ARRAY(SELECT id FROM session))`)
			s.expect("1 First, 2 Second", `SELECT string_agg(number || ' ' || title, ', ' ORDER BY number) FROM presstime.revision`)
			s.expect("{open,open,published}", `SELECT array_agg(state ORDER BY id) FROM presstime.release`)
			s.exec(`UPDATE booking SET starts = now() WHERE id = 3; UPDATE session SET ends = now(); SELECT presstime.move_release(1, now())`)
		}

		// This stands for waiting until the scheduled work is due.
		s.exec(`UPDATE wm_news SET publish_time = now() WHERE title = 'Later';
		        UPDATE presstime.takedown SET due_at = now() WHERE due_at > now();
		        UPDATE offer SET ends = now() WHERE ends > now();
		        SELECT presstime.retry(kind) FROM presstime.kind`)
		s.poller("once", "--id=new")
		s.wantAllDoneOnce(dump)
	})
}

func (s *oldSite) wantAllDoneOnce(dump string) {
	s.t.Helper()
	faults := map[string]string{
		"jobs are left": `SELECT kind || ' ' || key FROM presstime.jobs WHERE NOT (kind LIKE 'schedule:%' AND state = 'scheduled')`,
		"jobs were skipped, or are twice in the history": `
			SELECT kind || ' ' || key FROM presstime.history WHERE (kind, key) <> ('publish', '21') AND kind <> 'schedule:report'
			GROUP BY kind, key HAVING count(*) > 1 OR bool_or(outcome <> 'done')`,
		"news have no whole article": `
			SELECT id FROM wm_news WHERE status <> 9 OR (article_id, title) NOT IN (
				SELECT a.id, a.title FROM ap_article a JOIN ap_article_config c ON c.article_id = a.id JOIN ap_article_content USING (article_id))`,
		"articles have no news": `SELECT id FROM ap_article WHERE id NOT IN (SELECT article_id FROM wm_news)`,
		"news are not up or down as was asked": `
			SELECT n.id FROM wm_news n JOIN ap_article_config c USING (article_id) JOIN ap_article a ON a.id = n.article_id,
			LATERAL (SELECT n.title LIKE 'Down %' AS down) asked
			WHERE n.title <> 'Hidden' AND ((n.enable = 0, c.is_down = 1, a.static_url IS NULL) <> (down, down, down)
			   OR down <> EXISTS (SELECT FROM presstime.history WHERE kind = 'takedown' AND key = n.id::text))`,
		"news were not announced once": `
			SELECT n.id FROM wm_news n, LATERAL (
				SELECT string_agg(event_type, ' ' ORDER BY event_id) AS types FROM presstime.deliveries d
				WHERE d.article_id = n.article_id AND kind = 'deliver:partner') sent
			WHERE n.id <> 21 AND types IS DISTINCT FROM 'article.published' || CASE n.enable WHEN 0 THEN ' article.down' ELSE '' END`,
		"offers did not expire once":   `SELECT id FROM offer WHERE (SELECT count(*) FROM expiry WHERE offer_id = id) <> 1`,
		"bookings had no one reminder": `SELECT id FROM booking WHERE (SELECT count(*) FROM reminder WHERE booking_id = id) <> 1`,
		"sessions were not deleted":    `SELECT id FROM session`,
		"triggered runs were not one":  `SELECT count(*) FROM report WHERE slot < '2025-07-01' HAVING count(*) <> 1`,
		"yearly slots did not run once": `
			SELECT year FROM generate_series('2023-01-01', now() AT TIME ZONE 'Asia/Shanghai', '1 year') year
			WHERE (SELECT count(*) FROM tick WHERE slot = year AT TIME ZONE 'Asia/Shanghai') <> 1`,
		"events did not reach each of their sinks": `
			SELECT id FROM presstime.event e
			WHERE type <> 'article.resync' AND (SELECT count(*) FROM presstime.deliveries WHERE event_id = e.id AND state = 'done')
			   <> CASE WHEN type LIKE 'article.%' THEN 2 ELSE 1 END`,
	}
	for fault, query := range faults {
		if found := s.value(`SELECT string_agg(it::text, ', ') FROM (` + query + `) found (it)`); found != "" {
			s.t.Errorf("these %s: %s", fault, found)
		}
	}
	if dump == version18 {
		s.expect("3 3", `SELECT concat((SELECT count(*) FROM presstime.history WHERE kind = 'publish' AND key = '21'), ' ', count(*)) FROM presstime.release WHERE state = 'published'`)
	}
	s.expect(strings.Join(s.receivedIDs(), " "), `
		SELECT string_agg(id, ' ' ORDER BY id COLLATE "C") FROM (
			SELECT concat_ws('_', 'evt', e.id, e.nonce) AS id FROM presstime.event e JOIN presstime.history h ON h.key = e.id::text
			WHERE h.kind = 'deliver:partner' AND h.poller = 'new') sent`)
	s.expect(s.pageTitles(), `SELECT string_agg(title, ', ' ORDER BY title COLLATE "C") FROM wm_news WHERE enable = 1 AND title <> 'Hidden'`)
}

func TestWhatAnOldVersionParkedForItsAgeStaysParked(t *testing.T) {
	fromEachOldVersion(t, func(t *testing.T, dump string) {
		s := newOldSite(t, dump)
		const published = `SELECT string_agg(title, ', ' ORDER BY title) FROM ap_article WHERE title ILIKE '%too old%'`
		// A dump gives each row a new xmin, as these updates do.
		s.exec(`UPDATE wm_news SET title = title WHERE id = 13; UPDATE wm_news SET publish_time = now() - interval '1 day' WHERE id = 14`)
		s.migrate()
		s.resume()
		s.exec(`UPDATE wm_news SET title = title WHERE title ILIKE '%too old%'`)
		s.poller("once")
		s.expect("Too old 14", published)
		s.poller("retry", "publish", "12", "13")
		s.poller("once")
		s.expect("Too old 12, Too old 13, Too old 14", published)
	})
}

func TestAnUpgradeFinishesTheTakedownsThatVersion11WouldLose(t *testing.T) {
	t.Parallel()
	s := newOldSite(t, version11)
	s.exec(`SELECT presstime.schedule_takedown(2, now()); DELETE FROM wm_news WHERE id = 2;
	        DELETE FROM ap_article WHERE title = 'Out 3'; UPDATE wm_news SET enable = 0 WHERE id = 4`)

	s.migrate("--timezone=Pacific/Pago_Pago")
	s.resume()
	s.poller("once")
	s.wantPagesOf("Out 1, Out 2, Out 3, Out 4", "Out 1")
	s.expect("done", `SELECT outcome FROM presstime.history WHERE kind = 'takedown' AND key = '2'`)
	s.expect("", `SELECT string_agg(sink, ' ') FROM presstime.still_public`)
}

func TestAnUpgradeKeepsHidesAndAnUpThatIsWaiting(t *testing.T) {
	t.Parallel()
	s := newOldSite(t, version18)
	// The first is up later, the second was deleted since, the third is hidden, and the fourth is postdated.
	s.exec(`UPDATE wm_news SET enable = 0 WHERE id <= 2; UPDATE wm_news SET enable = 1, status = 1 WHERE id <= 4;
	        UPDATE ap_article_config c SET is_down = (n.id <> 4)::int, is_delete = (n.id = 2)::int FROM wm_news n WHERE n.article_id = c.article_id AND n.id <= 4;
	        UPDATE ap_article SET publish_time = now() + interval '5 years' WHERE title = 'Out 4'`)

	s.migrate()
	s.resume()
	s.exec(`UPDATE wm_news SET status = 4 WHERE id <= 4`)
	s.poller("once")
	s.expect("4", `SELECT count(*) FROM wm_news WHERE id <= 4 AND status = 9`)
	s.wantPagesOf("Out 1, Out 2, Out 3, Out 4", "Out 1")
}

// Version 18 let pollers for version 11 work on its schema, so its data can have their marks.
func TestADeliveryKeepsTheIDThatItsReceiverHasSeen(t *testing.T) {
	t.Parallel()
	s := newOldSite(t, version18)
	s.exec(`UPDATE presstime.delivery SET without_nonce = NULL WHERE kind = 'deliver:partner' AND event_id = 29`)
	leased := "evt_30_" + s.value(`SELECT nonce FROM presstime.event WHERE id = 30`)

	s.exec(`INSERT INTO presstime.kind (kind) VALUES ('deliver:other');
	        INSERT INTO presstime.delivery (event_id, kind, due_at, without_nonce) VALUES (29, 'deliver:other', now(), false)`)
	wantText(t, s.refused("migrate", "--database-url", s.url), "different ids")
	s.exec(`DELETE FROM presstime.delivery WHERE kind = 'deliver:other'; DELETE FROM presstime.kind WHERE kind = 'deliver:other'`)

	s.migrate()
	s.poller("once")
	if got := s.receivedIDs(); !slices.Contains(got, "evt_29") || !slices.Contains(got, leased) {
		t.Errorf("the receiver got %v, want evt_29 and %s among them", got, leased)
	}
}

func TestAnUpgradePausesOnlyTheSinksOfACopy(t *testing.T) {
	t.Parallel()
	restored := newEmptyInstallation(t)
	restored.restore(version18, restored.url)
	restored.poller("migrate")
	restored.expect("deliver:partner deliver:site", pausedSinks)

	s := newOldSite(t, version18)
	s.exec(`INSERT INTO session SELECT generate_series(101, 300), now()`) // the guard is only for a rule that is new
	s.migrate()
	s.resume()
	wantText(t, s.poller("once"), "deadline:purge: 201 done")
	s.expect("0", `SELECT count(*) FROM presstime.dashboard WHERE paused`)
}

// Those of version 18 are these and more.
func TestEveryFeatureWorksWithTheGrantsOfVersion11(t *testing.T) {
	t.Parallel()
	in, _ := newOldInstallation(t, version11)
	in.exec(`DROP TABLE offer, report; DELETE FROM presstime.kind WHERE kind LIKE '%:%'; UPDATE presstime.kind SET paused = false;
	         TRUNCATE wm_news, presstime.failure, presstime.takedown, presstime.delivery, presstime.done;` +
		tourTables + `GRANT SELECT, UPDATE ON offer TO presstime_poller; GRANT INSERT ON report TO presstime_poller`)
	urls := in.addUsers()

	in.poller("migrate")
	in.tour(urls["poller"], urls["api"])
	in.poller("migrate", "--database-url", urls["poller"]) // as each pod does when it starts
}

func TestMigrateAloneStopsTheLeaksOfVersion18(t *testing.T) {
	t.Parallel()
	s := newOldSite(t, version18)
	s.exec(`UPDATE wm_news SET title = 'MARKER-embargoed' WHERE title = 'Later'; UPDATE presstime.release SET name = 'MARKER-release';
	        UPDATE presstime.failure SET last_error = 'MARKER-failure'; UPDATE presstime.delivery SET last_error = 'MARKER-answer'`)
	wantText(t, readEverything(t, s.urls["reader"], ""), "MARKER-embargoed", "MARKER-release", "MARKER-failure", "MARKER-answer")

	s.migrate()
	for line := range strings.Lines(readEverything(t, s.urls["reader"], "")) {
		if strings.Contains(line, "MARKER") {
			t.Errorf("the reader sees %s", line)
		}
	}
	s.startAPIWith(s.urls["api"], apiTokens).as("editor", "GET /v1/news/11/preview-links", "").want(200, "/preview/1.")
	s.expect("1", `SELECT count(maker) FROM presstime.preview_link`)
}
