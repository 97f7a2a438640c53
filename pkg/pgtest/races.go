package pgtest

import (
	"os"
	"path/filepath"
	"testing"
)

// FailOnRaces returns a value of GORACE for programs that Build made. A data race in any that runs with it
// fails the test. The reports go to files, as a test may expect a program to fail, or kill it.
func FailOnRaces(t testing.TB) string {
	dir := t.TempDir()
	t.Cleanup(func() {
		files, err := os.ReadDir(dir)
		if err != nil {
			t.Error(err)
		}
		for _, file := range files {
			report, _ := os.ReadFile(filepath.Join(dir, file.Name())) // That it is there is enough.
			t.Errorf("a program had a data race:\n%s", report)
		}
	})
	return `atexit_sleep_ms=0 log_path="` + filepath.Join(dir, "race") + `"`
}
