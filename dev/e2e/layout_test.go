package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

// newLeadnewsWM is newLeadnews in the generation that has wm_user and wm_channel.
func newLeadnewsWM(t *testing.T) *installation {
	t.Helper()
	in := newLeadnews(t)
	in.exec(`DROP TABLE ap_author; ALTER TABLE ap_channel RENAME TO wm_channel;
	         CREATE TABLE wm_user (id int PRIMARY KEY, name varchar(20), password varchar(36)); INSERT INTO wm_user VALUES (1, 'wang', 'digest')`)
	return in
}

func TestTheLayoutWMIsFollowedByCheckTheGrantsTheAPIAndTheConsole(t *testing.T) {
	t.Parallel()
	in := newLeadnewsWM(t)
	in.env = append(in.env, "PRESSTIME_TIMEZONE=Asia/Shanghai")
	wantText(t, in.refused("check", "--layout=ap"), "FAIL  rehearsal", "3 would fail", "no author in ap_author", "--layout wm")
	wantText(t, in.refused("check"), "warn  rehearsal", "0 would fail", "3 differ in ap_article.author_name", "2021-04-19 08:00:00 in Asia/Shanghai")
	wantText(t, in.refused("migrate", "--layout=mw"), "must be ap or wm")
	wantText(t, in.poller("migrate"), "The layout is wm, as wm_channel exists")
	in.expect("", `SELECT coalesce(to_regclass('ap_author'), to_regclass('ap_channel'))`)
	wantText(t, in.refused("check", "--layout=ap"), "installed with another layout")

	urls := in.grant()
	for _, role := range []string{"poller", "api"} {
		db := pgtest.Open(t, urls[role])
		for _, statement := range []string{"SELECT password FROM wm_user", "INSERT INTO wm_user (id) VALUES (9)", "UPDATE wm_user SET name = ''"} {
			if _, err := db.ExecContext(t.Context(), statement); pg.Code(err) != "42501" {
				t.Errorf("the %s ran %s: %v", role, statement, err)
			}
		}
	}
	in.poller("check", "--database-url", urls["poller"])
	api := in.launchAPI("--database-url", urls["api"])
	awaitProbe(t, api.listen, "/readyz", http.StatusOK)
	api.as("viewer", "GET /v1/authors", "").want(http.StatusOK, `{"id":"1","userId":"1","name":"wang"}`)
	api.as("editor", "POST /v1/authors", `{"userId": "2", "name": "li"}`).wantProblem(http.StatusConflict, "wm_user")
	api.send("GET /openapi.json", "").want(http.StatusOK, "list-authors").lacks("create-author")
	api.as("editor", "POST /v1/channels", `{"name": "Night"}`).want(http.StatusCreated)
	in.expect("城市 Night", `SELECT string_agg(name, ' ' ORDER BY id) FROM wm_channel`)

	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, title, publish_time) VALUES (50, 404, 0, 4, 'Unsigned', now() + interval '1 day')`)
	api.as("viewer", "GET /v1/news/50", "").want(http.StatusOK, `"authorName":null`).lacks("warnings")
	viewer := api.signIn("viewer")
	for _, page := range []string{"/", "/calendar", "/news", "/news/50"} {
		viewer.get(page).want(http.StatusOK, "Unsigned").lacks("ill fail", "Cannot publish")
	}
	api.as("editor", "POST /v1/news/50/reschedule", `{"publishTime": "now"}`).want(http.StatusOK)
	in.exec(`UPDATE wm_news SET status = 8 WHERE id = 1`)
	wantText(t, in.poller("once", "--database-url", urls["poller"]), "publish: 2 done, 0 failed")
	api.send("GET /v1/articles", "").want(http.StatusOK, `"authorId":"1","authorName":"wang"`, `"authorId":"404","authorName":""`)
}

func TestTheChannelsOfTheLayoutAPMayBeInAdChannel(t *testing.T) {
	t.Parallel()
	in := newLeadnews(t)
	in.exec(`ALTER TABLE ap_channel RENAME TO ad_channel;` + tourTables)
	wantText(t, in.poller("migrate", "--timezone=UTC"), "channels from ad_channel")
	urls := in.grant()
	in.exec(`GRANT SELECT, UPDATE ON offer TO presstime_poller; GRANT INSERT ON report TO presstime_poller`)
	in.tour(urls["poller"], urls["api"])
	in.exec(`UPDATE wm_news SET status = 4, channel_id = 404 WHERE id = 1`)
	wantText(t, in.poller("once"), "no row of ad_channel has id 404")
	in.expect("", `SELECT to_regclass('ap_channel')`)
}

func TestWithNoArticlesNothingSpeaksOfThem(t *testing.T) {
	t.Parallel()
	in := newEmptyInstallation(t)
	in.exec(tourTables)
	var said strings.Builder
	checked, _, _ := strings.Cut(in.refused("check", "--no-articles"), "run `poller migrate --articles`")
	said.WriteString(checked + in.poller("migrate", "--no-articles") + in.poller("migrate"))
	in.expect("offer offer_pkey report", `SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relnamespace = 'public'::regnamespace`)
	urls := in.grant()
	in.exec(`GRANT SELECT, UPDATE ON offer TO presstime_poller; GRANT INSERT ON report TO presstime_poller`)
	in.env = append(in.env, "PRESSTIME_DATABASE_URL="+urls["poller"], "PRESSTIME_MAX_ATTEMPTS=1")
	api := in.launchAPI("--database-url", urls["api"])
	awaitProbe(t, api.listen, "/readyz", http.StatusOK)
	operator := api.signIn("operator")
	browse := func() {
		for _, page := range []string{"/", "/calendar", "/problems", "/signin"} {
			said.WriteString(operator.get(page).want(http.StatusOK).body)
		}
		for _, path := range []string{"/v1/status", "/v1/jobs", "/v1/jobs?state=failed", "/v1/history", "/openapi.json", "/metrics"} {
			said.WriteString(api.as("viewer", "GET "+path, "").want(http.StatusOK).body)
		}
	}
	browse()

	rules := `
sinks:` + "\n  " + webhookSink(t, func(http.ResponseWriter, *http.Request) {}) + `
deadlines:
  offers: {table: offer, where: "state = 'open'", due: ends, set: "state = 'over'"}
schedules:
  report: {cron: "@every 1s", sql: "INSERT INTO report VALUES (presstime.slot())"}`
	in.configure(rules)
	poller := in.startReplica("a")
	in.await("deadline deliver schedule", `SELECT string_agg(DISTINCT split_part(kind, ':', 1), ' ') FROM presstime.history`)
	in.await("2", `SELECT key FROM presstime.jobs WHERE state = 'failed'`)
	browse()
	api.as("operator", "POST /v1/jobs/deadline:offers/retry", "{}").want(http.StatusOK, `"retried":1`)
	api.as("operator", "POST /v1/schedules/report/trigger", "").want(http.StatusAccepted)
	api.as("viewer", "GET /v1/news", "").want(http.StatusNotFound)
	api.send("GET /v1/articles", "").want(http.StatusNotFound)
	operator.get("/news").want(http.StatusNotFound)
	awaitSeries(t, poller.listen, `presstime_unmet_preconditions{kind="prune"} 0`, `presstime_pass_errors_total{kind="prune"} 0`)
	_, metrics := probe(poller.listen, "/metrics")
	must(t, poller.Stop())
	said.WriteString(metrics + poller.Output() + api.Output() + in.refused("pause", "other"))
	for _, command := range []string{"check", "status", "status --json", "once --dry-run", "once"} {
		said.WriteString(in.poller(strings.Fields(command)...))
	}
	if found := regexp.MustCompile(`(?i)(article|news|publish|takedown|goes out|wm_|level=ERROR).{0,120}`).FindAllString(said.String(), 10); found != nil {
		t.Errorf("it said:\n%s", strings.Join(found, "\n"))
	}

	in.configure(strings.Replace(rules, "sinks:", "sinks:\n  "+folderSink("site", t.TempDir(), ""), 1))
	wantText(t, in.refused("check"), "FAIL  deliver:site", "migrate --articles", "ok    deadline:offers")
	wantText(t, in.refused("resync", "site"), "--no-articles")
	in.poller("migrate", "--articles", "--database-url", in.url)
	in.grant()
	in.addDesk()
	in.approve(1, 0)
	wantText(t, in.poller("once"), "publish: 1 done", "deliver:site: 1 done")
}

func TestUninstallLeavesTheDatabaseAsItWasFound(t *testing.T) {
	t.Parallel()
	in := newLeadnews(t)
	const objects = `SELECT string_agg(name, ' ' ORDER BY name) FROM (
		SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace UNION ALL SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
		UNION ALL SELECT nspname FROM pg_namespace WHERE nspname = 'presstime') found (name)`
	found, rows := in.value(objects), in.value(everyRow())
	wantText(t, in.poller("uninstall", "--yes"), "not installed")
	in.poller("migrate", "--timezone=UTC")
	in.exec(`SELECT presstime.schedule_takedown(1, '2100-01-01')`)
	migrated := in.value(objects)

	in.env = append(in.env, "PRESSTIME_YES=true")
	wantText(t, in.poller("uninstall"), "the schema presstime", "presstime_follow_enable on public.wm_news", "public.ap_author_presstime_id_key", "never be done: 1", "--yes")
	in.expect(migrated, objects)
	wantText(t, in.poller("uninstall", "--yes"), "Removed.")
	in.expect(found, objects)
	in.expect(rows, everyRow())
	in.poller("migrate", "--timezone=UTC")
	in.expect(migrated, objects)
}
