package news

import (
	"cmp"
	"context"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/internal/dberror"
	"github.com/presstime/presstime/internal/etag"
)

// outcome is what a change has to say on the timeline.
type outcome struct {
	action    Step // if not the step that was taken
	detail    string
	warning   string // for whoever made the change
	unchanged bool   // nothing was written, so nothing is recorded
}

// change locks the news, has apply write to it, records that, and returns the news as committed.
func (d *Desk) change(ctx context.Context, actor string, id ID, step Step, apply func(*sqlx.Tx, News) (outcome, error)) (News, error) {
	var n News
	err := d.transact(ctx, func(tx *sqlx.Tx) (err error) {
		// The lock has a statement of its own, so that the read sees all that its last holder wrote.
		if _, err = tx.ExecContext(ctx, `SELECT FROM wm_news WHERE id = $1::bigint FOR NO KEY UPDATE`, id); err != nil {
			return err
		}
		if n, err = read(ctx, tx, id); err != nil {
			return err
		}
		if !etag.Matches(d.ifMatch, n.ETag) {
			return ErrChanged
		}
		if err = n.refuse(step); err != nil {
			return err
		}
		done, err := apply(tx, n)
		if err != nil || done.unchanged {
			return err
		}
		if err = record(ctx, tx, actor, string(cmp.Or(done.action, step)), &id, done.detail); err != nil {
			return err
		}
		if n, err = read(ctx, tx, id); done.warning != "" {
			n.Warnings = append(n.Warnings, done.warning)
		}
		return err
	})
	return n, err
}

// Submit sends a draft, or rejected news, for review.
func (d *Desk) Submit(ctx context.Context, actor string, id ID) (News, error) {
	return d.change(ctx, actor, id, Submit, func(tx *sqlx.Tx, _ News) (outcome, error) {
		_, err := tx.ExecContext(ctx, `UPDATE wm_news SET status = 1, submited_time = now(), reason = NULL WHERE id = $1::bigint`, id)
		return outcome{}, err
	})
}

// Approve queues the news for its publish time, or for now if that has passed.
func (d *Desk) Approve(ctx context.Context, actor string, id ID, automatic bool) (News, error) {
	status, done := Approved, outcome{}
	if automatic {
		status, done.detail = AutoApproved, "automatically"
	}
	return d.change(ctx, actor, id, Approve, func(tx *sqlx.Tx, _ News) (outcome, error) {
		_, err := tx.ExecContext(ctx, `UPDATE wm_news SET status = $2, reason = NULL WHERE id = $1::bigint`, id, status)
		return done, err
	})
}

// ApproveForNow is Approve by someone who expects a time that has passed to mean now. A first publish is
// then dated now, and a correction keeps the date of its article.
func (d *Desk) ApproveForNow(ctx context.Context, actor string, id ID) (News, error) {
	return d.change(ctx, actor, id, Approve, func(tx *sqlx.Tx, n News) (outcome, error) {
		if n.ArticleID != nil && !n.Held() { // one that was given no time on purpose is dated when it goes out
			if _, err := tx.ExecContext(ctx, `
				INSERT INTO presstime.correction AS c (news_id, keep_date) SELECT $1, true WHERE coalesce($2::timestamptz, now()) <= now()
				ON CONFLICT (news_id) DO UPDATE SET keep_date = c.keep_date OR $2 IS NOT NULL`, id, n.PublishTime); err != nil {
				return outcome{}, err
			}
		}
		_, err := tx.ExecContext(ctx, `
			UPDATE wm_news SET status = 4, reason = NULL,
			  publish_time = CASE WHEN $2 AND presstime.instant(publish_time) < now() THEN presstime.stored(now(), publish_time) ELSE publish_time END
			WHERE id = $1::bigint`, id, n.ArticleID == nil && !n.Held())
		return outcome{}, err
	})
}

// TryAgain gives approved news a new round of attempts, as any edit does. Unlike an operator's retry, it lifts no age limit.
func (d *Desk) TryAgain(ctx context.Context, actor string, id ID) (News, error) {
	return d.change(ctx, actor, id, "retry", func(tx *sqlx.Tx, n News) (outcome, error) {
		if !n.Status.Queued() {
			return outcome{}, ConflictError("it is no longer waiting to be published")
		}
		_, err := tx.ExecContext(ctx, `UPDATE wm_news SET status = status WHERE id = $1::bigint`, id)
		return outcome{detail: "publish"}, err
	})
}

// Reject returns the news to its writer. A version that readers already have stays up.
func (d *Desk) Reject(ctx context.Context, actor string, id ID, reason string) (News, error) {
	if err := requireText("reason", reason, 1000); err != nil {
		return News{}, err
	}
	return d.change(ctx, actor, id, Reject, func(tx *sqlx.Tx, _ News) (outcome, error) {
		if err := checkFit(ctx, tx, []cell{{"reason", "reason", reason}}, "wm_news"); err != nil {
			return outcome{}, err
		}
		_, err := tx.ExecContext(ctx, `UPDATE wm_news SET status = 2, reason = $2 WHERE id = $1::bigint`, id, reason)
		return outcome{detail: reason}, err
	})
}

// Reschedule moves the publish time, and the takedown time if one is given. It approves nothing.
// keepDate is as Fields.KeepDate.
func (d *Desk) Reschedule(ctx context.Context, actor string, id ID, publishTime string, takedownTime Optional[*string], keepDate Optional[bool]) (News, error) {
	return d.edit(ctx, actor, id, Reschedule, Fields{PublishTime: Some(&publishTime), TakedownTime: takedownTime, KeepDate: keepDate})
}

// Down withdraws the article from readers, whatever the status of its news. The reason, if any, is for the timeline.
func (d *Desk) Down(ctx context.Context, actor string, id ID, reason string) (News, error) {
	reason = strings.TrimSpace(reason)
	if err := CheckText("reason", reason, 1000); err != nil {
		return News{}, err
	}
	return d.change(ctx, actor, id, Down, func(tx *sqlx.Tx, n News) (outcome, error) {
		var up bool // an imported row may disagree with its article
		if err := tx.GetContext(ctx, &up, `SELECT presstime.is_up($1)`, n.ArticleID); err != nil || (n.Down && !up) {
			return outcome{detail: reason, unchanged: reason == ""}, err
		}
		return outcome{detail: reason}, setEnable(ctx, tx, id, 0)
	})
}

// Up shows a published article to readers again.
func (d *Desk) Up(ctx context.Context, actor string, id ID) (News, error) {
	return d.change(ctx, actor, id, Up, func(tx *sqlx.Tx, n News) (outcome, error) { return putUp(ctx, tx, n) })
}

func putUp(ctx context.Context, tx *sqlx.Tx, n News) (outcome, error) {
	if !n.Down {
		if n.Live || n.ArticleID == nil {
			return outcome{unchanged: true}, nil
		}
		// An imported row may disagree with its article, which only a change of enable brings up.
		if err := setEnable(ctx, tx, n.ID, 0); err != nil {
			return outcome{}, err
		}
	}
	return outcome{action: Up}, setEnable(ctx, tx, n.ID, 1)
}

// Reinstate is Up at any status. Readers get the version that was published last, if there is one, and the next is not held down.
func (d *Desk) Reinstate(ctx context.Context, actor string, id ID) (News, error) {
	return d.change(ctx, actor, id, reinstate, func(tx *sqlx.Tx, n News) (outcome, error) {
		if _, err := tx.ExecContext(ctx, `SET LOCAL presstime.any_status = on`); err != nil {
			return outcome{}, err
		}
		return putUp(ctx, tx, n)
	})
}

// setEnable sets the one column; a trigger on it does the rest, as it does for any SQL client.
func setEnable(ctx context.Context, tx *sqlx.Tx, id ID, enable int) error {
	const undone = ConflictError("a trigger or policy of the database undid the change, so the article is as it was")
	_, err := tx.ExecContext(ctx, `UPDATE wm_news SET enable = $2 WHERE id = $1::bigint AND presstime.require_takedown_trigger()`, id, enable)
	if err == nil {
		_, err = tx.ExecContext(ctx, `SET CONSTRAINTS ALL IMMEDIATE`) // so that deferred triggers have had their say
	}
	if dberror.Code(err) == "27000" { // presstime.assert
		return undone
	} else if err != nil {
		return err
	}
	var tookEffect bool
	if err := tx.GetContext(ctx, &tookEffect, `
		SELECT coalesce(enable, 1) = $2 AND (presstime.is_up(article_id) = ($2 = 1) OR NOT EXISTS (SELECT FROM ap_article WHERE id = n.article_id))
		FROM wm_news n WHERE id = $1::bigint`, id, enable); err != nil || tookEffect {
		return err
	}
	return undone
}
