// Command chaos runs Presstime under injected faults, and then holds what happened against its
// promises. See docs/reliability.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	faultSpacing = 1700 * time.Millisecond
	shortestRun  = 8 * time.Second
)

type options struct {
	seed   uint64
	faults int
	span   time.Duration
}

func main() {
	var opts options
	flag.Uint64Var(&opts.seed, "seed", 0, "chooses the faults and the edits (default: a new one)")
	flag.IntVar(&opts.faults, "faults", len(faultKinds), "how many faults to inject; the default is each kind once")
	flag.DurationVar(&opts.span, "for", 0, fmt.Sprintf("the time over which they are spread (default %s for each)", faultSpacing))
	flag.Parse()
	if opts.seed == 0 {
		opts.seed = 1 + rand.Uint64N(1e9)
	}
	if opts.span == 0 {
		opts.span = max(time.Duration(opts.faults)*faultSpacing, shortestRun)
	}
	if flag.NArg() > 0 || opts.faults < 0 || opts.span < shortestRun {
		fmt.Fprintf(os.Stderr, "chaos: it takes only flags; -faults must not be negative, and -for must be at least %s\n", shortestRun)
		os.Exit(2)
	}
	if err := run(opts); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func run(opts options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf("make chaos ARGS='-seed %d -faults %d -for %s'\n", opts.seed, opts.faults, opts.span)
	dir, err := os.MkdirTemp("", "presstime-chaos-")
	if err != nil {
		return err
	}
	s, err := startSite(ctx, dir)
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
