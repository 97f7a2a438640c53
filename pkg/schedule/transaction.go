package schedule

import (
	"context"
	"fmt"
	"regexp"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schema"
)

const needsNoTransaction = "cannot run inside a transaction: give the schedule transaction: false"

var (
	// outsideOnly matches statements that PostgreSQL always refuses in a transaction.
	outsideOnly = regexp.MustCompile(`(?is)^(?:(?:CREATE(?:\s+UNIQUE)?|DROP)\s+INDEX\s+CONCURRENTLY\s|ALTER\s+TABLE\s.*\sDETACH\s.*\sCONCURRENTLY$|CLUSTER(?:\s+VERBOSE)?$|` +
		`REINDEX\s*(?:\([^)]*\bCONCURRENTLY\s*(?:[,)]|true|on)|(?:\([^)]*\))?\s*(?:SCHEMA|DATABASE|SYSTEM|\w+\s+CONCURRENTLY)\b)|` +
		`ALTER\s+SYSTEM\s|(?:CREATE|DROP)\s+(?:DATABASE|TABLESPACE)\s)`)
	called  = regexp.MustCompile(`(?is)^CALL\s+([^(]+)\(`)
	commits = regexp.MustCompile(`(?i)\b(?:COMMIT|ROLLBACK)(?:\s+AND(?:\s+NO)?\s+CHAIN)?\s*;`)
)

// adviseOnTransaction adds the remedy to the cause of a run that tried what a transaction forbids.
func adviseOnTransaction(cause string, err error) string {
	const activeTransaction, invalidTermination = "25001", "2D000"
	if code := pg.Code(err); code == activeTransaction || code == invalidTermination {
		return cause + "; it " + needsNoTransaction
	}
	return cause
}

// checkTransaction looks for a statement that needs transaction: false. It only warns of a COMMIT, which may never be reached.
func (s *Schedule) checkTransaction(ctx context.Context, statement pg.Statement) (notes []string, err error) {
	if outsideOnly.MatchString(string(statement)) {
		return nil, fmt.Errorf("this %s %s", statement.Verb(), needsNoTransaction)
	}
	var source string
	if statement.Verb() == "DO" {
		source = string(statement)
	} else if name := called.FindStringSubmatch(string(statement)); name != nil {
		err = s.DB.GetContext(ctx, &source, `
			SELECT coalesce(string_agg(prosrc, ' '), '') FROM pg_proc p, parse_ident($1) name
			WHERE prokind = 'p' AND proname = name[cardinality(name)]
			  AND CASE cardinality(name) WHEN 1 THEN pg_function_is_visible(p.oid)
			                             ELSE pronamespace = to_regnamespace(quote_ident(name[cardinality(name) - 1])) END`, name[1])
	}
	if commits.MatchString(source) {
		notes = append(notes, fmt.Sprintf("%sIts %s reaches code that commits, which %s.", schema.Warning, statement.Verb(), needsNoTransaction))
	}
	return notes, err
}
