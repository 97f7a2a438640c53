package deadline

import (
	_ "embed"
	"fmt"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

var (
	//go:embed rows.sql
	rowsSQL string
	//go:embed probe.sql
	probeSQL string
	//go:embed register.sql
	registerSQL string
	//go:embed describe.sql
	describeSQL string

	describeScript = pg.NewScript[[]string](describeSQL)

	probeScript    = newScript(probeSQL)
	upcomingScript = newScript(`SELECT {{template "upcoming" .}}`)
	claimScript    = newScript(`{{template "batch" .}} {{.Lock}}`)
	listScript     = newScript(`
		SELECT presstime_key AS key, presstime_version AS row_version, presstime_late_from AS due_at, presstime_cursor AS cursor
		FROM ({{template "batch" .}}) batch`)
	expireScript = newScript(`
		SELECT * FROM presstime.expire({{quote .Name}}, {{quote .Poller}}, {{quote .Claim}}, {{quote .ActionSQL}}, {{quoteAll .ThenSQL}},
		                               {{quote .StillDueSQL}}, {{.MayReadOtherRows}}, NULL::{{.Relation}}[], {{quote .Action}}, {{.KeepsHistory}})
		WHERE {{.AtWork .Kind}}`)
	// By the clock and not now(), or a rule that sets the due column to the present would pass.
	stillDueScript = newScript(`
		SELECT ARRAY(SELECT {{.KeyText}} FROM {{.Relation}}
		             WHERE {{.HasKeyIn "$1"}} AND (({{.Where}}) AND {{template "instant" .}} <= clock_timestamp()
		                                           {{- if .Notifies}} AND {{template "not_notified" .}}{{end}}) IS TRUE)`)
	isDueScript = newScript(`(({{.Where}}) AND {{template "instant" .}} <= now())`)
)

// params is what the scripts are written over. A rule's SQL is only ever their data, never their text.
type params struct {
	*plan
	probeOptions
	engine.Selection
	Few           bool // one batch will take all that is due
	Claim, Poller string
	Sought        string // a key
	RowDigest     string // as presstime.deadline has it
	previewing    bool
	within        time.Duration // a preview looks this far ahead
}

// Retrying has rows whose next attempt is due count as claimable.
func (p params) Retrying() bool { return p.Keys != nil || p.previewing }

// Until is the time by which a row counts as due.
func (p params) Until() string {
	if p.within == 0 {
		return "now()"
	}
	return fmt.Sprintf("(now() + interval '%d microseconds')", p.within.Microseconds())
}

func newScript(text string) pg.Script[params] {
	return pg.NewScript[params](rowsSQL + text)
}
