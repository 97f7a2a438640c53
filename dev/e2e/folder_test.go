package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAPollerWaitsForItsFolderOrForAResync(t *testing.T) {
	t.Parallel()
	in, volume, empty, site := newInstallation(t), t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "site")
	mount := func(dir string) {
		must(t, os.Symlink(dir, site+".new"))
		must(t, os.Rename(site+".new", site))
	}
	wantPages := func(dir string, want int) {
		t.Helper()
		in.await("0", undelivered, "deliver:site")
		if got := len(pageFiles(t, dir)); got != want {
			t.Errorf("there are %d pages, want %d", got, want)
		}
	}
	const (
		failing = `SELECT coalesce(pass_error, '') LIKE '%poller resync site%' FROM presstime.dashboard WHERE kind = 'deliver:site'`
		waiting = `SELECT count(*) FROM presstime.still_public WHERE last_error LIKE '%poller resync site%'`
	)
	mount(volume)
	config := sinkFile(t, folderSink("site", site, ""))
	in.startReplica("a", config)
	in.approve(3, 0)
	in.await("3", `SELECT count(static_url) FROM ap_article`)
	wantPages(volume, 3)

	mount(empty)
	in.exec(`UPDATE wm_news SET enable = 0 WHERE title = 'Story 1'`)
	in.await("1", waiting)
	in.await("true", failing)
	mount(volume)
	wantPages(volume, 2)
	in.await("false", failing)

	mount(empty)
	in.exec(`UPDATE wm_news SET enable = 0 WHERE title = 'Story 2'`)
	in.await("1", waiting)
	wantText(t, in.poller("resync", "site", "--dry-run", config), "is not the folder that this sink has been writing", "1 missing")
	wantText(t, in.refused("check", config), "FAIL  deliver:site", "poller resync site")
	if entries, err := os.ReadDir(empty); err != nil || len(entries) > 0 {
		t.Errorf("the mount point has %v: %v", entries, err)
	}
	wantText(t, in.poller("resync", "site", config), "adopted "+site)
	wantPages(empty, 1)
	in.await("false", failing)

	mount(volume)
	in.await("true", failing)
	wantText(t, in.poller("resync", "site", config), "adopted "+site)
	wantPages(volume, 1)
}
