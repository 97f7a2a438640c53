package news

import (
	"context"

	"github.com/jmoiron/sqlx"
)

// Edit changes the given fields. A change to anything but the times sends approved or published
// news back for review, while readers keep the version that they have.
func (d *Desk) Edit(ctx context.Context, actor string, id ID, f Fields) (News, error) {
	return d.edit(ctx, actor, id, "edit", f)
}

func (d *Desk) edit(ctx context.Context, actor string, id ID, step Step, f Fields) (News, error) {
	return d.change(ctx, actor, id, step, func(tx *sqlx.Tx, n News) (outcome, error) {
		r, err := d.revise(ctx, tx, f, &n)
		if err != nil {
			return outcome{}, err
		}
		done := outcome{detail: r.describe()}
		done.unchanged = done.detail == ""
		review := len(r.cells) > 0 && (n.Status.Queued() || n.Status == Published)
		if review {
			done.detail += "; sent back for review"
		} else if r.publishTime.Set && !n.Allows(Reschedule) {
			return done, n.refuse(Reschedule)
		}
		// Any UPDATE gives a failed row new attempts, so there is none unless the row changes.
		if len(r.cells) > 0 || r.publishTime.Set {
			if err := r.update(ctx, tx, id, review); err != nil {
				return done, err
			}
		}
		return done, r.storeTakedown(ctx, tx, id)
	})
}

// update also gives news that went out with no publish time the date that readers saw, so that a
// correction keeps its place in the feed.
func (r revision) update(ctx context.Context, tx *sqlx.Tx, id ID, review bool) error {
	_, err := tx.ExecContext(ctx, `
		UPDATE wm_news n SET
		  user_id       = coalesce($2::bigint, user_id),
		  channel_id    = coalesce($3::bigint, channel_id),
		  title         = coalesce($4, title),
		  content       = coalesce($5, content),
		  labels        = coalesce($6, labels),
		  images        = coalesce($7::text, images),
		  type          = CASE WHEN $7::text IS NULL THEN type ELSE $8 END,
		  publish_time  = CASE WHEN $9 THEN presstime.stored($10::timestamptz, publish_time)
		                       ELSE coalesce(publish_time, (SELECT presstime.stored(presstime.instant(a.publish_time), n.publish_time)
		                                                    FROM ap_article a WHERE a.id = n.article_id)) END,
		  status        = CASE WHEN $11 THEN 1 ELSE status END,
		  submited_time = CASE WHEN $11 THEN presstime.stored(now(), submited_time) ELSE submited_time END
		WHERE id = $1::bigint`,
		id, r.value("user_id"), r.value("channel_id"), r.value("title"), r.value("content"), r.value("labels"),
		r.value("images"), r.covers, r.publishTime.Set, r.publishTime.Value, review)
	return err
}
