package ops

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/news"
)

// Retry has the failed and retrying jobs with these keys, or with no keys all of the kind, tried
// again at once. It returns how many there were.
func (b *Board) Retry(ctx context.Context, actor, kind string, keys ...string) (int64, error) {
	if err := checkName("kind", kind); err != nil {
		return 0, err
	}
	for _, key := range keys {
		if err := checkName("keys", key); err != nil {
			return 0, err
		}
	}
	released, err := jobs.Retry(ctx, b.db, kind, keys...)
	if err != nil || released == 0 {
		return 0, err
	}
	var about *news.ID
	if len(keys) == 1 && (kind == "publish" || kind == "takedown") {
		if id, err := news.ParseID("keys", keys[0]); err == nil {
			about = &id
		}
	}
	detail := strings.Join(keys, ", ")
	if len(keys) == 0 || len(keys) > 3 {
		detail = fmt.Sprintf("%d in all", released)
	}
	return released, b.record(ctx, Action{Actor: actor, Action: "retry", Kind: kind, Detail: detail}, about)
}

// SetPaused pauses or resumes a kind.
func (b *Board) SetPaused(ctx context.Context, actor, kind string, paused bool) error {
	if err := checkName("kind", kind); err != nil {
		return err
	}
	action, apply := "resume", jobs.Resume
	if paused {
		action, apply = "pause", jobs.Pause
	}
	if err := apply(ctx, b.db, kind); err != nil {
		return err
	}
	return b.record(ctx, Action{Actor: actor, Action: action, Kind: kind}, nil)
}

// Trigger queues a run of a schedule, and returns its key in jobs and history.
func (b *Board) Trigger(ctx context.Context, actor, name string) (string, error) {
	if err := checkName("name", name); err != nil {
		return "", err
	}
	var key string
	err := b.db.GetContext(ctx, &key, `SELECT presstime.trigger($1)`, name)
	if unknown := pq.As(err, "P0002"); unknown != nil {
		return "", jobs.UnknownKindError(unknown.Message)
	}
	if err != nil {
		return "", fmt.Errorf("trigger %s: %w", name, err)
	}
	return key, b.record(ctx, Action{Actor: actor, Action: "trigger", Kind: "schedule:" + strings.TrimPrefix(name, "schedule:")}, nil)
}

// Action is something that an operator did.
type Action struct {
	At                          time.Time
	Actor, Action, Kind, Detail string
}

// record writes in a transaction, which is never sent twice.
func (b *Board) record(ctx context.Context, action Action, about *news.ID) error {
	tx, err := b.db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, `INSERT INTO presstime.audit (actor, action, kind, detail, news_id) VALUES ($1, $2, $3, $4, $5)`,
		action.Actor, action.Action, action.Kind, database.Text(action.Detail), about); err != nil {
		return fmt.Errorf("record the %s: %w", action.Action, err)
	}
	return tx.Commit()
}

// LatestActions returns what operators last did, newest first.
func (b *Board) LatestActions(ctx context.Context) ([]Action, error) {
	var actions []Action
	err := b.db.SelectContext(ctx, &actions, `SELECT at, actor, action, kind, detail FROM presstime.audit WHERE kind IS NOT NULL ORDER BY at DESC LIMIT 10`)
	return actions, err
}
