package news

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// This file is what editors do beyond one news's workflow: releases, revisions and previews.

// Room reads and changes them, in one installation.
type Room struct {
	db      *pg.DB
	editors []Editor
	ifMatch string
}

// NewRoom returns a room on a database that has been verified. Only the preview links of these editors work.
func NewRoom(db *pg.DB, editors []Editor) *Room { return &Room{db: db, editors: editors} }

// IfMatch returns a room that changes a release only if the header has its ETag, or its TimeTag.
func (r *Room) IfMatch(header string) *Room { return &Room{r.db, r.editors, header} }

// NotFoundError says that there is no such release, revision or link.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

var roomLimits = pg.Limits{Lock: 8 * time.Second, Statement: 20 * time.Second}

func (r *Room) transact(ctx context.Context, change func(*sqlx.Tx) error) error {
	err := pg.InEdit(ctx, r.db.DB, r.db.Prelude(roomLimits), change)
	if err == nil {
		engine.ArticlesHint.Send(ctx, r.db)
	}
	return err
}

// recordFor adds an entry to the timeline of each news.
func recordFor(ctx context.Context, tx *sqlx.Tx, actor, action, detail string, about ...int64) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO presstime.audit (actor, action, detail, news_id) SELECT $1, $2, $3, unnest($4::bigint[])`,
		actor, action, detail, pq.Int64Array(about))
	return err
}

// requireNews tells a news that has nothing to list from one that is not there.
func (r *Room) requireNews(ctx context.Context, id ID) error {
	var exists bool
	if err := r.db.GetContext(ctx, &exists, `SELECT EXISTS (SELECT FROM wm_news WHERE id = $1::bigint)`, id); err != nil {
		return fmt.Errorf("look for the news: %w", err)
	}
	if !exists {
		return ErrNotFound
	}
	return nil
}

// CreatedWith returns the news that an actor's idempotency key has made, or 0.
func (r *Room) CreatedWith(ctx context.Context, actor, key string) (id ID, err error) {
	err = r.db.GetContext(ctx, &id, `SELECT coalesce(min(news_id), 0) FROM presstime.idempotency WHERE actor = $1 AND key = $2`, actor, pg.Text(key))
	return id, err
}
