package schema_test

import (
	"testing"

	"github.com/presstime/presstime/pkg/schema"
)

func TestUninstallTakesNothingOfTheApplications(t *testing.T) {
	f := newInstalled(t)
	for create, undo := range map[string]string{
		`CREATE TABLE presstime.mine (a int)`:                                                                  `DROP TABLE presstime.mine`,
		`CREATE FUNCTION presstime.mine() RETURNS int RETURN 1`:                                                `DROP FUNCTION presstime.mine`,
		`CREATE VIEW mine AS TABLE presstime.dashboard`:                                                        `DROP VIEW mine`,
		`CREATE MATERIALIZED VIEW mine AS TABLE presstime.history`:                                             `DROP MATERIALIZED VIEW mine`,
		`CREATE TABLE mine (seen presstime.article_before[])`:                                                  `DROP TABLE mine`,
		`CREATE TABLE mine (copy presstime.jobs)`:                                                              `DROP TABLE mine`,
		`CREATE TABLE mine (at timestamptz DEFAULT presstime.slot())`:                                          `DROP TABLE mine`,
		`CREATE TABLE mine (event bigint REFERENCES presstime.event)`:                                          `DROP TABLE mine`,
		`CREATE TABLE mine () INHERITS (presstime.audit)`:                                                      `DROP TABLE mine`,
		`ALTER TABLE wm_news ADD mine timestamptz GENERATED ALWAYS AS (presstime.finite(publish_time)) STORED`: `ALTER TABLE wm_news DROP mine`,
	} {
		f.exec(create)
		_, listed := schema.PlanRemoval(t.Context(), f.db.DB)
		for _, err := range []error{listed, schema.Uninstall(t.Context(), f.db.DB, quiet)} {
			if err == nil {
				t.Fatalf("it went on after %s", create)
			}
			f.says(err.Error(), "nothing was removed", "mine")
		}
		f.exec(undo)
	}
	f.exec(`CREATE PUBLICATION cdc FOR TABLES IN SCHEMA presstime`)
	f.must(schema.Uninstall(t.Context(), f.db.DB, quiet))
	f.want("ap_article ap_article_config ap_article_content ap_author ap_channel wm_news", tables)
}

func TestUninstallKeepsAnIndexThatAConstraintReliesOn(t *testing.T) {
	f := newEmpty(t)
	f.exec(`CREATE TABLE wm_user (id int, name text)`)
	f.migrate(schema.Request{Layout: "wm"})
	f.exec(`CREATE TABLE follower (user_id int REFERENCES wm_user (id))`)
	f.must(schema.Uninstall(t.Context(), f.db.DB, quiet))
	f.want("wm_user_presstime_id_key", `SELECT string_agg(relname, ' ') FROM pg_class WHERE relname LIKE '%presstime%'`)
}
