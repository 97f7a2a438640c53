package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/poll"
	"github.com/presstime/presstime/pkg/program"
	"github.com/presstime/presstime/pkg/schedule"
)

type triggerCommand struct {
	workFlags

	Name string        `arg:"" help:"The schedule. With --config it runs here; without, on the poller that is at work."`
	Wait time.Duration `default:"1m" help:"How long to wait for another poller to make the run."`
}

func (c *triggerCommand) Run(ctx context.Context, flags *program.Flags) error {
	name := strings.TrimPrefix(strings.TrimSpace(c.Name), "schedule:")
	return flags.WithDatabase(ctx, func(db *database.DB) error {
		tasks, err := c.rules(db)
		var local *schedule.Schedule
		for _, task := range tasks {
			if s, ok := task.(*schedule.Schedule); ok && s.Info().Kind == "schedule:"+name {
				local, err = s, s.Introduce(ctx)
			}
		}
		if err != nil {
			return err
		}
		run, err := schedule.Trigger(ctx, db, name)
		if err != nil {
			return err
		}
		err = c.await(ctx, run, local, name)
		if ctx.Err() != nil {
			return errors.New("interrupted; unless the run was made, it stays queued")
		}
		return err
	})
}

func (c *triggerCommand) rules(db *database.DB) ([]poll.Task, error) {
	cfg, err := c.load()
	if err != nil {
		return nil, err
	}
	one := pools{deadlines: db, schedules: db} // it makes one statement at a time, so one connection does
	return cfg.ruleTasks(environment{db: db, pools: one, poller: c.ID, retry: jobs.Policy{MaxAttempts: c.MaxAttempts, Backoff: c.RetryBackoff}})
}

// await makes the run itself if it has the schedule, and otherwise leaves it to a poller.
func (c *triggerCommand) await(ctx context.Context, run schedule.Triggered, local *schedule.Schedule, name string) error {
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if local != nil {
			if err := local.Attempt(ctx, run); err != nil {
				return err
			}
		}
		switch p, err := run.Progress(ctx); {
		case err != nil:
			return fmt.Errorf("the run is queued, but its outcome could not be read: %w", err)
		case p.DoneBy != "":
			fmt.Printf("schedule:%s: run by %s, as %s.\n", name, oneLine(p.DoneBy), run.Key)
			return nil
		case p.Cause != "":
			return fmt.Errorf("the run failed, and is in presstime.jobs as %s: %s", run.Key, oneLine(p.Cause))
		case !p.Queued:
			return errors.New("the schedule was forgotten before the run was made")
		case p.Paused:
			return fmt.Errorf("the run is queued, but the schedule is paused: it is made after `poller resume schedule:%s`", name)
		case !p.AtWork && local == nil:
			return errors.New("the run is queued, but no poller is at work: start one, or repeat this with the --config that has the schedule")
		case time.Since(start) > c.Wait:
			return fmt.Errorf("the run is still queued or under way after %s; presstime.history will have it as %s", c.Wait, run.Key)
		}
	}
}
