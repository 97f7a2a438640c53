package news

import (
	"fmt"
)

// A page of a list ends early when its rows are large, so that the rest never leaves the database.

// Fit is the columns that Query adds. Embed it in a row.
type Fit struct {
	Fits  bool `db:"fits"`
	Found int  `db:"found"` // rows, with those that were left out
}

// fittingQuery returns those of a query's rows, in an order, that fit in so many bytes, and the first in any case. size
// is the SQL for the bytes of one.
func fittingQuery(rows, order, size string, bytes int) string {
	return fmt.Sprintf(`
		SELECT * FROM (SELECT *, row_number() OVER so_far = 1 OR sum(%[3]s) OVER so_far <= %[4]d AS fits, count(*) OVER () AS found
		               FROM (%[1]s
		               ) listed WINDOW so_far AS (ORDER BY %[2]s ROWS UNBOUNDED PRECEDING)) sized
		WHERE fits ORDER BY %[2]s`, rows, order, size, bytes)
}

// cutFitting is keyset.Cut for the rows of a Query. item makes an item of each.
func cutFitting[R interface{ found() int }, T, K any](rows []R, from Position[K], item func(R) T, key func(T) K) (Page[T], error) {
	items := make([]T, len(rows), len(rows)+1)
	for i, row := range rows {
		items[i] = item(row)
	}
	if len(rows) > 0 && rows[0].found() > len(rows) { // a blank item stands for the first of the next page
		items, from.Fetch = items[:len(rows)+1], len(rows)+1
	}
	return CutPage(items, from, key)
}

func (f Fit) found() int { return f.Found }
