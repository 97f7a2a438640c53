//go:build compat

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

// oldVersion is a release whose stored data must migrate. Its poller runs only on its own schema.
type oldVersion struct {
	schema string
	build  func() (dir string, err error) // dir has its source, and its poller in bin
}

var (
	version11 = oldVersion{"11", sync.OnceValues(func() (string, error) { return buildReleased("e8fcf6f") })}
	version18 = oldVersion{"18", sync.OnceValues(func() (string, error) { return buildReleased("d1072d3") })}

	oldVersions = []oldVersion{version11, version18}
)

func buildReleased(commit string) (string, error) {
	dir := filepath.Join(binDir, commit)
	for _, command := range []*exec.Cmd{
		exec.Command("../../scripts/export-released.sh", commit, dir),
		exec.Command("go", "-C", dir, "build", "-buildvcs=false", "-ldflags=-w", "-o", "bin/poller", "./cmd/poller"),
	} {
		if output, err := command.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", command, err, output)
		}
	}
	return dir, nil
}

// path returns the path of one of its files, such as "sql/grants.sql". It is built when first needed.
func (v oldVersion) path(t *testing.T, name string) string {
	t.Helper()
	dir, err := v.build()
	must(t, err)
	return filepath.Join(dir, name)
}

func fromEachOldVersion(t *testing.T, test func(*testing.T, oldVersion)) {
	for _, v := range oldVersions {
		t.Run("from "+v.schema, func(t *testing.T) {
			t.Parallel()
			test(t, v)
		})
	}
}

// startReleased runs a released poller until the test ends, and shows its output if the test fails.
func (in *installation) startReleased(v oldVersion, args ...string) *pgtest.Process {
	in.t.Helper()
	process, err := pgtest.Command{Path: v.path(in.t, "bin/poller"), Args: args, Env: in.env}.Start()
	must(in.t, err)
	in.t.Cleanup(func() {
		_ = process.Stop()
		if in.t.Failed() {
			in.t.Logf("released poller %s:\n%s", strings.Join(args, " "), process.Output())
		}
	})
	return process
}

// releasedPoller runs a command of a released poller to its end, which must be a success, and returns its output.
func (in *installation) releasedPoller(v oldVersion, args ...string) string {
	in.t.Helper()
	output, code := finish(in.t, in.startReleased(v, args...))
	if code != 0 {
		in.t.Fatalf("released poller %s: exit code %d", args[0], code)
	}
	return output
}

// grantAsReleased runs a released grants.sql, and returns the URLs of a new user in each program's role.
func (in *installation) grantAsReleased(v oldVersion) (pollerURL, apiURL string) {
	in.t.Helper()
	urls := in.grantWith(v.path(in.t, "sql/grants.sql"))
	return urls["poller"], urls["api"]
}
