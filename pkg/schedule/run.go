package schedule

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

var (
	//go:embed skip.sql
	skipSQL string
	//go:embed fail.sql
	failSQL string

	skipScript = pg.NewScript[runParams](skipSQL)
	failScript = pg.NewScript[runParams](failSQL)
	runScript  = pg.NewScript[runParams](`
		SELECT * FROM presstime.run_slot({{quote .Kind}}, {{quote .Digest}}, nullif({{quote .Key}}, ''),
		  {{.At .Seen}}, {{.At .Slot}}, {{.At .Next}}, {{quote .SQL}}, {{quote .Poller}})`)
)

// run is a trigger or retry, by its key, or else a slot.
type run struct {
	Key              string
	Seen, Slot, Next time.Time // the stored next slot, the one to run, and the one after that
	isRetry          bool
}

type runParams struct {
	run
	Kind           engine.Kind
	Digest, Poller string
	Statements     []pg.Statement
	Skipped        []string
	Cause          string
	Retry          engine.RetryPolicy

	// Of a run outside a transaction.
	StartedAt   time.Time
	Rows        *int64
	Interrupted bool
}

func (s *Schedule) params(r run) runParams {
	return runParams{run: r, Kind: s.kind, Digest: s.Definition().Digest, Poller: s.Poller, Statements: s.statements, Retry: s.Retry}
}

// slotKey is presstime.slot_key.
func slotKey(slot time.Time) string { return slot.UTC().Format(time.RFC3339) }

// SQL is the schedule's statements as one text.
func (p runParams) SQL() string {
	var sql strings.Builder
	for _, statement := range p.Statements {
		sql.WriteString(string(statement) + ";\n")
	}
	return sql.String()
}

// At writes a time as SQL.
func (runParams) At(t time.Time) string {
	return "timestamptz '" + t.UTC().Format(time.RFC3339Nano) + "'"
}

type outcome struct {
	Outcome  string   `db:"outcome"` // done, failed, skipped, gone or busy
	Lateness *float64 `db:"lateness"`
}

// busy is the outcome while another run is under way.
var busy = engine.Outcome{Result: engine.Result{Wait: pollInterval}}

// run makes a run. It is a batch of one, so any error but an outage is its own, and costs it an attempt.
func (s *Schedule) run(ctx context.Context, r run) (engine.Outcome, error) {
	p, pool := s.params(r), s.Guests
	if r.isRetry {
		pool = pool.Low()
	}
	if len(s.statements) == 0 {
		return s.record(ctx, runScript, p)
	} else if s.standalone {
		return s.runStandalone(ctx, pool, p)
	}
	var result engine.Outcome
	var took time.Duration
	err := pool.Reserve(ctx, func(db *pg.DB) (err error) {
		start := time.Now()
		result, err = s.outcomeOf(pg.SelectAsGuest[outcome](ctx, db, pg.Limits{Statement: s.timeout, Zone: s.own().Zone}, runScript, p))
		took = time.Since(start)
		return err
	})
	class := pg.Classify(err)
	switch cut := cutShort(ctx, took); {
	case err != nil && cut != "":
		p.Cause = cut
	case class == pg.NoError || class == pg.Outage || ctx.Err() != nil:
		return result, err
	case class == pg.Timeout && took >= s.timeout:
		p.Cause = s.tooSlow()
	default:
		p.Cause = adviseOnTransaction(engine.Cause(err), err)
	}
	return s.recordLast(ctx, failScript, p)
}

func (s *Schedule) tooSlow() string {
	return fmt.Sprintf("its sql took longer than the timeout of %s", s.timeout)
}

// cutShort is the cause of a run that --for has ended, or blank. One that had only just begun is simply left to the next poller.
func cutShort(ctx context.Context, took time.Duration) string {
	lifetime, ended := errors.AsType[engine.LifetimeError](context.Cause(ctx))
	if !ended || took < min(lifetime.For/4, 10*time.Second) {
		return ""
	}
	return fmt.Sprintf("cut short after %s, as its poller runs only --for %s; if it needs longer, raise --for, or use a poller that stays",
		took.Round(100*time.Millisecond), lifetime.For)
}

func (s *Schedule) ownLimits() pg.Limits {
	return pg.Limits{Statement: engine.ProbeTimeout, Zone: s.own().Zone}
}

// record sends a script that has none of the schedule's SQL in it.
func (s *Schedule) record(ctx context.Context, script pg.Script[runParams], p runParams) (engine.Outcome, error) {
	return s.outcomeOf(pg.Select[outcome](ctx, s.DB, s.ownLimits(), script, p))
}

// recordLast is record for the end of a run, which a poller that is stopping still takes a moment for.
func (s *Schedule) recordLast(ctx context.Context, script pg.Script[runParams], p runParams) (engine.Outcome, error) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })()
	return s.record(lasting, script, p)
}

func (s *Schedule) outcomeOf(rows []outcome, err error) (engine.Outcome, error) {
	s.staleAt = time.Now()
	if err != nil {
		return engine.Outcome{}, fmt.Errorf("run a slot: %w", err)
	}
	switch rows[0].Outcome {
	case "done":
		return engine.Committed(1, 0, []float64{*rows[0].Lateness}, engine.Cursor{}), nil
	case "failed":
		return engine.Committed(1, 1, nil, engine.Cursor{}), nil
	case "busy":
		return busy, nil
	default:
		return engine.Outcome{More: true}, nil
	}
}
