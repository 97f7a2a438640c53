package e2e

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

func (in *installation) addFive() {
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, content, status) SELECT i, 1, 1, 'Part ' || i, 'Text', 4 FROM generate_series(1, 5) i`)
}

func TestAReleaseThroughTheAPI(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.addFive()
	api := in.startAPI()
	edit := func(request, body string) apiAnswer { return api.as("editor", request, body) }

	created := edit("POST /v1/releases", `{"name": "Budget", "at": "2090-03-05 09:00", "publish": ["1", 2, "3"]}`).want(201, `"at":"2090-03-05T09:00:00Z"`, `"size":3`)
	wantText(t, created.header.Get("Location"), "/v1/releases/1")
	edit("POST /v1/releases", `{"name": "B", "at": "now", "publish": ["1"]}`).wantProblem(409, "news 1 is already in the release 1")
	edit("POST /v1/releases", `{"name": "B", "at": "now", "takeDown": ["77"]}`).wantProblem(422, "takeDown is refused: there is no news 77")
	edit("POST /v1/releases", `{"name": "B", "at": "soon", "publish": ["4"]}`).wantProblem(422, "at must be a date")
	edit("POST /v1/releases", `{"name": "B", "at": "now", "publish": ["x"]}`).wantProblem(422, `publish has "x"`)
	edit("PATCH /v1/releases/99", `{}`).wantProblem(404, "there is no release 99")
	edit("POST /v1/news/1/reschedule", `{"publishTime": "now"}`).wantProblem(409, "goes out with the release 1")
	edit("PATCH /v1/news/1", `{"title": "Sooner", "publishTime": null}`).wantProblem(409, "goes out with the release 1")

	edit("PATCH /v1/news/2", `{"title": "Part two"}`).want(200, "its approval is lost", `"release":{"id":"1"`)
	edit("POST /v1/releases/1/add", `{"publish": ["4"]}`).want(200, `"size":4`, `"problems":1`, "not approved: it is in review")
	edit("POST /v1/releases/1/remove", `{"news": ["3"]}`).want(200, `"size":3`)
	edit("GET /v1/news/3", "").want(200, `"status":3`, "join-release", "leave-release")
	wantText(t, in.poller("explain", "release", "1"), "is due at 2090", "news 2: not approved")
	wantText(t, in.poller("explain", "publish", "1"), "waits for the release 1")

	api.as("editor", "PATCH /v1/releases/1", `{"at": "now"}`, "If-Match", created.header.Get("ETag")).wantProblem(412, "has changed")
	api.as("editor", "PATCH /v1/releases/1", `{"at": "now"}`, "If-Match", edit("GET /v1/releases/1", "").header.Get("ETag")).want(200, `"size":3`)
	wantText(t, in.poller("once", "--dry-run", "--until=1h"), "0 would go out, and 1 would be blocked", `"Budget"`)
	wantText(t, in.poller("once"), "publish: 1 done", "release: left with", "news 2: not approved")
	edit("GET /v1/jobs?kind=release", "").want(200, `"state":"retrying"`)
	edit("POST /v1/news/2/approve", "").want(200)
	in.startReplica("a")
	in.await("1 2 4 5", `SELECT string_agg(id::text, ' ' ORDER BY id) FROM wm_news WHERE status = 9`)
	edit("GET /v1/releases?state=published", "").want(200, "Budget")
	edit("POST /v1/releases/1/cancel", "").wantProblem(409, "has been published")
}

func TestAReleaseAndAMissedTimeInTheConsole(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.addFive()
	user := in.startAPI().signIn("editor")
	day := in.value(`SELECT to_char(now() + '2 days', 'YYYY-MM-DD')`)

	user.post("/releases", "name=Budget&time=2020-01-01T09:00&ticked=1&publish=2").want(422, "has already passed", `value="Budget"`, `value="1" checked`)
	user.submit("/releases", "name=Budget&time="+day+"T09:00&ticked=1&publish=２，3%0D%0A4").want(200, "Ready", "4 articles")
	user.get("/calendar").want(200, "Release of 4", `href="/releases/1"`).lacks("Part 1")
	join := func() string {
		return "step=join&release=" + url.QueryEscape(html.UnescapeString(regexp.MustCompile(`<option value="(1 [^"]*)"`).FindStringSubmatch(user.get("/news/5").body)[1]))
	}
	staleJoin, stalePage := join(), user.get("/releases/1")
	in.exec(`SELECT presstime.move_release(1, due_at - interval '1 hour') FROM presstime.release`)
	user.post("/news/5", staleJoin).want(412)
	user.post("/releases/1", fill(stalePage, "step", "release")).want(412, "Someone has moved this release")
	user.submit("/news/5", join()).want(200, "Waiting for its release").lacks(`value="now"`, `value="reschedule"`)
	in.exec(`UPDATE wm_news SET user_id = 9 WHERE id = 2`)
	user.get("/releases/1").want(200, "Not ready", "No author")
	user.get("/calendar").want(200, "These will fail", "not ready: 1 of 5")
	user.submit("/releases/1", "step=leave&news=2").want(200, "Ready")
	user.submit("/releases/1", "step=cancel").want(200, "Nothing of it went out")
	user.post("/releases/1", "step=release").want(409, "has been cancelled")

	poller := in.startReplica("a")
	in.exec(`UPDATE wm_news SET publish_time = now() + '600 ms' WHERE id = 1`)
	pgtest.Eventually(t, "the overview to say so", func() bool { return strings.Contains(user.get("/").body, "1 article has missed its time") })
	user.get("/calendar").want(200, "These missed their time", "Part 1")
	user.get("/problems").want(200, "These missed their time", "Part 1").lacks("Nothing is failing")
	awaitSeries(t, poller.listen, "presstime_missed_news 1")
	wantText(t, in.poller("status"), "while it was in review: 1")
	in.expect("missed", fmt.Sprintf("SELECT health FROM (%s) d WHERE kind = 'publish'", strings.TrimSuffix(strings.TrimSpace(readFile(t, "../../sql/dashboard.sql")), ";")))
	user.submit("/news/1", "step=approve")
	user.get("/problems").want(http.StatusOK, "Nothing is failing")
}

func TestAReleaseIsHeldUpOnlyByAPauseOfItsOwnWork(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.addFive()
	in.exec(`SELECT presstime.create_release('Up', now() + '1 day', '{1}'), presstime.create_release('Down', now() + '1 day', '{}', '{2, 3}')`)
	in.fakeLeader()
	user := in.startAPI().signIn("editor")

	for kind, c := range map[string]struct{ held, free, words, heldBadge, freeBadge string }{
		"publish":  {"1", "2", "publishing is paused", "Release of 1: held up", "Release of 2<"},
		"takedown": {"2", "1", "taking down is paused", "Release of 2: held up", "Release of 1<"},
	} {
		in.exec(`UPDATE presstime.kind SET paused = kind = $1`, kind)
		in.expect(c.held, `SELECT string_agg(id::text, ' ') FROM presstime.release WHERE presstime.release_obstacle(id) IS NOT NULL`)
		user.get("/releases/"+c.held).want(200, "Ready, but held up", c.words)
		user.get("/releases/"+c.free).want(200, "Ready").lacks("held up", c.words)
		user.get("/releases").want(200, "Ready, but held up", "Ready<")
		user.get("/calendar").want(200, c.heldBadge, c.freeBadge)
	}
}

func TestAReleaseIsNotCompleteWhileASinkLacksAnyMember(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.configure("sinks:\n  " + folderSink("site", t.TempDir(), ""))
	urls := in.grant()
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, status) SELECT i, 1, 1, 'Part ' || i, CASE i WHEN 201 THEN 4 ELSE 0 END FROM generate_series(1, 201) i`)
	in.poller("once")
	in.exec(`SELECT presstime.pause('deliver:site'), presstime.create_release('Legal', now(), '{}', ARRAY(SELECT generate_series(1::bigint, 201)))`)
	in.poller("once")
	api := in.launchAPI("--database-url", urls["api"])
	awaitProbe(t, api.listen, "/readyz", http.StatusOK)
	user := api.signIn("editor")
	pending := func(badge string) {
		t.Helper()
		user.get("/releases/1").want(200, "Released, but not everywhere yet", "Part 201", badge, "List the other 1").lacks("verdict good")
		user.get("/releases").want(200, "Released, but not everywhere yet").lacks("badge good")
		api.as("viewer", "GET /v1/releases", "").want(200, `"takedowns":201,"pending":1`)
	}
	pending("Still public")

	in.exec(`CREATE TABLE removal AS TABLE presstime.delivery; DELETE FROM presstime.delivery`)
	pending("May be public")

	in.exec(`INSERT INTO presstime.delivery TABLE removal; SELECT presstime.resume('deliver:site')`)
	in.poller("once")
	user.get("/releases/1").want(200, "verdict good")
	in.exec(`UPDATE wm_news SET enable = 1 WHERE id = 201`) // what a sink lacks of later changes is not the release's
	in.expect("1", `SELECT count(*) FROM presstime.delivery`)
	user.get("/releases").want(200, "badge good")

	in.poller("once")
	in.exec(`SELECT presstime.pause('deliver:site'), presstime.create_release('Again', now(), '{}', '{201}')`)
	in.poller("once")
	in.exec(`DELETE FROM wm_news WHERE id = 201`)
	user.get("/releases/2").want(200, "Released, but not everywhere yet")
}

func TestADoubleClickOnAReleaseIsNoRefusal(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.addFive()
	in.exec(`SELECT presstime.create_release('A', now() + '1 day', '{1, 2}')`)
	user := in.startAPI().signIn("editor")
	for _, step := range [][]string{
		{"step", "leave", "news", "2"}, {"step", "join", "publish", "3", "takeDown", "4"}, {"step", "move", "time", "2090-01-01T09:00"},
		{"step", "release"}, {"step", "cancel"},
	} {
		page := user.get("/releases/1")
		user.submit("/releases/1", fill(page, step...))
		user.submit("/releases/1", fill(page, step...))
		user.post("/releases/1", fill(page, "step", "leave", "news", "1")).want(map[bool]int{false: 412, true: 409}[step[1] == "cancel"])
	}
}

func TestOnlyPeopleAreToldTheTitleOfMissedNews(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	bodies := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- r.URL.Path + " " + string(body)
		_, _ = io.WriteString(w, "ok")
	}))
	defer receiver.Close()
	in.configure(fmt.Sprintf(`
sinks:
  all: {type: webhook, url: "%s/all"}
  hook: {type: webhook, url: "%[1]s/hook", events: [news.*]}
  chat: {type: webhook, format: slack, url: "%[1]s/chat", events: [news.missed]}`, receiver.URL))
	in.exec(`INSERT INTO wm_news (id, title, status, publish_time) VALUES (1, 'Embargoed', 1, now() + '600 ms'); SELECT pg_sleep(0.6)`)
	in.poller("once")
	if len(bodies) != 2 {
		t.Fatalf("%d requests", len(bodies))
	}
	for range 2 {
		if body := <-bodies; strings.HasPrefix(body, "/chat") {
			wantText(t, body, "“Embargoed” (news 1) missed its time")
		} else if wantText(t, body, "/hook", `"newsId":"1"`); strings.Contains(body, "Embargoed") {
			t.Error(body)
		}
	}
}
