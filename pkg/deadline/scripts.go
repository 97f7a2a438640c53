package deadline

import (
	_ "embed"

	"github.com/presstime/presstime/internal/batch"
	"github.com/presstime/presstime/pkg/database"
)

var (
	//go:embed rows.sql
	rowsSQL string
	//go:embed probe.sql
	probeSQL string
	//go:embed describe.sql
	describeSQL string

	describeScript = database.NewScript[spellings](describeSQL)

	probeScript = newScript(probeSQL)
	claimScript = newScript(`{{template "batch" .}} FOR NO KEY UPDATE SKIP LOCKED`)
	listScript  = newScript(`
		SELECT presstime_key AS key, presstime_version AS row_version, presstime_late_from AS due_at, presstime_cursor AS cursor
		FROM ({{template "batch" .}}) batch`)
	expireScript = newScript(`
		SELECT * FROM presstime.expire({{quote .Name}}, {{quote .Poller}}, {{quote .Claim}}, {{quote .SetSQL}},
		                               {{quoteAll .ThenSQL}}, {{quote .StillDueSQL}}, {{.MayReadOtherRows}}, NULL::{{.Relation}}[])`)
	// By the clock and not now(), or a rule that sets the due column to the present would pass.
	stillDueScript = newScript(`
		SELECT ARRAY(SELECT {{template "key" .}}::text FROM {{.Relation}}
		             WHERE {{.HasKeyIn "$1"}} AND (({{.Where}}) AND {{template "instant" .}} <= clock_timestamp()) IS TRUE)`)

	accessScript = newScript(`
		SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off;
		EXPLAIN SELECT FROM {{.Relation}} WHERE ({{.Where}})
		{{- if not .IsText}} AND {{template "due" .}} <= {{.LastDueAt "now()"}} ORDER BY {{template "due" .}}{{end}}`)
	predicateScript = newScript(`
		CREATE TEMPORARY TABLE {{.BareName}} (LIKE {{.Relation}}) ON COMMIT DROP;
		CREATE INDEX ON pg_temp.{{.BareName}} ({{.DueColumn}}) WHERE {{.Where}}`)
	previewScript = newScript(`
		SET LOCAL statement_timeout = 0;
		SELECT count(at) AS due, count(*) - count(at) AS unreadable, presstime.paused({{quote .Kind}}) AS paused
		FROM (SELECT {{template "instant" .}} AS at FROM {{.Relation}} WHERE {{template "claimable" .}} OFFSET 0) claimable`)
)

// params is what the scripts are written over. A rule's SQL is only ever their data, never their text.
type params struct {
	*plan
	probeOptions
	batch.Selection
	Few           bool // one batch will take all that is due
	Claim, Poller string
	previewing    bool
}

// Retrying has rows whose next attempt is due count as claimable.
func (p params) Retrying() bool { return p.Keys != nil || p.previewing }

func newScript(text string) database.Script[params] {
	return database.NewScript[params](rowsSQL + text)
}
