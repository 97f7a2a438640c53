package schema_test

import (
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/schema"
)

const untouched = `SELECT NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'presstime')
                      AND NOT EXISTS (SELECT FROM pg_class WHERE relname LIKE '%presstime%')`

func TestWhatCannotBeAdoptedIsNamedWithSQLThatMendsIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil  string
		names  []string
		mended string // true afterwards
	}{
		"missing columns": {
			`ALTER TABLE wm_news DROP enable, DROP submited_time; ALTER TABLE ap_article_config DROP id;
			 ALTER TABLE ap_article RENAME static_url TO "Static_URL"; ALTER TABLE ap_article DROP county_id`,
			[]string{"wm_news.enable is missing", "wm_news.submited_time is missing", "ap_article_config.id is missing", "spelt Static_URL"},
			`SELECT bool_and(enable = 1) FROM wm_news`,
		},
		"columns in camel case": {
			`ALTER TABLE wm_news RENAME publish_time TO "publishTime"; ALTER TABLE ap_article_config RENAME is_down TO isdown;
			 ALTER TABLE ap_article_config ALTER isdown SET NOT NULL`,
			[]string{"spelt publishTime", "spelt isdown"},
			`SELECT count(publish_time) = 3 FROM wm_news`,
		},
		"boolean flags": {
			`ALTER TABLE wm_news ALTER enable DROP DEFAULT, ALTER enable TYPE boolean USING id <> 2, ALTER enable SET DEFAULT true;
			 ALTER TABLE ap_article_config ALTER is_down TYPE bit USING is_down::int::bit`,
			[]string{"wm_news.enable is boolean", "ap_article_config.is_down is bit"},
			`WITH added AS (INSERT INTO wm_news (id) VALUES (9) RETURNING enable)
			 SELECT array_agg(enable ORDER BY id) = '{1,0,1}' AND (TABLE added) = 1 FROM wm_news`,
		},
		"times as text and numbers": {
			`ALTER TABLE wm_news ALTER publish_time TYPE varchar(19), ALTER publish_time SET NOT NULL, ALTER publish_time SET DEFAULT '',
			   ALTER created_time TYPE bigint USING 1618790400000, ALTER submited_time TYPE date;
			 UPDATE wm_news SET publish_time = CASE id WHEN 2 THEN ' ' ELSE '0000-00-00 00:00:00' END WHERE id > 1`,
			[]string{"wm_news.publish_time is character varying", "wm_news.created_time is bigint", "wm_news.submited_time is date"},
			`SELECT count(publish_time) = 1 AND bool_and(presstime.instant(publish_time) = created_time) FROM wm_news`,
		},
		"times as text with an offset": {
			`ALTER TABLE wm_news ALTER publish_time TYPE text USING
			   ('{2021-04-19T00:00:00.000Z, 2021-04-18 20:00-04:00, 2021-04-19 08:00:00}'::text[])[id]`,
			[]string{"wm_news.publish_time is text"},
			`SELECT every(presstime.instant(publish_time) = '2021-04-19 00:00Z') AND count(publish_time) = 3 FROM wm_news`,
		},
		"other types": {
			`ALTER TABLE ap_article ALTER id TYPE numeric; ALTER TABLE wm_news ALTER status TYPE varchar(2), ALTER content TYPE json USING content::json;
			 ALTER TABLE ap_article_content ALTER content TYPE bytea USING convert_to('正文', 'UTF8')`,
			[]string{"ap_article.id is numeric", "wm_news.status is character varying", "wm_news.content is json", "content is bytea"},
			`SELECT bool_and(content = '正文') AND (SELECT min(status) = 9 FROM wm_news) FROM ap_article_content`,
		},
		"duplicates": {
			`INSERT INTO ap_article_config VALUES (8, 2, 1, 1, 1, 0), (3, 40, 1, 1, 0, 0), (20, NULL, 1, 1, 0, 0), (21, NULL, 1, 1, 0, 0);
			 INSERT INTO ap_article_content OVERRIDING SYSTEM VALUE VALUES (1, 40, 'same id');
			 INSERT INTO ap_author SELECT * FROM ap_author; ALTER TABLE wm_news ALTER id DROP NOT NULL; INSERT INTO wm_news (id) VALUES (NULL)`,
			[]string{"ap_article_config.article_id has duplicates (values that repeat: 1, such as 2)", "ap_article_config.id has", "ap_article_content.id has", "ap_author.id has", "wm_news.id is NULL"},
			`SELECT count(*) = 6 AND bool_or(article_id = 2 AND is_down = 1) AND (SELECT id = 2 FROM ap_article_config_duplicates)
			    AND (SELECT count(id) = 4 FROM wm_news) FROM ap_article_config`,
		},
		"columns that publishing would not fill": {
			`ALTER TABLE ap_article ADD "Tenant" int NOT NULL DEFAULT 1, ADD kept int NOT NULL DEFAULT 1; ALTER TABLE ap_article ALTER "Tenant" DROP DEFAULT`,
			[]string{"ap_article.Tenant is NOT NULL"},
			`INSERT INTO ap_article (id) VALUES (9) RETURNING kept = 1`,
		},
		"an article id of 0 for none": {
			`ALTER TABLE wm_news ALTER article_id SET DEFAULT 0, ALTER article_id SET NOT NULL; INSERT INTO wm_news (id) VALUES (9)`,
			[]string{"wm_news.article_id must be NULL"},
			`SELECT count(article_id) = 3 FROM wm_news`,
		},
		"an article id of 0 that the application wrote": {
			`INSERT INTO wm_news (id, status, article_id) VALUES (8, 4, 0), (9, 4, 0)`,
			[]string{"it is 0 or less (rows: 2)"},
			`SELECT count(article_id) = 3 AND count(*) = 5 FROM wm_news`,
		},
		"narrow ids": {
			`ALTER TABLE wm_news ALTER article_id TYPE bigint; UPDATE wm_news SET article_id = 1383827787629252610 WHERE id = 1;
			 ALTER TABLE ap_article_config ALTER id TYPE smallint`,
			[]string{"ap_article.id is integer, too narrow", "ap_article_config.article_id is", "ap_article_content.article_id is", "ap_article_config.id is smallint"},
			`SELECT setval('ap_article_id_seq', 3000000000) > 0`,
		},
		"a deferrable key": {
			`ALTER TABLE ap_article_content ADD UNIQUE (article_id) DEFERRABLE`,
			[]string{"ap_article_content.article_id is deferrable"},
			`INSERT INTO ap_article_content OVERRIDING SYSTEM VALUE VALUES (9, 1) ON CONFLICT (article_id) DO UPDATE SET content = '' RETURNING id = 1`,
		},
		"tables off the search path": {
			`CREATE SCHEMA "We Media"; ALTER TABLE wm_news SET SCHEMA "We Media"`,
			[]string{`does not find "We Media".wm_news`},
			`SELECT count(*) = 3 FROM wm_news`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newLeadnews(t)
			f.exec(c.spoil)
			mend := f.refuses(inShanghai, c.names...)
			f.want("true", untouched)

			if causes := strings.Count(mend, "\n-- "); causes != len(c.names) {
				t.Errorf("%d causes, want %d:%s", causes, len(c.names), mend)
			}
			f.exec(mend)
			f = f.reopen("")
			f.migrate(inShanghai)
			f.want("true", c.mended)
		})
	}
}

func TestACodeThatBecameBooleanIsNotConvertedUnread(t *testing.T) {
	f := newLeadnews(t)
	f.exec("ALTER TABLE wm_news ALTER type TYPE boolean USING type <> 0; ALTER TABLE ap_article ALTER layout TYPE boolean USING true")
	for range 2 {
		mend := f.refuses(inShanghai, "wm_news.type is boolean, so it has lost values", "ap_article.layout is boolean, so it has lost values")
		f.exec(mend)
	}
}

func TestTimesWithNoZoneNeedOneNamed(t *testing.T) {
	f := newLeadnews(t)
	f.refuses(schema.Request{}, "wm_news.publish_time has no time zone", "--timezone")
	f.want("true", untouched)
	f.migrate(schema.Request{Zone: "UTC"})
	plan, err := schema.NewPlan(t.Context(), f.db.DB, schema.Request{})
	f.must(err)
	if _, problems, err := plan.Inspect(t.Context(), f.db.DB); err != nil || len(problems) > 0 {
		t.Errorf("with the zone stored, it finds %v, %v", problems, err)
	}
}

func TestAViewIsNotAdopted(t *testing.T) {
	f := newLeadnews(t)
	f.exec("ALTER TABLE wm_news RENAME TO news; CREATE VIEW wm_news AS TABLE news")
	f.refuses(inShanghai, "public.wm_news is a view")
}

func TestAnOldServerIsRefused(t *testing.T) {
	f := newEmpty(t).reopen("&search_path=public,pg_catalog")
	f.exec(`CREATE FUNCTION public.current_setting(name text) RETURNS text
	                    RETURN CASE name WHEN 'server_version_num' THEN '140011' ELSE pg_catalog.current_setting(name) END`)
	f.refuses(schema.Request{}, "PostgreSQL 14", "15 or later")
	f.want("true", untouched)
}

func TestARoleThatMayNotMigrateIsToldWhatItLacks(t *testing.T) {
	admin := newLeadnews(t)
	role := admin.newRole()
	admin.exec("DROP TABLE ap_channel")
	f := admin.reopen("&role=" + role)
	mend := f.refuses(inShanghai, "public.wm_news does not belong to "+role, "may not create ap_channel", "may not create the schema presstime")
	admin.exec(mend)
	f.migrate(inShanghai)
}
