package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func TestATakedownSaysWhereItHasYetToArrive(t *testing.T) {
	t.Parallel()
	in, site, mirror := newInstallation(t), t.TempDir(), t.TempDir()
	config := sinkFile(t, folderSink("site", site, ""), folderSink("mirror", mirror, ""))
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, title, publish_time) VALUES (1, 1, 1, 4, 'Story', '2024-03-09 20:00Z')`)
	in.poller("once", config)
	in.poller("migrate", "--timezone=Asia/Shanghai")
	api := in.startAPI()
	api.as("viewer", "GET /v1/news/1", "").want(http.StatusOK, `"stillPublicAt":[]`)

	api.as("editor", "POST /v1/news/1/down", `{"reason": "`+strings.Repeat("x", 1001)+`"}`).wantProblem(http.StatusUnprocessableEntity, "reason")
	api.as("editor", "POST /v1/news/1/down", `{"reason": "Court order 12/3"}`).want(http.StatusOK, `"live":false`)
	api.as("editor", "POST /v1/news/1/down", "").want(http.StatusOK)
	api.as("viewer", "GET /v1/news/1", "").want(http.StatusOK, `"stillPublicAt":["mirror","site"]`, `"action":"down","detail":"Court order 12/3"}]`)

	in.exec(`SELECT presstime.pause('deliver:mirror'); UPDATE presstime.delivery SET due_at = due_at - interval '1 day'`)
	in.poller("once", config)
	api.as("viewer", "GET /v1/news/1", "").want(http.StatusOK, `"stillPublicAt":["mirror"]`)
	api.send("GET /metrics", "").want(http.StatusOK, `presstime_still_public_seconds{kind="deliver:mirror"} 864`, `presstime_still_public_seconds{kind="deliver:site"} 0`)
	wantText(t, in.poller("resync", "mirror", "--dry-run", "--prune", config), "extra    article 1000000000  news 1", "0 missing, 0 stale, 1 extra")

	in.poller("resume", "deliver:mirror")
	in.poller("once", config)
	api.as("viewer", "GET /v1/news/1", "").want(http.StatusOK, `"stillPublicAt":[]`).lacks(`"url"`)
	if files := append(pageFiles(t, site), pageFiles(t, mirror)...); len(files) > 0 {
		t.Errorf("still there: %v", files)
	}
}

func TestMigrateMakesUpForWhatNoTriggerSaw(t *testing.T) {
	t.Parallel()
	in, site := newLeadnews(t), t.TempDir()
	in.exec(`TRUNCATE wm_news, ap_article, ap_article_config, ap_article_content`)
	in.poller("migrate", "--timezone=Asia/Shanghai")
	in.configure("sinks:\n  " + folderSink("site", site, ""))
	in.poller("once")
	in.exec(`INSERT INTO ap_article (id, title, publish_time) VALUES (1, 'Old', '2024-03-09'), (2, 'Just out', now() AT TIME ZONE 'Asia/Shanghai');
	         INSERT INTO ap_article_config (id, article_id) VALUES (1, 1), (2, 2)`)
	in.poller("once")
	const withPages = `SELECT string_agg(title, ', ' ORDER BY id) FROM ap_article WHERE static_url IS NOT NULL`
	in.expect("Old, Just out", withPages)

	in.poller("migrate", "--timezone=UTC") // in which its date is still to come
	in.poller("once")
	in.expect("Old", withPages)

	in.exec(`ALTER TABLE ap_article_config DISABLE TRIGGER USER; UPDATE ap_article_config SET is_delete = 1`)
	wantText(t, in.refused("check"), "presstime_config_updated")
	wantText(t, in.poller("migrate"), "poller resync")
	in.poller("once")
	if files := pageFiles(t, site); len(files) > 0 {
		t.Errorf("still there: %v", files)
	}
}
