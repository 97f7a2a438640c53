package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

const (
	sinkSecret  = "c2VjcmV0LW9mLXRoZS10ZXN0cy0wMTIzNDU2Nzg5"
	undelivered = `SELECT count(*) FROM presstime.jobs WHERE kind = $1`
)

// sinkFile writes a configuration, and returns the flag that names it.
func sinkFile(t *testing.T, sinks ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "presstime.yaml")
	must(t, os.WriteFile(path, []byte("sinks:\n  "+strings.Join(sinks, "\n  ")), 0o600))
	return "--config=" + path
}

func folderSink(name, dir, more string) string {
	return fmt.Sprintf(`%s: {type: pages, dir: %q, base_url: "https://%[1]s.example.com", %[3]s}`, name, dir, more)
}

func webhookSink(t *testing.T, receiver http.HandlerFunc) string {
	server := httptest.NewServer(receiver)
	t.Cleanup(server.Close)
	return fmt.Sprintf(`partner: {type: webhook, url: "%s/hook?token=%s", secret: "whsec_%[2]s"}`, server.URL, sinkSecret)
}

func pageFiles(t *testing.T, dir string) []string {
	files, err := filepath.Glob(filepath.Join(dir, "article/*/*/*/*.html"))
	must(t, err)
	return files
}

func TestPagesFollowTakedownsBesideADeadWebhook(t *testing.T) {
	t.Parallel()
	in, site, mirror := newInstallation(t), t.TempDir(), t.TempDir()
	var alive atomic.Bool
	poller := in.startReplica("a", sinkFile(t, folderSink("site", site, ""), folderSink("mirror", mirror, ""),
		webhookSink(t, func(http.ResponseWriter, *http.Request) {
			if !alive.Load() {
				panic(http.ErrAbortHandler)
			}
		})))
	awaitPages := func(n int) {
		pgtest.Eventually(t, fmt.Sprint(n, " pages"), func() bool { return len(pageFiles(t, site)) == n && len(pageFiles(t, mirror)) == n })
		in.await(fmt.Sprint(n), `SELECT count(*) FROM ap_article WHERE static_url LIKE 'https://site.example.com/article/%'`)
	}
	in.approve(3, 0)
	awaitPages(3)
	in.exec(`UPDATE wm_news SET enable = 0 WHERE title = 'Story 1';
	         SELECT presstime.schedule_takedown(id, now() + interval '300 ms') FROM wm_news WHERE title = 'Story 2'`)
	awaitPages(1)
	in.await("true", `SELECT pg_xact_commit_timestamp(n.xmin) >= h.due_at FROM wm_news n JOIN presstime.history h ON h.kind = 'takedown' AND h.key = n.id::text`)
	in.exec(`UPDATE wm_news SET enable = 1`)
	awaitPages(3)

	in.await("7", undelivered, "deliver:partner")
	awaitOutput(t, poller.Process, "kind=deliver:partner error=")
	if shown := poller.Output() + in.value(`SELECT string_agg(last_error, '') FROM presstime.jobs`); strings.Contains(shown, sinkSecret) {
		t.Errorf("a secret shows in %s", shown)
	}
	alive.Store(true)
	in.await("0", undelivered, "deliver:partner")
}

func TestWhatAKilledPollerHadInFlightIsTakenOver(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	ids, killed := make(chan string, 10), make(chan struct{})
	config := sinkFile(t, webhookSink(t, func(_ http.ResponseWriter, r *http.Request) {
		ids <- r.Header.Get("Webhook-Id")
		select {
		case <-killed:
		case <-t.Context().Done():
		}
	}))
	first := in.startReplica("a", config)
	in.approve(1, 0)
	pgtest.Eventually(t, "a request", func() bool { return len(ids) == 1 })
	must(t, first.Signal(syscall.SIGKILL))
	<-first.Done()
	close(killed)

	in.await("true", `SELECT leased_until <= now() + interval '3 seconds' FROM presstime.delivery`)
	in.startReplica("b", config)
	in.await("b", `SELECT poller FROM presstime.history WHERE kind = 'deliver:partner'`)
	if before, after := <-ids, <-ids; before != after {
		t.Errorf("the id changed from %s to %s", before, after)
	}
}

func TestARemovedSinkKeepsItsBacklogUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	in, site := newInstallation(t), t.TempDir()
	config := sinkFile(t, folderSink("site", site, ""))
	in.approve(2, 0)
	in.poller("once", config)
	in.approve(3, 0)
	in.poller("once")
	if pages, backlog := len(pageFiles(t, site)), in.value(undelivered, "deliver:site"); pages != 2 || backlog != "3" {
		t.Fatalf("%d pages, and a backlog of %s", pages, backlog)
	}
	if output, code := finish(t, start(t, "poller", in.env, "forget", "deliver:site", config)); code == 0 || !strings.Contains(output, "is still in") {
		t.Errorf("forgetting a configured sink: %s", output)
	}
	wantText(t, in.refused("forget", "deliver:site"), "still has copies of 2 articles", "poller forget deliver:site --force")
	if output := in.poller("forget", "deliver:site", "--force"); !strings.Contains(output, "dropped: 3") || !strings.Contains(output, "no takedown will reach them") {
		t.Error(output)
	}
	in.await("0", `SELECT count(*) FROM presstime.dashboard WHERE kind = 'deliver:site'`)

	template := filepath.Join(t.TempDir(), "own.html")
	must(t, os.WriteFile(template, []byte("By {{.Author}}"), 0o600))
	in.poller("resync", "site", sinkFile(t, folderSink("site", site, "template: "+template)))
	files := pageFiles(t, site)
	for _, file := range files {
		if page, err := os.ReadFile(file); string(page) != "By City desk" {
			t.Errorf("%s is %q: %v", file, page, err)
		}
	}
	if len(files) != 5 {
		t.Errorf("there are %d pages after the resync", len(files))
	}
}
