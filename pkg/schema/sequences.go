package schema

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// catchUpSQL moves a sequence past the imported ids that lie just ahead of it, but not as far as
// snowflake ids. presstime.new_ids passes over them, but the application's own inserts would meet the
// unique index. A short way is walked: concurrent inserts could overtake setval, and be set back by it.
const catchUpSQL = `
	WITH ahead AS (
	  SELECT s.last_value - (NOT s.is_called)::integer AS used, least(s.last_value + 5e8, p.seqmax - 1)::bigint AS high, p.seqincrement AS step
	  FROM %[2]s s, pg_sequence p WHERE p.seqrelid = %[3]s::regclass AND p.seqincrement > 0
	), behind AS MATERIALIZED (
	  SELECT used, step, (SELECT max(id) FROM %[1]s WHERE id > used AND id <= high) AS top FROM ahead
	)
	SELECT CASE WHEN top - used > 10000 THEN setval(%[3]s, greatest(top, (SELECT last_value FROM %[2]s)))
	            ELSE (SELECT max(nextval(%[3]s)) FROM generate_series(used + 1, top, step)) END
	FROM behind WHERE top IS NOT NULL`

// catchUpSequences changes no row. It leaves alone tables that the role does not own.
func (c catalog) catchUpSequences(ctx context.Context, db *sqlx.DB, layout Layout, log *slog.Logger) error {
	for _, want := range layout.shapes() {
		t, ok := c.usable(want.name)
		if !ok || want.readOnly || !t.Owned || t.column("id").Sequence == "" {
			continue
		}
		sequence := t.column("id").Sequence
		var moved []int64
		if err := db.SelectContext(ctx, &moved, fmt.Sprintf(catchUpSQL, t, sequence, pq.QuoteLiteral(sequence))); err != nil {
			return fmt.Errorf("move the sequence %s past the ids in use: %w", sequence, err)
		}
		for _, id := range moved {
			log.Info("moved a sequence past the ids in use", "sequence", sequence, "to", id)
		}
	}
	return nil
}
