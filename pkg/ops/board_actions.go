package ops

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schedule"
)

// Retry has the failed and retrying jobs with these keys, or with no keys all of the kind, tried
// again at once. It returns how many there were.
func (b *Board) Retry(ctx context.Context, actor string, kind engine.Kind, keys ...string) (int64, error) {
	if err := checkName("kind", string(kind)); err != nil {
		return 0, err
	}
	for _, key := range keys {
		if err := checkName("keys", key); err != nil {
			return 0, err
		}
	}
	// Read first: once released, a job may be done and gone at any moment.
	about, err := b.newsInTrouble(ctx, kind, keys)
	if err != nil {
		return 0, err
	}
	released, err := Retry(ctx, b.db, kind, keys...)
	if err != nil || released == 0 {
		return 0, err
	}
	detail := strings.Join(keys, ", ")
	if len(keys) == 0 || len(keys) > 3 {
		detail = fmt.Sprintf("%d in all", released)
	}
	return released, b.record(ctx, Action{Actor: actor, Action: "retry", Kind: kind, Detail: detail}, about)
}

// newsInTrouble returns the news that a retry would be about.
func (b *Board) newsInTrouble(ctx context.Context, kind engine.Kind, keys []string) (about pq.Int64Array, err error) {
	if !b.Layout.HasArticles() {
		return about, nil
	}
	if err := b.db.GetContext(ctx, &about, `
		SELECT ARRAY(
		  SELECT id FROM (TABLE presstime.publish_jobs UNION ALL TABLE presstime.takedown_jobs) job
		  WHERE kind = $1 AND state IN ('retrying', 'failed') AND ($2::text[] IS NULL OR key IN (SELECT unnest($2::text[])))
		  UNION
		  SELECT (e.data ->> 'newsId')::bigint FROM presstime.delivery d JOIN presstime.event e ON e.id = d.event_id
		  WHERE d.kind = $1 AND d.last_error IS NOT NULL AND e.article_id IS NOT NULL AND e.data ->> 'newsId' IS NOT NULL
		    AND ($2::text[] IS NULL OR d.event_id::text IN (SELECT unnest($2::text[]))))`, kind, pq.StringArray(keys)); err != nil {
		return nil, fmt.Errorf("find the news to retry: %w", err)
	}
	return about, nil
}

// SetPaused pauses or resumes a kind, and returns whether it is paused now: the guard of a rule may hold it too.
func (b *Board) SetPaused(ctx context.Context, actor string, kind engine.Kind, pause bool) (paused bool, err error) {
	if err := checkName("kind", string(kind)); err != nil {
		return false, err
	}
	action, guard := "pause", ""
	if pause {
		err = Pause(ctx, b.db, kind)
	} else {
		action = "resume"
		guard, err = Resume(ctx, b.db, kind)
	}
	if err != nil {
		return false, err
	}
	return pause || guard != "", b.record(ctx, Action{Actor: actor, Action: action, Kind: kind}, nil)
}

// Trigger queues a run of a schedule, and returns its key in jobs and history.
func (b *Board) Trigger(ctx context.Context, actor, name string) (string, error) {
	if err := checkName("name", name); err != nil {
		return "", err
	}
	run, err := schedule.Trigger(ctx, b.db, engine.Schedule.Parse(name))
	if err != nil {
		return "", err
	}
	return run.Key, b.record(ctx, Action{Actor: actor, Action: "trigger", Kind: engine.Schedule.Parse(name)}, nil)
}

// Action is something that an operator did.
type Action struct {
	At                    time.Time
	Kind                  engine.Kind
	Actor, Action, Detail string
}

// record writes one row for operators, and one for the timeline of each news that the action was about. It also wakes the leader.
func (b *Board) record(ctx context.Context, action Action, about pq.Int64Array) error {
	engine.Hint(action.Kind).Send(ctx, b.db)
	return pg.InTransaction(ctx, b.db.DB, func(tx *sqlx.Tx) error {
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO presstime.audit (actor, action, kind, detail, news_id)
			SELECT $1::text, $2::text, $3::text, $4::text, NULL::bigint
			UNION ALL SELECT $1, $2, NULL, $3, unnest($5::bigint[])`,
			action.Actor, action.Action, action.Kind, pg.Text(action.Detail), about); err != nil {
			return fmt.Errorf("record the %s: %w", action.Action, err)
		}
		return nil
	})
}

// LatestActions returns what operators last did, newest first.
func (b *Board) LatestActions(ctx context.Context) ([]Action, error) {
	var actions []Action
	err := b.db.SelectContext(ctx, &actions, `SELECT at, actor, action, kind, detail FROM presstime.audit WHERE kind IS NOT NULL ORDER BY at DESC LIMIT 10`)
	return actions, err
}
