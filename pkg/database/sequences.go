package database

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/lib/pq"
)

// catchUpSQL moves a sequence past the imported ids that lie just ahead of it, but not as far as
// snowflake ids. presstime.new_ids would pass over them too, but one at a time and while articles
// wait. With so many in the way, concurrent inserts cannot overtake this and be set back by it.
const catchUpSQL = `
	WITH ahead AS (
	  SELECT s.last_value AS low, least(s.last_value + 5e8, p.seqmax - 1)::bigint AS high
	  FROM %[2]s s, pg_sequence p WHERE p.seqrelid = %[3]s::regclass AND p.seqincrement > 0
	)
	SELECT setval(%[3]s, greatest((SELECT max(id) FROM %[1]s WHERE id BETWEEN low AND high), (SELECT last_value FROM %[2]s)))
	FROM ahead
	WHERE EXISTS (SELECT FROM %[1]s WHERE id BETWEEN low AND high ORDER BY id OFFSET 10000)`

// catchUpSequences changes no row. It leaves alone tables that the role does not own.
func catchUpSequences(ctx context.Context, db *DB, log *slog.Logger) error {
	tables, err := readCatalog(ctx, db)
	if err != nil {
		return err
	}
	for _, want := range shapes {
		t, ok := tables.usable(want.name)
		if !ok || !t.Owned || t.column("id").Sequence == "" {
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
