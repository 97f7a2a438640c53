package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// publishOne is the job's one statement. pgx prepares it once for each connection. It writes no
// history, checks no id and handles no re-publish.
const publishOne = `
	WITH news AS (
	  UPDATE wm_news SET status = 9, article_id = id WHERE id = $1 AND status IN (4, 8) RETURNING *
	), article AS (
	  INSERT INTO ap_article (id, title, author_id, author_name, channel_id, channel_name, layout, images, labels, created_time, publish_time)
	  SELECT n.id, n.title, a.id, a.name, c.id, c.name, n.type, n.images, n.labels, n.created_time, n.publish_time
	  FROM news n JOIN ap_author a ON a.wm_user_id = n.user_id JOIN ap_channel c ON c.id = n.channel_id
	), config AS (
	  INSERT INTO ap_article_config (article_id, is_down) SELECT id, 1 - enable FROM news
	)
	INSERT INTO ap_article_content (article_id, content) SELECT id, content FROM news`

type publishArgs struct {
	NewsID int64 `json:"news_id"`
}

func (publishArgs) Kind() string { return "publish" }

type publishWorker struct {
	river.WorkerDefaults[publishArgs]
	pool *pgxpool.Pool
	done chan struct{}
}

func (w *publishWorker) Work(ctx context.Context, job *river.Job[publishArgs]) error {
	_, err := w.pool.Exec(ctx, publishOne, job.Args.NewsID)
	if err == nil {
		w.done <- struct{}{}
	}
	return err
}

// riverTuning is a setting of River's concurrency.
type riverTuning struct {
	workers     int
	connections int32
}

// peer is River on a site, in this process.
type peer struct {
	*site
	worker *publishWorker
}

func (s *site) newPeer(connections int32, jobs int) *peer {
	cfg := must(pgxpool.ParseConfig(s.url))
	cfg.MaxConns, cfg.MinConns = connections, connections
	pool := must(pgxpool.NewWithConfig(s.ctx, cfg))
	must(must(rivermigrate.New(riverpgxv5.New(pool), nil)).Migrate(s.ctx, rivermigrate.DirectionUp, nil))
	return &peer{site: s, worker: &publishWorker{pool: pool, done: make(chan struct{}, jobs)}}
}

// enqueue gives each approved article a job. They start as available, which spares those of the
// future River's five-second scheduler; it still works none before its scheduled_at.
func (p *peer) enqueue() {
	p.exec(`INSERT INTO river_job (kind, args, max_attempts, state, scheduled_at)
	        SELECT 'publish', jsonb_build_object('news_id', id), 25, 'available', publish_time
	        FROM wm_news WHERE status = 4 ORDER BY publish_time`)
}

// start has River work, polling every 20 ms and fetching again after 1 ms, its least.
func (p *peer) start(workers int) (stop func()) {
	registry := river.NewWorkers()
	river.AddWorker(registry, p.worker)
	client := must(river.NewClient(riverpgxv5.New(p.worker.pool), &river.Config{
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}},
		Workers:           registry,
		FetchCooldown:     river.FetchCooldownMin,
		FetchPollInterval: 20 * time.Millisecond,
		Logger:            slog.New(slog.DiscardHandler),
	}))
	check(client.Start(p.ctx))
	return func() {
		check(client.Stop(p.ctx))
		p.worker.pool.Close()
	}
}

// wait returns when n jobs have committed their statement, though River may yet have to mark them done.
func (p *peer) wait(n int) {
	for range n {
		select {
		case <-p.worker.done:
		case <-p.ctx.Done():
			check(p.ctx.Err())
		}
	}
}
