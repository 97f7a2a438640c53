package pgtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

const oldestPostgres = 15

var majorVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// useInstalled points config at the PostgreSQL that PRESSTIME_POSTGRES_BIN
// names, else the one on PATH, else Debian's newest. With none of them it
// leaves config to download one.
func useInstalled(ctx context.Context, config embedded.Config) (embedded.Config, error) {
	if bin := os.Getenv("PRESSTIME_POSTGRES_BIN"); bin != "" {
		local, err := useInitdb(ctx, config, filepath.Join(bin, "initdb"))
		if err != nil {
			return config, fmt.Errorf("PRESSTIME_POSTGRES_BIN must name the directory that holds initdb and postgres: %w", err)
		}
		return local, nil
	}
	candidates, err := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if err != nil {
		return config, err
	}
	if onPath, err := exec.LookPath("initdb"); err == nil {
		candidates = append(candidates, onPath)
	}
	for i := len(candidates) - 1; i >= 0; i-- {
		if local, err := useInitdb(ctx, config, candidates[i]); err == nil {
			return local, nil
		}
	}
	return config, nil
}

func useInitdb(ctx context.Context, config embedded.Config, initdb string) (embedded.Config, error) {
	initdb, err := filepath.EvalSymlinks(initdb)
	if err != nil {
		return config, err
	}
	bin := filepath.Dir(initdb)
	// Client-only packages have initdb but no server, so ask the server.
	out, err := exec.CommandContext(ctx, filepath.Join(bin, "postgres"), "--version").Output()
	if err != nil {
		return config, err
	}
	match := majorVersion.FindSubmatch(out)
	if match == nil {
		return config, fmt.Errorf("no version in %q", out)
	}
	major, err := strconv.Atoi(string(match[1]))
	if err != nil || major < oldestPostgres {
		return config, fmt.Errorf("found PostgreSQL %s, need %d or later", match[1], oldestPostgres)
	}
	version := embedded.PostgresVersion(fmt.Sprintf("%d.0", major))
	return config.Version(version).Provider(embedded.LocalProvider(filepath.Dir(bin))), nil
}
