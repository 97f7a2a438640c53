package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/presstime/presstime/cmd/internal/program"
	"github.com/presstime/presstime/pkg/election"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/ops"
	"github.com/presstime/presstime/pkg/pg"
)

type onceCommand struct {
	workFlags

	DryRun bool          `help:"Only say what would be done."`
	Until  *longDuration `env:"-" placeholder:"DURATION" help:"With --dry-run, list the jobs that are due now or within this long, such as 24h."`
}

func (c *onceCommand) Run(ctx context.Context, flags *program.Flags) error {
	if c.Until != nil && !c.DryRun {
		return errors.New("--until only goes with --dry-run: nothing is ever done early")
	}
	log := flags.Logger().With("poller", c.ID)
	tally := newProgress(os.Stdout, term.IsTerminal(int(os.Stdout.Fd())))
	loopLog := log
	if tally.live {
		loopLog = slog.New(slog.DiscardHandler) // the progress line and the summary say it all
	}
	return flags.WithDatabase(ctx, func(db *pg.DB) error {
		work, err := c.newWork(db, log)
		if err != nil {
			return err
		}
		defer work.close()
		preparing, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		if err := work.adapt(preparing); err != nil {
			return err
		}
		work.logWarnings(work.tasks, 0)
		if c.DryRun {
			return work.preview(ctx, c.oneShot(), c.Until)
		}
		own, err := election.New(work.env.pools.heartbeat.DB, election.Config{ID: c.ID, Version: program.Version(), Name: c.ElectionName}, log)
		if err != nil {
			return err
		}
		registered, err := work.register(ctx, c.oneShot())
		for err == nil && registered.Again && registered.Trouble == nil {
			registered, err = work.register(ctx, c.oneShot())
		}
		if err != nil {
			return err
		}
		own.SetFile(work.roster.file)
		attending, leave := context.WithCancel(ctx)
		var beside sync.WaitGroup
		beside.Go(func() { own.Attend(attending) })
		work.clock.Repair(ctx)
		err = errors.Join(registered.Trouble, engine.NewLoop(db, loopLog, tally.observe, work.watch.Guard(work.roster.active())...).Drain(ctx))
		leave()
		beside.Wait()
		tally.summary()
		if ctx.Err() != nil {
			return errors.New("interrupted; what was done is committed, and the rest is still due")
		}
		if err != nil {
			return err
		}
		reading, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		status, err := ops.ReadStatus(reading, db)
		if err == nil {
			tally.conclude(status, registered.Held)
		}
		return err
	})
}
