package schema_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/schema"
	presstimesql "github.com/presstime/presstime/sql"
)

// A program leaves alone the definitions of a later schema version, and of no other. So once a
// version is released, a change to sql/objects needs a new migration, if only an empty one.
func TestTheDefinitionsBelongToOneVersion(t *testing.T) {
	const pinned = "19 4f716757b648"
	files, err := fs.Glob(presstimesql.Schema, "objects/*/*")
	if err != nil || !slices.Equal(files, slices.Sorted(slices.Values(schema.SubjectFiles()))) {
		t.Fatalf("the subjects are not the files %v: %v", files, err)
	}
	digest := sha256.New()
	for _, file := range files {
		text, err := presstimesql.Schema.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		digest.Write(text)
	}
	if got := fmt.Sprintf("%d %.6x", schema.LatestVersion(), digest.Sum(nil)); got != pinned {
		t.Errorf("the version and its definitions are %q, not %q: if that version is released, add a migration; then pin the new pair", got, pinned)
	}
}

func TestEachDefinitionIsRestoredWithItsGrants(t *testing.T) {
	f := newInstalled(t)
	role := f.newRole()
	f.exec(`GRANT SELECT ON ALL TABLES IN SCHEMA presstime TO ` + role + `; GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA presstime TO ` + role + `;
	        REVOKE EXECUTE ON FUNCTION presstime.dashboard_rows FROM PUBLIC; GRANT SELECT ON presstime.history TO PUBLIC`)
	f.migrate(schema.Request{Zone: "Asia/Tokyo"})
	f.want(strings.Join(slices.Sorted(slices.Values(schema.EveryDefinition())), ","), `
		SELECT string_agg(DISTINCT name COLLATE "C", ',' ORDER BY name COLLATE "C") FROM (
		  SELECT 'view ' || viewname FROM pg_views WHERE schemaname = 'presstime'
		  UNION ALL SELECT 'function ' || proname FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace
		  UNION ALL SELECT 'trigger ' || tgname FROM pg_trigger WHERE NOT tgisinternal
		  UNION ALL SELECT 'index delivery_trouble') found (name)`)

	// A round drops definitions that lie far apart, and so seldom depend on each other. One at a time would take minutes.
	const rounds = 12
	for round := range rounds {
		var drops, causes []string
		for i, name := range schema.EveryDefinition() {
			if i%rounds != round {
				continue
			}
			objectType, bare, _ := strings.Cut(name, " ")
			target := "presstime." + bare
			switch objectType {
			case "function":
				target = f.get(`SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace AND proname = '` + bare + `'`)
			case "trigger":
				target = bare + " ON " + f.get(`SELECT tgrelid::regclass::text FROM pg_trigger WHERE tgname = '`+bare+`'`)
			}
			drops, causes = append(drops, "DROP "+objectType+" IF EXISTS "+target+" CASCADE"), append(causes, bare+" is missing")
		}
		f.restores(strings.Join(drops, "; "), causes...)
	}
	f.want("Asia/Tokyo", "SELECT presstime.timezone()")
}

func TestAChangedDefinitionIsRestored(t *testing.T) {
	f := newInstalled(t)
	f.exec(`GRANT SELECT ON presstime.jobs, presstime.upcoming TO ` + f.newRole())
	f.migrate(schema.Request{})
	for sql, cause := range map[string]string{
		`CREATE OR REPLACE FUNCTION presstime.follow_enable() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'`: "follow_enable has been changed",

		`ALTER FUNCTION presstime.new_ids SECURITY INVOKER`:                                                                            "new_ids has been changed",
		`ALTER TABLE wm_news DISABLE TRIGGER presstime_follow_enable`:                                                                  "has been disabled",
		`ALTER VIEW presstime.byline RESET (security_invoker)`:                                                                         "byline has been changed",
		`ALTER VIEW presstime.publish_jobs RENAME attempts TO tries`:                                                                   "publish_jobs has been changed",
		`DROP VIEW presstime.upcoming; CREATE VIEW presstime.upcoming AS SELECT 1 AS other`:                                            "upcoming has been changed",
		`CREATE FUNCTION presstime.pause(a int) RETURNS int RETURN a`:                                                                  "pause has been changed",
		`DROP FUNCTION presstime.slot; CREATE FUNCTION presstime.slot() RETURNS int RETURN 1`:                                          "slot has been changed",
		`ALTER TABLE wm_news RENAME enable TO old; ALTER TABLE wm_news ADD enable smallint`:                                            "presstime_follow_enable has been disabled or changed",
		`ALTER TABLE ap_article RENAME TO old; CREATE TABLE ap_article (LIKE old INCLUDING ALL); DROP INDEX ap_article_presstime_feed`: "presstime_keep_path has been disabled or changed",
		`GRANT EXECUTE ON FUNCTION presstime.pause TO PUBLIC`:                                                                          "may be called by every role",
		`UPDATE presstime.definition SET source_digest = 'another' WHERE name = 'view history'`:                                        "history is not what this version installs",
	} {
		f.restores(sql, cause)
	}
}

func TestAColumnChangesItsTypeByDropAlterAndMigrate(t *testing.T) {
	f := newInstalled(t)
	f.exec(`INSERT INTO wm_news (id, status, article_id) VALUES (1, 9, 11), (2, 9, 12), (3, 4, NULL), (4, 9, 14);
	        INSERT INTO ap_article (id) VALUES (11), (12); INSERT INTO ap_article_config (article_id) VALUES (11), (12), (14);
	        DROP VIEW presstime.publish_jobs, presstime.publish_counts, presstime.due_news, presstime.missed, presstime.unhidden_articles CASCADE;
	        DROP FUNCTION presstime.follow_review, presstime.follow_enable, presstime.follow_link CASCADE; DROP INDEX wm_news_presstime_down;
	        ALTER TABLE wm_news ALTER status TYPE integer, ALTER enable DROP DEFAULT, ALTER enable TYPE boolean USING enable = 1`)
	f.refuses(schema.Request{}, "wm_news.enable is boolean")

	f.exec(`ALTER TABLE wm_news ALTER enable TYPE integer USING enable::integer;
	        SET LOCAL session_replication_role = replica; UPDATE wm_news SET enable = 0 WHERE id IN (1, 4)`)
	warnings := f.migrate(schema.Request{}).Warnings
	warning := warnings[len(warnings)-1]
	f.says(warning, "still up: 1")
	_, remedy, _ := strings.Cut(warning, "\n")
	f.exec(remedy + `UPDATE wm_news SET enable = 0 WHERE id = 2`)
	f.want("1 1 0", `SELECT string_agg(is_down::text, ' ' ORDER BY article_id) FROM ap_article_config`) // the last has no article
	f.want("3", `SELECT key FROM presstime.jobs`)
}

func TestRestoringDropsNothingOfTheApplications(t *testing.T) {
	f := newInstalled(t)
	f.exec(`CREATE VIEW late AS SELECT key FROM presstime.jobs`)
	f.restores(`CREATE OR REPLACE FUNCTION presstime.failure_state(next_attempt_at timestamptz) RETURNS text IMMUTABLE RETURN ''`, "failure_state")

	f.exec(`ALTER VIEW presstime.publish_jobs RENAME attempts TO tries`)
	f.refuses(schema.Request{}, "would take along view late")
	f.exec(`TABLE late`)
}

func TestAMigrationThatFailsLeavesTheSettingsAsTheyWere(t *testing.T) {
	f := newInstalled(t)
	f.exec(`CREATE VIEW queue AS TABLE presstime.publish_jobs`)
	f.refuses(schema.Request{NoArticles: true, Zone: "Asia/Tokyo"}, "would take along view queue")
	f.refuses(schema.Request{Zone: "Mars/Olympus"}, "try the time zone in PostgreSQL")
	f.want("ap UTC", `SELECT layout || ' ' || timezone FROM presstime.installation`)
	if found := f.damage(); found != "" {
		t.Errorf("got %s", found)
	}
}

func TestARepairKeepsTheOwnerAndInheritsNothing(t *testing.T) {
	f := newInstalled(t)
	owner := f.newRole()
	f.exec(`GRANT ALL ON SCHEMA presstime TO ` + owner + `; ALTER FUNCTION presstime.follow_enable OWNER TO ` + owner + `; ALTER VIEW presstime.history OWNER TO ` + owner)
	f.migrate(schema.Request{})
	f.exec(`ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO ` + f.newRole() + `; ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO ` + f.newRole())
	f.restores(`DROP FUNCTION presstime.follow_enable CASCADE; DROP VIEW presstime.history`, "history is missing")
	f.want(owner+" "+owner, `SELECT viewowner || ' ' || proowner::regrole FROM pg_views, pg_proc WHERE viewname = 'history' AND proname = 'follow_enable'`)
}

func TestADefinitionThatThisVersionNoLongerHasIsDropped(t *testing.T) {
	f := newInstalled(t)
	f.restores(`CREATE VIEW presstime.retired AS TABLE presstime.jobs; INSERT INTO presstime.definition VALUES ('view retired', '', '', '', 15, '', '{}')`, "retired is left over")
}

func TestACopyAheadOnTheSearchPathIsNotAdopted(t *testing.T) {
	f := newInstalled(t)
	f.exec(`CREATE SCHEMA postgres; CREATE TABLE postgres.wm_news AS TABLE public.wm_news`)
	f.refuses(schema.Request{}, "finds postgres.wm_news, and the installation is on public.wm_news")
}

func TestPublishTimeChangesItsTypeAsDocumented(t *testing.T) {
	f := newInstalled(t)
	f.exec(`DROP VIEW presstime.publish_jobs, presstime.publish_counts, presstime.due_news, presstime.unhidden_articles CASCADE;
	        DROP TRIGGER presstime_keep_path ON ap_article;
	        DROP INDEX wm_news_presstime_due, ap_article_presstime_feed;
	        ALTER TABLE wm_news ALTER publish_time TYPE timestamp; ALTER TABLE ap_article ALTER publish_time TYPE timestamp;
	        INSERT INTO wm_news (status, publish_time) VALUES (4, '2030-01-01 09:00')`)
	f.migrate(schema.Request{Zone: "Asia/Tokyo"})
	f.want("true", `SELECT due_at = '2030-01-01 00:00Z' AND to_regclass('ap_article_presstime_feed') IS NOT NULL FROM presstime.jobs`)
}

func TestLosingTheAuthorsDamagesNothingOfTakedowns(t *testing.T) {
	f := newInstalled(t)
	f.exec(`ALTER TABLE ap_author RENAME TO writer`)
	if found, want := f.damage(), "the view presstime.byline has been changed"; found != want {
		t.Errorf("got %q, want %q", found, want)
	}
}

func TestATableThatMovesIsFoundAgain(t *testing.T) {
	f := newInstalled(t)
	f.exec(`CREATE SCHEMA bodies; ALTER TABLE ap_article_content SET SCHEMA bodies;
	        ALTER DATABASE ` + f.get("SELECT current_database()") + ` SET search_path = public, bodies`)
	f.db.SetMaxIdleConns(0) // so that each statement has the new path
	f.says(f.damage(), "new_ids has a search path that does not lead to bodies.ap_article_content")
	f.migrate(schema.Request{})
	f.want("1", `SELECT cardinality(presstime.new_ids('ap_article_content', 1))`)
}

func TestATakedownDoesNotGoToACopyOnThePathThatItsTriggerKept(t *testing.T) {
	f := newEmpty(t)
	setPath := "ALTER DATABASE " + f.get("SELECT current_database()") + " SET search_path = "
	f.exec(`CREATE SCHEMA "News, live";` + setPath + `"News, live", public`)
	f.db.SetMaxIdleConns(0) // so that each statement has the new path
	f.migrate(schema.Request{})
	f.exec(`INSERT INTO wm_news (id, status, article_id) VALUES (1, 9, 11); INSERT INTO ap_article (id) VALUES (11);
	        INSERT INTO ap_article_config (article_id) VALUES (11); ALTER TABLE ap_article_config SET SCHEMA public`)
	f.migrate(schema.Request{})

	f.exec(`CREATE TABLE "News, live".ap_article_config AS TABLE public.ap_article_config`)
	f.refuses(schema.Request{}, "the installation is on public.ap_article_config")
	f.exec(setPath + `public, "News, live"`)
	f.says(f.damage(), "follow_enable has a search path that does not lead to public.ap_article_config")
	f.migrate(schema.Request{})
	f.exec(`UPDATE wm_news SET enable = 0`)
	f.want("1", `SELECT is_down FROM public.ap_article_config`)
}

func TestAViewThatAMovedTableLeavesBehindIsNoCopy(t *testing.T) {
	f := newInstalled(t)
	f.exec(`CREATE SCHEMA admin; ALTER TABLE ap_channel SET SCHEMA admin; CREATE VIEW public.ap_channel AS TABLE admin.ap_channel;
	        ALTER DATABASE ` + f.get("SELECT current_database()") + ` SET search_path = admin, public`)
	f.db.SetMaxIdleConns(0)
	f.migrate(schema.Request{})
	f.want("true", `SELECT 'admin.ap_channel' = ANY (tables) FROM presstime.installation`)
}

func TestALaterReleasesDefinitionsAreNeverUndone(t *testing.T) {
	f := newInstalled(t)
	f.exec(`INSERT INTO presstime.schema_version (version_id, is_applied) VALUES (99999, true);
	        UPDATE presstime.definition SET source_digest = 'later';
	        DROP FUNCTION presstime.slot; DELETE FROM presstime.definition WHERE name = 'function slot';
	        DROP INDEX wm_news_presstime_open`)
	if found := f.damage(); found != "" {
		t.Errorf("it finds fault with a later release: %s", found)
	}
	f.exec(`DROP VIEW presstime.history`)
	before := f.get(installed) + f.get(outside)
	f.says(strings.Join(f.migrate(schema.Request{}).Warnings, "\n"), "history is missing", "only the newer")
	f.refuses(schema.Request{Layout: "wm"}, "newer than this program's")
	if f.get(installed)+f.get(outside) != before {
		t.Error("it changed the schema of a later release")
	}
	if _, err := schema.PlanRemoval(t.Context(), f.db.DB); err == nil {
		t.Error("it would uninstall a later release")
	}
}

func TestAnUpgradeOfPostgreSQLStopsNothing(t *testing.T) {
	f := newInstalled(t)
	f.exec(`UPDATE presstime.definition SET server_version = 14, catalog_stamp = '', catalog_digest = 'printed another way'`)
	if found := f.damage(); found != "" {
		t.Errorf("got %s", found)
	}
	f.migrate(schema.Request{})
	f.want("0", `SELECT count(*) FROM presstime.definition WHERE server_version = 14`)
}

func TestASoundSchemaIsSurveyedWithoutALock(t *testing.T) {
	f := newInstalled(t)
	f.exec(`UPDATE presstime.definition SET catalog_stamp = 'of the database that was dumped'`)
	f.migrate(schema.Request{})
	tx := f.db.MustBeginTx(t.Context(), nil)
	tx.MustExec(`LOCK presstime.kind, presstime.failure, presstime.done, presstime.event`)
	impatient := f.reopen("&lock_timeout=1s")
	impatient.migrate(schema.Request{})
	tx.MustExec(`LOCK wm_news, ap_article`) // which holds up no poller's start
	if found := impatient.damage(); found != "" {
		t.Errorf("got %s", found)
	}
	f.must(tx.Rollback())
}
