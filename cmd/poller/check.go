package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/presstime/presstime/cmd/internal/program"
	"github.com/presstime/presstime/pkg/election"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/ops"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schema"
)

const (
	checkTimeout = 30 * time.Second

	// inspectTimeout allows for reading whole tables, which those without unique keys need.
	inspectTimeout = 30 * time.Minute
)

type checkCommand struct {
	workFlags
	electionFlags
	installFlags
	sendFlags
}

// checker is a task that can test its own settings. Notes are advice, not faults.
type checker interface {
	Check(ctx context.Context) (notes []string, err error)
}

// checklist prints each check as it is made.
type checklist struct{ failed bool }

func (l *checklist) check(ctx context.Context, name string, limit time.Duration, test func(context.Context) ([]string, error)) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	notes, err := test(ctx)
	verdict := "ok"
	if slices.ContainsFunc(notes, func(note string) bool { return strings.HasPrefix(note, schema.Warning) }) {
		verdict = "warn"
	}
	if faults, ok := errors.AsType[schema.Faults](err); ok {
		verdict, notes = "FAIL", append(notes, faults.Lines()...)
	} else if err != nil {
		verdict, notes = "FAIL", append(notes, err.Error())
	}
	fmt.Printf("%-4s  %s\n", verdict, name)
	for _, note := range notes {
		fmt.Println("      " + strings.ReplaceAll(note, "\n", "\n      "))
	}
	l.failed = l.failed || err != nil
	return err == nil
}

func (c *checkCommand) Run(ctx context.Context, flags *program.Flags) error {
	request, err := c.request(flags.Timezone)
	if err != nil {
		return err
	}
	db, err := pg.Open(flags.DatabaseURL)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	work, err := c.newWork(db, flags.Logger())
	if err != nil {
		return err
	}
	defer work.close()
	test, err := c.testMessage(work.config.Sinks)
	if err != nil {
		return err
	}

	var list checklist
	list.check(ctx, "configuration file", checkTimeout, func(context.Context) ([]string, error) { return work.config.describeFile(), nil })
	if len(c.EtcdEndpoints) > 0 {
		list.check(ctx, "etcd", checkTimeout, func(ctx context.Context) ([]string, error) { return nil, election.Check(ctx, c.election(c.workFlags)) })
	}
	if list.checkInstallation(ctx, db, request, work) {
		status, _ := ops.ReadStatus(ctx, db) // the check of the schema has reported a failure of this
		for _, kind := range work.kinds() {
			list.check(ctx, kind, checkTimeout, func(ctx context.Context) ([]string, error) { return work.check(ctx, kind, status) })
		}
		list.check(ctx, "changes", inspectTimeout, func(ctx context.Context) ([]string, error) { return work.describeChanges(ctx, c.electionNameFlag) })
	}
	if test != nil {
		list.check(ctx, "a test message to "+test.name, test.limit(), test.send)
	}
	if list.failed {
		return errors.New("the check found problems")
	}
	return nil
}

// checkInstallation reports whether the database is fit for the kinds to be checked. Each of its
// checks makes sense only once those before it pass.
func (l *checklist) checkInstallation(ctx context.Context, db *pg.DB, request schema.Request, work *work) bool {
	var plan schema.Plan
	if !l.check(ctx, "database", checkTimeout, func(ctx context.Context) (notes []string, err error) {
		if plan, err = schema.NewPlan(ctx, db.DB, request); err != nil {
			return nil, err
		}
		return warnings(plan.Warnings()), pg.Refuse(plan.ServerProblems())
	}) {
		return false
	}
	if plan.Target.HasArticles() || plan.Stored.HasArticles() {
		if !l.check(ctx, "business tables", inspectTimeout, func(ctx context.Context) ([]string, error) {
			notes, problems, err := plan.Inspect(ctx, db.DB)
			if err == nil && len(problems) > 0 {
				notes, err = nil, pg.Refuse(problems)
			}
			return slices.DeleteFunc(slices.Insert(notes, 0, describeLayout(plan)), func(note string) bool { return note == "" }), err
		}) {
			return false
		}
	}
	if plan.Target.HasArticles() {
		l.check(ctx, "rehearsal", inspectTimeout, func(ctx context.Context) ([]string, error) { return rehearse(ctx, db, plan) })
	}
	l.check(ctx, "schema", checkTimeout, func(ctx context.Context) ([]string, error) { return checkSchema(ctx, db, plan, request.Zone, work) })
	return work.watch != nil && !work.watch.Shared().Stop()
}

func checkSchema(ctx context.Context, db *pg.DB, plan schema.Plan, zone string, work *work) ([]string, error) {
	if err := schema.Verify(ctx, db, zone); err != nil {
		return nil, err
	}
	if !plan.Adopted {
		return nil, errors.New("it was installed with another layout; run `poller migrate`, with the flags of this check")
	}
	if err := work.adapt(ctx); err != nil {
		return nil, err
	}
	if faults := work.watch.Shared(); len(faults) > 0 {
		return nil, faults
	}
	// Only reading it tests the rights of its owner, and of the owners of the views under it.
	if _, err := db.ExecContext(ctx, `SELECT FROM presstime.dashboard`); err != nil {
		return nil, fmt.Errorf("read presstime.dashboard: %w", err)
	}
	inherited, err := schema.InheritedGrants(ctx, db.DB)
	if err != nil {
		return nil, err
	}
	restores, err := checkRestores(ctx, db, plan)
	return warnings(slices.Concat(work.watch.Warnings(), inherited, restores)), err
}

// checkRestores warns of a server on which a restore from a snapshot leaves presstime.database_identity() as it was.
func checkRestores(ctx context.Context, db *pg.DB, plan schema.Plan) ([]string, error) {
	if !plan.Stored.HasArticles() {
		return nil, nil
	}
	var cause string
	if err := db.GetContext(ctx, &cause, `
		SELECT CASE WHEN current_setting('neon.timeline_id', true) <> '' THEN 'Neon keeps its timeline through a restore'
		            WHEN to_regproc('aurora_version') IS NOT NULL THEN 'Aurora keeps its timeline through a restore'
		            WHEN presstime.timeline() IS NULL THEN 'This server does not tell its timeline'
		            ELSE '' END`); err != nil {
		return nil, fmt.Errorf("ask whether a restore would be noticed: %w", err)
	}
	if cause == "" {
		return nil, nil
	}
	return []string{cause + ", so a restore or a branch goes unnoticed, and ids of articles would be used twice. " +
		"The only safeguard is to run `SELECT presstime.after_restore()` after each, before anything writes."}, nil
}

func warnings(texts []string) []string {
	notes := make([]string, len(texts))
	for i, text := range texts {
		notes[i] = schema.Warning + text
	}
	return notes
}

// check holds a kind against its preconditions, and then has it test its own settings.
func (w *work) check(ctx context.Context, kind string, status ops.Status) ([]string, error) {
	if faults := w.watch.Own(kind); len(faults) > 0 {
		return nil, faults
	}
	notes, err := w.checkSettings(ctx, kind)
	for _, k := range status.Kinds {
		if k.Kind == kind && k.PauseReason != nil {
			notes = append(notes, schema.Warning+*k.PauseReason)
		} else if k.Kind == kind && k.Paused { // a webhook may have done that itself
			notes = append(notes, schema.Warning+"It is paused, until `poller resume "+kind+"`.")
		}
	}
	return notes, err
}

func (w *work) checkSettings(ctx context.Context, kind string) ([]string, error) {
	if engine.Family(kind) == engine.Takedown {
		missed, err := schema.MissedTakedowns(ctx, w.env.db.DB)
		return warnings(missed), err
	}
	for _, task := range w.tasks {
		if t, ok := task.(checker); ok && task.Info().Kind == kind {
			notes, err := t.Check(ctx)
			patterns, patternsErr := w.checkPatterns(ctx, kind)
			return slices.Concat(notes, patterns, warnings(w.config.unheard(kind)), warnings(w.config.Sinks.warnings(kind, 0))), errors.Join(err, patternsErr)
		}
	}
	return nil, nil
}
