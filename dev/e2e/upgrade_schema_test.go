package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

// dumpNoise is what differs between two dumps of one schema, or between tables of different ages.
var dumpNoise = regexp.MustCompile(`(?m)^(\\(un)?restrict|COMMENT ON COLUMN public\.).*\n`)

func (in *installation) dump(args ...string) string {
	in.t.Helper()
	output, err := exec.CommandContext(in.t.Context(), "pg_dump", append(args, in.url)...).Output()
	must(in.t, err)
	return string(output)
}

// grantedSchema is the lines of a dump after sql/grants.sql, but for the grants: their order depends on the route.
func (in *installation) grantedSchema() []string {
	in.t.Helper()
	in.grant()
	in.poller("check")
	in.expect("publish release takedown", `SELECT string_agg(kind, ' ' ORDER BY kind) FROM presstime.dashboard WHERE kind NOT LIKE '%:%'`)
	in.expect("true", `SELECT array_agg(version_id ORDER BY id) = ARRAY(SELECT generate_series(0, max(version_id))) FROM presstime.schema_version`)
	in.exec(`DROP TABLE IF EXISTS offer, booking, session, expiry, reminder, tick, report; ALTER TABLE wm_news DROP CONSTRAINT IF EXISTS obstacle`)
	grants := in.value(`
		SELECT string_agg(line, E'\n' ORDER BY line) FROM (
		  SELECT concat_ws(' ', name, grantee::regrole, privilege_type) AS line FROM (
		    SELECT oid::regclass::text, coalesce(relacl, acldefault('r', relowner)) FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'v')
		    UNION ALL SELECT attrelid::regclass || '.' || attname, attacl FROM pg_attribute WHERE attrelid >= 16384
		    UNION ALL SELECT oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc WHERE oid >= 16384
		  ) object (name, acl), aclexplode(acl)) lines`)
	return strings.Split(dumpNoise.ReplaceAllString(in.dump("--schema-only", "--no-privileges"), "")+grants, "\n")
}

func TestEveryRouteEndsInTheSameSchema(t *testing.T) {
	t.Parallel()
	in := newEmptyInstallation(t)
	in.poller("migrate", "--timezone=Asia/Shanghai")
	fresh := in.grantedSchema()
	for name, route := range map[string]struct {
		dump       string
		migrations []string
	}{
		"upgraded from 11":                        {version11, []string{"migrate"}},
		"upgraded from 18":                        {version18, []string{"migrate"}},
		"upgraded from 18, which had no articles": {version18NoArticles, []string{"migrate", "migrate --articles"}},
		"articles added later":                    {"", []string{"migrate --no-articles --timezone=Asia/Shanghai", "migrate --articles"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in := newEmptyInstallation(t)
			if route.dump != "" {
				in.restore(route.dump, in.url)
			}
			for _, command := range route.migrations {
				if output := in.poller(strings.Fields(command)...); strings.Contains(output, "Restored") {
					t.Errorf("it finds damage where there is none: %s", output)
				}
			}
			got := in.grantedSchema()
			for i := range max(len(got), len(fresh)) {
				if i >= min(len(got), len(fresh)) || got[i] != fresh[i] {
					t.Fatalf("from line %d it has\n%.500s\nand a fresh one\n%.500s", i, strings.Join(got[i:], "\n"), strings.Join(fresh[i:], "\n"))
				}
			}
		})
	}
}

func TestARestoredDumpNeedsNoRepair(t *testing.T) {
	t.Parallel()
	for _, source := range []*installation{newLeadnews(t), newLeadnewsWM(t), newEmptyInstallation(t)} {
		source.poller("migrate", "--timezone=Asia/Shanghai")
		restored := newEmptyInstallation(t)
		restore := exec.CommandContext(t.Context(), "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", restored.url)
		restore.Stdin = strings.NewReader(source.dump())
		must(t, restore.Run())
		restored.poller("check")
	}
}

func TestMigrateRefusesWhileAPollerOfVersion11IsLive(t *testing.T) {
	fromEachOldVersion(t, func(t *testing.T, dump string) {
		// The dump has the heartbeat of its own poller, old. These two are as version 11 writes them, and the view keeps all but one fresh.
		in, _ := newOldInstallation(t, dump)
		in.exec(`INSERT INTO presstime.heartbeat (id, role, version, last_seen) VALUES ('desk-1', 'standby', 'v1', now()), ('gone', 'leader', 'v1', '2025-01-01');
		         ALTER TABLE presstime.heartbeat RENAME TO beats; ALTER TABLE presstime.beats RENAME last_seen TO written;
		         CREATE VIEW presstime.heartbeat AS SELECT *, CASE WHEN id = 'gone' THEN written ELSE now() END AS last_seen FROM presstime.beats`)
		live := map[string]string{version11: "desk-1, old", version18: "desk-1"}[dump]
		wantText(t, in.refused("migrate"), "schema version 11 are live ("+live+")", "stop them")
		in.expect(strings.TrimPrefix(dump, "version"), `SELECT max(version_id) FROM presstime.schema_version`)

		in.exec(`DROP VIEW presstime.heartbeat; ALTER TABLE presstime.beats RENAME TO heartbeat; ALTER TABLE presstime.heartbeat RENAME written TO last_seen;
		         DELETE FROM presstime.heartbeat WHERE id = 'desk-1'`)
		in.poller("migrate")
	})
}

func TestAFirstMigrationThatVersion11LeftUnfinishedIsRefusedAndCanBeRemoved(t *testing.T) {
	t.Parallel()
	in, _ := newOldInstallation(t, version11)
	in.exec(`DELETE FROM presstime.schema_version WHERE version_id = 11; DROP TABLE presstime.audit, presstime.idempotency`)
	wantText(t, in.refused("migrate"), "at version 10", "poller uninstall --yes")
	in.poller("uninstall", "--yes")
	in.poller("migrate")
	in.expect("17", `SELECT count(*) FROM wm_news`)
}

func TestAnOldVersionCanBeUninstalledWithNoUpgrade(t *testing.T) {
	fromEachOldVersion(t, func(t *testing.T, dump string) {
		in, _ := newOldInstallation(t, dump)
		in.poller("uninstall", "--yes")
		in.expect("", `SELECT to_regnamespace('presstime')`)
	})
}

func TestAnInstallationOfVersion11InSQLASCIIGoesOnWithAWarning(t *testing.T) {
	t.Parallel()
	in, name := newEmptyInstallation(t), pgtest.UniqueName()
	in.exec("CREATE DATABASE " + name + " TEMPLATE template0 LOCALE 'C' ENCODING SQL_ASCII")
	in.connect(pgtest.Server(t).URL(name))
	in.restore(version11, in.url)
	in.exec(`CREATE TABLE typed (id int PRIMARY KEY, ends text, state text DEFAULT 'open');
	         INSERT INTO typed (id, ends) VALUES (1, '2021/3/5'), (2, '2021-03-05 6:30 PM'), (3, 'soon'), (4, '2021年3月5日'), (5, '2999/3/5'), (6, ' ');
	         DELETE FROM wm_news WHERE title = 'No author'; SELECT presstime.resume('publish')`)
	in.configure(`deadlines: {typed: {table: typed, where: "state = 'open'", due: ends, set: "state = 'over'"}}`)

	wantText(t, in.poller("migrate"), "Warning", "SQL_ASCII", "UTF-8")
	wantText(t, in.poller("check"), "warn  database", "UTF-8")
	in.poller("once")
	in.expect("9", `SELECT status FROM wm_news WHERE title = 'Due'`)
	in.expect("1 2", `SELECT string_agg(id::text, ' ' ORDER BY id) FROM typed WHERE state = 'over'`)
	in.expect("3 4", `SELECT string_agg(key, ' ' ORDER BY key) FROM presstime.jobs WHERE kind = 'deadline:typed' AND state = 'failed'`)
}

// Version 11 knew only the layout ap, so it gave such a database an ap_author and an ap_channel, both empty.
func TestAnInstallationOfVersion11OnTheOtherGenerationIsToldAndCanSwitch(t *testing.T) {
	t.Parallel()
	in, _ := newOldInstallation(t, version11)
	in.exec(`CREATE TABLE wm_channel AS TABLE ap_channel; CREATE TABLE wm_user AS SELECT wm_user_id AS id, name FROM ap_author;
	         TRUNCATE ap_author, ap_channel; DELETE FROM wm_news WHERE status <> 9 AND title <> 'No author'; SELECT presstime.resume('publish')`)

	wantText(t, in.poller("migrate"), "The layout is ap")
	wantText(t, in.refused("check"), "FAIL  rehearsal", "--layout wm")
	wantText(t, in.poller("migrate", "--layout=wm"), "poller retry publish")
	in.poller("retry", "publish")
	wantText(t, in.poller("once"), "publish: 1 done")
	in.exec(`DROP TABLE ap_author, ap_channel`)
	in.poller("check")
}

func TestAnUpgradeRestoresWhatWasDroppedUnderVersion11AndDropsOnlyWhatWasItsOwn(t *testing.T) {
	t.Parallel()
	in, _ := newOldInstallation(t, version11)
	in.exec(`DROP TRIGGER presstime_follow_enable ON wm_news; DROP VIEW presstime.history; UPDATE wm_news SET enable = 0 WHERE id = 2;
	         CREATE FUNCTION presstime.theirs() RETURNS integer RETURN 1`)
	wantText(t, in.poller("migrate"), "Restored the view presstime.history, the trigger presstime_follow_enable.", "still up: 1", "sql/grants.sql")
	wantText(t, in.poller("check"), "warn  takedown", "id IN (2)")
	in.expect("theirs", `SELECT string_agg(proname, ' ') FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace AND proname IN ('theirs', 'paused')`)
}

func TestAnUpgradeByASuperuserLeavesAllToTheOwner(t *testing.T) {
	fromEachOldVersion(t, func(t *testing.T, dump string) {
		in, owner := newEmptyInstallation(t), pgtest.UniqueName()
		in.exec("CREATE USER " + owner + " PASSWORD 'role'; ALTER DATABASE " + in.value("SELECT current_database()") + " OWNER TO " + owner)
		in.restore(dump, asRole(t, in.url, owner))
		in.poller("migrate")
		in.expect(owner, `SELECT string_agg(DISTINCT owner::regrole::text, ' ') FROM (
			SELECT relowner FROM pg_class WHERE relnamespace = 'presstime'::regnamespace
			UNION ALL SELECT proowner FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace) objects (owner)`)
	})
}

func TestAnUpgradeDoesNotMoveToACopyThatOnlyItsRoleFinds(t *testing.T) {
	t.Parallel()
	in, _ := newOldInstallation(t, version11)
	in.exec(`CREATE SCHEMA postgres; CREATE TABLE postgres.ap_channel (LIKE public.ap_channel INCLUDING ALL)`)
	wantText(t, in.refused("migrate"), "finds postgres.ap_channel, and the installation is on public.ap_channel")
	in.expect("11", `SELECT max(version_id) FROM presstime.schema_version`)
	in.exec(`ALTER TABLE postgres.ap_channel RENAME TO old_channels`)
	in.poller("migrate")
}
