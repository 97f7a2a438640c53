package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/ops"
)

// previewer is a task that can say what it would do.
type previewer interface {
	Preview(ctx context.Context) (string, error)
}

// lister is a task that can name its jobs, up to a span from now.
type lister interface {
	List(ctx context.Context, within time.Duration) ([]engine.Upcoming, error)
}

// preview also lists the jobs that fall due within a span, if that is given.
func (w *work) preview(ctx context.Context, who engine.Identity, within *longDuration) error {
	plan, err := engine.NewRegistry(w.env.db, who, definitionsOf(w.tasks), w.config.readAt).Preview(ctx, false)
	errs := []error{err}
	for _, kind := range w.kinds() {
		if err := w.watch.Of(kind).OfKind(); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", kind, err))
		}
	}
	for _, task := range w.tasks {
		kind := task.Info().Kind
		p, ok := task.(previewer)
		if !ok || w.watch.Of(kind).Stop() {
			continue
		}
		text, err := p.Preview(ctx)
		if err == nil {
			fmt.Printf("%s: %s\n", kind, text)
		}
		if err == nil && within != nil {
			err = w.list(ctx, task, time.Duration(*within))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", kind, err))
		}
	}
	for _, step := range plan.Steps {
		if step.Action == engine.Hold {
			fmt.Printf("%s: `poller once` would leave it alone for now, as %s.\n", step.Kind, oneLine(step.Reason))
		}
	}
	fmt.Println("This was a dry run: nothing has changed.")
	return errors.Join(errs...)
}

func (w *work) list(ctx context.Context, task engine.Task, within time.Duration) (err error) {
	var list []engine.Upcoming
	if l, ok := task.(lister); ok {
		list, err = l.List(ctx, within)
	} else if kind := task.Info().Kind; kind == "publish" || kind == "takedown" || kind == "release" {
		list, err = ops.ListArticles(ctx, w.env.db, kind, within)
	}
	for _, job := range list[:min(len(list), engine.MostListed)] {
		line := "  " + engine.FormatTime(w.env.db, job.DueAt)
		if job.Key != "" {
			line += "  " + oneLine(job.Key)
		}
		if job.Title != "" {
			line += "  " + strconv.Quote(job.Title)
		}
		fmt.Println(line)
	}
	if len(list) > engine.MostListed {
		fmt.Printf("  There are more after these %d.\n", engine.MostListed)
	}
	return err
}
