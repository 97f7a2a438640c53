package test

import (
	"net/url"
	"testing"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/devstack/dbtest"
)

// asRole returns the URL with another user, whose password is "role".
func asRole(t *testing.T, databaseURL, role string) string {
	t.Helper()
	u, err := url.Parse(databaseURL)
	must(t, err)
	u.User = url.UserPassword(role, "role")
	return u.String()
}

func TestTheDocumentedGrantsAreEnoughAndNoMore(t *testing.T) {
	t.Parallel()
	grants := readFile(t, "../sql/grants.sql")

	// Adopted tables, one of them in a schema of its own, need the most.
	in := newLeadnews(t)
	in.exec(`CREATE SCHEMA wemedia; ALTER TABLE wm_news SET SCHEMA wemedia;
	         ALTER DATABASE ` + in.value("SELECT current_database()") + ` SET search_path = public, wemedia`)
	in.connect(in.url)
	in.poller("migrate", "--timezone=Asia/Shanghai")
	in.exec(grants)
	in.exec(grants)
	in.exec(tourTables + `GRANT SELECT, UPDATE ON offer TO presstime_poller; GRANT INSERT ON report TO presstime_poller`)
	urls := map[string]string{}
	for _, role := range []string{"poller", "api", "reader"} {
		user := dbtest.UniqueName()
		in.exec("CREATE USER " + user + " PASSWORD 'role' IN ROLE presstime_" + role)
		urls[role] = asRole(t, in.url, user)
	}

	in.tour(urls["poller"], urls["api"])
	in.poller("migrate", "--database-url", urls["poller"]) // with nothing to do, that takes no more

	reader := dbtest.Open(t, urls["reader"])
	dbtest.Exec(t, reader, readFile(t, "../sql/dashboard.sql"))
	dbtest.Exec(t, reader, "TABLE presstime.jobs; TABLE presstime.history; TABLE presstime.deliveries")
	wantText(t, in.poller("status", "--database-url", urls["reader"]), "deliver:site")
	dbtest.Want(t, reader, "dashboard_rows", `
		SELECT string_agg(proname, ' ') FROM pg_proc
		WHERE pronamespace = 'presstime'::regnamespace AND prosecdef AND has_function_privilege(oid, 'EXECUTE')`)
	for role, statements := range map[string][]string{
		"reader": {
			"SELECT presstime.retry('publish')", "SELECT presstime.pause('publish')", "SELECT presstime.resume('publish')",
			"SELECT presstime.fail('publish', '1', '1', now(), '', 1, '1s')", "DELETE FROM presstime.history", "TABLE wemedia.wm_news",
		},
		"poller": {"UPDATE wm_news SET title = ''", "DELETE FROM ap_article", "UPDATE presstime.audit SET actor = ''"},
		"api":    {"UPDATE ap_article_content SET content = ''", "DELETE FROM wm_news", "DELETE FROM presstime.audit"},
	} {
		db := dbtest.Open(t, urls[role])
		for _, statement := range statements {
			if _, err := db.ExecContext(t.Context(), statement); database.Code(err) != "42501" {
				t.Errorf("the %s ran %s: %v", role, statement, err)
			}
		}
	}
}
