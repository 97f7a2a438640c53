//go:build compat

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

// No key of expiry, tick or report is unique, so work that is done twice shows as two rows.
const releasedSiteTables = `
	CREATE TABLE offer (id serial PRIMARY KEY, ends timestamptz, state text DEFAULT 'open');
	CREATE TABLE expiry (offer_id int);
	CREATE TABLE tick (slot timestamptz);
	CREATE TABLE report (slot timestamptz);
	CREATE TABLE withdrawal (news_id bigint);
	GRANT SELECT, UPDATE ON offer TO presstime_poller;
	GRANT INSERT ON expiry, tick, report TO presstime_poller`

const releasedSiteConfig = `
sinks:
  %s
  %s
deadlines:
  offers: {table: offer, where: "state = 'open'", due: ends, set: "state = 'over'", then: "INSERT INTO expiry SELECT id FROM expired"}
schedules:
  tick: {cron: "* * * * * *", missed: all, sql: "INSERT INTO tick VALUES (presstime.slot())"}
  report: {cron: "@yearly", sql: "INSERT INTO report VALUES (presstime.slot())"}`

// releasedSite is an installation that an old version made, with every kind of job. Its pollers,
// of either version, have only the released grants, and park a job at its first failure.
type releasedSite struct {
	*installation

	old             oldVersion
	apiURL          string
	pages, template string
	partner         *partnerHook
}

func newReleasedSite(t *testing.T, old oldVersion) *releasedSite {
	t.Helper()
	s := &releasedSite{
		installation: newEmptyInstallation(t),
		old:          old,
		pages:        t.TempDir(),
		template:     filepath.Join(t.TempDir(), "page.html"),
		partner:      &partnerHook{status: http.StatusOK},
	}
	s.releasedPoller(old, "migrate", "--timezone=Asia/Shanghai")
	var pollerURL string
	pollerURL, s.apiURL = s.grantAsReleased(old)
	s.exec(releasedSiteTables)
	s.addDesk()
	s.setTemplate("{{.Title}}")
	s.configure(fmt.Sprintf(releasedSiteConfig, folderSink("site", s.pages, "template: "+s.template), webhookSink(t, s.partner.receive)))
	s.env = append(s.env, "PRESSTIME_DATABASE_URL="+pollerURL, "PRESSTIME_MAX_ATTEMPTS=1")
	return s
}

func (s *releasedSite) setTemplate(text string) {
	s.t.Helper()
	must(s.t, os.WriteFile(s.template, []byte(text), 0o600))
}

// withdraw schedules the takedown of the news that a query selects, and notes that it was asked for.
func (s *releasedSite) withdraw(newsIDs, after string) {
	s.t.Helper()
	s.exec(`WITH noted AS (INSERT INTO withdrawal `+newsIDs+` RETURNING news_id)
	        SELECT presstime.schedule_takedown(news_id, now() + $1::interval) FROM noted`, after)
}

// awaitIdle waits until nothing is left to do but the ticks, which never end, and no kind is failing.
func (s *releasedSite) awaitIdle() {
	s.t.Helper()
	s.await("", `
		SELECT string_agg(trouble, ', ') FROM (
			SELECT concat_ws(' ', kind, key, state, last_error) FROM presstime.jobs
			WHERE NOT (kind LIKE 'schedule:%' AND state = 'scheduled') AND NOT (kind = 'schedule:tick' AND state = 'due')
			UNION ALL SELECT 'offer ' || id FROM offer WHERE state = 'open'
			UNION ALL SELECT kind || ': ' || last_error FROM presstime.dashboard WHERE last_error IS NOT NULL
		) rest (trouble)`)
}

// stopWhenQuiet pauses the ticks and then stops a poller, so that it leaves no delivery in flight.
func (s *releasedSite) stopWhenQuiet(poller *pgtest.Process) {
	s.t.Helper()
	s.exec(`SELECT presstime.pause('schedule:tick')`)
	s.exec(`SELECT FROM presstime.schedule FOR UPDATE`) // waits for a tick that is under way
	s.awaitIdle()
	must(s.t, poller.Stop())
}

// wantAllDoneOnce checks the effects of every kind. No poller may be running.
func (s *releasedSite) wantAllDoneOnce() {
	s.t.Helper()
	s.awaitIdle()
	s.awaitPublished()
	for fault, query := range map[string]string{
		"jobs were skipped, or are twice in the history": `
			SELECT kind || ' ' || key FROM presstime.history GROUP BY kind, key HAVING count(*) > 1 OR bool_or(outcome <> 'done')`,
		"news are not up or down as was asked": `
			SELECT n.id FROM wm_news n JOIN ap_article_config c USING (article_id) JOIN ap_article a ON a.id = n.article_id,
			LATERAL (SELECT n.id IN (TABLE withdrawal) AS down) asked
			WHERE (n.enable = 0, c.is_down = 1, a.static_url IS NULL) <> (down, down, down)
			   OR down <> EXISTS (SELECT FROM presstime.history WHERE kind = 'takedown' AND key = n.id::text)`,
		"news were not announced once": `
			SELECT n.id FROM wm_news n, LATERAL (
				SELECT string_agg(event_type, ' ' ORDER BY event_id) AS types FROM presstime.deliveries d
				WHERE d.article_id = n.article_id AND kind = 'deliver:partner') sent
			WHERE types IS DISTINCT FROM 'article.published' || CASE n.enable WHEN 0 THEN ' article.down' ELSE '' END`,
		"offers did not expire once": `
			SELECT id FROM offer WHERE (SELECT count(*) FROM expiry WHERE offer_id = id) <> 1`,
		"ticks did not run once": `
			SELECT second FROM generate_series((SELECT min(slot) FROM tick), (SELECT max(slot) FROM tick), '1 second') second
			WHERE (SELECT count(*) FROM tick WHERE slot = second) <> 1`,
		"events did not reach each of their sinks": `
			SELECT id FROM presstime.event e
			WHERE type <> 'article.resync' AND (SELECT count(*) FROM presstime.deliveries WHERE event_id = e.id AND state = 'done')
			   <> CASE WHEN type LIKE 'article.%' THEN 2 ELSE 1 END`,
	} {
		if found := s.value(`SELECT string_agg(it::text, ', ') FROM (` + query + `) found (it)`); found != "" {
			s.t.Errorf("these %s: %s", fault, found)
		}
	}

	accepted := s.partner.acceptedIDs()
	s.expect(strconv.Itoa(len(accepted)), `SELECT count(*) FROM presstime.event WHERE type <> 'article.resync'`)
	if repeats := len(accepted) - len(slices.Compact(accepted)); repeats > 0 {
		s.t.Errorf("the webhook accepted %d events for a second time", repeats)
	}

	var pages []string
	for _, file := range pageFiles(s.t, s.pages) {
		pages = append(pages, filepath.Base(file)+" "+readFile(s.t, file))
	}
	slices.Sort(pages)
	s.expect(strings.Join(pages, ", "), `SELECT string_agg(article_id || '.html ' || title, ', ' ORDER BY article_id) FROM wm_news WHERE enable = 1`)
}

// wantPages checks the text of every page, in sorted order.
func (s *releasedSite) wantPages(want ...string) {
	s.t.Helper()
	var got []string
	for _, file := range pageFiles(s.t, s.pages) {
		got = append(got, readFile(s.t, file))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.t.Errorf("the pages are %q, want %q", got, want)
	}
}

// partnerHook is a webhook's receiver, which records what it accepts.
type partnerHook struct {
	mu       sync.Mutex
	status   int
	accepted []string
}

func (p *partnerHook) receive(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.status == http.StatusOK {
		p.accepted = append(p.accepted, r.Header.Get("Webhook-Id"))
	}
	w.WriteHeader(p.status)
}

func (p *partnerHook) answer(status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status = status
}

func (p *partnerHook) acceptedIDs() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(slices.Values(p.accepted))
}
