package pgtest

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

// Build compiles main packages, such as "./cmd/poller", into dir. It builds in
// Presstime's own module, also when called from a module that requires it.
// A caller that runs under the race detector gets programs that do.
func Build(ctx context.Context, dir string, packages ...string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	root, err := goCommand(ctx, "", "list", "-m", "-f", "{{.Dir}}", "github.com/presstime/presstime")
	if err != nil {
		return fmt.Errorf("find the Presstime checkout (run this from inside it, with go on PATH): %w", err)
	}
	if inDev, ok := strings.CutPrefix(packages[0], "./dev/"); ok { // a module of its own
		root, packages = filepath.Join(root, "dev"), []string{"./" + inDev}
	}
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", dir + string(filepath.Separator)}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	_, err = goCommand(ctx, root, append(args, packages...)...)
	return err
}

func goCommand(ctx context.Context, dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
