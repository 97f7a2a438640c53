package main

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/jmoiron/sqlx"
)

var (
	//go:embed model
	model embed.FS

	// checks has a query for each rule. Every row that one returns describes a violation.
	//go:embed checks
	checks embed.FS
)

type violation struct{ rule, detail string }

type tally struct {
	Name  string `db:"name"`
	Count int    `db:"count"`
}

type verdict struct {
	work       []tally
	violations []violation
}

// check holds the evidence of a finished run against the rules that match a pattern, at one instant. It changes nothing.
func check(ctx context.Context, db *sqlx.DB, rules string) (verdict, error) {
	var v verdict
	tx, err := db.BeginTxx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return v, err
	}
	defer func() { _ = tx.Rollback() }()
	if err := runScripts(ctx, tx, model, "model/*"); err != nil {
		return v, fmt.Errorf("read the evidence: %w", err)
	}
	files, err := fs.Glob(checks, "checks/"+rules+".sql")
	if err != nil {
		return v, err
	}
	for _, file := range files {
		rule := strings.TrimSuffix(path.Base(file), ".sql")
		query, err := checks.ReadFile(file)
		if err != nil {
			return v, err
		}
		var details []string
		if err := tx.SelectContext(ctx, &details, string(query)); err != nil {
			return v, fmt.Errorf("check %s: %w", rule, err)
		}
		for _, detail := range details {
			v.violations = append(v.violations, violation{rule, detail})
		}
	}
	err = tx.SelectContext(ctx, &v.work, `SELECT name, count FROM work`)
	return v, err
}

// runScripts runs the files that match each pattern, in the order of their names.
func runScripts(ctx context.Context, db sqlx.ExecerContext, files fs.FS, patterns ...string) error {
	for _, pattern := range patterns {
		names, err := fs.Glob(files, pattern)
		if err != nil {
			return err
		}
		for _, name := range names {
			script, err := fs.ReadFile(files, name)
			if err == nil {
				_, err = db.ExecContext(ctx, string(script))
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}
