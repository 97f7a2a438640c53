package publish

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

var (
	publishScript = pg.NewScript[params](`
		SELECT * FROM presstime.publish(
		  poller => {{quote .Poller}}, batch_size => {{.Limit}},
		  from_time => {{quote .FromTime}}, from_id => {{quote .FromID}}, only_ids => nullif({{quoteAll .Keys}}::bigint[], '{}'),
		  max_age => nullif({{interval .MaxAge}}, '0'), max_attempts => {{.Retry.MaxAttempts}}, backoff => {{interval .Retry.Backoff}},
		  drained_at => nullif({{quote .Drained}}, '')::timestamptz)
		WHERE {{.AtWork "publish"}}`)

	//go:embed list.sql
	listSQL    string
	listScript = pg.NewScript[params](listSQL)
)

// params are the values of one batch. A cursor is a time in the queue, as text, and a news id.
type params struct {
	Config
	engine.Selection
	Drained string
}

func (p params) FromTime() string { return cmp.Or(p.From.Value, "-infinity") }
func (p params) FromID() string   { return cmp.Or(p.From.Key, strconv.FormatInt(math.MinInt64, 10)) }

// after is the cursor just past a news. At the greatest id it stays, which only has that row looked at again.
func after(queueTime string, id int64) engine.Cursor {
	return engine.Cursor{Value: queueTime, Key: strconv.FormatInt(max(id+1, id), 10)}
}

// queue is the due news, as the batch driver sees it.
type queue struct {
	*Publisher
	engine.Failures
}

func (p *Publisher) queue() queue {
	return queue{p, engine.Failures{DB: p.db, Kind: kind, Policy: engine.RetryPolicy(p.cfg.Retry)}}
}

func (q queue) params(s engine.Selection) params {
	p := params{Config: q.cfg, Selection: s}
	if drained := q.drained.Load(); drained != nil {
		p.Drained = drained.UTC().Format(time.RFC3339Nano)
	}
	return p
}

func (q queue) Try(ctx context.Context, s engine.Selection) (engine.Outcome, error) {
	rows, err := pg.Select[batchResult](ctx, q.db, s.Limits(), publishScript, q.params(s))
	if err != nil {
		return engine.Outcome{}, fmt.Errorf("publish a batch: %w", err)
	}
	r := rows[0]
	return engine.Committed(r.Claimed, r.Failed, r.Lateness, after(r.LastTime, r.LastID)), nil
}

// batchResult is the result of presstime.publish.
type batchResult struct {
	Claimed  int             `db:"claimed"`
	Failed   int             `db:"failed"`
	Lateness pq.Float64Array `db:"lateness"`
	LastTime string          `db:"last_time"`
	LastID   int64           `db:"last_id"`
}

// List puts last the news with no author or channel. They write no article, so together they hardly ever need halving.
func (q queue) List(ctx context.Context, s engine.Selection) ([]engine.Row, engine.Cursor, error) {
	listed, err := pg.Select[struct {
		engine.Row
		ID         int64  `db:"id"`
		QueueTime  string `db:"queue_time"`
		HasProblem bool   `db:"has_problem"`
	}](ctx, q.db, s.Limits(), listScript, q.params(s))
	if err != nil || len(listed) == 0 {
		return nil, s.From, err
	}
	var sound, others []engine.Row
	for _, news := range listed {
		if news.HasProblem {
			others = append(others, news.Row)
		} else {
			sound = append(sound, news.Row)
		}
	}
	last := listed[len(listed)-1]
	return slices.Concat(sound, others), after(last.QueueTime, last.ID), nil
}
