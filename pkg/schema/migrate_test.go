package schema_test

import (
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/schema"
)

const (
	tables = `SELECT coalesce(string_agg(tablename, ' ' ORDER BY tablename COLLATE "C"), '') FROM pg_tables WHERE schemaname = 'public'`
	stored = `SELECT concat_ws(' ', layout, channel_table) FROM presstime.installation`

	channelColumns = ` (id int PRIMARY KEY, name text, description text, is_default int, status int, ord int, created_time timestamptz);`
)

func TestAFirstMigrationChoosesTheLayoutByTheTables(t *testing.T) {
	t.Parallel()
	const articles = "ap_article ap_article_config ap_article_content "
	for name, c := range map[string]struct{ has, flag, layout, tables string }{
		"nothing":              {"", "", "ap ap_channel", articles + "ap_author ap_channel wm_news"},
		"wm_channel":           {"wm_channel", "", "wm wm_channel", articles + "wm_channel wm_news wm_user"},
		"both":                 {"wm_channel ap_channel", "", "ap ap_channel", articles + "ap_author ap_channel wm_channel wm_news"},
		"ad_channel":           {"ad_channel", "", "ap ad_channel", "ad_channel " + articles + "ap_author wm_news"},
		"wm on nothing":        {"", "wm", "wm wm_channel", articles + "wm_channel wm_news wm_user"},
		"ap beside wm_channel": {"wm_channel", "ap", "ap ap_channel", articles + "ap_author ap_channel wm_channel wm_news"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newEmpty(t)
			for table := range strings.FieldsSeq(c.has) {
				f.exec("CREATE TABLE " + table + channelColumns)
			}
			f.migrate(schema.Request{Layout: c.flag})
			f.want(c.layout, stored)
			f.want(c.tables, tables)
		})
	}
}

func TestALayoutIsKeptUntilAnotherIsNamed(t *testing.T) {
	f := newEmpty(t)
	f.exec("CREATE TABLE ad_channel" + channelColumns + "INSERT INTO ad_channel (id, name) VALUES (1, 'ad')")
	f.migrate(schema.Request{})
	f.exec("CREATE TABLE ap_channel" + channelColumns + "CREATE TABLE wm_channel" + channelColumns +
		"INSERT INTO wm_channel (id, name) VALUES (1, 'wm'); CREATE TABLE wm_user (id int, name varchar(20))")
	f.migrate(schema.Request{Zone: "Asia/Tokyo"})
	f.want("ap ad", `SELECT presstime.layout() || ' ' || name FROM presstime.news_channel`)

	f.migrate(schema.Request{Layout: "wm"})
	f.migrate(schema.Request{})
	f.want("wm wm", `SELECT presstime.layout() || ' ' || name FROM presstime.news_channel`)
	f.exec("DROP TABLE ap_author, ap_channel, ad_channel") // nothing depends on them now

	f.exec("DROP TABLE wm_channel CASCADE")
	f.refuses(schema.Request{}, "wm_channel is gone")
}

func TestArticlesCanBeLeftOutAddedAndTakenOut(t *testing.T) {
	f := newEmpty(t)
	f.refuses(schema.Request{NoArticles: true, Layout: "wm"}, "neither")
	f.migrate(schema.Request{NoArticles: true})
	bare := f.get(installed)
	f.migrate(schema.Request{})
	f.want("", outside)
	f.want("0", `SELECT count(*) FROM presstime.dashboard`)

	f.exec(`CREATE VIEW late AS TABLE presstime.dashboard; CREATE TABLE wm_news (publish_time timestamp)`)
	f.refuses(schema.Request{Articles: true}, "publish_time has no time zone")
	f.exec(`DROP TABLE wm_news`)
	f.migrate(schema.Request{Articles: true})
	plain, _ := pgtest.New(t)
	f.want(pgtest.Get[string](t, plain, installed), installed)
	f.want("publish release takedown", `SELECT string_agg(kind, ' ' ORDER BY kind) FROM late`)

	f.exec(`INSERT INTO wm_news DEFAULT VALUES`)
	f.refuses(schema.Request{NoArticles: true}, "has rows")
	f.exec(`DELETE FROM wm_news`)
	f.migrate(schema.Request{NoArticles: true})
	f.want(bare, installed)
	f.exec(`DROP TABLE wm_news, ap_author, ap_channel, ap_article, ap_article_config, ap_article_content`)
	f.want("0", `SELECT count(*) FROM late`)
}

func TestAnInstallationAtWorkUpgradesPastAProblemWithItsRows(t *testing.T) {
	f := newInstalled(t)
	f.exec(`INSERT INTO wm_news (article_id) VALUES (0); DROP VIEW presstime.history`)
	f.says(strings.Join(f.migrate(schema.Request{}).Warnings, "\n"), "article_id must be NULL")
	f.exec(`TABLE presstime.history`)
}

func TestAFirstMigrationNeedsUTF8(t *testing.T) {
	admin := newEmpty(t)
	open := func(encoding string) fixture {
		name := pgtest.UniqueName()
		admin.exec("CREATE DATABASE " + name + " TEMPLATE template0 LOCALE 'C' ENCODING " + encoding)
		return fixture{t, pgtest.Open(t, pgtest.Server(t).URL(name))}
	}
	for _, encoding := range []string{"SQL_ASCII", "LATIN1"} {
		f := open(encoding)
		f.refuses(schema.Request{}, encoding, "UTF-8")
		f.want("", outside)
		f.want("0", `SELECT count(*) FROM pg_namespace WHERE nspname = 'presstime'`)
	}
}
