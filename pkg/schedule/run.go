package schedule

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/poll"
	"github.com/presstime/presstime/pkg/sqltext"
)

var (
	//go:embed skip.sql
	skipSQL string
	//go:embed fail.sql
	failSQL string

	skipScript = database.NewScript[runParams](skipSQL)
	failScript = database.NewScript[runParams](failSQL)
	runScript  = database.NewScript[runParams](`
		SELECT * FROM presstime.run_slot({{quote .Kind}}, nullif({{quote .Key}}, ''),
		  {{.At .Seen}}, {{.At .Slot}}, {{.At .Next}}, {{quote .SQL}}, {{quote .Poller}})`)
)

// run is a trigger or retry, by its key, or else a slot.
type run struct {
	Key              string
	Seen, Slot, Next time.Time // the stored next slot, the one to run, and the one after that
}

type runParams struct {
	run
	Kind, Poller string
	Statements   []sqltext.Statement
	Skipped      []string
	Cause        string
	Retry        jobs.Policy
}

// SQL is the schedule's statements as one text.
func (p runParams) SQL() string {
	var sql strings.Builder
	for _, statement := range p.Statements {
		sql.WriteString(string(statement) + ";\n")
	}
	return sql.String()
}

// At writes a time as SQL.
func (runParams) At(t time.Time) string { return "timestamptz '" + t.UTC().Format(time.RFC3339) + "'" }

type outcome struct {
	Outcome  string   `db:"outcome"` // done, failed, skipped, gone or busy
	Lateness *float64 `db:"lateness"`
}

func (s *Schedule) run(ctx context.Context, r run) (poll.Result, error) {
	p := runParams{run: r, Kind: s.kind, Poller: s.poller, Statements: s.statements, Retry: s.retry}
	start := time.Now()
	result, err := s.send(ctx, runScript, p)
	cause := pq.As(err)
	if cause == nil || ctx.Err() != nil || cause.Fatal() || outage(string(cause.Code)) {
		return result, err
	}
	p.Cause = database.Text(fmt.Sprintf("%s (SQLSTATE %s)", cause.Message, cause.Code))
	if cause.Code == "57014" && time.Since(start) >= s.timeout {
		p.Cause = fmt.Sprintf("its sql took longer than the timeout of %s", s.timeout)
	}
	return s.send(ctx, failScript, p)
}

// outage is true of errors that are the server's and no fault of a slot: a pooler's refusal (08P), a
// lack of resources (53), a shutdown (57P), bad storage (58030) or a server that has turned read-only.
// On a connection that lives on, the rest of 08 is about a foreign server and 58P about a file, both of the slot's choosing.
func outage(code string) bool {
	for _, prefix := range []string{"08P", "53", "57P", "58030", "25006"} {
		if strings.HasPrefix(code, prefix) {
			return code != "53400" // the statement's own excess, such as temp_file_limit
		}
	}
	return false
}

func (s *Schedule) send(ctx context.Context, script database.Script[runParams], p runParams) (poll.Result, error) {
	limits := s.limits()
	if p.Statements == nil || p.Cause != "" { // the timeout is for the schedule's own SQL
		limits.Statement = readTimeout
	}
	rows, err := database.Select[outcome](ctx, s.db, limits, script, p)
	s.staleAt = time.Now()
	if err != nil {
		return poll.Result{}, fmt.Errorf("run a slot: %w", err)
	}
	switch rows[0].Outcome {
	case "done":
		return poll.Result{Done: 1, Lateness: []float64{*rows[0].Lateness}}, nil
	case "failed":
		return poll.Result{Failed: 1}, nil
	case "busy":
		return poll.Result{Wait: pollInterval}, nil
	default:
		return poll.Result{}, nil
	}
}
