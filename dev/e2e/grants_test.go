package e2e

import (
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

// asRole returns the URL with another user, whose password is "role".
func asRole(t *testing.T, databaseURL, role string) string {
	t.Helper()
	u, err := url.Parse(databaseURL)
	must(t, err)
	u.User = url.UserPassword(role, "role")
	return u.String()
}

// granting keeps two tests from creating the roles, which are the whole server's, at once.
var granting sync.Mutex

// grant runs sql/grants.sql, and then addUsers.
func (in *installation) grant() map[string]string {
	in.t.Helper()
	granting.Lock()
	defer granting.Unlock()
	in.exec(strings.Replace(readFile(in.t, "../../sql/grants.sql"), `\set ON_ERROR_STOP on`, "", 1)) // which is for psql
	return in.addUsers()
}

// addUsers returns the URL of a new user for each of poller, api and reader.
func (in *installation) addUsers() map[string]string {
	in.t.Helper()
	urls := map[string]string{}
	for _, role := range []string{"poller", "api", "reader"} {
		user := pgtest.UniqueName()
		in.exec("CREATE USER " + user + " PASSWORD 'role' IN ROLE presstime_" + role)
		urls[role] = asRole(in.t, in.url, user)
	}
	return urls
}

func TestTheDocumentedGrantsAreEnoughAndNoMore(t *testing.T) {
	t.Parallel()

	// Adopted tables, one of them in a schema of its own, need the most.
	in := newLeadnews(t)
	in.exec(`CREATE SCHEMA wemedia; ALTER TABLE wm_news SET SCHEMA wemedia;
	         ALTER DATABASE ` + in.value("SELECT current_database()") + ` SET search_path = public, wemedia`)
	in.connect(in.url)
	in.poller("migrate", "--timezone=Asia/Shanghai")
	in.grant()
	urls := in.grant()
	in.exec(tourTables + `GRANT SELECT, UPDATE ON offer TO presstime_poller; GRANT INSERT ON report TO presstime_poller`)

	in.tour(urls["poller"], urls["api"])
	in.poller("migrate", "--database-url", urls["poller"]) // with nothing to do, that takes no more

	pgtest.Exec(t, pgtest.Open(t, urls["api"]), `
		SELECT presstime.move_release(id, now() + '2 days'), presstime.add_to_release(id, '{}', '{901}'), presstime.remove_from_release(id, '{901}'),
		       presstime.change_release(id, name => 'B'), presstime.cancel_release(id)
		FROM presstime.create_release('A', now() + '1 day', '{902}') id`)

	reader := pgtest.Open(t, urls["reader"])
	pgtest.Exec(t, reader, readFile(t, "../../sql/dashboard.sql"))
	pgtest.Exec(t, reader, "TABLE presstime.jobs; TABLE presstime.history; TABLE presstime.deliveries; TABLE presstime.still_public; TABLE presstime.upcoming")
	pgtest.Exec(t, reader, "TABLE presstime.releases; TABLE presstime.release_members; TABLE presstime.missed")
	wantText(t, in.poller("status", "--database-url", urls["reader"]), "deliver:site")
	pgtest.Want(t, reader, "dashboard_rows is_visible release_problems release_version", `
		SELECT string_agg(proname, ' ' ORDER BY proname) FROM pg_proc
		WHERE pronamespace = 'presstime'::regnamespace AND prosecdef AND has_function_privilege(oid, 'EXECUTE')`)
	for role, statements := range map[string][]string{
		"reader": {
			"SELECT presstime.retry('publish')", "SELECT presstime.pause('publish')", "SELECT presstime.resume('publish')",
			"SELECT presstime.fail('publish', '1', '1', now(), '', 1, '1s')", "DELETE FROM presstime.done", "TABLE wemedia.wm_news",
			"SELECT presstime.cancel_release(1)", "SELECT presstime.lock_release(1)", "SELECT presstime.drop_members(1, '{1}')", "TABLE presstime.revision",
		},
		"poller": {"UPDATE wm_news SET title = ''", "DELETE FROM ap_article", "UPDATE presstime.audit SET actor = ''", "SELECT secret FROM presstime.preview_link"},
		"api":    {"UPDATE ap_article_content SET content = ''", "DELETE FROM wm_news", "DELETE FROM presstime.audit"},
	} {
		db := pgtest.Open(t, urls[role])
		for _, statement := range statements {
			if _, err := db.ExecContext(t.Context(), statement); pg.Code(err) != "42501" {
				t.Errorf("the %s ran %s: %v", role, statement, err)
			}
		}
	}
}
