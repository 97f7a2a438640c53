package publish

import (
	"context"
	_ "embed"
	"fmt"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/engine"
)

//go:embed punctual.sql
var punctualSQL string

// lead is how long before an article's time the task wakes, to get ready for it.
const lead = 5 * time.Millisecond

// punctual sleeps until the next article is due, and publishes it.
type punctual struct {
	*Publisher
	driver *engine.Driver

	warm      bool
	from      engine.Cursor // where the due news starts
	awaited   string        // the time in the queue of the article that is due before the next poll
	dueAt     time.Time     // that time, by this process's clock
	rehearses bool          // an empty batch before it would be quick, and run no trigger of the application's
}

func (p *punctual) Pass(ctx context.Context, pass engine.Pass) (engine.Result, error) {
	if pass.Hinted() {
		p.awaited = "" // it was not woken for that article
	} else if !p.warm {
		p.warm = true
		p.warmUp(ctx)
	}
	return engine.Steps{Probe: p.probe, Work: p.work, Idle: p.period}.Pass(ctx, pass)
}

func (p *punctual) probe(ctx context.Context) (engine.Found, error) {
	if p.awaited != "" { // it has woken for that article, and loses no time by asking
		p.from, p.awaited = engine.Cursor{Value: p.awaited}, ""
		p.getReady(ctx)
		return engine.Found{Due: true, NextIn: new(0.0)}, nil
	}
	var found struct {
		DueTime         string  `db:"due_time"`
		NextTime        string  `db:"next_time"`
		NextIn          float64 `db:"next_in"` // seconds; a day at most
		RetryDue        bool    `db:"retry_due"`
		MayHaveTriggers bool    `db:"may_have_triggers"`
	}
	asked := time.Now()
	if err := p.db.Within(engine.ProbeTimeout).GetContext(ctx, &found, punctualSQL); err != nil {
		return engine.Found{}, fmt.Errorf("look for due articles: %w", err)
	}
	if found.RetryDue {
		p.retryDue.Store(true)
	}
	p.from = engine.Cursor{Value: found.DueTime}
	if found.DueTime == "" && found.NextIn < p.period().Seconds() {
		p.awaited, p.dueAt = found.NextTime, time.Now().Add(time.Duration(found.NextIn*float64(time.Second)))
		p.rehearses = !found.MayHaveTriggers && time.Since(asked) < lead
		found.NextIn -= lead.Seconds()
	}
	return engine.Found{Due: found.DueTime != "", NextIn: &found.NextIn}, nil
}

func (p *punctual) work(ctx context.Context, pass engine.Pass) (engine.Outcome, error) {
	return p.driver.Drain(ctx, pass.Mode, p.from, p.cfg.Workers, passLength)
}

// getReady returns at the awaited article's time. Until then an empty batch makes any plan that ANALYZE has dropped,
// and brings the server's code into its processor's caches, which takes a fifth off the real one's lateness (`make bench ONLY=waking`).
func (p *punctual) getReady(ctx context.Context) {
	if p.rehearses && time.Until(p.dueAt) > lead/2 {
		_, _ = p.queue().Try(ctx, p.db, engine.Selection{From: p.from, Timeout: batchTimeout}) // the real batch reports any fault
	}
	if time.Until(p.dueAt) <= lead { // or it was woken for something else, and will probe again
		engine.SleepExactly(p.dueAt)
	}
}

// warmUp runs an empty batch on the connections that publishing is likely to use. A connection's first
// batch has to plan every statement, which no article should wait for.
func (p *punctual) warmUp(ctx context.Context) {
	const connections = 4
	var wg sync.WaitGroup
	for range connections {
		wg.Go(func() { _, _ = p.queue().Try(ctx, p.db, engine.Selection{Timeout: batchTimeout}) }) // a real batch reports any fault
	}
	wg.Wait()
}
