package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

// newLeadnews returns an installation on tables that came from MySQL. It is not migrated yet.
func newLeadnews(t *testing.T) *installation {
	t.Helper()
	shape, err := os.ReadFile("../../pkg/schema/testdata/leadnews.sql")
	must(t, err)
	in := newEmptyInstallation(t)
	in.exec(string(shape))
	return in
}

func newEmptyInstallation(t *testing.T) *installation {
	t.Helper()
	in := &installation{t: t}
	in.connect(pgtest.EmptyURL(t))
	return in
}

// connect has the test, and the programs that start from now on, use new connections to url.
func (in *installation) connect(url string) {
	in.url, in.db = url, pgtest.Open(in.t, url)
	in.env = append(in.env, "PRESSTIME_DATABASE_URL="+url)
}

// refused runs a command that must fail, and returns its output.
func (in *installation) refused(args ...string) string {
	in.t.Helper()
	output, code := finish(in.t, start(in.t, "poller", in.env, args...))
	if code == 0 {
		in.t.Fatalf("poller %s succeeded", args[0])
	}
	return output
}

func (in *installation) expect(want, query string) {
	in.t.Helper()
	if got := in.value(query); got != want {
		in.t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

// everyRow changes with any write to a business table, even one that changes no value.
func everyRow() string {
	var rows []string
	for table := range strings.FieldsSeq("wm_news ap_author ap_channel ap_article ap_article_config ap_article_content") {
		rows = append(rows, "SELECT concat(xmin, ctid, t) AS row FROM "+table+" t")
	}
	return "SELECT string_agg(row, ' ' ORDER BY row) FROM (" + strings.Join(rows, " UNION ALL ") + ") rows"
}

func TestALeadnewsDatabaseIsAdoptedWithNoSurprise(t *testing.T) {
	t.Parallel()
	in := newLeadnews(t)
	in.exec(`
		CREATE SCHEMA wemedia; ALTER TABLE wm_news SET SCHEMA wemedia;
		CREATE SCHEMA article; ALTER TABLE ap_article SET SCHEMA article; ALTER TABLE ap_article_config SET SCHEMA article;
		INSERT INTO article.ap_article_config VALUES (7, 1, 1, 1, 0, 0);
		INSERT INTO wemedia.wm_news (id, user_id, channel_id, type, status, title, content, article_id, publish_time)
		SELECT id, 1, 1, 0, 8, title, '[]', article_id, now() AT TIME ZONE 'Asia/Shanghai' + due::interval
		FROM (VALUES (11, 'Due', NULL, '-1 hour'), (12, 'Later', NULL, '1 hour'), (13, 'Forgotten', NULL, '-900 days'),
		             (14, 'Corrected', 2, '-1 minute')) news (id, title, article_id, due)`)

	// Each round of advice is run just as it was printed.
	mend := func(output string) {
		_, sql, _ := strings.Cut(output, "\n")
		in.exec(sql)
		in.connect(in.url)
	}
	wantText(t, in.refused("check"), "does not find wemedia.wm_news, article.ap_article, article.ap_article_config")
	mend(in.refused("migrate"))
	wantText(t, in.refused("check"), "ap_article_config.article_id has duplicates", "wm_news.publish_time has no time zone")
	mend(in.refused("migrate", "--timezone=Asia/Shanghai"))
	wantText(t, in.refused("check", "--timezone=Asia/Shanghai"), "wemedia.wm_news will be adopted; it gets a unique index on id", "run `poller migrate --articles`")
	in.expect("", "SELECT to_regnamespace('presstime')")

	before := in.value(everyRow())
	wantText(t, in.poller("migrate", "--timezone=Asia/Shanghai"), "read in Asia/Shanghai")
	in.poller("check")
	wantText(t, in.poller("once", "--dry-run"), "3 ", "900 days")
	wantText(t, in.refused("once", "--timezone=UTC"), "its time zone is Asia/Shanghai")
	in.expect(before, everyRow())

	for _, zone := range []string{"UTC", "Asia/Shanghai", "America/Los_Angeles", "Pacific/Kiritimati"} {
		reader := pgtest.Open(t, in.url+"&timezone="+zone+"&search_path=pg_catalog")
		pgtest.Want(t, reader, "11 due -1, 12 scheduled 1, 13 due -21600, 14 due 0", `
			SELECT string_agg(concat_ws(' ', key, state, round(extract(epoch FROM due_at - now()) / 3600)), ', ' ORDER BY key) FROM presstime.jobs`)
		pgtest.Want(t, reader, "1 3", `SELECT scheduled || ' ' || due FROM presstime.dashboard WHERE kind = 'publish'`)
	}

	in.env = append(in.env, "TZ=America/New_York", "PGTZ=Pacific/Kiritimati", "PRESSTIME_MAX_AGE=48h")
	in.poller("once")
	const states = `SELECT string_agg(key || ' ' || state, ', ' ORDER BY key) FROM presstime.jobs`
	in.expect("12 scheduled, 13 failed", states)
	in.poller("retry", "publish", "13")
	in.poller("once")
	in.expect("12 scheduled", states)

	in.startReplica("a")
	in.exec(`UPDATE wm_news SET publish_time = now() AT TIME ZONE 'Asia/Shanghai' + interval '1 second' WHERE id = 12`)
	in.await("", states)
	in.expect("true", `SELECT done_at >= publish_time AT TIME ZONE 'Asia/Shanghai' FROM presstime.history, wm_news WHERE key = '12' AND id = 12`)
	in.expect("Due 0, Later 0, Forgotten 0, Corrected 70", `
		SELECT string_agg(a.title || ' ' || a.views, ', ' ORDER BY n.id)
		FROM wm_news n JOIN ap_article a ON a.id = n.article_id AND a.publish_time = n.publish_time
		JOIN ap_article_config c ON c.article_id = a.id JOIN ap_article_content b ON b.article_id = a.id WHERE n.id > 10`)
	in.expect("6", "SELECT count(*) FROM ap_article")
}

// The default search path starts with "$user", which for this role is Presstime's own schema.
func TestTheDatabaseRoleMayBeNamedPresstime(t *testing.T) {
	t.Parallel()
	in := newEmptyInstallation(t)
	in.exec(`CREATE ROLE presstime LOGIN PASSWORD 'role'`)
	in.exec("ALTER DATABASE " + in.value("SELECT current_database()") + " OWNER TO presstime")
	in.connect(asRole(t, in.url, "presstime"))
	in.exec(`CREATE TABLE event (id int PRIMARY KEY, ends timestamptz, state text);
	         INSERT INTO event VALUES (1, now(), 'open')`)
	in.configure(`deadlines: {ended: {table: event, key: id, where: "state = 'open'", due: ends, set: "state = 'over'"}}`)

	in.poller("migrate")
	in.expect("6", `SELECT count(*) FROM pg_tables WHERE schemaname = 'public' AND tablename ~ '^(wm|ap)_'`)
	in.addDesk()
	in.approve(3, 0)
	in.poller("check")
	in.poller("once")
	in.awaitPublished()
	in.expect("over", "SELECT state FROM public.event")
	in.poller("migrate")
}
