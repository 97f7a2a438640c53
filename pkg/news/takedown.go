package news

import (
	"cmp"
	"context"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/pkg/pg"
)

// Down withdraws the article from readers, whatever the status of its news. The reason, if any, is for the timeline.
func (d *Desk) Down(ctx context.Context, actor string, id ID, reason string) (News, error) {
	reason, err := cleanReason(reason)
	if err != nil {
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

func cleanReason(reason string) (string, error) {
	reason = strings.TrimSpace(reason)
	return reason, CheckText("reason", reason, 1000)
}

// Up shows a published article to readers again.
func (d *Desk) Up(ctx context.Context, actor string, id ID) (News, error) {
	return d.up(ctx, actor, id, Up)
}

func (d *Desk) up(ctx context.Context, actor string, id ID, step Step) (News, error) {
	return d.change(ctx, actor, id, step, func(tx *sqlx.Tx, n News) (outcome, error) { return putUp(ctx, tx, n) })
}

func putUp(ctx context.Context, tx *sqlx.Tx, n News) (outcome, error) {
	if !n.Down {
		if n.Live || n.ArticleID == nil {
			return outcome{unchanged: true}, nil
		}
		// Something else has hidden the article, which only a change of enable brings up.
		if err := writeEnable(ctx, tx, n.ID, 0); err != nil {
			return outcome{}, err
		}
	}
	done, gone := outcome{action: Up}, false
	if err := tx.GetContext(ctx, &gone, `SELECT $1::bigint IS NOT NULL AND NOT EXISTS (SELECT FROM ap_article WHERE id = $1::bigint)`, n.ArticleID); err != nil {
		return done, err
	}
	if gone {
		done.warning = "its article has been deleted, so it comes up when it is next published"
	}
	return done, setEnable(ctx, tx, n.ID, 1)
}

// Reinstate is Up at any status. Readers get the version that was published last, if there is one, and the next is not held down.
func (d *Desk) Reinstate(ctx context.Context, actor string, id ID) (News, error) {
	return d.up(ctx, actor, id, reinstate)
}

// SwitchArticle takes an article down or puts it back up, with any news that it has. It reports whether readers can see it then.
func (d *Desk) SwitchArticle(ctx context.Context, actor string, id ID, step Step, reason string) (live bool, err error) {
	if reason, err = cleanReason(reason); err != nil {
		return false, err
	}
	err = d.transact(ctx, func(tx *sqlx.Tx) error {
		var exists bool
		if err := tx.GetContext(ctx, &exists, `SELECT EXISTS (SELECT FROM ap_article WHERE id = $1::bigint)`, id); err != nil || !exists {
			return cmp.Or(err, ErrNotFound)
		}
		if err := switchWith(ctx, tx, `SELECT presstime.switch_article($1, $2)`, id, step == Down); err != nil {
			return err
		}
		if err := confirm(ctx, tx, `SELECT presstime.is_up($1) = $2`, id, step == Up); err != nil {
			return err
		}
		return tx.GetContext(ctx, &live, `
			WITH recorded AS (
			  INSERT INTO presstime.audit (actor, action, news_id, detail)
			  SELECT $2, $3, n.id, concat_ws(': ', CASE WHEN n.id IS NULL THEN 'article ' || $1::bigint END, nullif($4, ''))
			  FROM (SELECT) always LEFT JOIN wm_news n ON n.article_id = $1::bigint)
			SELECT EXISTS (SELECT FROM presstime.visible_articles WHERE id = $1::bigint)`, id, actor, step, reason)
	})
	return live, err
}

const errUndone = ConflictError("a trigger or policy of the database undid the change, so the article is as it was")

// setEnable sets the one column; a trigger on it does the rest, as it does for any SQL client.
func setEnable(ctx context.Context, tx *sqlx.Tx, id ID, enable int) error {
	if err := writeEnable(ctx, tx, id, enable); err != nil {
		return err
	}
	return confirm(ctx, tx, `
		SELECT coalesce(enable, 1) = $2 AND (presstime.is_up(article_id) = ($2 = 1) OR NOT EXISTS (SELECT FROM ap_article WHERE id = n.article_id))
		FROM wm_news n WHERE id = $1::bigint`, id, enable)
}

func writeEnable(ctx context.Context, tx *sqlx.Tx, id ID, enable int) error {
	return switchWith(ctx, tx, `UPDATE wm_news SET enable = $2 WHERE id = $1::bigint AND presstime.require_takedown_trigger()`, id, enable)
}

// switchWith runs a statement that takes down or puts up, at any status. Its caller writes the timeline.
func switchWith(ctx context.Context, tx *sqlx.Tx, statement string, args ...any) error {
	_, err := tx.ExecContext(ctx, `SET LOCAL presstime.on_timeline = on; SET LOCAL presstime.any_status = on`)
	if err == nil {
		_, err = tx.ExecContext(ctx, statement, args...)
	}
	return undoneIfVetoed(err)
}

// confirm asks whether a change has taken effect, once deferred triggers have had their say.
func confirm(ctx context.Context, tx *sqlx.Tx, question string, args ...any) error {
	if _, err := tx.ExecContext(ctx, `SET CONSTRAINTS ALL IMMEDIATE`); err != nil {
		return undoneIfVetoed(err)
	}
	var tookEffect bool
	if err := tx.GetContext(ctx, &tookEffect, question, args...); err != nil || tookEffect {
		return err
	}
	return errUndone
}

func undoneIfVetoed(err error) error {
	if pg.Code(err) == "27000" { // presstime.assert
		return errUndone
	}
	return err
}
