package delivery_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/pgtest/sinktest"
	"github.com/presstime/presstime/pkg/publish"
	"github.com/presstime/presstime/pkg/sink/webhook"
)

const firstPage = "article/2024/03/09/1.html"

// eventsFor lists the article events that a sink has had or waits for, as in "published 1, down 2".
func eventsFor(sink string) string {
	return `SELECT coalesce(string_agg(concat_ws(' ', substr(e.type, 9), e.data -> 'version', nullif(d.state, 'due')), ', ' ORDER BY e.id), '')
	        FROM presstime.deliveries d JOIN presstime.event e ON e.id = d.event_id WHERE d.kind = 'deliver:` + sink + `'`
}

// announcing has the article 1 on a site, a webhook for every article event, one with the default events, and a leadnews consumer.
func announcing(t *testing.T) *sinktest.Site {
	s := sinktest.NewSite(t, "")
	s.Outbox("all", scripted{opts: delivery.Options{Events: []string{"article.*"}}})
	s.Outbox("default", answering(accept))
	s.Outbox("leadnews", scripted{opts: delivery.Options{Feed: delivery.States}})
	s.Publish(1, 1)
	s.Drain(s.Out)
	return s
}

func correct(s *sinktest.Site, title string) {
	s.Exec(`UPDATE wm_news SET status = 4, title = $1`, title)
	s.PublishApproved()
	s.Drain(s.Out)
}

func TestOnlyAnUpLiftsAHide(t *testing.T) {
	t.Parallel()
	for _, hide := range []string{
		`UPDATE ap_article_config SET is_down = 1`,
		`UPDATE ap_article_config SET is_delete = 1`,
		`DELETE FROM ap_article`,
		`DELETE FROM ap_article_config`,
		`WITH config AS (DELETE FROM ap_article_config), content AS (DELETE FROM ap_article_content) DELETE FROM ap_article`,
		`TRUNCATE ap_article, ap_article_config, ap_article_content`,
	} {
		t.Run(hide, func(t *testing.T) {
			s := announcing(t)
			s.Exec(hide)
			correct(s, "Corrected")
			s.WantFiles("")
			s.Want("Corrected", `SELECT title FROM ap_article`)

			s.Enable(1, 0) // nobody but leadnews has to hear that again
			s.Enable(1, 1)
			s.Drain(s.Out)
			s.WantText(firstPage, "Corrected")
			s.Want("published 1, down 2, up 4", eventsFor("all"))
			s.Want("published 1, resync, up 4", eventsFor("leadnews"))
		})
	}
}

func TestAnUpOutsideStatus9WaitsForThePublishUnlessAHideComesAfterIt(t *testing.T) {
	s := announcing(t)
	const upLater = `UPDATE wm_news SET enable = 0, status = 1; UPDATE wm_news SET enable = 1`
	s.Exec(upLater)
	s.Drain(s.Out)
	s.WantFiles("")
	correct(s, "Lifted")
	s.WantText(firstPage, "Lifted")

	s.Exec(`UPDATE ap_article_config SET is_down = 1`)
	correct(s, "The up is used up")
	s.WantFiles("")

	s.Exec(upLater)
	s.Exec(`UPDATE ap_article_config SET is_delete = 1`)
	correct(s, "Deleted since")
	s.WantFiles("")
	s.Want("published 1, down 2, published 3, down 4", eventsFor("all"))
}

func TestAHideThatCommitsDuringACorrectionStays(t *testing.T) {
	s := announcing(t)
	s.Exec(`UPDATE wm_news SET status = 4`)
	moderator := s.DB.MustBeginTx(t.Context(), nil)
	moderator.MustExec(`UPDATE ap_article_config SET is_down = 1`)
	published := make(chan error)
	go func() {
		_, err := s.DB.Exec(`SELECT presstime.publish('test')`)
		published <- err
	}()
	s.Await("true", `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')`)
	must(t, moderator.Commit())
	must(t, <-published)
	s.Want("1", `SELECT is_down FROM ap_article_config`)
	s.Want("published 1, down 2", eventsFor("all"))
}

func TestAPostdatedArticleKeepsItsDateAndIsAnnouncedThen(t *testing.T) {
	s := announcing(t)
	s.Exec(`UPDATE ap_article SET publish_time = now() + interval '5 years'`)
	correct(s, "Corrected")
	s.Enable(1, 0)
	s.Enable(1, 1)
	s.Drain(s.Out)
	s.WantFiles("")

	s.Unseen(`UPDATE ap_article SET publish_time = now(); UPDATE presstime.article SET appears_at = now() WHERE appears_at IS NOT NULL`) // five years on
	s.Drain(publish.NewReleases(s.DB, publish.ReleaseConfig{}))
	s.Drain(s.Out)
	s.WantText(firstPage, "Corrected")
	s.Want("published 1, down 2, up 4", eventsFor("all"))
}

// The times move in place of the clock, unseen.
func TestAnArticleIsNotPostdatedByAClockThatWentBackDuringItsPublish(t *testing.T) {
	s := announcing(t)
	s.Enable(1, 0)
	s.Unseen(`UPDATE ap_article SET publish_time = now() + interval '1 year'; UPDATE presstime.done SET started_at = now() + interval '2 years'`)
	s.Enable(1, 1)
	s.Want("published 1, down 2, up 3", eventsFor("all"))
}

func TestAnImportThatIsDatedAheadIsAnnouncedByNothingBeforeItsDate(t *testing.T) {
	s := announcing(t)
	s.Exec(`INSERT INTO ap_article (id, publish_time) VALUES (2, now() + interval '5 years'), (3, now() + interval '5 years');
	        INSERT INTO ap_article_config (article_id) VALUES (2), (3); INSERT INTO wm_news (id, user_id, channel_id, status, article_id) VALUES (2, 7, 3, 9, 2)`)
	s.Enable(2, 0)
	s.Enable(2, 1)
	s.Exec(`UPDATE wm_news SET status = 4 WHERE id = 2; DELETE FROM ap_article WHERE id = 3`)
	s.PublishApproved()
	s.Want("published 1", eventsFor("all"))
	s.Want("2", `SELECT string_agg(article_id::text, ' ') FROM presstime.article WHERE appears_at > now() + interval '4 years'`)
}

func TestWhatChangesNothingForReadersIsNotAnnounced(t *testing.T) {
	s := announcing(t)
	s.Exec(`SELECT presstime.switch_article(1, false)`)
	s.Exec(`UPDATE wm_news SET enable = 0; UPDATE wm_news SET enable = 1`)
	s.Exec(`UPDATE ap_article SET flag = 1, title = title; UPDATE ap_article_content SET content = content`)
	s.Want("published 1", eventsFor("all"))
}

func TestAColumnIsWidenedUnderAnOpenConnection(t *testing.T) {
	s := announcing(t)
	s.DB.SetMaxOpenConns(1)
	s.Exec(`UPDATE ap_article SET title = 'Second'; UPDATE ap_article_content SET content = 'Second'`)
	s.Exec(`ALTER TABLE ap_article ALTER title TYPE varchar(500), ALTER layout TYPE bigint; ALTER TABLE ap_article_content ALTER content TYPE varchar`)
	s.Exec(`UPDATE ap_article SET title = 'Third'; UPDATE ap_article_content SET content = 'Third'`)
	s.Want("published 1, updated 2, updated 3", eventsFor("all"))
}

func TestANewsThatIsDownHidesItsArticleWhateverIsDownSays(t *testing.T) {
	t.Parallel()
	for _, then := range []string{`SELECT`, `DELETE FROM wm_news`, `TRUNCATE wm_news`, `UPDATE wm_news SET article_id = NULL`, `UPDATE wm_news SET status = 1, enable = 1`} {
		t.Run(then, func(t *testing.T) {
			s := sinktest.NewSite(t, "")
			s.Outbox("all", scripted{opts: delivery.Options{Events: []string{"article.*"}}})
			s.Exec(`INSERT INTO ap_article (id, publish_time) VALUES (1, '2024-03-09Z'); INSERT INTO ap_article_config (article_id) VALUES (1)`)
			s.Drain(s.Out)
			s.Exec(`INSERT INTO wm_news (id, status, article_id, enable) VALUES (1, 9, 1, 0)`)
			s.Want("", eventsFor("all"))
			s.Drain(s.Out)
			s.WantFiles("")

			s.Exec(then)
			must(t, s.Out.Resync(t.Context(), func(engine.Result) {}))
			if s.WantFiles(""); len(s.Readable(1)) > 0 {
				t.Error("the API has it")
			}
		})
	}
}

func TestADirectEditReachesThePageAndThoseWhoAsk(t *testing.T) {
	t.Parallel()
	for edit, undone := range map[string]string{
		`UPDATE ap_article SET title = 'Redacted'`:                                                                    "{title}",
		`UPDATE ap_article SET author_name = 'Redacted', views = 5`:                                                   "{author}",
		`UPDATE ap_article SET channel_name = 'Redacted'`:                                                             "{channel}",
		`UPDATE ap_article SET images = 'Redacted.jpg'`:                                                               "{covers}",
		`UPDATE ap_article SET labels = 'Redacted'; UPDATE ap_article_content SET content = ''`:                       "{labels,text}",
		`UPDATE ap_article_content SET content = 'Redacted'`:                                                          "{text}",
		`DELETE FROM ap_article_content; INSERT INTO ap_article_content (article_id, content) VALUES (1, 'Redacted')`: "{text}",
		`DELETE FROM ap_article; INSERT INTO ap_article (id, title, images, layout, author_name, channel_id, channel_name)
		 VALUES (1, 'Redacted', 'a.jpg', 1, 'City desk', 3, '城市')`: "{title}",
	} {
		t.Run(edit, func(t *testing.T) {
			s := announcing(t)
			s.Exec(edit)
			s.Drain(s.Out)
			s.WantText(firstPage, "Redacted")
			s.Want("published 1, updated 2", eventsFor("all"))
			s.Want("published 1", eventsFor("default"))
			s.Want("published 1", eventsFor("leadnews"))

			s.Want(undone, `SELECT presstime.undone_edits(1)::text`)
			correct(s, "Corrected")
			s.Exec(`UPDATE wm_news SET title = 'Another', content = 'Another', labels = 'Another'`)
			s.Want("{}", `SELECT presstime.undone_edits(1)::text`)
			s.Want("published 1, updated 2, published 3", eventsFor("all"))
		})
	}
}

func TestOnlyAResyncThatIsToldToAnnouncesAndOnlyWhatIsVisible(t *testing.T) {
	s := announcing(t)
	s.Unseen(`INSERT INTO ap_article (id) VALUES (2)`)
	must(t, s.Out.Resync(t.Context(), func(engine.Result) {}))
	s.Want("published 1", eventsFor("all"))
	must(t, s.Out.Announce(t.Context(), func(engine.Result) {}))
	s.Want("published 1, updated 2", eventsFor("all"))
	s.Want("0", `SELECT count(*) FROM presstime.delivery WHERE kind = 'deliver:site'`)
}

func TestATakedownWaitsBehindNoUpdate(t *testing.T) {
	f := sinktest.Parallel(t)
	stuck, free := make(chan struct{}, 10), make(chan struct{})
	o := f.Webhook("hook", webhook.Config{Settings: delivery.Settings{Events: []string{"article.updated", "article.down"}}, URL: sinktest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "article.updated") {
			stuck <- struct{}{}
			<-free
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})})
	f.Publish(1, 1)
	f.Exec(`UPDATE ap_article SET title = 'In flight'`)
	inBackground(f, o)
	<-stuck
	f.Exec(`UPDATE ap_article SET title = 'Queued'`)
	f.Enable(1, 0)
	pgtest.Eventually(t, "the takedown", func() bool { return strings.HasSuffix(pgtest.Get[string](t, f.DB, eventsFor("hook")), "down 4 done") })
	f.Want("updated 2, updated 3 skipped, down 4 done", eventsFor("hook"))
	close(free)
	f.Await("updated 2 skipped, updated 3 skipped, down 4 done", eventsFor("hook"))
}
