package schema

import (
	"fmt"
	"slices"
	"strings"
)

// shape is what Presstime needs of a business table. Columns that it never touches are not listed.
type shape struct {
	name string

	// Its columns by type, with spaces between them.
	ids, numbers, texts, times string

	keys     []string // the columns that must be unique
	inserted bool     // publishing inserts rows
	unfilled string   // the listed columns that it leaves out then
	readOnly bool     // Presstime never writes to it
}

func (l Layout) shapes() []shape {
	if !l.HasArticles() {
		return nil
	}
	authors := shape{name: "ap_author", ids: "id wm_user_id", texts: "name", times: "created_time", keys: []string{"id"}}
	if l.Name == WM {
		authors = shape{name: "wm_user", ids: "id", texts: "name", keys: []string{"id"}, readOnly: true}
	}
	return []shape{
		{
			name: "wm_news", ids: "id user_id channel_id article_id", numbers: "type status enable",
			texts: "title content labels reason images", times: "created_time submited_time publish_time",
			keys: []string{"id"},
		},
		authors,
		{name: l.ChannelTable, ids: "id", numbers: "is_default status ord", texts: "name description", times: "created_time", keys: []string{"id"}},
		{
			name: "ap_article", ids: "id author_id channel_id", numbers: "layout flag likes collection comment views sync_status origin",
			texts: "title author_name channel_name images labels static_url", times: "created_time publish_time",
			keys: []string{"id"}, inserted: true, unfilled: "static_url",
		},
		{
			name: "ap_article_config", ids: "id article_id", numbers: "is_comment is_forward is_down is_delete",
			keys: []string{"article_id", "id"}, inserted: true,
		},
		{name: "ap_article_content", ids: "id article_id", texts: "content", keys: []string{"article_id", "id"}, inserted: true},
	}
}

// neededColumn is one column of a shape.
type neededColumn struct {
	column string
	typeFamily
}

func (s shape) needs() []neededColumn {
	var needs []neededColumn
	add := func(columns string, f typeFamily) {
		for _, column := range strings.Fields(columns) {
			needs = append(needs, neededColumn{column, f})
		}
	}
	add(s.ids, typeFamily{"bigint", wholeNumbers, toNumber})
	add(s.numbers, typeFamily{"integer", wholeNumbers, toNumber})
	add(s.texts, typeFamily{"text", []string{"text", "character varying", "character"}, toText})
	add(s.times, typeFamily{"timestamp", []string{zonedTime, zonelessTime}, toTime})
	return needs
}

// fills reports whether publishing gives the column a value when it inserts a row.
func (s shape) fills(column string) bool {
	name := plainName(column)
	return name != plainName(s.unfilled) && slices.ContainsFunc(s.needs(), func(n neededColumn) bool { return plainName(n.column) == name })
}

// plainName is the same for publish_time, Publish_Time and publishTime.
func plainName(column string) string { return strings.ToLower(strings.ReplaceAll(column, "_", "")) }

const (
	zonedTime    = "timestamp with time zone"
	zonelessTime = "timestamp without time zone"
)

var wholeNumbers = []string{"smallint", "integer", "bigint"}

// typeFamily is the types that serve for a column.
type typeFamily struct {
	target   string // the one that a column of another type is changed to
	accepted []string
	convert  func(value, fromType string) string // to an expression that can be cast to target
}

func toNumber(value, from string) string {
	switch from {
	case "boolean", "bit":
		return value + "::integer"
	case "numeric", "real", "double precision":
		return value
	default:
		return fmt.Sprintf("nullif(btrim(%s::text), '')", value)
	}
}

func toText(value, from string) string {
	if from == "bytea" {
		return fmt.Sprintf("convert_from(%s, 'UTF8')", value)
	}
	return value
}

// toTime reads a number as Unix seconds, or as milliseconds if it is too great for that, and takes
// MySQL's zero date for NULL.
func toTime(value, from string) string {
	if isInstant(from) {
		return fmt.Sprintf("to_timestamp(CASE WHEN %[1]s > 1e11 THEN %[1]s / 1000.0 ELSE nullif(%[1]s, 0) END)", value)
	}
	return fmt.Sprintf("CASE WHEN btrim(%[1]s::text) !~ '^(0000-00-00|$)' THEN %[1]s::text END", value)
}

// isInstant reports whether a time kept in a column of this type means the same in every zone.
func isInstant(columnType string) bool {
	return columnType == zonedTime || columnType == "numeric" || slices.Contains(wholeNumbers, columnType)
}
