package news

import (
	"context"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/internal/dberror"
)

// outcome is what a change has to say on the timeline.
type outcome struct {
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
		if d.expected != nil && !slices.Contains(d.expected, n.ETag) {
			return ErrChanged
		}
		if err = n.refuse(step); err != nil {
			return err
		}
		done, err := apply(tx, n)
		if err != nil || done.unchanged {
			return err
		}
		if err = record(ctx, tx, actor, string(step), &id, done.detail); err != nil {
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
func (d *Desk) Reschedule(ctx context.Context, actor string, id ID, publishTime string, takedownTime Optional[*string]) (News, error) {
	return d.Retime(ctx, actor, id, publishTime, takedownTime, Optional[bool]{})
}

// Retime is Reschedule, with Fields.KeepDate.
func (d *Desk) Retime(ctx context.Context, actor string, id ID, publishTime string, takedownTime Optional[*string], keepDate Optional[bool]) (News, error) {
	return d.edit(ctx, actor, id, Reschedule, Fields{PublishTime: Some(&publishTime), TakedownTime: takedownTime, KeepDate: keepDate})
}

// Down withdraws the article from readers, whatever the status of its news.
func (d *Desk) Down(ctx context.Context, actor string, id ID) (News, error) {
	return d.DownWithReason(ctx, actor, id, "")
}

// DownWithReason is Down, with a reason for the timeline.
func (d *Desk) DownWithReason(ctx context.Context, actor string, id ID, reason string) (News, error) {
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
	return d.change(ctx, actor, id, Up, func(tx *sqlx.Tx, n News) (outcome, error) {
		if !n.Down {
			if n.Live {
				return outcome{unchanged: true}, nil
			}
			// An imported row may disagree with its article, which only a change of enable brings up.
			if err := setEnable(ctx, tx, id, 0); err != nil {
				return outcome{}, err
			}
		}
		return outcome{}, setEnable(ctx, tx, id, 1)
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
