package schema_test

import (
	"testing"

	"github.com/presstime/presstime/pkg/schema"
)

func TestASequenceFarBehindItsTableCatchesUp(t *testing.T) {
	f := newLeadnews(t)
	f.exec(`
		ALTER TABLE ap_article ALTER id TYPE bigint; ALTER TABLE wm_news ALTER article_id TYPE bigint;
		ALTER TABLE ap_article_config ALTER article_id TYPE bigint; ALTER TABLE ap_article_content ALTER article_id TYPE bigint;
		INSERT INTO ap_article (id) SELECT generate_series(4, 20000) UNION ALL SELECT 1383827787629252610`)
	f.migrate(inShanghai)
	f.want("20001", "SELECT nextval('ap_article_id_seq')")

	f.exec("INSERT INTO ap_article (id) SELECT generate_series(20002, 40000)")
	f.migrate(schema.Request{})
	f.want("40001", "SELECT nextval('ap_article_id_seq')")
	f.migrate(schema.Request{})
	f.want("40002", "SELECT nextval('ap_article_id_seq')")
}

func TestTheApplicationCanStillInsertAfterAFewImportedIDs(t *testing.T) {
	f := newLeadnews(t)
	f.migrate(inShanghai)
	f.migrate(inShanghai)
	f.want("4", "INSERT INTO wm_news (title) VALUES ('new') RETURNING id")
	f.want("4", "INSERT INTO ap_article_content (article_id) VALUES (9) RETURNING id")
}
