package news

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

func (r *newsroom) take(step Step, id ID) (News, error) {
	ctx := r.t.Context()
	return map[Step]func() (News, error){
		Submit:  func() (News, error) { return r.Submit(ctx, "desk", id) },
		Approve: func() (News, error) { return r.Approve(ctx, "desk", id, false) },
		Reject:  func() (News, error) { return r.Reject(ctx, "desk", id, "Check the figures") },
		Reschedule: func() (News, error) {
			return r.Reschedule(ctx, "desk", id, "2090-03-05 09:00", Optional[*string]{}, Optional[bool]{})
		},
		Down: func() (News, error) { return r.Down(ctx, "desk", id, "") },
		Up:   func() (News, error) { return r.Up(ctx, "desk", id) },
	}[step]()
}

func TestEachStepIsAllowedFromExactlyItsStatuses(t *testing.T) {
	r := newNewsroom(t)
	for step, moves := range map[Step]map[Status]Status{
		Submit:     {0: 1, 2: 1},
		Approve:    {1: 4, 3: 4},
		Reject:     {1: 2, 3: 2, 4: 2, 8: 2},
		Reschedule: {0: 0, 1: 1, 2: 2, 3: 3, 4: 4, 8: 8},
		Down:       {}, // none of these has an article
		Up:         {9: 9},
	} {
		for from := range statusNames {
			id := r.add(from)
			_, err := r.take(step, id)
			to, allowed := moves[from]
			if !allowed {
				to = from
			}
			if allowed && err != nil || !allowed && (!isConflict(err) || !strings.Contains(err.Error(), fmt.Sprintf("status %d (%s)", from, from.Name()))) {
				t.Errorf("%s from %d: %v", step, from, err)
			}
			pgtest.Want(t, r.db, to, `SELECT status FROM wm_news WHERE id = $1`, id)
		}
		if _, err := r.take(step, 404); !errors.Is(err, ErrNotFound) {
			t.Errorf("%s of nothing: %v", step, err)
		}
	}
}

func TestATakedownWinsAtEveryStatus(t *testing.T) {
	inBothShapes(t, func(t *testing.T, r *newsroom) {
		for status := range statusNames {
			n := r.addPublished()
			pgtest.Exec(t, r.db, `UPDATE wm_news SET status = $2 WHERE id = $1`, n.ID, status)
			must(r.take(Down, n.ID))(t)
			r.publish()
			if _, err := r.Article(t.Context(), *n.ArticleID); !errors.Is(err, ErrNotFound) {
				t.Errorf("at status %d, readers got %v", status, err)
			}
		}
	})
}

func TestATakedownWinsOverAnImportedRowThatClaimsToBeDown(t *testing.T) {
	r := newNewsroom(t)
	n := r.addPublished()
	must(r.take(Down, n.ID))(t)
	pgtest.Exec(t, r.db, `UPDATE ap_article_config SET is_down = 0`)
	if must(r.take(Down, n.ID))(t).Live {
		t.Error("it is still live")
	}
	must(r.take(Down, n.ID))(t)
	pgtest.Want(t, r.db, 2, `SELECT count(*) FROM presstime.audit WHERE action = 'down'`)
	if !must(r.take(Up, n.ID))(t).Live {
		t.Error("it did not come up")
	}
}

func TestAStepThatWaitsForThePublisherIsJudgedByTheNewStatus(t *testing.T) {
	r := newNewsroom(t)
	id := r.add(Approved)
	claim := must(r.db.BeginTx(t.Context(), nil))(t)
	must(claim.Exec(`UPDATE wm_news SET status = 9`))(t)
	rejected := make(chan error)
	go func() {
		_, err := r.take(Reject, id)
		rejected <- err
	}()
	pgtest.Eventually(t, "the step to wait", func() bool {
		return pgtest.Get[bool](t, r.db, `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
	})
	if err := claim.Commit(); err != nil {
		t.Fatal(err)
	}
	if err := <-rejected; !isConflict(err) || !strings.Contains(err.Error(), "status 9") {
		t.Error(err)
	}
}

func TestStepsThatRaceThePublisherWinOrLoseWhole(t *testing.T) {
	r := newNewsroom(t)
	var ids []ID
	for range 40 {
		ids = append(ids, r.add(Approved))
	}
	var race sync.WaitGroup
	outcomes := make([]error, len(ids))
	race.Go(r.publish)
	for worker := range 4 {
		race.Go(func() {
			for i := worker; i < len(ids); i += 4 {
				_, outcomes[i] = r.take([]Step{Reject, Reschedule}[i%2], ids[i])
			}
		})
	}
	race.Wait()
	r.publish()
	for i, id := range ids {
		want := []string{"2 f t f 2", "4 f f t 2"}[i%2]
		if isConflict(outcomes[i]) {
			want = "9 t f f 1"
		} else if outcomes[i] != nil {
			t.Fatal(outcomes[i])
		}
		pgtest.Want(t, r.db, want, `
			SELECT concat_ws(' ', status, article_id IS NOT NULL, reason IS NOT NULL, publish_time IS NOT NULL,
			                 (SELECT count(*) FROM presstime.audit WHERE news_id = $1)) FROM wm_news WHERE id = $1`, id)
	}
}

func TestTheTimelineSaysWhoDidWhat(t *testing.T) {
	r := newNewsroom(t)
	id := r.add(Draft)
	for _, step := range []Step{Submit, Reject, Submit} {
		must(r.take(step, id))(t)
	}
	if n := must(r.Approve(t.Context(), "scanner", id, true))(t); n.Status != AutoApproved || n.Reason != "" {
		t.Errorf("%+v", n)
	}
	r.publish()
	var got []string
	for _, e := range must(r.Timeline(t.Context(), id))(t) {
		got = append(got, strings.TrimSpace(e.Actor+" "+e.Action+" "+e.Detail))
	}
	if got := strings.Join(got, "; "); got != "desk create; desk submit; desk reject Check the figures; desk submit; scanner approve automatically; poller-0 publish" {
		t.Error(got)
	}
}

func TestADownOrUpThatATriggerUndoesIsRefused(t *testing.T) {
	r := newNewsroom(t)
	pgtest.Exec(t, r.db, `CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'`)
	for _, table := range []string{"wm_news", "ap_article_config"} {
		up, down := r.addPublished(), r.addPublished()
		must(r.take(Down, down.ID))(t)
		pgtest.Exec(t, r.db, `CREATE TRIGGER veto BEFORE UPDATE ON `+table+` FOR EACH ROW EXECUTE FUNCTION veto()`)
		for step, id := range map[Step]ID{Down: up.ID, Up: down.ID} {
			if _, err := r.take(step, id); !isConflict(err) || !strings.Contains(err.Error(), "trigger") {
				t.Errorf("%s with a veto on %s: %v", step, table, err)
			}
		}
		pgtest.Exec(t, r.db, `DROP TRIGGER veto ON `+table)
	}
}
