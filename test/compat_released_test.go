//go:build compat

package test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/presstime/presstime/pkg/devstack"
)

// buildReleased returns a folder with the source of the last release, and its poller in bin.
var buildReleased = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(binDir, "released")
	for _, command := range []*exec.Cmd{
		exec.Command("../scripts/export-released.sh", dir),
		exec.Command("go", "-C", dir, "build", "-buildvcs=false", "-ldflags=-w", "-o", "bin/poller", "./cmd/poller"),
	} {
		if output, err := command.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", command, err, output)
		}
	}
	return dir, nil
})

// releasedPath returns the path of a file of the last release, such as "sql/grants.sql".
func releasedPath(t *testing.T, name string) string {
	t.Helper()
	dir, err := buildReleased()
	must(t, err)
	return filepath.Join(dir, name)
}

// releasedBinary returns the path of the last release's poller, which is built when first needed.
func releasedBinary(t *testing.T) string {
	t.Helper()
	return releasedPath(t, "bin/poller")
}

// startReleased runs the released poller until the test ends, and shows its output if the test fails.
func (in *installation) startReleased(args ...string) *devstack.Process {
	in.t.Helper()
	process, err := devstack.Command{Path: releasedBinary(in.t), Args: args, Env: in.env}.Start()
	must(in.t, err)
	in.t.Cleanup(func() {
		_ = process.Stop()
		if in.t.Failed() {
			in.t.Logf("released poller %s:\n%s", strings.Join(args, " "), process.Output())
		}
	})
	return process
}

// releasedPoller runs a command of the released poller to its end, which must be a success, and returns its output.
func (in *installation) releasedPoller(args ...string) string {
	in.t.Helper()
	output, code := finish(in.t, in.startReleased(args...))
	if code != 0 {
		in.t.Fatalf("released poller %s: exit code %d", args[0], code)
	}
	return output
}

// grantAsReleased runs the released grants.sql, and returns the URLs of a new user in each program's role.
func (in *installation) grantAsReleased() (pollerURL, apiURL string) {
	in.t.Helper()
	urls := in.grantWith(releasedPath(in.t, "sql/grants.sql"))
	return urls["poller"], urls["api"]
}
