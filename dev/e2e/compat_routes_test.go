//go:build compat

package e2e

import (
	"os/exec"
	"regexp"
	"strconv"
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

func (in *installation) restoredCopy() *installation {
	in.t.Helper()
	restored := newEmptyInstallation(in.t)
	restore := exec.CommandContext(in.t.Context(), "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", restored.url)
	restore.Stdin = strings.NewReader(in.dump())
	must(in.t, restore.Run())
	return restored
}

func TestEveryRouteEndsInTheSameSchema(t *testing.T) {
	t.Parallel()
	schemaAfter := func(t *testing.T, route func(*installation)) []string {
		in := newEmptyInstallation(t)
		route(in)
		in.poller("check")
		in.expect("publish release takedown", `SELECT string_agg(kind, ' ' ORDER BY kind) FROM presstime.dashboard`)
		in.expect("true", `SELECT array_agg(version_id ORDER BY id) = ARRAY(SELECT generate_series(0, max(version_id))) FROM presstime.schema_version`)
		return strings.Split(dumpNoise.ReplaceAllString(in.dump("--schema-only"), ""), "\n")
	}
	fresh := schemaAfter(t, func(in *installation) { in.poller("migrate") })
	for name, route := range map[string]func(*installation){
		"upgraded from 18": func(in *installation) {
			in.releasedPoller(version18, "migrate")
			in.poller("migrate")
		},
		"upgraded from 11 by way of 18": func(in *installation) {
			in.releasedPoller(version11, "migrate")
			in.releasedPoller(version18, "migrate")
			in.poller("migrate")
		},
		"upgraded from 18, which had no articles": func(in *installation) {
			in.releasedPoller(version18, "migrate", "--no-articles")
			in.poller("migrate")
			in.poller("migrate", "--articles")
		},
		"upgraded from 11": func(in *installation) {
			in.releasedPoller(version11, "migrate")
			in.poller("migrate")
		},
		"articles added later": func(in *installation) {
			in.poller("migrate", "--no-articles")
			in.poller("migrate", "--articles")
		},
		"version 11 was interrupted": func(in *installation) {
			in.exec(`CREATE SCHEMA presstime; CREATE TABLE presstime.deadline ()`) // which fails migration 8
			_, code := finish(in.t, in.startReleased(version11, "migrate"))
			in.expect("1 7", `SELECT `+strconv.Itoa(code)+` || ' ' || max(version_id) FROM presstime.schema_version`)
			in.exec(`DROP TABLE presstime.deadline; COMMENT ON SCHEMA presstime IS 'Presstime''s job state. Start with the views dashboard, jobs, history and pollers.'`)
			in.poller("migrate")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := schemaAfter(t, route)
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
		source.restoredCopy().poller("check")
	}
}

func TestAnInstallationOfVersion11InSQLASCIIGoesOnWithAWarning(t *testing.T) {
	t.Parallel()
	in, name := newEmptyInstallation(t), pgtest.UniqueName()
	in.exec("CREATE DATABASE " + name + " TEMPLATE template0 LOCALE 'C' ENCODING SQL_ASCII")
	in.connect(pgtest.Server(t).URL(name))
	in.releasedPoller(version11, "migrate")
	in.exec(`CREATE TABLE offer (id int PRIMARY KEY, ends text, state text DEFAULT 'open');
	         INSERT INTO offer (id, ends) VALUES (1, '2021/3/5'), (2, '2021-03-05 6:30 PM'), (3, 'soon'), (4, '2021年3月5日'), (5, '2999/3/5'), (6, ' ')`)
	in.configure(`deadlines: {offers: {table: offer, where: "state = 'open'", due: ends, set: "state = 'over'"}}`)
	in.addDesk()
	in.approve(1, 0)

	wantText(t, in.poller("migrate"), "Warning", "SQL_ASCII", "UTF-8")
	wantText(t, in.poller("check"), "warn  database", "UTF-8")
	in.poller("once")
	in.awaitPublished()
	in.expect("1 2", `SELECT string_agg(id::text, ' ' ORDER BY id) FROM offer WHERE state = 'over'`)
	in.expect("3 4", `SELECT string_agg(key, ' ' ORDER BY key) FROM presstime.jobs WHERE state = 'failed'`)
}

func TestAnInstallationOfVersion11OnTheOtherGenerationIsToldAndCanSwitch(t *testing.T) {
	t.Parallel()
	in := newLeadnewsWM(t)
	in.releasedPoller(version11, "migrate", "--timezone=Asia/Shanghai")
	in.exec(`UPDATE wm_news SET status = 4 WHERE id = 1`)
	in.releasedPoller(version11, "once", "--max-attempts=1")

	wantText(t, in.poller("migrate"), "The layout is ap")
	wantText(t, in.refused("check"), "FAIL  rehearsal", "--layout wm")
	wantText(t, in.poller("migrate", "--layout=wm"), "poller retry publish")
	in.poller("retry", "publish")
	wantText(t, in.poller("once"), "publish: 1 done")
	in.exec(`DROP TABLE ap_author, ap_channel`)
	in.poller("check")
}

func TestAnUpgradeRestoresWhatWasDroppedUnderVersion11(t *testing.T) {
	t.Parallel()
	in := newLeadnews(t)
	in.releasedPoller(version11, "migrate", "--timezone=UTC")
	in.exec(`DROP TRIGGER presstime_follow_enable ON wm_news; DROP VIEW presstime.history; UPDATE wm_news SET enable = 0 WHERE id = 2`)
	wantText(t, in.poller("migrate"), "Restored the view presstime.history, the trigger presstime_follow_enable.", "still up: 1", "sql/grants.sql")
	wantText(t, in.poller("check"), "warn  takedown", "id IN (2)")
}

func TestAnUpgradeByASuperuserLeavesAllToTheOwner(t *testing.T) {
	t.Parallel()
	fromEachOldVersion(t, func(t *testing.T, old oldVersion) {
		in, owner := newEmptyInstallation(t), pgtest.UniqueName()
		in.exec("CREATE USER " + owner + " PASSWORD 'role'; ALTER DATABASE " + in.value("SELECT current_database()") + " OWNER TO " + owner)
		in.releasedPoller(old, "migrate", "--database-url", asRole(t, in.url, owner))
		in.poller("migrate")
		in.expect(owner, `SELECT string_agg(DISTINCT owner::regrole::text, ' ') FROM (
			SELECT relowner FROM pg_class WHERE relnamespace = 'presstime'::regnamespace
			UNION ALL SELECT proowner FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace) objects (owner)`)
	})
}

func TestAnUpgradeDoesNotMoveToACopyThatOnlyItsRoleFinds(t *testing.T) {
	t.Parallel()
	in := newEmptyInstallation(t)
	in.releasedPoller(version11, "migrate")
	in.exec(`CREATE SCHEMA postgres; CREATE TABLE postgres.ap_channel (LIKE public.ap_channel INCLUDING ALL)`)
	wantText(t, in.refused("migrate"), "finds postgres.ap_channel, and the installation is on public.ap_channel")
	in.expect("11", `SELECT max(version_id) FROM presstime.schema_version`)
	in.exec(`ALTER TABLE postgres.ap_channel RENAME TO old_channels`)
	in.poller("migrate")
}
