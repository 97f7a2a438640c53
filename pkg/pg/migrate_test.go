package pg_test

import (
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

const (
	addedKeys      = `SELECT coalesce(string_agg(relname, ' ' ORDER BY relname COLLATE "C"), '') FROM pg_class WHERE relname LIKE '%presstime%key'`
	invalidIndexes = `SELECT count(*) FROM pg_index WHERE NOT indisvalid`
)

func TestUniqueKeysAreAddedOnlyWhereNoneServes(t *testing.T) {
	t.Parallel()
	fresh, _ := pgtest.New(t)
	pgtest.Want(t, fresh, "", addedKeys)

	db, _ := leadnews(t)
	pgtest.Exec(t, db, `
		CREATE UNIQUE INDEX ON ap_article (id) INCLUDE (title);
		ALTER TABLE ap_article_content ADD PRIMARY KEY (id), ADD UNIQUE (article_id);
		CREATE UNIQUE INDEX ON ap_article_config (article_id) WHERE is_delete = 0;
		CREATE UNIQUE INDEX ON ap_article_config (id, article_id)`)
	must(t, pgtest.Migrate(t.Context(), db, shanghai))
	pgtest.Want(t, db, "ap_article_config_presstime_article_id_key ap_article_config_presstime_id_key ap_author_presstime_id_key wm_news_presstime_id_key", addedKeys)
}

func TestAnIndexLeftInvalidOrDroppedIsBuiltAgain(t *testing.T) {
	t.Parallel()
	db, url := leadnews(t)
	pgtest.Exec(t, db, `CREATE SCHEMA wemedia; ALTER TABLE wm_news SET SCHEMA wemedia`)
	db = pgtest.Open(t, url+"&search_path=public,wemedia")
	spoil := func(name string) {
		pgtest.Exec(t, db, "DROP INDEX IF EXISTS "+name)
		_, err := db.ExecContext(t.Context(), "CREATE UNIQUE INDEX CONCURRENTLY "+name+" ON wm_news (status)")
		wantError(t, err, "could not create unique index")
		pgtest.Want(t, db, 1, invalidIndexes)
	}
	spoil("wm_news_presstime_id_key")
	must(t, pgtest.Migrate(t.Context(), db, shanghai))
	pgtest.Want(t, db, 0, invalidIndexes)

	const kept = `SELECT 'wemedia.wm_news_presstime_id_key'::regclass::oid::bigint`
	before := pgtest.Get[int64](t, db, kept)
	spoil("wm_news_presstime_due")
	pgtest.Exec(t, db, "DROP INDEX ap_author_presstime_user")
	must(t, pgtest.Migrate(t.Context(), db, ""))
	pgtest.Want(t, db, 0, invalidIndexes)
	pgtest.Want(t, db, 2, `SELECT count(*) FROM pg_class WHERE relname IN ('wm_news_presstime_due', 'ap_author_presstime_user')`)
	pgtest.Want(t, db, before, kept)
}

func TestMigratingBlocksNoWriter(t *testing.T) {
	t.Parallel()
	db, url := leadnews(t)
	// An open transaction keeps the index build under way for as long as a large table would.
	open, err := db.BeginTx(t.Context(), nil)
	must(t, err)
	_, err = open.ExecContext(t.Context(), "UPDATE wm_news SET reason = 'slow' WHERE id = 1")
	must(t, err)
	migrated := make(chan error, 1)
	migrator := pgtest.Open(t, url)
	go func() { migrated <- pgtest.Migrate(t.Context(), migrator, shanghai) }()
	pgtest.Eventually(t, "an index build that waits", func() bool {
		return pgtest.Get[bool](t, db, `SELECT EXISTS (SELECT FROM pg_stat_progress_create_index
			WHERE datname = current_database() AND relid = 'wm_news'::regclass AND lockers_total > 0)`)
	})
	pgtest.Exec(t, db, "SET LOCAL lock_timeout = 1; INSERT INTO wm_news (id, status) VALUES (50, 4); UPDATE wm_news SET reason = 'quick' WHERE id = 2")
	must(t, open.Commit())
	must(t, <-migrated)
	pgtest.Want(t, db, "50", "SELECT key FROM presstime.jobs")
}

func TestASequenceFarBehindItsTableCatchesUp(t *testing.T) {
	t.Parallel()
	db, _ := leadnews(t)
	pgtest.Exec(t, db, `
		ALTER TABLE ap_article ALTER id TYPE bigint; ALTER TABLE wm_news ALTER article_id TYPE bigint;
		ALTER TABLE ap_article_config ALTER article_id TYPE bigint; ALTER TABLE ap_article_content ALTER article_id TYPE bigint;
		INSERT INTO ap_article (id) SELECT generate_series(4, 20000) UNION ALL SELECT 1383827787629252610`)
	must(t, pgtest.Migrate(t.Context(), db, shanghai))
	pgtest.Want(t, db, 20001, "SELECT nextval('ap_article_id_seq')")

	pgtest.Exec(t, db, "INSERT INTO ap_article (id) SELECT generate_series(20002, 40000)")
	must(t, pgtest.Migrate(t.Context(), db, ""))
	pgtest.Want(t, db, 40001, "SELECT nextval('ap_article_id_seq')")
	must(t, pgtest.Migrate(t.Context(), db, ""))
	pgtest.Want(t, db, 40002, "SELECT nextval('ap_article_id_seq')")
}

func TestTheApplicationCanStillInsertAfterAFewImportedIDs(t *testing.T) {
	t.Parallel()
	db, _ := leadnews(t)
	must(t, pgtest.Migrate(t.Context(), db, shanghai))
	must(t, pgtest.Migrate(t.Context(), db, shanghai))
	pgtest.Want(t, db, 4, "INSERT INTO wm_news (title) VALUES ('new') RETURNING id")
	pgtest.Want(t, db, 4, "INSERT INTO ap_article_content (article_id) VALUES (9) RETURNING id")
}
