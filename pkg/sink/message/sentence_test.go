package message

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/delivery"
)

func event(eventType, data string, news *delivery.News) delivery.Item {
	return delivery.Item{Type: eventType, Data: data, At: time.Now(), News: news}
}

func TestSentences(t *testing.T) {
	const parked = " It was parked, to be mended or retried. "
	news := &delivery.News{ID: 42, Title: "Two\r\nlines\u202e"}
	late := event("schedule.a", `{"schedule": "a"}`, nil)
	late.At = time.Date(2026, 3, 9, 8, 0, 0, 0, time.FixedZone("CST", 8*3600))
	for want, item := range map[string]delivery.Item{
		"“Two lines” (news 42) was published. /news/42":                                        event("article.published", `{}`, news),
		"“Untitled” was taken down. /":                                                         event("article.down", `{}`, &delivery.News{}),
		"“Two lines” (news 42) could not be published: no author." + parked + "/news/42":       event("job.failed", `{"kind": "publish", "key": "42", "error": "no author"}`, news),
		"The rule close failed on row 7,42: too long." + parked + "/problems":                  event("job.failed", `{"kind": "deadline:close", "key": "7,42", "error": "too long."}`, nil),
		"Event 9 could not be delivered to site: HTTP 400 Bad Request." + parked + "/problems": event("job.failed", `{"kind": "deliver:site", "key": "9", "error": "HTTP 400 Bad Request"}`, nil),
		"The rule remind fired for row 7 (n: 1, subject: Tea). /":                              event("deadline.remind", `{"rule": "remind", "key": "7", "row": {"subject": "Tea", "n": 1}}`, nil),
		"The rule purge fired for a row. /":                                                    event("deadline.purge", `{"rule": "purge"}`, nil),
		"The schedule a ran. (Mon 9 Mar 08:00 +08:00) /":                                       late,
		"stock.low: Tea is low /":                                                              event("stock.low", `{"key": 1, "text": "Tea is low"}`, nil),
		"stock.low: [1, 2] /":                                                                  event("stock.low", `[1, 2]`, nil),

		"“Two lines” (news 42) missed its time, as it is still in review. /news/42":        event("news.missed", `{}`, news),
		"The release “A” is out: 1,000 published, 2 taken down. /releases/3":               event("release.published", `{"releaseId": "3", "name": "A", "published": 1000, "takenDown": 2}`, nil),
		"The release “A” is blocked: news 7. It goes out when that is mended. /releases/3": event("release.blocked", `{"releaseId": "3", "name": "A", "error": "news 7"}`, nil),
	} {
		line := Writer{"https://c"}.Line(item)
		if got := line.Text + " " + strings.TrimPrefix(line.Link, "https://c"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestASummaryLosesNoFailureAmongOtherEvents(t *testing.T) {
	var items []delivery.Item
	for i := range 1200 {
		items = append(items, event(fmt.Sprint("sort.", i%12), `{"text": "x"}`, nil))
	}
	for i := range 2 {
		items = append(items, event("job.failed", fmt.Sprintf(`{"kind": "takedown", "key": "%d", "error": "cause %[1]d"}`, i), nil))
	}
	lines := Writer{}.Lines(items)
	if got := fmt.Sprint(len(lines), lines[0], lines[1], lines[9]); got != "10 "+
		"{2 articles could not be taken down, such as News 0: cause 0. There are 2 different causes. They were parked, to be mended or retried. } "+
		"{100 events of the type sort.0 came, such as x. } {400 more events, of 4 other sorts, came too. }" {
		t.Error(got)
	}
}

func TestASummaryEndsAtAnArticlesLastState(t *testing.T) {
	var items []delivery.Item
	for i, eventType := range []string{"article.down", "article.up", "article.down", "article.up", "article.down", "article.published"} {
		item := event(eventType, `{}`, &delivery.News{ID: 1, Title: "T"})
		item.EventID, item.ArticleID = int64(9-i), new(int64(1))
		items = append(items, item)
	}
	if got := fmt.Sprint(Writer{}.Lines(items)); got != "[{“T” (news 1) was taken down. } {Earlier changes of the same articles, left out: 5. }]" {
		t.Error(got)
	}
}
