package schema_test

import (
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/schema"
)

const (
	addedKeys      = `SELECT coalesce(string_agg(relname, ' ' ORDER BY relname COLLATE "C"), '') FROM pg_class WHERE relname LIKE '%presstime%key'`
	invalidIndexes = `SELECT count(*) FROM pg_index WHERE NOT indisvalid`
)

func TestUniqueKeysAreAddedOnlyWhereNoneServes(t *testing.T) {
	f := newLeadnews(t)
	fresh, _ := pgtest.New(t)
	pgtest.Want(t, fresh, "", addedKeys)

	f.exec(`
		CREATE UNIQUE INDEX ON ap_article (id) INCLUDE (title);
		ALTER TABLE ap_article_content ADD PRIMARY KEY (id), ADD UNIQUE (article_id);
		CREATE UNIQUE INDEX ON ap_article_config (article_id) WHERE is_delete = 0;
		CREATE UNIQUE INDEX ON ap_article_config (id, article_id)`)
	f.migrate(inShanghai)
	f.want("ap_article_config_presstime_article_id_key ap_article_config_presstime_id_key ap_author_presstime_id_key wm_news_presstime_id_key", addedKeys)
}

func TestAnIndexLeftInvalidOrDroppedIsBuiltAgain(t *testing.T) {
	f := newLeadnews(t)
	f.exec(`CREATE SCHEMA wemedia; ALTER TABLE wm_news SET SCHEMA wemedia`)
	f = f.reopen("&search_path=public,wemedia")
	spoil := func(name string) {
		f.exec("DROP INDEX IF EXISTS " + name)
		_, _ = f.db.ExecContext(t.Context(), "CREATE UNIQUE INDEX CONCURRENTLY "+name+" ON wm_news (status)") // it fails, as they repeat
		f.want("1", invalidIndexes)
	}
	spoil("wm_news_presstime_id_key")
	f.migrate(inShanghai)
	f.want("0", invalidIndexes)

	const kept = `SELECT 'wemedia.wm_news_presstime_id_key'::regclass::oid::bigint`
	before := f.get(kept)
	spoil("wm_news_presstime_due")
	f.exec("DROP INDEX ap_author_presstime_user")
	f.migrate(schema.Request{})
	f.want("0", invalidIndexes)
	f.want("2", `SELECT count(*) FROM pg_class WHERE relname IN ('wm_news_presstime_due', 'ap_author_presstime_user')`)
	f.want(before, kept)
}

func TestMigratingBlocksNoWriter(t *testing.T) {
	f := newLeadnews(t)
	// An open transaction keeps the index build under way for as long as a large table would.
	open, err := f.db.BeginTx(t.Context(), nil)
	f.must(err)
	_, err = open.ExecContext(t.Context(), "UPDATE wm_news SET reason = 'slow' WHERE id = 1")
	f.must(err)
	migrated := make(chan error, 1)
	migrator := f.reopen("").db
	go func() { migrated <- pgtest.Migrate(t.Context(), migrator, inShanghai.Zone) }()
	pgtest.Eventually(t, "an index build that waits", func() bool {
		return pgtest.Get[bool](t, f.db, `SELECT EXISTS (SELECT FROM pg_stat_progress_create_index
			WHERE datname = current_database() AND relid = 'wm_news'::regclass AND lockers_total > 0)`)
	})
	f.exec("SET LOCAL lock_timeout = 1; INSERT INTO wm_news (id, status) VALUES (50, 4); UPDATE wm_news SET reason = 'quick' WHERE id = 2")
	f.must(open.Commit())
	f.must(<-migrated)
	f.want("50", "SELECT key FROM presstime.jobs")
}
