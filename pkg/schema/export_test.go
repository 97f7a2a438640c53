package schema

// For the tests of package schema_test, which need dbtest, which imports this package.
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
