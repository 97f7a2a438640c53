package delivery_test

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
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
func announcing(t *testing.T) *site {
	s := newSite(t, "")
	s.outbox("all", scripted{traits: delivery.Traits{Events: []string{"article.*"}}}, nil)
	s.outbox("default", answering(accept), nil)
	s.outbox("leadnews", scripted{traits: delivery.Traits{Feed: delivery.States}}, nil)
	s.publish(1, 1)
	s.drain(s.o)
	return s
}

func (s *site) correct(title string) {
	s.exec(`UPDATE wm_news SET status = 4, title = $1`, title)
	s.publishApproved()
	s.drain(s.o)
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
			s.exec(hide)
			s.correct("Corrected")
			s.wantFiles("")
			s.want("Corrected", `SELECT title FROM ap_article`)

			s.enable(1, 0) // nobody but leadnews has to hear that again
			s.enable(1, 1)
			s.drain(s.o)
			s.wantText(firstPage, "Corrected")
			s.want("published 1, down 2, up 4", eventsFor("all"))
			s.want("published 1, resync, up 4", eventsFor("leadnews"))
		})
	}
}

func TestAnUpOutsideStatus9WaitsForThePublishUnlessAHideComesAfterIt(t *testing.T) {
	s := announcing(t)
	const upLater = `UPDATE wm_news SET enable = 0, status = 1; UPDATE wm_news SET enable = 1`
	s.exec(upLater)
	s.drain(s.o)
	s.wantFiles("")
	s.correct("Lifted")
	s.wantText(firstPage, "Lifted")

	s.exec(`UPDATE ap_article_config SET is_down = 1`)
	s.correct("The up is used up")
	s.wantFiles("")

	s.exec(upLater)
	s.exec(`UPDATE ap_article_config SET is_delete = 1`)
	s.correct("Deleted since")
	s.wantFiles("")
	s.want("published 1, down 2, published 3, down 4", eventsFor("all"))
}

func TestAHideThatCommitsDuringACorrectionStays(t *testing.T) {
	s := announcing(t)
	s.exec(`UPDATE wm_news SET status = 4`)
	moderator := s.db.MustBeginTx(t.Context(), nil)
	moderator.MustExec(`UPDATE ap_article_config SET is_down = 1`)
	published := make(chan error)
	go func() {
		_, err := s.db.Exec(`SELECT presstime.publish('test')`)
		published <- err
	}()
	s.await("true", `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')`)
	must(t, moderator.Commit())
	must(t, <-published)
	s.want("1", `SELECT is_down FROM ap_article_config`)
	s.want("published 1, down 2", eventsFor("all"))
}

func TestAPostdatedArticleKeepsItsDateAndIsAnnouncedThen(t *testing.T) {
	s := announcing(t)
	s.exec(`UPDATE ap_article SET publish_time = now() + interval '5 years'`)
	s.correct("Corrected")
	s.enable(1, 0)
	s.enable(1, 1)
	s.drain(s.o)
	s.wantFiles("")

	s.unseen(`UPDATE ap_article SET publish_time = now(); UPDATE presstime.article SET appears_at = now() WHERE appears_at IS NOT NULL`) // five years on
	s.drain(publish.NewReleases(s.db, publish.ReleaseConfig{}))
	s.drain(s.o)
	s.wantText(firstPage, "Corrected")
	s.want("published 1, down 2, up 4", eventsFor("all"))
}

func TestAnImportThatIsDatedAheadIsAnnouncedByNothingBeforeItsDate(t *testing.T) {
	s := announcing(t)
	s.exec(`INSERT INTO ap_article (id, publish_time) VALUES (2, now() + interval '5 years'), (3, now() + interval '5 years');
	        INSERT INTO ap_article_config (article_id) VALUES (2), (3); INSERT INTO wm_news (id, user_id, channel_id, status, article_id) VALUES (2, 7, 3, 9, 2)`)
	s.enable(2, 0)
	s.enable(2, 1)
	s.exec(`UPDATE wm_news SET status = 4 WHERE id = 2; DELETE FROM ap_article WHERE id = 3`)
	s.publishApproved()
	s.want("published 1", eventsFor("all"))
	s.want("2", `SELECT string_agg(article_id::text, ' ') FROM presstime.article WHERE appears_at > now() + interval '4 years'`)
}

func TestWhatChangesNothingForReadersIsNotAnnounced(t *testing.T) {
	s := announcing(t)
	s.exec(`SELECT presstime.switch_article(1, false)`)
	s.exec(`UPDATE wm_news SET enable = 0; UPDATE wm_news SET enable = 1`)
	s.exec(`UPDATE ap_article SET flag = 1, title = title; UPDATE ap_article_content SET content = content`)
	s.want("published 1", eventsFor("all"))
}

func TestAColumnIsWidenedUnderAnOpenConnection(t *testing.T) {
	s := announcing(t)
	s.db.SetMaxOpenConns(1)
	s.exec(`UPDATE ap_article SET title = 'Second'; UPDATE ap_article_content SET content = 'Second'`)
	s.exec(`ALTER TABLE ap_article ALTER title TYPE varchar(500), ALTER layout TYPE bigint; ALTER TABLE ap_article_content ALTER content TYPE varchar`)
	s.exec(`UPDATE ap_article SET title = 'Third'; UPDATE ap_article_content SET content = 'Third'`)
	s.want("published 1, updated 2, updated 3", eventsFor("all"))
}

func TestANewsThatIsDownHidesItsArticleWhateverIsDownSays(t *testing.T) {
	t.Parallel()
	for _, then := range []string{`SELECT`, `DELETE FROM wm_news`, `TRUNCATE wm_news`, `UPDATE wm_news SET article_id = NULL`, `UPDATE wm_news SET status = 1, enable = 1`} {
		t.Run(then, func(t *testing.T) {
			s := newSite(t, "")
			s.outbox("all", scripted{traits: delivery.Traits{Events: []string{"article.*"}}}, nil)
			s.exec(`INSERT INTO ap_article (id, publish_time) VALUES (1, '2024-03-09Z'); INSERT INTO ap_article_config (article_id) VALUES (1)`)
			s.drain(s.o)
			s.exec(`INSERT INTO wm_news (id, status, article_id, enable) VALUES (1, 9, 1, 0)`)
			s.want("", eventsFor("all"))
			s.drain(s.o)
			s.wantFiles("")

			s.exec(then)
			must(t, s.o.Resync(t.Context(), func(engine.Result) {}))
			if s.wantFiles(""); len(s.readable(1)) > 0 {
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
			s.exec(edit)
			s.drain(s.o)
			s.wantText(firstPage, "Redacted")
			s.want("published 1, updated 2", eventsFor("all"))
			s.want("published 1", eventsFor("default"))
			s.want("published 1", eventsFor("leadnews"))

			s.want(undone, `SELECT presstime.undone_edits(1)::text`)
			s.correct("Corrected")
			s.exec(`UPDATE wm_news SET title = 'Another', content = 'Another', labels = 'Another'`)
			s.want("{}", `SELECT presstime.undone_edits(1)::text`)
			s.want("published 1, updated 2, published 3", eventsFor("all"))
		})
	}
}

func TestOnlyAResyncThatIsToldToAnnouncesAndOnlyWhatIsVisible(t *testing.T) {
	s := announcing(t)
	s.unseen(`INSERT INTO ap_article (id) VALUES (2)`)
	must(t, s.o.Resync(t.Context(), func(engine.Result) {}))
	s.want("published 1", eventsFor("all"))
	must(t, s.o.Announce(t.Context(), func(engine.Result) {}))
	s.want("published 1, updated 2", eventsFor("all"))
	s.want("0", `SELECT count(*) FROM presstime.delivery WHERE kind = 'deliver:site'`)
}

func TestATakedownWaitsBehindNoUpdate(t *testing.T) {
	f := parallelFixture(t)
	stuck, free := make(chan struct{}, 10), make(chan struct{})
	o := f.webhook("hook", webhook.Config{Settings: delivery.Settings{Events: []string{"article.updated", "article.down"}}, URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "article.updated") {
			stuck <- struct{}{}
			<-free
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})})
	f.publish(1, 1)
	f.exec(`UPDATE ap_article SET title = 'In flight'`)
	f.inBackground(o)
	<-stuck
	f.exec(`UPDATE ap_article SET title = 'Queued'`)
	f.enable(1, 0)
	pgtest.Eventually(t, "the takedown", func() bool { return strings.HasSuffix(pgtest.Get[string](t, f.db, eventsFor("hook")), "down 4 done") })
	f.want("updated 2, updated 3 skipped, down 4 done", eventsFor("hook"))
	close(free)
	f.await("updated 2 skipped, updated 3 skipped, down 4 done", eventsFor("hook"))
}

// partner keeps the titles that a webhook tells it of.
type partner struct {
	*delivery.Outbox

	mu     sync.Mutex
	latest map[int64]partnersEvent
	titles map[int64]string
}

type partnersEvent struct {
	Type string
	Data struct {
		ArticleID, Title string
		Version          int
	}
}

func (f *fixture) newPartner() *partner {
	p := &partner{latest: map[int64]partnersEvent{}, titles: map[int64]string{}}
	p.Outbox = f.webhook("partner", webhook.Config{Settings: delivery.Settings{Events: []string{"article.*"}}, URL: serve(f.t, func(_ http.ResponseWriter, r *http.Request) {
		var e partnersEvent
		if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
			f.t.Error(err)
		}
		id, _ := strconv.ParseInt(e.Data.ArticleID, 10, 64)
		p.mu.Lock()
		defer p.mu.Unlock()
		before := p.latest[id]
		if e.Data.Version <= before.Data.Version || e.Type == "article.down" && before.Type == e.Type {
			f.t.Errorf("%+v came after %+v", e, before)
		}
		if p.latest[id], p.titles[id] = e, e.Data.Title; e.Type == "article.down" {
			delete(p.titles, id)
		}
	})})
	return p
}

func (p *partner) wantTitles(f *fixture, want map[int64]string) {
	f.t.Helper()
	f.deliverAll(p.Outbox)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !maps.Equal(p.titles, want) {
		f.t.Errorf("the partner has %v, want %v", p.titles, want)
	}
}
