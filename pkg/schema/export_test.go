package schema

import (
	"context"

	"github.com/jmoiron/sqlx"
)

// For the tests of package schema_test, which need pgtest, which imports this package.
var (
	EveryDefinition = everyDefinition
	LatestVersion   = latestVersion
)

func SubjectFiles() (files []string) {
	for _, s := range subjects {
		files = append(files, "objects/"+s.file+".sql")
	}
	return files
}

func DamageCauses(ctx context.Context, db *sqlx.DB) (causes []string, err error) {
	in, err := Read(ctx, db)
	if err != nil {
		return nil, err
	}
	tables, err := readCatalog(ctx, db)
	if err != nil {
		return nil, err
	}
	found, err := takeSurvey(ctx, db, in, tables)
	for _, d := range found.Damage {
		causes = append(causes, d.Cause)
	}
	return causes, err
}
