package sinktest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/news"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/publish"
	"github.com/presstime/presstime/pkg/sink/webhook"
)

// Readable returns the titles of those of the articles 1 to n that the reader API has.
func (f *Fixture) Readable(n int) map[int64]string {
	titles := map[int64]string{}
	for id := range int64(n) {
		if a, err := news.NewDesk(f.DB).Article(f.T.Context(), news.ID(id+1)); !errors.Is(err, news.ErrNotFound) {
			Must(f.T, err)
			titles[id+1] = a.Title
		}
	}
	return titles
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

// AgreeAfterRandomChanges has the API and the destinations end with the same articles.
// It also checks, after each step, that still_public lists what a destination shows and the API does not,
// and that a correction lifts no hide. A partner who follows the webhook has to end with the same articles.
func AgreeAfterRandomChanges(t *testing.T, seeds uint64, open func(*testing.T) []Destination) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			f, destinations, random := New(t), open(t), rand.New(rand.NewPCG(seed, 12))
			takedowns := publish.NewTakedowns(f.DB, "test", engine.RetryPolicy{MaxAttempts: 1})
			var outboxes []*delivery.Outbox
			for i, d := range destinations {
				outboxes = append(outboxes, f.Outbox(fmt.Sprint(i), d.Sink()))
			}
			partner := f.newPartner()
			stopped, articles := make([]bool, len(destinations)), 0
			for step := range 120 {
				switch i, dice := random.IntN(len(destinations)), random.IntN(20); {
				case articles == 0 || dice < 2:
					articles++
					f.Publish(articles, articles)
				case dice < 3 && !stopped[i]:
					destinations[i].Stop()
					stopped[i] = true
				case dice < 5 && stopped[i]:
					destinations[i].Restart()
					stopped[i] = false
				case dice < 10:
					f.EndBackoff()
					f.Drain(outboxes[i])
					f.Drain(partner.Outbox)
				case dice == 10:
					f.DB.Zone = time.FixedZone("UTC", (random.IntN(24)-12)*3600)
				default:
					change := randomChanges[random.IntN(len(randomChanges))]
					f.Exec(strings.NewReplacer("$ID", fmt.Sprint(1+random.IntN(articles)), "$STEP", fmt.Sprint(step)).Replace(change))
					f.Exec(`CREATE TABLE hidden AS SELECT n.article_id AS id FROM wm_news n WHERE NOT presstime.is_visible(n.article_id)
					        AND NOT EXISTS (SELECT FROM ap_article a WHERE a.id = n.article_id AND a.publish_time BETWEEN now() AND now() + interval '1 hour')`)
					if f.PublishApproved(); !strings.Contains(change, "enable = 1") {
						f.Want("0", `SELECT count(*) FROM hidden JOIN presstime.visible_articles USING (id)`)
					}
					f.Exec(`DROP TABLE hidden`)
					f.Drain(takedowns)
					if !stopped[i] {
						f.wantListed(fmt.Sprint(i), destinations[i].Live(), articles)
					}
				}
			}
			pgtest.Eventually(t, "the dates that are near", func() bool {
				return pgtest.Get[bool](t, f.DB, `SELECT NOT EXISTS (SELECT FROM ap_article WHERE publish_time BETWEEN now() AND now() + interval '1 hour')`)
			})
			want := f.Readable(articles)
			if len(want) == 0 || len(want) == articles {
				t.Errorf("%d of %d articles are visible, which tests too little", len(want), articles)
			}
			for i, d := range destinations {
				if stopped[i] {
					d.Restart()
				}
				f.DeliverAll(outboxes[i])
				d.Want(t, want)
			}
			f.Want("", StillPublic)
			f.Drain(publish.NewReleases(f.DB, publish.ReleaseConfig{}))
			partner.wantTitles(f, want)
		})
	}
}

func (f *Fixture) wantListed(sink string, shown map[int64]string, articles int) {
	f.T.Helper()
	var listed []int64
	Must(f.T, f.DB.Select(&listed, `SELECT article_id FROM presstime.still_public WHERE sink = $1`, sink))
	readable := f.Readable(articles)
	for id := range maps.Keys(shown) {
		if readable[id] == "" && !slices.Contains(listed, id) {
			f.T.Fatalf("the sink %s shows the hidden article %d, and still_public does not say so", sink, id)
		}
	}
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

func (f *Fixture) newPartner() *partner {
	p := &partner{latest: map[int64]partnersEvent{}, titles: map[int64]string{}}
	p.Outbox = f.Webhook("partner", webhook.Config{Settings: delivery.Settings{Events: []string{"article.*"}}, URL: Serve(f.T, func(_ http.ResponseWriter, r *http.Request) {
		var e partnersEvent
		if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
			f.T.Error(err)
		}
		id, _ := strconv.ParseInt(e.Data.ArticleID, 10, 64)
		p.mu.Lock()
		defer p.mu.Unlock()
		before := p.latest[id]
		if e.Data.Version <= before.Data.Version || e.Type == "article.down" && before.Type == e.Type {
			f.T.Errorf("%+v came after %+v", e, before)
		}
		if p.latest[id], p.titles[id] = e, e.Data.Title; e.Type == "article.down" {
			delete(p.titles, id)
		}
	})})
	return p
}

func (p *partner) wantTitles(f *Fixture, want map[int64]string) {
	f.T.Helper()
	f.DeliverAll(p.Outbox)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !maps.Equal(p.titles, want) {
		f.T.Errorf("the partner has %v, want %v", p.titles, want)
	}
}
