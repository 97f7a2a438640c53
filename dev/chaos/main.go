// Command chaos runs Presstime under injected faults, and then holds what happened against its
// promises. See README.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

const (
	faultSpacing = 1200 * time.Millisecond
	shortestRun  = 10 * time.Second

	// These keep a run, with its lone faults and its recovery, shorter than a jump of the clock.
	mostFaults  = 2000
	longestSpan = time.Hour
)

// How the replicas elect their leader.
const (
	byEtcd     = "etcd"
	byDatabase = "database"
	byBoth     = "both" // etcd for the first half of the faults
)

type options struct {
	seed     uint64
	faults   int
	span     time.Duration
	only     string
	election string
}

func (o options) wants(kind faultKind) bool {
	return strings.Contains(kind.name, o.only) && (o.election != byDatabase || !kind.needsEtcd())
}

// kinds counts the kinds of fault that are wanted.
func (o options) kinds() int {
	return len(slices.DeleteFunc(slices.Concat(loneKinds, faultKinds), func(kind faultKind) bool { return !o.wants(kind) }))
}

func main() {
	var opts options
	flag.Uint64Var(&opts.seed, "seed", 0, "chooses the faults and the edits (default: a new one)")
	flag.IntVar(&opts.faults, "faults", 0, "how many faults to inject (default: each kind once)")
	flag.DurationVar(&opts.span, "for", 0, fmt.Sprintf("the time over which they are spread, beside that of the lone ones (default %s for each)", faultSpacing))
	flag.StringVar(&opts.only, "only", "", "inject only the kinds of fault whose name has this text")
	flag.StringVar(&opts.election, "election", byBoth, "etcd; database, for replicas with no etcd; or both, one after the other")
	flag.Parse()
	opts.seed = cmp.Or(opts.seed, 1+rand.Uint64N(1e9))
	opts.faults = cmp.Or(opts.faults, opts.kinds())
	opts.span = cmp.Or(opts.span, max(time.Duration(opts.faults)*faultSpacing, shortestRun))
	if flag.NArg() > 0 || opts.faults < 0 || opts.faults > mostFaults || opts.span < shortestRun || opts.span > longestSpan {
		fmt.Fprintf(os.Stderr, "chaos: it takes only flags; -faults must be from 1 to %d, and -for from %s to %s\n", mostFaults, shortestRun, longestSpan)
		os.Exit(2)
	}
	if !slices.Contains([]string{byEtcd, byDatabase, byBoth}, opts.election) {
		fmt.Fprintf(os.Stderr, "chaos: -election must be %s, %s or %s\n", byEtcd, byDatabase, byBoth)
		os.Exit(2)
	}
	if opts.kinds() == 0 {
		fmt.Fprintf(os.Stderr, "chaos: with -election %s, no kind of fault has %q in its name\n", opts.election, opts.only)
		os.Exit(2)
	}
	if err := run(opts); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func run(opts options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	args := fmt.Sprintf("-election %s -seed %d -faults %d -for %s", opts.election, opts.seed, opts.faults, opts.span)
	if opts.only != "" {
		args += fmt.Sprintf(" -only %q", opts.only)
	}
	fmt.Printf("make chaos ARGS='%s'\n", args)
	clock, err := pgtest.NewClock()
	if err != nil {
		return fmt.Errorf("PostgreSQL needs a clock that can jump: %w", err)
	}
	defer func() { err = errors.Join(err, clock.Close()) }()
	dir, err := os.MkdirTemp("", "presstime-chaos-")
	if err != nil {
		return err
	}
	s, err := startSite(ctx, dir, clock, opts.election)
	if err == nil {
		var r report
		if r, err = s.play(ctx, opts, os.Stdout); err == nil {
			r.print(os.Stdout)
			if len(r.violations) > 0 {
				err = errors.Join(fmt.Errorf("seed %d broke a promise", opts.seed), s.dump(ctx))
			}
		}
	}
	if err = errors.Join(err, s.close()); err != nil {
		return fmt.Errorf("%w\nthe pollers' logs and what else the run left are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}
