package e2e

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func blocksOf(n int, block string) string {
	return `"content": [` + strings.Repeat(block+",", n-1) + block + `]`
}

func TestABodyPastALimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	api := in.startAPI()
	const block = `{"type": "text", "value": "a, \"[{\\"}`
	created := api.as("editor", "POST /v1/news", draftWith(blocksOf(10_000, block))).want(http.StatusCreated)

	const tooMany = "content has more than 10000 blocks"
	for _, request := range []string{"POST /v1/news", "PATCH " + created.header.Get("Location")} {
		api.as("editor", request, draftWith(blocksOf(10_001, block))).wantProblem(http.StatusUnprocessableEntity, tooMany)
		// What follows the limit is not read, or this would be a 400.
		api.as("editor", request, `{"content": [`+strings.Repeat("{},", 1_390_000)+`?`).wantProblem(http.StatusUnprocessableEntity, tooMany)
		api.as("editor", request, `{"labels": [`+strings.Repeat(`"",`, 50_000)+`""]}`).wantProblem(http.StatusUnprocessableEntity, `50000 values, and was not read past those of "labels"`)
	}
	api.as("editor", "POST /v1/news", draftWith(strings.Replace(blocksOf(10_001, block), "c", `\u0063`, 1))).wantProblem(http.StatusUnprocessableEntity, tooMany)

	editor := api.signIn("editor")
	for text, cause := range map[string]string{
		strings.Repeat("a\n\n", 10_001): "The text has more than 10000 blocks",
		strings.Repeat("\x01", 700_000): "The text is larger than 4 MiB",
	} {
		editor.post("/news/new", "userId=1&channelId=1&title=Long&body="+url.QueryEscape(text)).want(http.StatusUnprocessableEntity, cause, text)
	}
	editor.post("/releases", "publish="+strings.Repeat("1+", 1<<20)).want(http.StatusBadRequest, "over 2 MiB")
	editor.post("/news/new", "body="+strings.Repeat("a", 16<<20)).want(http.StatusBadRequest, "over 16 MiB")
	api.send("GET /signin", strings.Repeat("a", 17<<20), "Content-Type", "multipart/form-data; boundary=x").want(http.StatusBadRequest, "over 16 MiB")
	in.await("1", `SELECT count(*) FROM wm_news`)
}

func TestAStoredBodyPastTheLimitsStaysWhole(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	const blocks = 10_001 // which also come to just over 4 MiB
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, status, content)
	         SELECT 1, 1, 1, 'Long', 4, json_agg(json_build_object('value', 'Paragraph ' || i || repeat('.', 410))) FROM generate_series(1, $1) i`, blocks)
	in.poller("once")
	api := in.startAPI()
	editor := api.signIn("editor")
	edit := editor.get("/news/1/edit")
	for _, answer := range []apiAnswer{api.send("GET /v1/articles/1000000000", ""), api.as("viewer", "GET /v1/news/1", ""), editor.get("/news/1"), edit} {
		if got := strings.Count(answer.want(http.StatusOK).body, "Paragraph "); got != blocks {
			t.Errorf("%s has %d of %d paragraphs", answer.request, got, blocks)
		}
	}
	if got := strings.Count(editor.get("/news/1/preview").want(http.StatusOK).body, "<p>Paragraph "); got != blocks {
		t.Errorf("the preview has %d of %d paragraphs", got, blocks)
	}

	// The form has only a digest of the text that it began from, and still tells whether that was changed.
	field := func(before, after string) string {
		_, rest, found := strings.Cut(edit.body, before)
		if !found {
			t.Fatalf("the form has no %s", before)
		}
		text, _, _ := strings.Cut(rest, after)
		return html.UnescapeString(text)
	}
	form := url.Values{
		"title": {"Longer"}, "userId": {"1"}, "channelId": {"1"}, "body": {field("aria-describedby=\"body-hint\">\n", "<")},
		"seen": {field(`name="seen" value="`, `"`)}, "version": {field(`name="version" value="`, `"`)},
	}
	editor.post("/news/1/edit", form.Encode()).want(http.StatusSeeOther)
	in.await("true", `SELECT title = 'Longer' AND content = (SELECT content FROM ap_article_content) FROM wm_news`)
	in.exec(`UPDATE wm_news SET content = 'A colleague was here'`)
	editor.post("/news/1/edit", form.Encode()).want(http.StatusPreconditionFailed, "A colleague was here</textarea>")
	form.Set("body", "")
	form.Del("version")
	editor.post("/news/1/edit", form.Encode()).want(http.StatusSeeOther)
	in.await("[]", `SELECT content FROM wm_news`)
}

func TestPagesOfLargeItemsAreShortAndLeaveOutNone(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, labels, status, publish_time)
	         SELECT i, 1, 1, i, repeat('x', CASE i WHEN 3 THEN 600000 ELSE 200000 END), 4, now() - (9 - i) * interval '1 minute' FROM generate_series(1, 5) i`)
	in.poller("once")
	in.exec(`INSERT INTO presstime.revision (article_id, number, title, content)
	         SELECT article_id, i, i, repeat('x', CASE i WHEN 3 THEN 5000000 ELSE 2000000 END) FROM wm_news, generate_series(1, 5) i WHERE id = 1`)
	api := in.startAPI()
	for _, list := range []string{"/v1/articles", "/v1/news", "/v1/news/1/revisions"} {
		var pages []string
		for cursor := ""; len(pages) == 0 || cursor != "" && len(pages) < 6; {
			page := readAnswer[struct {
				Items      []struct{ Title string }
				NextCursor string
			}](api.as("viewer", "GET "+list+"?cursor="+cursor, "").want(http.StatusOK))
			pages, cursor = append(pages, fmt.Sprint(page.Items)), page.NextCursor
		}
		if got, want := strings.Join(pages, " "), "[{5} {4}] [{3}] [{2} {1}]"; got != want {
			t.Errorf("%s has the pages %s, want %s", list, got, want)
		}
	}
	api.signIn("viewer").get("/news/1/revisions?from=1&to=2").want(http.StatusOK, "Revision 5", "Revision 1").lacks("Older versions")
}
