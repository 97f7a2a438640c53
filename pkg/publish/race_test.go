package publish

import (
	"testing"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
)

// raceWith runs one batch, in the middle of which the SQL commits.
func (f *fixture) raceWith(sql string) {
	f.t.Helper()
	pgtest.Race(f.t, f.db, sql, func() error {
		_, err := New(f.db, f.cfg).queue().Try(f.t.Context(), f.db, engine.Selection{Limit: 10})
		return err
	})
}

func TestATakedownThatRacesARepublishIsAnnouncedOnce(t *testing.T) {
	f := newFixture(t)
	f.approve(1, 1)
	f.sweep(1, 0)
	f.exec(subscribe + `; UPDATE wm_news SET status = 4`)

	f.raceWith(`UPDATE wm_news SET enable = 0`)
	if _, err := f.try(); err != nil {
		t.Fatal(err)
	}
	f.want("1", published)
	f.want("1", `SELECT is_down FROM ap_article_config`)
	f.want(`article.down {"newsId": "1", "version": 2, "articleId": "1000000000"}`, events)
}

func TestAnAuthorAddedWithAnEditDuringTheClaimIsNotMissed(t *testing.T) {
	f := newFixture(t)
	f.approve(1, 2)

	f.raceWith(`INSERT INTO ap_author (name, wm_user_id) VALUES ('Sports desk', 8); UPDATE wm_news SET user_id = 8 WHERE id = 1`)
	f.want("", troubles)
	f.want("2", published)
	f.sweep(1, 0)
	f.want("Sports desk", `SELECT author_name FROM ap_article WHERE title = 'News 1'`)
}
