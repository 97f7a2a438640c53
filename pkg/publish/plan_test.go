package publish

import (
	"strconv"
	"testing"
)

// The measure is blocks read, which no load on the machine changes. `make bench` does the same with a million rows.
func TestPlansKeptFromEmptyTablesReadLittleOfFullOnes(t *testing.T) {
	for name, statistics := range map[string]string{
		"never analysed":      "SELECT",
		"analysed when empty": "VACUUM ANALYZE",
		"analysed with a few rows": `INSERT INTO wm_news (id, user_id, channel_id, status, article_id) VALUES (500, 7, 3, 4, NULL), (501, -1, 3, 4, NULL), (502, 7, 3, 4, 502);
			SELECT presstime.publish('test'); ANALYZE`,
	} {
		t.Run(name, func(t *testing.T) { growAndCountBlocks(t, statistics) })
		t.Run(name+", with a trigger", func(t *testing.T) {
			growAndCountBlocks(t, `CREATE TRIGGER idle BEFORE UPDATE ON ap_article FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();`, statistics)
		})
	}
}

func growAndCountBlocks(t *testing.T, setUp ...string) {
	f := newFixture(t)
	f.db.SetMaxOpenConns(1) // one session, which keeps its plans
	f.exec(`DO $$ DECLARE name regclass; BEGIN
	  FOR name IN SELECT relid FROM pg_stat_user_tables LOOP EXECUTE format('ALTER TABLE %s SET (autovacuum_enabled = off)', name); END LOOP;
	END $$; ` + subscribe + `;
	CREATE INDEX ON wm_news (channel_id, id); CREATE INDEX ON ap_article_config (is_delete, article_id, is_down)`)
	for _, sql := range setUp {
		f.exec(sql)
	}

	// blocks publishes a first article, a correction and a failure, and then a retry.
	blocks := func(id int) int {
		f.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, article_id, publish_time)
		        VALUES ($1, 7, 3, 4, NULL, '2000-01-01'), ($1 + 1, 7, 3, 4, $1, '2000-01-01'), ($1 + 2, -1, 3, 4, NULL, '2000-01-01')`, id)
		const read = `SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
		              WHERE relnamespace IN ('public'::regnamespace, 'presstime'::regnamespace)`
		tx := f.hold(`SET LOCAL jit = off`)
		defer f.commit(tx)
		var before, after, done int
		for _, step := range []struct {
			into *int
			sql  string
		}{
			{&before, read},
			{&done, `SELECT cardinality(first.lateness) + first.failed + again.failed FROM presstime.publish('test', 3, backoff => '0') first,
			         presstime.publish('test', first.claimed, only_ids => '{` + strconv.Itoa(id+2) + `}', max_attempts => 1) again`},
			{&after, read},
		} {
			if err := tx.Get(step.into, step.sql); err != nil {
				t.Fatal(err)
			}
		}
		if done != 4 {
			t.Fatalf("%d were done or failed, want 4", done)
		}
		return after - before
	}
	blocks(1)

	f.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, article_id, publish_time)
	        SELECT i, i, 3, CASE WHEN i % 2 = 0 THEN 9 ELSE 4 END, i, now() + interval '1 day' FROM generate_series(-60000, -1) i;
	        INSERT INTO ap_author (id, wm_user_id) SELECT id, id - 10 FROM wm_news WHERE id < 0;
	        INSERT INTO ap_article (id) SELECT id FROM wm_news WHERE id < 0;
	        INSERT INTO ap_article_config (id, article_id) SELECT id, id FROM wm_news WHERE id < 0;
	        INSERT INTO ap_article_content (id, article_id) SELECT id, id FROM wm_news WHERE id < 0;
	        INSERT INTO presstime.article SELECT id, 2 FROM wm_news WHERE id < 0;
	        INSERT INTO presstime.failure (kind, key, row_version, attempts, last_error) SELECT 'publish', id, '0', 1, '' FROM wm_news WHERE id < 0`)
	if got := blocks(11); got > 570 { // 440 to 540; the smallest index has 150
		t.Errorf("four news read %d blocks", got)
	}
	f.exec(`ANALYZE`) // after which the plans are kept again
	blocks(21)
	if got := blocks(31); got > 570 {
		t.Errorf("after ANALYZE, four news read %d blocks", got)
	}
}
