package publish

import (
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

const onlyID = `({{quoteAll .Keys}}::bigint[])[1]`

var (
	// With no release to do, an empty batch of articles locks the same tables.
	releaseScript = pg.NewScript[releaseParams](`
		{{if .Limit -}}
		SELECT coalesce(release_id::text, '') AS key, failed, lateness
		FROM presstime.run_release({{quote .Poller}}, ` + onlyID + `, nullif({{interval .MaxAge}}, '0'))
		WHERE {{.AtWork "release"}}
		{{- else -}}
		SELECT '' AS key, failed, lateness FROM presstime.publish({{quote .Poller}}, 0)
		{{- end}}`)

	listReleasesScript = pg.NewScript[releaseParams](`
		SELECT id::text AS key, presstime.release_version(id)::text AS row_version, greatest(due_at, set_at) AS due_at
		FROM presstime.claim_release(` + onlyID + `)`)

	refusedScript = pg.NewScript[string](`SELECT member FROM presstime.refused_member({{quote .}}) member WHERE member IS NOT NULL`)

	lockedScript = pg.NewScript[string](`
		SELECT m.news_id FROM presstime.release_member m
		WHERE m.release_id = {{quote .}} AND EXISTS (SELECT FROM wm_news n WHERE n.id = m.news_id)
		  AND NOT EXISTS (SELECT FROM wm_news n WHERE n.id = m.news_id FOR NO KEY UPDATE SKIP LOCKED)
		LIMIT 1`)
)

type releaseParams struct {
	engine.Selection
	ReleaseConfig
}

// releaseQueue is the due releases, as the batch driver sees them. Its cursor is the release that came last,
// which only tells a drain to go on past one that is blocked.
type releaseQueue struct {
	engine.Failures
	cfg ReleaseConfig
}

func (q releaseQueue) Try(ctx context.Context, s engine.Selection) (engine.Outcome, error) {
	rows, err := pg.Select[struct {
		Key      string          `db:"key"`
		Failed   int             `db:"failed"`
		Lateness pq.Float64Array `db:"lateness"`
	}](ctx, q.DB, s.Limits(), releaseScript, releaseParams{s, q.cfg})
	if err != nil {
		return engine.Outcome{}, fmt.Errorf("do a release: %w", err)
	}
	if rows[0].Key == "" {
		return engine.Outcome{}, nil
	}
	return engine.Committed(1, rows[0].Failed, rows[0].Lateness, engine.Cursor{Key: rows[0].Key}), nil
}

func (q releaseQueue) List(ctx context.Context, s engine.Selection) ([]engine.Row, engine.Cursor, error) {
	rows, err := pg.Select[engine.Row](ctx, q.DB, s.Limits(), listReleasesScript, releaseParams{Selection: s})
	if err != nil || len(rows) == 0 {
		return nil, s.From, err
	}
	return rows, engine.Cursor{Key: rows[0].Key}, nil
}

// Record names the member that is to blame, if one can be found.
func (q releaseQueue) Record(ctx context.Context, row engine.Row, failure engine.Failure) (bool, error) {
	search := lockedScript
	if failure.Charged() {
		search = refusedScript
	}
	if members, err := pg.Select[int64](ctx, q.DB, engine.Selection{Timeout: releaseTimeout / 4}.Limits(), search, row.Key); err == nil && len(members) > 0 {
		failure.Cause = fmt.Sprintf("news %d: %s", members[0], failure.Cause)
	}
	// The search holds no lock, so the release may have been moved or cancelled meanwhile.
	var due bool
	if err := q.DB.GetContext(ctx, &due, `SELECT EXISTS (SELECT FROM presstime.due_releases WHERE id = $1)`, row.Key); err != nil || !due {
		return false, err
	}
	return q.Failures.Record(ctx, row, failure)
}
