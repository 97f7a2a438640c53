package publish

import (
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/devstack/dbtest"
	"github.com/presstime/presstime/pkg/poll"
)

// raceWith runs a batch, and commits the SQL after the batch has taken its snapshot and before it
// locks a row. The batch is held where it asks whether publishing is paused.
func (f *fixture) raceWith(sql string) {
	f.t.Helper()
	f.exec(`CREATE OR REPLACE FUNCTION presstime.paused(kind text) RETURNS boolean STABLE LANGUAGE plpgsql
	        SET lock_timeout = 0 AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN false; END'`)
	other := f.hold(`SELECT pg_advisory_xact_lock(1); ` + sql)

	batcher := New(f.db, f.cfg).newBatcher()
	params := batcher.batchParams()
	params.From.Time = "-infinity"
	var (
		wg  sync.WaitGroup
		err error
	)
	wg.Go(func() { _, err = batcher.publish(f.t.Context(), params, &poll.Result{}) })
	dbtest.Eventually(f.t, "the batch to begin", func() bool {
		return dbtest.Get[bool](f.t, f.db, `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
	})
	f.commit(other)
	wg.Wait()
	if err != nil {
		f.t.Fatal(err)
	}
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
