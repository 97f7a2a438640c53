package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/election"
	"github.com/presstime/presstime/pkg/engine"
)

// prepareOnce is for a command that ends, on a database that has been verified.
func (w *Worker) prepareOnce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := w.adapt(ctx); err != nil {
		return err
	}
	w.logWarnings(w.tasks, 0)
	return nil
}

// Once does all that is due. It tells passLog and observe of its passes, and returns the reasons why it left kinds alone.
func (w *Worker) Once(ctx context.Context, passLog *slog.Logger, observe engine.Observer) (held map[engine.Kind]string, err error) {
	w.db.SetDefaultLimit(statementLimit)
	if err := w.prepareOnce(ctx); err != nil {
		return nil, err
	}
	own, err := election.New(w.pools.heartbeat.DB, election.Config{ID: w.options.ID, Version: w.options.Version, Name: w.options.ElectionName}, w.log)
	if err != nil {
		return nil, err
	}
	runner, registry := engine.NewRunner(w.db, passLog, observe, w.watch.Preconditions), w.newRegistry(w.options.oneShot())
	out, err := w.followFirst(ctx, runner, registry, own)
	for err == nil && out.Again && out.Trouble == nil {
		out, err = w.followFirst(ctx, runner, registry, own)
	}
	if err != nil {
		return nil, err
	}

	attending, leave := context.WithCancel(ctx)
	var beside sync.WaitGroup
	defer beside.Wait()
	defer leave()
	beside.Go(func() { own.Attend(attending) })
	w.clock.Repair(ctx)
	return out.Held, errors.Join(out.Trouble, runner.Drain(ctx))
}
