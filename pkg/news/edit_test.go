package news

import (
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

func TestReadersKeepThePublishedVersionUntilACorrectionIsApproved(t *testing.T) {
	inBothShapes(t, func(t *testing.T, r *newsroom) {
		n := r.addPublished()
		before := must(r.Article(t.Context(), *n.ArticleID))(t)
		if edited := must(r.Edit(t.Context(), "desk", n.ID, Fields{Title: Some("Corrected")}))(t); edited.Status != Submitted || !edited.Live {
			t.Errorf("%+v", edited)
		}
		r.publish()
		if during := must(r.Article(t.Context(), *n.ArticleID))(t); during.Title != before.Title {
			t.Errorf("readers got %q before its review", during.Title)
		}
		must(r.take(Approve, n.ID))(t)
		r.publish()
		after := must(r.Article(t.Context(), *n.ArticleID))(t)
		if after.Title != "Corrected" || !after.PublishTime.Equal(*before.PublishTime) || len(after.Content) != 1 {
			t.Errorf("got %+v, want the correction at %v", after, before.PublishTime)
		}
	})
}

func TestOnlyAChangeThatReadersWouldSeeNeedsANewReview(t *testing.T) {
	r := newNewsroom(t)
	for from, to := range map[Status]Status{0: 0, 1: 1, 2: 2, 3: 3, 4: 1, 8: 1, 9: 1} {
		id := r.add(from)
		for _, harmless := range []Fields{{}, story(), {TakedownTime: at("2091-01-01 09:00")}} {
			if n := must(r.Edit(t.Context(), "desk", id, harmless))(t); n.Status != from {
				t.Errorf("%+v moved status %d to %d", harmless, from, n.Status)
			}
		}
		n, err := r.Edit(t.Context(), "desk", id, Fields{PublishTime: at("2090-01-01 09:00")})
		if from == Published && !isConflict(err) || from != Published && (err != nil || n.Status != from) {
			t.Errorf("a new time at status %d: %d, %v", from, n.Status, err)
		}
		if n := must(r.Edit(t.Context(), "desk", id, Fields{Images: Some(Images{"a.jpg"})}))(t); n.Status != to {
			t.Errorf("a new cover moved status %d to %d", from, n.Status)
		}
		pgtest.Want(t, r.db, 1, `SELECT type FROM wm_news WHERE id = $1`, id)
	}
}

func TestAnEditThatChangesNothingLeavesAFailedRowParked(t *testing.T) {
	r := newNewsroom(t)
	id := r.add(Approved)
	pgtest.Exec(t, r.db, `DELETE FROM ap_author`)
	r.publish()
	must(r.Edit(t.Context(), "desk", id, story()))(t)
	pgtest.Want(t, r.db, "failed", `SELECT state FROM presstime.jobs`)
}

func TestAnEditLeavesImportedContentAsItIs(t *testing.T) {
	r := newNewsroom(t)
	for content, first := range map[string]string{`[{"type":"text","value":"Hello","style":{"bold":true}},{}]`: "Hello", "Plain text": "Plain text"} {
		id := r.add(Draft)
		pgtest.Exec(t, r.db, `UPDATE wm_news SET content = $2, images = 'a,b', publish_time = 'infinity' WHERE id = $1`, id, content)
		n := must(r.Get(t.Context(), id))(t)
		if n.Content[0].Value != first || n.PublishTime.Year() != 9999 {
			t.Errorf("%+v", n)
		}
		must(r.Edit(t.Context(), "desk", id, Fields{Title: Some("New"), Content: Some(n.Content), Images: Some(n.Images)}))(t)
		pgtest.Want(t, r.db, content+" infinity", `SELECT content || ' ' || publish_time FROM wm_news WHERE id = $1`, id)
	}
}

func TestAPublishCannotBeMovedPastItsTakedownUnawares(t *testing.T) {
	r := newNewsroom(t)
	id := r.add(Approved)
	must(r.Edit(t.Context(), "desk", id, Fields{TakedownTime: at("2080-01-01 09:00")}))(t)
	_, err := r.take(Reschedule, id)
	wantInvalid(t, err, "publishTime", "2080-01-01 09:00")
	n := must(r.Reschedule(t.Context(), "desk", id, "2090-01-01 09:00", Some[*string](nil), Optional[bool]{}))(t)
	if n.TakedownTime != nil || n.PublishTime.Year() != 2090 {
		t.Errorf("%+v", n)
	}
}
