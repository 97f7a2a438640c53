package news

import (
	"context"

	"github.com/jmoiron/sqlx"
)

// outcome is what a change has to say on the timeline.
type outcome struct {
	detail    string
	unchanged bool // nothing was written, so nothing is recorded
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
		n, err = read(ctx, tx, id)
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
	return d.edit(ctx, actor, id, Reschedule, Fields{PublishTime: Some(&publishTime), TakedownTime: takedownTime})
}

// Down withdraws the article from readers, whatever the status of its news.
func (d *Desk) Down(ctx context.Context, actor string, id ID) (News, error) {
	return d.enable(ctx, actor, id, Down, 0)
}

// Up shows a published article to readers again.
func (d *Desk) Up(ctx context.Context, actor string, id ID) (News, error) {
	return d.enable(ctx, actor, id, Up, 1)
}

// enable sets the one column; a trigger on it does the rest, as it does for any SQL client.
func (d *Desk) enable(ctx context.Context, actor string, id ID, step Step, enable int) (News, error) {
	return d.change(ctx, actor, id, step, func(tx *sqlx.Tx, n News) (outcome, error) {
		const set = `UPDATE wm_news SET enable = $2 WHERE id = $1::bigint AND presstime.require_takedown_trigger()`
		if n.Down == (step == Down) {
			if n.Live == (step == Up) {
				return outcome{unchanged: true}, nil
			}
			// An imported row may disagree with its article, and the trigger acts only on a change.
			if _, err := tx.ExecContext(ctx, set, id, 1-enable); err != nil {
				return outcome{}, err
			}
		}
		_, err := tx.ExecContext(ctx, set, id, enable)
		return outcome{}, err
	})
}
