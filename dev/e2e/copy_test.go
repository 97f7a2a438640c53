package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

const pausedSinks = `SELECT string_agg(kind, ' ' ORDER BY kind) FROM presstime.dashboard WHERE paused AND pause_reason LIKE '%is a copy%'`

func TestARestoredDumpReachesNoDestinationUntilItIsResumed(t *testing.T) {
	t.Parallel()
	s := newNewsSite(newEmptyInstallation(t))
	s.add("Live", "0")
	s.add("Embargoed", "1 day")
	s.poller("once")
	s.shell(`pg_dump --file=dump.sql "$PRESSTIME_DATABASE_URL"`)
	production := s.url
	s.connect(pgtest.EmptyURL(t))
	s.shell(`psql --no-psqlrc --set=ON_ERROR_STOP=1 --file=dump.sql "$PRESSTIME_DATABASE_URL"`)
	s.expect("deliver:partner deliver:site", pausedSinks)

	// The file has gained a sink since the dump.
	file := s.file(readFile(t, strings.TrimPrefix(s.env[len(s.env)-2], "PRESSTIME_CONFIG=")) + "\n  new-" +
		webhookSink(t, func(http.ResponseWriter, *http.Request) { t.Error("the copy has called the new sink") }))
	s.exec(`UPDATE wm_news SET publish_time = now() WHERE title = 'Embargoed'; UPDATE wm_news SET enable = 0 WHERE title = 'Live'`)
	wantText(t, s.poller("once", file), "publish: 1 done", "deliver:site was left alone: it is paused, as this database is a copy")
	s.expect("deliver:new-partner deliver:partner deliver:site", pausedSinks)
	if files := pageFiles(t, s.pages); len(files) != 1 || !strings.Contains(readFile(t, files[0]), "Live") || len(s.ids) != 1 {
		t.Errorf("the pages are %v, and the partner has had %d events", files, len(s.ids))
	}

	wantText(t, s.poller("check", file), "warn  deliver:site", "is a copy")
	s.poller("resume", "deliver:partner")
	s.expect("deliver:new-partner deliver:site", pausedSinks)
	wantText(t, s.poller("once", file), "deliver:partner: 2 done")
	wantText(t, s.poller("resync", "site", file), "2 articles brought up to date")
	wantText(t, readFile(t, pageFiles(t, s.pages)[0]), "Embargoed")
	s.wantPages(1)

	s.connect(production)
	s.expect("", pausedSinks)
}

func TestOnlyACopyPausesSinks(t *testing.T) {
	t.Parallel()
	in := newOwnTables(t, `SELECT`, "sinks: {hook: {type: webhook, url: 'http://127.0.0.1:1'}}")
	in.poller("once")
	in.exec(`VACUUM (FULL, FREEZE) presstime.home`)
	in.expect("", pausedSinks)

	name, clone := in.value(`SELECT current_database()`), pgtest.UniqueName()
	must(t, in.db.Close())
	must(t, pgtest.Server(t).CreateDatabase(t.Context(), clone, name))
	in.connect(pgtest.Server(t).URL(clone))
	in.expect("deliver:hook", pausedSinks)
	in.poller("resume", "deliver:hook")
	in.expect("", pausedSinks)

	in.exec(`SELECT presstime.after_restore()`)
	in.expect("deliver:hook", pausedSinks)
	in.poller("resume", "deliver:hook")

	// A dump can come to have the same oids, in a new server.
	in.exec(`UPDATE presstime.home SET written_by = written_by`)
	in.expect("deliver:hook", pausedSinks)
}
