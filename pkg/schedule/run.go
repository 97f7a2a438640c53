package schedule

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/presstime/presstime/internal/batch"
	"github.com/presstime/presstime/internal/dberror"
	"github.com/presstime/presstime/internal/guest"
	"github.com/presstime/presstime/internal/timeout"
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

// run makes a run. It is a batch of one, so any error but an outage is its own, and costs it an attempt.
func (s *Schedule) run(ctx context.Context, r run) (batch.Outcome, error) {
	p := runParams{run: r, Kind: s.kind, Poller: s.poller, Statements: s.statements, Retry: s.retry}
	if len(s.statements) == 0 {
		return s.record(ctx, runScript, p)
	}
	timed, elapsed := timeout.Stopwatch(ctx)
	result, err := s.outcomeOf(guest.Select[outcome](timed, s.guests, database.Limits{Statement: s.timeout, Zone: s.own().zone}, runScript, p))
	class, took := dberror.Classify(err), elapsed()
	switch {
	case class == dberror.None || class == dberror.Outage || ctx.Err() != nil:
		return result, err
	case class == dberror.Timeout && took >= s.timeout:
		p.Cause = fmt.Sprintf("its sql took longer than the timeout of %s", s.timeout)
	default:
		p.Cause = batch.Cause(err)
	}
	return s.record(ctx, failScript, p)
}

// record sends a script that has none of the schedule's SQL in it.
func (s *Schedule) record(ctx context.Context, script database.Script[runParams], p runParams) (batch.Outcome, error) {
	return s.outcomeOf(database.Select[outcome](ctx, s.db, database.Limits{Statement: batch.ProbeTimeout, Zone: s.own().zone}, script, p))
}

func (s *Schedule) outcomeOf(rows []outcome, err error) (batch.Outcome, error) {
	s.staleAt = time.Now()
	if err != nil {
		return batch.Outcome{}, fmt.Errorf("run a slot: %w", err)
	}
	switch rows[0].Outcome {
	case "done":
		return batch.Committed(1, 0, []float64{*rows[0].Lateness}, batch.Cursor{}), nil
	case "failed":
		return batch.Committed(1, 1, nil, batch.Cursor{}), nil
	case "busy":
		return batch.Outcome{Result: poll.Result{Wait: pollInterval}}, nil
	default:
		return batch.Outcome{More: true}, nil
	}
}
