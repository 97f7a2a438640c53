package e2e

import (
	"net/http"
	"testing"
)

func TestAnEditorIsToldWhatACorrectionLeavesHiddenOrUndoes(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.addOldStory()
	api := in.startAPI()
	edit := func(request, body string) apiAnswer { return api.as("editor", request, body).want(http.StatusOK) }
	article := "GET /v1/articles/" + in.value(`SELECT id FROM ap_article`)

	read := edit("PATCH /v1/news/1", `{"labels": "boats"}`).want(http.StatusOK, `"hidden":false`).lacks("undo", "stays hidden")
	in.exec(`UPDATE ap_article_content SET content = 'Redacted'; UPDATE ap_article_config SET is_down = 1`)
	api.as("editor", "POST /v1/news/1/approve", "", "If-Match", read.header.Get("ETag")).want(http.StatusPreconditionFailed)
	edit("GET /v1/news/1", "").want(http.StatusOK, `"undoes":["text"]`, "would undo the change to its text", `"hidden":true`, "stays hidden")
	edit("POST /v1/news/1/approve", "").want(http.StatusOK, "would undo", "stays hidden")
	edit("GET /v1/news/1", "").lacks("will-fail")

	in.poller("once")
	api.send(article, "").want(http.StatusNotFound)
	edit("GET /v1/news/1", "").want(http.StatusOK, `"state":"hidden"`, `"action":"down","detail":"in SQL, by a write to the article"`).lacks("undo")
	edit("POST /v1/news/1/up", "").want(http.StatusOK, `"live":true`, `"hidden":false`)
	api.send(article, "").want(http.StatusOK, "boats")
	in.expect("down up", `SELECT string_agg(action, ' ' ORDER BY id) FROM presstime.audit WHERE action IN ('down', 'up')`)
}

func TestAnArticleGoesDownAndUpByItsOwnID(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.configure("sinks:\n  " + folderSink("site", t.TempDir(), ""))
	in.addOldStory()
	in.exec(`INSERT INTO ap_article (id, title) VALUES (7, 'With no news'); INSERT INTO ap_article_config (article_id) VALUES (7)`)
	in.poller("resync", "site")
	api := in.startAPI()
	const shown = `SELECT count(static_url) || ' ' || (SELECT enable FROM wm_news) FROM ap_article`
	ids := []string{"7", in.value(`SELECT article_id FROM wm_news`)}

	api.as("editor", "POST /v1/articles/8/down", "").wantProblem(http.StatusNotFound, "no such article")
	api.as("viewer", "POST /v1/articles/7/down", "").want(http.StatusForbidden)
	for _, id := range ids {
		api.as("editor", "POST /v1/articles/"+id+"/down", `{"reason": "Court order"}`).want(http.StatusOK, `"live":false`)
		api.send("GET /v1/articles/"+id, "").want(http.StatusNotFound)
	}
	in.poller("once")
	in.expect("0 0", shown)
	in.expect("city-desk article 7: Court order, city-desk 1 Court order", `SELECT string_agg(concat_ws(' ', actor, news_id, detail), ', ' ORDER BY id) FROM presstime.audit`)

	in.exec(`UPDATE wm_news SET status = 1`)
	for _, id := range ids {
		api.as("editor", "POST /v1/articles/"+id+"/up", "").want(http.StatusOK, `"live":true`)
	}
	in.poller("once")
	in.expect("2 1", shown)
}

func TestAnOperatorErasesTheEarlierTexts(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.addOldStory()
	in.exec(`UPDATE wm_news SET title = 'Redacted', status = 4; SELECT presstime.publish('test')`)
	api := in.startAPI()
	api.as("editor", "DELETE /v1/news/1/revisions", "").want(http.StatusForbidden)
	api.as("viewer", "GET /v1/news/1/revisions", "").want(http.StatusOK, "Harbor opens")
	api.as("operator", "DELETE /v1/news/2/revisions", "").want(http.StatusNotFound)
	api.as("operator", "DELETE /v1/news/1/revisions", "").want(http.StatusNoContent)
	api.as("viewer", "GET /v1/news/1/revisions", "").want(http.StatusOK).lacks("Harbor opens")
	api.as("viewer", "GET /v1/news/1", "").want(http.StatusOK, `"actor":"on-call","action":"erase-revisions","detail":"1 erased"`)
}

func TestMigrateListsAndRemovesAnImportedArticleWhoseNewsIsDown(t *testing.T) {
	t.Parallel()
	in, site := newInstallation(t), t.TempDir()
	in.configure("sinks:\n  " + folderSink("site", site, ""))
	in.addOldStory()
	wantText(t, in.poller("resync", "site", "--announce"), "announced")
	in.expect("2", `SELECT version FROM presstime.article`)

	in.exec(`SET LOCAL session_replication_role = replica; UPDATE wm_news SET enable = 0`)
	wantText(t, in.poller("migrate"), "still up: 1", "WHERE id IN (1)")
	in.poller("once")
	if files := pageFiles(t, site); len(files) > 0 {
		t.Errorf("still there: %v", files)
	}
	in.startAPI().as("viewer", "GET /v1/news/1", "").want(http.StatusOK, `"state":"down"`, `"live":false`)
}
