package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/presstime/presstime/pkg/engine"
)

const migrateRemedy = "run `poller migrate`"

// articleSink is no kind's family. It stands for the sinks that are sent articles, and not only events.
const articleSink engine.Family = "article sink"

var articleParts = []engine.Family{engine.Publish, engine.Takedown, engine.Release, articleSink}

// Fault is a precondition that does not hold.
type Fault struct {
	Cause, Remedy string          // the cause may have the remedy in it
	Parts         []engine.Family // that it concerns; nil is all
	Stops         bool

	needsMigrate bool // it is to be mended whether or not this poller has those parts
}

func (f Fault) concerns(parts []engine.Family) bool {
	return f.Parts == nil || slices.ContainsFunc(parts, func(part engine.Family) bool { return slices.Contains(f.Parts, part) })
}

// Faults is an error that names each cause and remedy once.
type Faults []Fault

func (faults Faults) Error() string { return strings.Join(faults.Lines(), "; ") }

// Lines has a line for each remedy, with its causes.
func (faults Faults) Lines() []string {
	var lines []string
	for i, f := range faults {
		if f.Remedy == "" && !slices.Contains(lines, f.Cause) {
			lines = append(lines, f.Cause)
		}
		if f.Remedy == "" || slices.ContainsFunc(faults[:i], func(earlier Fault) bool { return earlier.Remedy == f.Remedy }) {
			continue
		}
		var causes []string
		for _, same := range faults[i:] {
			if same.Remedy == f.Remedy && !slices.Contains(causes, same.Cause) {
				causes = append(causes, same.Cause)
			}
		}
		if most := 8; len(causes) > most {
			causes = append(causes[:most:most], fmt.Sprintf("and %d more", len(causes)-most))
		}
		lines = append(lines, strings.Join(causes, ", ")+": "+f.Remedy)
	}
	return lines
}

// Stop reports whether any of them stops the work.
func (faults Faults) Stop() bool {
	return slices.ContainsFunc(faults, func(f Fault) bool { return f.Stops })
}

// findings are the faults of a database, and what else its survey has to say.
type findings struct {
	faults        Faults
	grantsChanged bool
	otherServer   bool
}

// readFaults reads only the catalogs. started is the settings that this process was set up for.
func readFaults(ctx context.Context, db *sqlx.DB, started Settings) (findings, error) {
	in, err := Read(ctx, db)
	if err != nil {
		return findings{}, err
	}
	var tables catalog
	if in.HasArticles() {
		if tables, err = readCatalog(ctx, db); err != nil {
			return findings{}, err
		}
	}
	survey, err := takeSurvey(ctx, db, in, tables)
	if err != nil {
		return findings{}, err
	}
	var faults Faults
	for _, problem := range tables.shadowed(in.Tables) {
		faults = append(faults, Fault{Cause: problem.Cause, Parts: articleParts, Stops: true})
	}
	for _, d := range survey.Damage {
		faults = append(faults, Fault{Cause: d.Cause, Remedy: migrateRemedy, Parts: d.Parts, Stops: d.Vital, needsMigrate: true})
	}
	faults = slices.Concat(faults, settingsFaults(in.Settings, started), tableFaults(in, tables))
	if slices.ContainsFunc(faults, func(f Fault) bool { return f.Stops && f.Parts == nil }) {
		return findings{faults: faults}, nil // the functions that judge access may be among them
	}
	access, err := rightsFaults(ctx, db)
	return findings{append(faults, access...), survey.GrantsChanged, survey.OtherServer}, err
}

func settingsFaults(now, started Settings) Faults {
	var faults Faults
	if now.Zone != started.Zone || now.HasArticles() != started.HasArticles() {
		faults = append(faults, Fault{Cause: "`poller migrate` has changed the settings since this poller started", Remedy: "restart it"})
	}
	if !now.HasArticles() {
		faults = append(faults, Fault{
			Cause: "this needs articles, and the installation has none", Remedy: "take it out of the configuration, or run `poller migrate --articles`",
			Parts: articleParts, Stops: true,
		})
	}
	return faults
}

func tableFaults(in Installation, tables catalog) Faults {
	if in.Newer() { // a later release may want other columns and indexes
		return nil
	}
	var faults Faults
	parts := []engine.Family{engine.Publish}
	for _, problem := range (adoption{Tables: tables, Layout: in.Layout, Adopted: true}).misfits() {
		cause, _, _ := strings.Cut(strings.TrimSuffix(problem.Cause, "."), ". ")
		faults = append(faults, Fault{Cause: cause, Remedy: "`poller check` says how to mend that", Parts: parts})
	}
	for _, index := range tables.missingIndexes(in.Layout) {
		// Without one of these an article could get a second row, which would hide it from a takedown.
		key := strings.HasSuffix(index, ".ap_article_presstime_id_key") || strings.HasSuffix(index, "_article_id_key")
		faults = append(faults, Fault{Cause: "the index " + index + " is missing", Remedy: migrateRemedy, Parts: parts, Stops: key, needsMigrate: true})
	}
	return faults
}
