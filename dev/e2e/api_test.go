package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func TestAPIWalksFromDraftToPublishedToTakenDown(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.poller("migrate", "--timezone", "Asia/Shanghai")
	api := in.startAPI()
	api.as("editor", "POST /v1/authors", `{"userId": "1302862387124125699", "name": "科技编辑部"}`).want(201)
	api.as("viewer", "GET /v1/authors", "").want(200, `"userId":"1302862387124125699"`)

	// As curl -d sends a file that Notepad saved, with an id typed as a number.
	body := "\uFEFF" + draftWith(`"userId": 1302862387124125699, "labels": ["a", "b"], "publishTime": "2090-03-05 09:00", "takedownTime": null`)
	create := func() apiAnswer {
		return api.as("editor", "POST /v1/news", body, "Idempotency-Key", "k", "Content-Type", "application/x-www-form-urlencoded")
	}
	path := create().want(201, `"status":0`, `"authorName":"科技编辑部"`, `"labels":"a,b"`, `"publishTime":"2090-03-05T09:00:00+08:00"`).header.Get("Location")
	create().want(201, `"id":"`+strings.TrimPrefix(path, "/v1/news/")+`"`)
	step := func(name, body string) apiAnswer { return api.as("editor", "POST "+path+"/"+name, body) }

	step("approve", "").wantProblem(409, "status 0 (draft)")
	step("submit", "").want(200, `"status":1`)
	step("reject", `{"reason": "核实"}`).want(200, `"status":2`, `"reason":"核实"`)
	step("submit", "{}").want(200)
	step("approve", `{"automatic": true}`).want(200, `"status":8`)
	in.poller("once")
	api.send("GET /v1/articles", "").want(200, `"items":[]`)
	api.as("viewer", "GET /v1/news?status=4,8", "").want(200, "Night trams").lacks("Hello")

	step("reschedule", `{"publishTime": "now"}`).want(200)
	in.poller("once")
	article := "GET /v1/articles/" + readAnswer[struct{ ArticleID string }](api.as("viewer", "GET "+path, "").want(200, `"status":9`)).ArticleID
	api.send("GET /v1/articles?channelId=1", "").want(200, "Night trams")
	api.as("editor", "PATCH "+path, `{"title": "Day trams", "labels": null}`).want(200, `"status":1`, `"labels":""`, "Hello")
	api.send(article, "").want(200, "Night trams", "Hello")
	step("approve", "").want(200, `"status":4`)
	in.poller("once")
	api.send(article, "").want(200, "Day trams")

	step("down", "").want(200, `"live":false`)
	api.send(article, "").wantProblem(404, "no such article")
	step("up", "").want(200, `"live":true`)
	api.as("editor", "PATCH "+path, `{"takedownTime": "now"}`).want(200, `"status":9`)
	in.poller("once")
	api.send("GET /v1/articles", "").want(200, `"items":[]`)
	api.as("viewer", "GET "+path, "").want(200, `"actor":"city-desk","action":"approve"`, `"action":"takedown"`)
}

func TestAPIRefusesBadInputByNameAndStoresNothing(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	api := in.startAPI()
	large := strings.Repeat("x", 4<<20)
	for _, bad := range []struct {
		request, body string
		status        int
		words         string
	}{
		{"POST /v1/news", draftWith(`"labels": "` + large + `"`), 413, "4 MiB"},
		{"POST /v1/news", draftWith(`"title": "` + large[:1<<20] + `"`), 422, "title"},
		{"POST /v1/news", draftWith(`"publish_time": "` + large[:1<<20] + `"`), 422, "publish_time"},
		{"POST /v1/news", draftWith(`"title": "a\u0000"`), 422, "title"},
		{"POST /v1/news", draftWith("\"title\": \"\xb5\xe7\xb3\xb5\""), 400, "UTF-8"},
		{"POST /v1/news", draftWith(`"channelId": "2"`), 422, "channelId"},
		{"POST /v1/news", draftWith(`"userId": "99999999999999999999"`), 422, "userId"},
		{"POST /v1/news", draftWith(`"userId": 1e3`), 422, "userId"},
		{"POST /v1/news", draftWith(`"publishTime": "2090-02-30 09:00"`), 422, "publishTime"},
		{"POST /v1/news", draftWith(`"publishTime": ""`), 422, "publishTime"},
		{"POST /v1/news", draftWith(`"content": [{"type": "video", "value": "x"}]`), 422, "content[0].type"},
		{"POST /v1/news", draftWith(`"content": [null]`), 422, "content[0]"},
		{"POST /v1/news", draftWith(`"content": null`), 422, "content"},
		{"POST /v1/news", `{"userId": "1", "channelId": "1", "content": []}`, 422, "title"},
		{"POST /v1/news", `{"title": `, 400, "body"},
		{"POST /v1/news", "", 400, "body"},
		{"POST /v1/news/1/down", `{"takedownTime": "2090-01-01 09:00"}`, 422, "takedownTime"},
		{"POST /v1/news/1/reschedule", `{}`, 422, "publishTime"},
		{"POST /v1/news/1/reject", `{"reason": " "}`, 422, "reason"},
		{"POST /v1/news/1/submit", "", 404, "no such"},
		{"POST /v1/channels", `{"name": "\u0000"}`, 422, "name"},
		{"POST /v1/jobs/publish/retry", `{"keys": []}`, 422, "keys"},
		{"POST /v1/jobs/a%00/pause", "", 422, "kind"},
		{"POST /v1/jobs/publsh/pause", "", 404, "there are: publish"},
		{"POST /v1/schedules/%ff/trigger", "", 422, "name"},
		{"GET /v1/news/1x", "", 422, "id"},
		{"POST /v1/news", `{"userId": "1", "channelId": "1", "title": "T", "content": [{"type": "text", "TYPE": "html", "value": "x"}]}`, 422, "content[0].type"},
		{"GET /v1/news?q=%00", "", 422, "q"},
		{"GET /v1/news?q=100%", "", 422, "q has a %"},
		{"GET /v1/articles?channelId=1&channelId=2", "", 422, "channelId is given more than once"},
		{"GET /v1/news?status=5", "", 422, "status"},
		{"GET /v1/news?from=yesterday", "", 422, "from"},
		{"GET /v1/jobs?key=%00", "", 422, "key"},
		{"GET /v1/articles?channel=1", "", 422, "channel"},
		{"GET /v1/articles?limit=0", "", 422, "limit"},
		{"GET /v1/articles?cursor=abc", "", 422, "cursor"},
		{"GET /v1/history?cursor=eyJhdCI6IjAwMDAtMDEtMDFUMDA6MDA6MDBaIn0", "", 422, "cursor"}, // the year 0
		{"GET /v1/history?cursor=eyJraW5kIjoiYSIsImtleSI6ImIifQ", "", 422, "cursor"},          // one of jobs
		{"DELETE /v1/news/1", "", 405, "DELETE"},
		{"GET /v1/nothing", "", 404, "/openapi.json"},
	} {
		api.as("operator", bad.request, bad.body).wantProblem(bad.status, bad.words)
	}
	in.await("0", `SELECT (SELECT count(*) FROM wm_news) + (SELECT count(*) FROM presstime.audit)`)
	api.as("editor", "POST /v1/news", draftWith(`"content": [{"type": "text", "value": "`+large[:4<<20-300]+`"}]`)).want(http.StatusCreated)
}

func TestAPIRetriesPausesTriggersAndListsJobs(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.configure(`schedules: {digest: {cron: "0 9 1 1 *", sql: "SELECT 1"}}`)
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, status) SELECT i, 77, 1, 4 FROM generate_series(1, 12) i`)
	in.poller("once", "--max-attempts=1")
	api := in.startAPI()
	api.as("viewer", "GET /v1/status", "").want(200, `"atWork":false`, `"failed":12`, "wm_user_id 77")
	api.as("viewer", "GET /v1/news?status=0&status=4", "").want(200, `"id":"12"`)
	api.as("viewer", "GET /v1/news/3", "").want(200, `"state":"failed"`, `"attempts":1`)
	api.wantListed("/v1/jobs?state=failed&limit=5", "1 2 3 4 5 6 7 8 9 10 11 12")

	api.as("editor", "POST /v1/authors", `{"userId": 77, "name": "Night desk"}`).want(201)
	api.as("operator", "POST /v1/jobs/publish/retry", `{"keys": ["3", 404]}`).want(200, `"retried":1`)
	in.poller("once")
	api.as("operator", "POST /v1/jobs/publish/pause", "").want(200, `"paused":true`)
	api.as("operator", "POST /v1/jobs/publish/retry", "").want(200, `"retried":11`)
	api.as("viewer", "GET /v1/news/7", "").want(200, `"actor":"on-call","action":"retry"`)
	run := readAnswer[struct{ Key string }](api.as("operator", "POST /v1/schedules/digest/trigger", "").want(202)).Key
	in.poller("once")
	api.as("operator", "POST /v1/jobs/publish/resume", "").want(200, `"paused":false`)
	in.poller("once", "--workers=1")
	api.wantListed("/v1/history?limit=4", "12 11 10 9 8 7 6 5 4 2 1 "+run+" 3")
	api.wantListed("/v1/history?kind=publish&key=3", "3")
	in.await("on-call retry, on-call pause, on-call retry, on-call trigger, on-call resume",
		`SELECT string_agg(actor || ' ' || action, ', ' ORDER BY id) FROM presstime.audit WHERE kind IS NOT NULL`)
}

// wantListed follows a list's cursors to its end, and checks the keys of its items.
func (a *apiServer) wantListed(path, want string) {
	a.t.Helper()
	var keys []string
	for cursor := ""; len(keys) < 100; {
		page := readAnswer[struct {
			Items      []struct{ Key string }
			NextCursor string
		}](a.as("viewer", "GET "+path+"&cursor="+cursor, "").want(200))
		for _, item := range page.Items {
			keys = append(keys, item.Key)
		}
		if cursor = page.NextCursor; cursor == "" {
			break
		}
	}
	if got := strings.Join(keys, " "); got != want {
		a.t.Errorf("%s:\n got %s\nwant %s", path, got, want)
	}
}
