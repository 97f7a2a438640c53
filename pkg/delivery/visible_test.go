package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/news"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/publish"
)

// readable returns the titles of those of the articles 1 to n that the reader API has.
func (f *fixture) readable(n int) map[int64]string {
	titles := map[int64]string{}
	for id := range int64(n) {
		if a, err := news.NewDesk(f.db).Article(f.t.Context(), news.ID(id+1)); !errors.Is(err, news.ErrNotFound) {
			must(f.t, err)
			titles[id+1] = a.Title
		}
	}
	return titles
}

func TestWhateverHidesOrShowsAnArticleReachesItsPage(t *testing.T) {
	t.Parallel()
	const (
		putBack       = `INSERT INTO ap_article SELECT * FROM saved_article`
		putBackConfig = `INSERT INTO ap_article_config SELECT * FROM saved_config`
	)
	for hide, show := range map[string]string{
		`UPDATE ap_article_config SET is_delete = 1`:                          `UPDATE ap_article_config SET is_delete = NULL`,
		`UPDATE ap_article_config SET article_id = 9`:                         `UPDATE ap_article_config SET article_id = 1`,
		`UPDATE ap_article SET publish_time = now() + interval '5 years'`:     `UPDATE ap_article SET publish_time = NULL`,
		`UPDATE ap_article SET id = 9, static_url = NULL`:                     `UPDATE ap_article SET id = 1`,
		`UPDATE ap_article SET flag = 7`:                                      `UPDATE ap_article SET publish_time = now(), flag = 0`,
		`DELETE FROM ap_article`:                                              putBack,
		`DELETE FROM ap_article_config`:                                       putBackConfig,
		`TRUNCATE ap_article`:                                                 putBack,
		`TRUNCATE ap_article_config`:                                          putBackConfig,
		`TRUNCATE ap_article_config, ap_article`:                              putBackConfig + ";" + putBack,
		`UPDATE ap_article_config SET is_down = 1`:                            `MERGE INTO ap_article_config USING saved_config ON true WHEN MATCHED THEN UPDATE SET is_down = 0`,
		putBackConfig + ` ON CONFLICT (article_id) DO UPDATE SET is_down = 2`: `UPDATE ap_article_config SET is_down = 0`,
	} {
		t.Run(hide, func(t *testing.T) {
			s, role := newSite(t, ""), pgtest.UniqueName()
			s.outbox("hook", answering(accept), nil)
			s.outbox("leadnews", scripted{traits: delivery.Traits{Feed: delivery.States}}, nil)
			s.publish(1, 1)
			s.drain(s.o)
			s.exec(`CREATE TABLE saved_article AS TABLE ap_article; CREATE TABLE saved_config AS TABLE ap_article_config;
			        CREATE FUNCTION embargo() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.publish_time = ''infinity''; RETURN NEW; END';
			        CREATE TRIGGER embargo BEFORE UPDATE ON ap_article FOR EACH ROW WHEN (NEW.flag = 7) EXECUTE FUNCTION embargo();
			        CREATE ROLE ` + role + `; GRANT ALL ON ALL TABLES IN SCHEMA public TO ` + role)

			s.exec(`SET LOCAL ROLE ` + role + `;` + hide)
			s.want("true", `SELECT EXISTS (SELECT FROM presstime.still_public WHERE (article_id, news_id, sink) = (1, 1, 'site'))`)
			s.drain(s.o)
			s.wantFiles("")
			s.want("", stillPublic)
			if shown := s.readable(1); len(shown) != 0 {
				t.Errorf("the API has %v", shown)
			}

			s.exec(`SET LOCAL ROLE ` + role + `;` + show)
			s.drain(s.o)
			s.wantFiles("article/2024/03/09/1.html")
			s.want("/article/2024/03/09/1.html", `SELECT static_url FROM ap_article`)
			s.want("published 1, down 2, up 3", eventsFor("hook"))
			s.want("published 1", eventsFor("leadnews"))
		})
	}
}

func TestPresstimesOwnWritesAndCountersQueueNothingMore(t *testing.T) {
	s := newSite(t, "")
	s.publish(1, 1)
	s.drain(s.o)
	s.exec(`UPDATE ap_article SET views = views + 1; UPDATE ap_article_config SET is_comment = 0; UPDATE wm_news SET status = 4, publish_time = now()`)
	s.publishApproved()
	for _, enable := range []int{0, 1} {
		s.enable(1, enable)
		s.drain(s.o)
	}
	s.want("article.published 1, article.published 2, article.down 3, article.up 4",
		`SELECT string_agg(concat(type, ' ', data->'version'), ', ' ORDER BY id) FROM presstime.event`)
}

func TestAnArticleAppearsAtItsDateAndNotBefore(t *testing.T) {
	f := parallelFixture(t)
	dir := t.TempDir()
	const insert = `INSERT INTO ap_article (id, title, publish_time) VALUES (%d, 'Ahead', %s); INSERT INTO ap_article_config (article_id) VALUES (%[1]d)`
	f.exec(fmt.Sprintf(insert, 1, "now() + interval '1 second'")) // before there is a sink
	o := f.outbox("site", folderSink(t, dir), nil)
	f.exec(fmt.Sprintf(insert, 2, "now() + interval '5 years'"))
	f.exec(fmt.Sprintf(insert, 3, "now() + interval '5 years'"))
	must(t, o.Resync(t.Context(), func(engine.Result) {}))
	f.exec(`UPDATE ap_article SET publish_time = now() + interval '1 second' WHERE id = 3`)
	pgtest.Eventually(t, "two pages", func() bool {
		f.drain(o)
		pages, readable := pagesIn(t, dir), f.readable(3)
		for id := range pages {
			if readable[id] == "" {
				t.Fatalf("the article %d has its page early", id)
			}
		}
		return len(pages) == 2
	})
	f.want("", pending)
}

func TestAnImportTableByTableEndsWithAWholePage(t *testing.T) {
	s := newSite(t, "")
	for _, insert := range []string{
		`ap_article_config (article_id) VALUES (1)`, `ap_article (id, publish_time) VALUES (1, '2024-03-09Z')`, `ap_article_content (article_id, content) VALUES (1, 'The body')`,
	} {
		s.exec(`INSERT INTO ` + insert)
		s.want("", stillPublic)
		s.drain(s.o)
	}
	s.wantText("article/2024/03/09/1.html", "The body")
}

func TestAnArticleThatIsHiddenDuringItsWriteStaysListedAndGoes(t *testing.T) {
	f := parallelFixture(t)
	dir := t.TempDir()
	o := f.outbox("site", folderSink(t, dir), nil)
	f.publish(1, 1)
	thaw := f.freeze("site", folderSink(t, dir))
	f.exec(`UPDATE ap_article_config SET is_delete = 1`)
	f.endLeases()
	f.drain(o)
	thaw()
	f.want("1 site due", stillPublic)
	f.drain(o)
	if live := pagesIn(t, dir); len(live) != 0 {
		t.Errorf("still shown: %v", live)
	}
}

func TestARemovalIsListedUntilOneWorks(t *testing.T) {
	f := parallelFixture(t)
	var outcome error
	o := f.outbox("a", scripted{delivery.Traits{Feed: delivery.Copies, Batch: 10}, func(_ context.Context, items []delivery.Item) []error {
		return delivery.All(len(items), outcome)
	}}, nil)
	f.outbox("hook", answering(accept), nil)
	f.publish(1, 2)
	f.drain(o)
	f.exec(`UPDATE wm_news SET enable = 0; UPDATE ap_article_config SET is_delete = 1 WHERE article_id = 1; UPDATE wm_news SET enable = 1 WHERE id = 2`)
	f.want("1 a due", stillPublic)
	outcome = errors.New("out")
	f.drain(o)
	f.want("1 a retrying", stillPublic)
	outcome = delivery.Refuse(outcome)
	f.endBackoff()
	f.drain(o)
	f.want("1 a failed", stillPublic)
	outcome = nil
	must(t, o.Resync(t.Context(), func(engine.Result) {}))
	f.want("", stillPublic)
}

func TestRandomChangesEndWithTheAPIAndThePagesAgreeing(t *testing.T) {
	t.Parallel()
	agreeAfterRandomChanges(t, 4, func(t *testing.T) []destination { return []destination{folderDestination(t), folderDestination(t)} })
}

// randomChanges are about the news and the article $ID.
var randomChanges = []string{
	`UPDATE wm_news SET status = 4, title = 'Correction $STEP' WHERE id = $ID`,
	`UPDATE wm_news SET status = 4, title = 'Redated $STEP', publish_time = now() - interval '$STEP days' WHERE id = $ID`,
	`UPDATE wm_news SET enable = 0 WHERE id = $ID`,
	`UPDATE wm_news SET enable = 1 WHERE id = $ID`,
	`UPDATE wm_news SET enable = 1`,
	`SELECT presstime.schedule_takedown(id, now()) FROM wm_news WHERE id = $ID`,
	`SELECT presstime.schedule_takedown(id, now()) FROM wm_news WHERE id = $ID; DELETE FROM wm_news WHERE id = $ID`,
	`UPDATE ap_article_config SET is_delete = 1 - is_delete WHERE article_id = $ID`,
	`UPDATE ap_article_config SET is_down = 1 - is_down WHERE article_id = $ID`,
	`UPDATE ap_article_config SET is_down = 0, is_delete = 0 WHERE article_id % 2 = $ID % 2`,
	`DELETE FROM ap_article WHERE id = $ID`,
	`DELETE FROM ap_article_config WHERE article_id = $ID`,
	`UPDATE ap_article SET publish_time = now() + interval '5 years' WHERE id = $ID`,
	`UPDATE ap_article SET publish_time = now() + interval '50 ms' WHERE id = $ID`,
	`UPDATE ap_article SET publish_time = now() - interval '$STEP days' WHERE id = $ID`,
	`UPDATE ap_article SET title = 'Redacted $STEP' WHERE id = $ID`,
	`UPDATE ap_article SET title = 'Redacted $STEP'; UPDATE ap_article_content SET content = 'Redacted $STEP' WHERE article_id = $ID`,
	`UPDATE ap_article_config SET is_down = 1 WHERE article_id = $ID; UPDATE wm_news SET status = 4, title = 'Hidden $STEP' WHERE id = $ID`,
	`UPDATE wm_news SET enable = 0; UPDATE wm_news SET enable = 1`,
	`UPDATE wm_news SET status = 1, enable = 0 WHERE id = $ID; UPDATE wm_news SET status = 4, enable = 1 WHERE id = $ID`,
}

// agreeAfterRandomChanges also checks, after each step, that still_public lists what a destination shows and the API does not,
// and that a correction lifts no hide. A partner who follows the webhook has to end with the same articles.
func agreeAfterRandomChanges(t *testing.T, seeds uint64, open func(*testing.T) []destination) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, destinations, random := newFixture(t), open(t), rand.New(rand.NewPCG(seed, 12))
			takedowns := publish.NewTakedowns(f.db, "test", engine.RetryPolicy{MaxAttempts: 1})
			var outboxes []*delivery.Outbox
			for i, d := range destinations {
				outboxes = append(outboxes, f.outbox(fmt.Sprint(i), d.sink(), nil))
			}
			partner := f.newPartner()
			stopped, articles := make([]bool, len(destinations)), 0
			for step := range 120 {
				switch i, dice := random.IntN(len(destinations)), random.IntN(20); {
				case articles == 0 || dice < 2:
					articles++
					f.publish(articles, articles)
				case dice < 3 && !stopped[i]:
					destinations[i].stop()
					stopped[i] = true
				case dice < 5 && stopped[i]:
					destinations[i].restart()
					stopped[i] = false
				case dice < 10:
					f.endBackoff()
					f.drain(outboxes[i])
					f.drain(partner.Outbox)
				case dice == 10:
					f.db.Zone = time.FixedZone("UTC", (random.IntN(24)-12)*3600)
				default:
					change := randomChanges[random.IntN(len(randomChanges))]
					f.exec(strings.NewReplacer("$ID", fmt.Sprint(1+random.IntN(articles)), "$STEP", fmt.Sprint(step)).Replace(change))
					f.exec(`CREATE TABLE hidden AS SELECT n.article_id AS id FROM wm_news n WHERE NOT presstime.is_visible(n.article_id)
					        AND NOT EXISTS (SELECT FROM ap_article a WHERE a.id = n.article_id AND a.publish_time BETWEEN now() AND now() + interval '1 hour')`)
					if f.publishApproved(); !strings.Contains(change, "enable = 1") {
						f.want("0", `SELECT count(*) FROM hidden JOIN presstime.visible_articles USING (id)`)
					}
					f.exec(`DROP TABLE hidden`)
					f.drain(takedowns)
					if !stopped[i] {
						f.wantListed(fmt.Sprint(i), destinations[i].live(), articles)
					}
				}
			}
			pgtest.Eventually(t, "the dates that are near", func() bool {
				return pgtest.Get[bool](t, f.db, `SELECT NOT EXISTS (SELECT FROM ap_article WHERE publish_time BETWEEN now() AND now() + interval '1 hour')`)
			})
			want := f.readable(articles)
			if len(want) == 0 || len(want) == articles {
				t.Errorf("%d of %d articles are visible, which tests too little", len(want), articles)
			}
			for i, d := range destinations {
				if stopped[i] {
					d.restart()
				}
				f.deliverAll(outboxes[i])
				d.want(t, want)
			}
			f.want("", stillPublic)
			f.drain(publish.NewReleases(f.db, publish.ReleaseConfig{}))
			partner.wantTitles(f, want)
		})
	}
}

func (f *fixture) wantListed(sink string, shown map[int64]string, articles int) {
	f.t.Helper()
	var listed []int64
	must(f.t, f.db.Select(&listed, `SELECT article_id FROM presstime.still_public WHERE sink = $1`, sink))
	readable := f.readable(articles)
	for id := range maps.Keys(shown) {
		if readable[id] == "" && !slices.Contains(listed, id) {
			f.t.Fatalf("the sink %s shows the hidden article %d, and still_public does not say so", sink, id)
		}
	}
}
