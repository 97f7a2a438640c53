package schema

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

//go:embed rehearse.sql
var rehearseSQL string

var rehearseTemplate = template.Must(template.New("rehearse").Funcs(template.FuncMap{"quote": pq.QuoteLiteral}).Parse(rehearseSQL))

// copied are the columns that a re-publish writes. rehearse.sql has the value for each under the column's name.
var copied = []columnRef{
	{"ap_article", "title"}, {"ap_article", "author_id"}, {"ap_article", "author_name"},
	{"ap_article", "channel_id"}, {"ap_article", "channel_name"}, {"ap_article", "layout"},
	{"ap_article", "images"}, {"ap_article", "labels"}, {"ap_article", "created_time"}, {"ap_article", "publish_time"},
	{"ap_article_config", "is_comment"}, {"ap_article_config", "is_forward"}, {"ap_article_config", "is_delete"}, {"ap_article_config", "is_down"},
	{"ap_article_content", "content"},
}

// Rehearsal is what would come of publishing the latest published news again.
type Rehearsal struct {
	Sampled, Failing, Differing int
	Causes                      []Count // of the failures
	Columns                     []Count // that would differ

	// LatestID and LatestTime are of the newest of them, for someone to hold against the source of an import.
	LatestID   int64
	LatestTime string
}

// Count is how many news have something in common.
type Count struct {
	Text string
	News int
}

type rehearsedColumn struct {
	Table, Name string
	MaxLength   int
	Greatest    int64 // 0 is no limit
	NotNull     bool
}

// Rehearse works out the writes and makes none, so the tables' own triggers and constraints have no
// say in it. It needs no migration, only tables to which Inspect does not object.
func (a adoption) Rehearse(ctx context.Context, db *sqlx.DB) (Rehearsal, error) {
	var r Rehearsal
	if a.Tables["wm_news"] == nil || !a.Layout.HasArticles() {
		return r, nil
	}
	params := struct {
		Layout
		Zone    string
		Tables  catalog
		Columns []rehearsedColumn
	}{Layout: a.Layout, Zone: cmp.Or(a.Zone, "UTC"), Tables: a.Tables}
	for _, p := range copied {
		if t := a.Tables[p.table]; t != nil {
			c := t.column(p.column)
			params.Columns = append(params.Columns, rehearsedColumn{p.table, p.column, c.MaxLength, greatestOfType[c.Type], c.NotNull})
		}
	}
	var sql strings.Builder
	if err := rehearseTemplate.Execute(&sql, params); err != nil {
		return r, err
	}
	var rows []struct {
		ID          int64          `db:"id"`
		PublishTime string         `db:"publish_time"`
		Failure     string         `db:"failure"`
		Differences pq.StringArray `db:"differences"`
	}
	if err := db.SelectContext(ctx, &rows, sql.String()); err != nil {
		return r, fmt.Errorf("rehearse publishing: %w", err)
	}
	for _, row := range rows {
		r.Sampled++
		if r.LatestTime == "" {
			r.LatestID, r.LatestTime = row.ID, row.PublishTime
		}
		if row.Failure != "" {
			r.Failing++
			r.Causes = count(r.Causes, row.Failure)
		} else if len(row.Differences) > 0 {
			r.Differing++
			for _, column := range row.Differences {
				r.Columns = count(r.Columns, column)
			}
		}
	}
	return r, nil
}

func count(counts []Count, text string) []Count {
	for i := range counts {
		if counts[i].Text == text {
			counts[i].News++
			return counts
		}
	}
	return append(counts, Count{text, 1})
}
