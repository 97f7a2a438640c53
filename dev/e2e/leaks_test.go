package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

// plantMarkers leaves the word MARKER in titles, in the name of a release, and in an error of every kind.
func (in *installation) plantMarkers(poller func(...string) string) {
	in.t.Helper()
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) }))
	in.t.Cleanup(receiver.Close)
	in.configure(fmt.Sprintf(`
sinks:
  %s
  hook: {type: webhook, url: %q, secret: whsec_%s}
deadlines:
  embargoes: {table: wm_news, where: "status = 4 AND id = 2", due: publish_time, title: title, set: "labels = 'due'"}
schedules:
  report: {cron: "0 0 1 1 *", sql: "SELECT title::int FROM wm_news WHERE id = 2"}`, folderSink("site", in.t.TempDir(), ""), receiver.URL, sinkSecret))
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, title, content, publish_time) VALUES
	           (1, 1, 1, 4, 'Out', '[]', now()), (2, 1, 1, 4, 'MARKER-embargoed', '[]', now() + '1 day'), (3, 1, 1, 0, 'MARKER-draft', '[]', NULL),
	           (4, 1, 1, 4, 'MARKER-refused', '[]', NULL), (5, 1, 1, 0, 'MARKER-member', '[]', NULL), (6, 99, 1, 4, 'MARKER-orphan', '[]', NULL);
	         CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not %', NEW.title; END $$;
	         CREATE TRIGGER refuse BEFORE INSERT ON ap_article FOR EACH ROW WHEN (NEW.title <> 'Out') EXECUTE FUNCTION refuse();
	         SELECT presstime.schedule_takedown(3, now() + '2 days'), presstime.create_release('MARKER-release', now() + '1 day', '{5}')`)
	poller("once")
	in.exec(`SELECT presstime.trigger('report')`)
	poller("once")
	in.exec(`UPDATE wm_news SET enable = 0 WHERE id = 1;
	         UPDATE presstime.delivery SET last_error = last_error || ' MARKER-answer'; -- as a search cluster or a mail server may quote
	         SET CONSTRAINTS ALL IMMEDIATE; UPDATE presstime.delivery SET last_error = 'MARKER-removal' WHERE kind = 'deliver:site';
	         UPDATE presstime.kind SET last_error = 'MARKER-pass' WHERE kind = 'takedown'`)
}

// readEverything returns the rows of every table and view that a session may read, and of every function that it may
// call with no argument or with one id.
func readEverything(t *testing.T, databaseURL, prelude string) string {
	t.Helper()
	db := pgtest.Open(t, databaseURL)
	var sources, rows []string
	must(t, db.Select(&sources, `
		SELECT oid::regclass::text FROM pg_class WHERE relnamespace IN ('presstime'::regnamespace, 'public'::regnamespace) AND relkind IN ('r', 'v')
		UNION ALL
		SELECT format('presstime.%I(%s)', proname, id) FROM pg_proc LEFT JOIN generate_series(1, 6) id ON pronargs = 1
		WHERE pronamespace = 'presstime'::regnamespace AND provolatile <> 'v' AND (pronargs = 0 OR proargtypes::text = 'bigint'::regtype::oid::text)`))
	for _, source := range sources {
		var text string
		err := db.Get(&text, prelude+`SELECT coalesce(string_agg(r::text, E'\n'), '') FROM `+source+` r`)
		if pg.Code(err) != "42501" {
			must(t, err)
			rows = append(rows, source+": "+text)
		}
	}
	return strings.Join(rows, "\n")
}

func (in *installation) wantMarkersWithheld(urls map[string]string) {
	in.t.Helper()
	for _, text := range []string{readEverything(in.t, urls["reader"], ""), readEverything(in.t, in.url, "SET LOCAL ROLE presstime_reader; ")} {
		for line := range strings.Lines(text) {
			if strings.Contains(line, "MARKER") {
				in.t.Errorf("the reader sees %s", line)
			}
		}
		wantText(in.t, text, "no author: ", "SQLSTATE P0001: ", "HTTP 400: ")
	}
	for _, url := range []string{in.url, urls["poller"], urls["api"]} {
		db := pgtest.Open(in.t, url)
		for view, markers := range map[string]string{
			"upcoming": "embargoed draft release", "releases": "release", "jobs": "refused embargoed answer removal",
			"dashboard": "embargoed answer pass", "deliveries": "answer removal", "still_public": "removal",
		} {
			text := pgtest.Get[string](in.t, db, `SELECT string_agg(r::text, ' ') FROM presstime.`+view+` r`)
			for marker := range strings.FieldsSeq(markers) {
				wantText(in.t, text, "MARKER-"+marker)
			}
		}
		pgtest.Want(in.t, db, "MARKER-embargoed", `SELECT title FROM presstime.upcoming WHERE kind = 'deadline:embargoes'`)
	}
}

// attempt runs a poller whose jobs may fail.
func (in *installation) attempt(args ...string) string {
	output, _ := finish(in.t, start(in.t, "poller", in.env, args...))
	return output
}

func TestAReaderGetsNothingOfWhatIsNotOut(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	urls := in.grant()
	in.plantMarkers(in.attempt)
	in.wantMarkersWithheld(urls)
	if status := in.attempt("status", "--database-url", urls["reader"]); strings.Contains(status, "MARKER") || !strings.Contains(status, "withheld") {
		t.Errorf("status shows the reader:\n%s", status)
	}

	in.exec(`GRANT SELECT ON presstime.failure TO presstime_reader`)
	pgtest.Want(t, pgtest.Open(t, urls["reader"]), "MARKER-release", `SELECT name FROM presstime.releases`)
}

func TestWithNoArticlesAReaderSeesWholeErrors(t *testing.T) {
	t.Parallel()
	in := newEmptyInstallation(t)
	in.poller("migrate", "--no-articles")
	reader := pgtest.Open(t, in.grant()["reader"])
	in.configure(`schedules: {report: {cron: "0 0 1 1 *", sql: "SELECT 1 / count(*) FROM pg_class WHERE false"}}`)
	in.poller("once")
	in.exec(`SELECT presstime.trigger('report')`)
	in.attempt("once")
	wantText(t, pgtest.Get[string](t, reader, `SELECT last_error FROM presstime.dashboard`), "division by zero")
}

func TestFailedAuthenticationsAreLoggedWithoutWhatWasSent(t *testing.T) {
	t.Parallel()
	api := newInstallation(t).startAPI()
	api.as("viewer", "GET /v1/news", "").want(200)
	api.as("viewer", "POST /v1/news", "{}").want(403)
	api.signIn("viewer").get("/").want(200)
	if strings.Contains(api.Output(), "authentication") {
		t.Errorf("nothing has failed, and it logs: %s", api.Output())
	}
	for range 20 {
		api.send("GET /v1/news", "", "Authorization", "Bearer hush").want(401)
		api.postForm("/signin", "token=hush").want(401)
		api.send("GET /", "", "Cookie", "presstime_session=9999999999-hush.hush").want(http.StatusSeeOther)
	}
	must(t, api.Stop())
	output := api.Output()
	wantText(t, output, "bearer token", "sign-in", "cookie", "127.0.0.1")
	if strings.Count(output, "authentication failed") > 6 || strings.Contains(output, "hush") { // three a minute
		t.Errorf("it logs: %s", output)
	}
}

// share makes a link to a news, and returns its path.
func (a *apiServer) share(role string, news int) string {
	a.t.Helper()
	return readAnswer[struct{ Path string }](a.as(role, fmt.Sprintf("POST /v1/news/%d/preview-links", news), "").want(201)).Path
}

// startAPIWith starts an api that has other tokens, in the role of grants.sql.
func (in *installation) startAPIWith(databaseURL, tokens string) *apiServer {
	in.t.Helper()
	api := in.launchAPI("--database-url", databaseURL, "--api-tokens", tokens)
	awaitProbe(in.t, api.listen, "/readyz", http.StatusOK)
	return api
}

func TestAPreviewLinkEndsForGoodWithItsMakersAccess(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	url := in.grant()["api"]
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, status) VALUES (1, 1, 1, 'Embargoed', 1)`)
	const operator = "on-call:operator:a-test-secret:operator"
	old := in.startAPIWith(url, apiTokens)
	kept := old.share("operator", 1)
	for change, tokens := range map[string]string{
		"removed": operator, "rotated": operator + ",city-desk:editor:another-test-secret", "demoted": operator + ",city-desk:viewer:a-test-secret:editor",
	} {
		t.Log(change)
		link := old.share("editor", 1)
		changed := in.startAPIWith(url, tokens)
		changed.send("GET "+link, "").want(404)
		old.send("GET "+link, "").want(404) // as when the token is put back

		late := old.share("editor", 1) // during a rolling update
		changed.send("GET "+late, "").want(404)
		changed.as("operator", "GET /v1/news/1/preview-links", "").want(200, kept).lacks(link, late)
		changed.send("GET "+kept, "").want(200)
	}
	old.as("viewer", "GET /v1/news/1", "").want(200, "the access of city-desk has ended")
}

func TestAPreviewLinkEndsForGoodWithARejection(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	api := in.startAPIWith(in.grant()["api"], apiTokens)
	application := pgtest.UniqueName()
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, status) VALUES (1, 1, 1, 'A', 1), (2, 1, 1, 'B', 4), (3, 1, 1, 'C', 1);
	         CREATE ROLE ` + application + `; GRANT SELECT, UPDATE ON wm_news TO ` + application)
	byAPI, bySQL, other := api.share("editor", 1), api.share("editor", 2), api.share("editor", 3)
	api.as("editor", "POST /v1/news/1/reject", `{"reason": "No"}`).want(200)
	in.exec(`SET LOCAL ROLE ` + application + `; UPDATE wm_news SET status = 2 WHERE id = 2`)
	afterwards := api.share("editor", 1)
	for _, status := range []int{2, 1} {
		in.exec(`UPDATE wm_news SET title = 'Rewritten', status = $1 WHERE id < 3`, status)
		api.send("GET "+byAPI, "").want(404)
		api.send("GET "+bySQL, "").want(404)
		api.send("GET "+other, "").want(200)
		api.send("GET "+afterwards, "").want(200)
	}
}

func TestALinkOfTheLastReleaseIsTiedToItsMakerOrEnded(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	url := in.grant()["api"]
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, status) SELECT n, 1, 1, 'A', 1 FROM generate_series(1, 4) n`)
	api := in.startAPIWith(url, apiTokens)
	links := []string{api.share("editor", 1), api.share("editor", 2), api.share("editor", 3), api.share("operator", 4)}
	in.exec(`UPDATE presstime.preview_link SET maker = NULL; SET LOCAL session_replication_role = replica;
	         UPDATE wm_news SET status = 2 WHERE id = 2; INSERT INTO presstime.audit (actor, action, news_id) VALUES ('a', 'reject', 3)`)

	api = in.startAPIWith(url, "city-desk:editor:a-test-secret:editor")
	api.send("GET "+links[0], "").want(200)
	for _, link := range links[1:] {
		api.send("GET "+link, "").want(404)
	}
	in.startAPIWith(url, "city-desk:editor:another-test-secret").send("GET "+links[0], "").want(404)
}
