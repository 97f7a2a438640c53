package schema

import (
	"io/fs"
	"regexp"
	"strings"
	"sync"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"

	presstimesql "github.com/presstime/presstime/sql"
)

// must is for files that are part of the program.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func migrationFiles() []string { return must(fs.Glob(presstimesql.Migrations, "migrations/*.sql")) }

// latestVersion is the schema version of this program.
func latestVersion() int64 {
	files := migrationFiles()
	return must(goose.NumericComponent(files[len(files)-1]))
}

func baselineSQL() string { return string(must(presstimesql.Schema.ReadFile("baseline.sql"))) }

// tablesSQL is all that makes Presstime's own tables.
func tablesSQL() string {
	sql := bookkeepingSQL + baselineSQL()
	for _, file := range migrationFiles() {
		sql += string(must(fs.ReadFile(presstimesql.Migrations, file)))
	}
	return sql
}

var created = regexp.MustCompile(`(?m)^CREATE (?:UNLOGGED )?(TABLE|TYPE|SEQUENCE) (?:IF NOT EXISTS )?presstime\.(\w+)`)

// ownTables names Presstime's own tables, types and sequences, each as in "table kind".
var ownTables = sync.OnceValue(func() []string {
	names := []string{"table schema_version", "table migration_lease"}
	for _, match := range created.FindAllStringSubmatch(tablesSQL(), -1) {
		names = append(names, strings.ToLower(match[1])+" "+match[2])
	}
	return names
})

func newMigrations(db *sqlx.DB) (*goose.Provider, error) {
	return goose.NewProvider(goose.DialectPostgres, db.DB, must(fs.Sub(presstimesql.Migrations, "migrations")), goose.WithTableName("presstime.schema_version"))
}
