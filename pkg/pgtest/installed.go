package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

const oldestPostgres = 15

var majorVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// findPostgres returns the directory of PostgreSQL's programs: the one that PRESSTIME_POSTGRES_BIN
// names, else the one on PATH, else Debian's newest. With none of them it downloads one.
func findPostgres(ctx context.Context) (string, error) {
	if bin := os.Getenv("PRESSTIME_POSTGRES_BIN"); bin != "" {
		bin, err := serverBeside(ctx, filepath.Join(bin, "initdb"))
		if err != nil {
			return "", fmt.Errorf("PRESSTIME_POSTGRES_BIN must name the directory that holds initdb and postgres: %w", err)
		}
		return bin, nil
	}
	candidates, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // fails only on a bad pattern
	if onPath, err := exec.LookPath("initdb"); err == nil {
		candidates = append(candidates, onPath)
	}
	for _, initdb := range slices.Backward(candidates) {
		if bin, err := serverBeside(ctx, initdb); err == nil {
			return bin, nil
		}
	}
	return download(ctx)
}

// serverBeside returns the real directory of initdb, if that has a server that is new enough.
func serverBeside(ctx context.Context, initdb string) (string, error) {
	initdb, err := filepath.EvalSymlinks(initdb)
	if err != nil {
		return "", err
	}
	bin := filepath.Dir(initdb)
	// Client-only packages have initdb but no server, so ask the server.
	out, err := exec.CommandContext(ctx, filepath.Join(bin, "postgres"), "--version").Output()
	if err != nil {
		return "", err
	}
	match := majorVersion.FindSubmatch(out)
	if match == nil {
		return "", fmt.Errorf("no version in %q", out)
	}
	if major, err := strconv.Atoi(string(match[1])); err != nil || major < oldestPostgres {
		return "", fmt.Errorf("found PostgreSQL %s, need %d or later", match[1], oldestPostgres)
	}
	return filepath.Abs(bin)
}

// download fetches PostgreSQL into the user's cache, unless it is there.
func download(ctx context.Context) (string, error) {
	got, err := embedded.DownloadProvider{}.Acquire(ctx, embedded.BinaryRequest{Version: embedded.V18, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", fmt.Errorf("no PostgreSQL %d or later is installed, and the download failed: %w", oldestPostgres, err)
	}
	if os.Geteuid() != 0 {
		return filepath.Join(got.Dir, "bin"), got.Release()
	}
	// Root's cache is closed to the user that the server runs as.
	open, err := openCopies()
	if err != nil {
		return "", err
	}
	copied, err := os.MkdirTemp(open.Path, "")
	if err != nil {
		return "", err
	}
	return filepath.Join(copied, "bin"), errors.Join(os.CopyFS(copied, os.DirFS(got.Dir)), handOver(copied), got.Release())
}

// openCopies lasts as long as this process.
var openCopies = sync.OnceValues(NewTempDir)
