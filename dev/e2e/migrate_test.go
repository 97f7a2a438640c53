package e2e

import (
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

func (in *installation) migrateFourAtOnce(args ...string) {
	in.t.Helper()
	var processes []*pgtest.Process
	for range 4 {
		processes = append(processes, start(in.t, "poller", in.env, append([]string{"migrate"}, args...)...))
	}
	for _, process := range processes {
		if _, code := finish(in.t, process); code != 0 {
			in.t.Errorf("a migration ended with exit code %d", code)
		}
	}
	in.expect("true", `SELECT count(*) = count(DISTINCT version_id) FROM presstime.schema_version`)
	in.expect("0", `SELECT count(*) FROM pg_index WHERE NOT indisvalid`)
}

func TestSeveralMigrationsRunAtOnce(t *testing.T) {
	t.Parallel()
	in := newEmptyInstallation(t)
	in.migrateFourAtOnce("--timezone=Europe/Berlin")

	in.addDesk()
	in.startPair()
	in.approve(300, 3*time.Second)
	in.migrateFourAtOnce()
	in.exec("DROP INDEX CONCURRENTLY wm_news_presstime_article") // as a release that brings a new index
	in.migrateFourAtOnce("--timezone=Europe/Berlin")
	in.awaitPublished()
	in.expect("wm_news_presstime_article", "SELECT to_regclass('wm_news_presstime_article')")
}

func TestAnInterruptedMigrationIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	in := newLeadnews(t)
	open, err := in.db.BeginTx(t.Context(), nil)
	must(t, err)
	_, err = open.Exec("UPDATE wm_news SET reason = 'slow' WHERE id = 1")
	must(t, err)

	first := start(t, "poller", in.env, "migrate", "--timezone=UTC")
	in.await("1", `SELECT count(*) FROM pg_index WHERE NOT indisvalid`)
	if first.Stop() == nil {
		t.Error("an interrupted migration reported success")
	}
	must(t, open.Commit())
	wantText(t, in.refused("once"), "run `poller migrate`")

	in.poller("migrate")
	in.expect("0", `SELECT count(*) FROM pg_index WHERE NOT indisvalid`)
	in.poller("check")
}
