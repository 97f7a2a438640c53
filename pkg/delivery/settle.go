package delivery

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

const settleTimeout = 5 * time.Second

var (
	//go:embed settle.sql
	settleSQL    string
	settleScript = pg.NewScript[*lease](byKey + settleSQL)
)

// Gone reports whether the destination has asked for nothing more.
func (b *lease) Gone() bool {
	_, gone := errors.AsType[Gone](errors.Join(b.outcomes...))
	return gone
}

// Outcomes is the JSON that settle.sql reads. It leaves out what was not tried.
func (b *lease) Outcomes() (string, error) {
	type row struct {
		EventID   int64   `json:"event_id"`
		ArticleID *int64  `json:"article_id"`
		Version   int64   `json:"version"`
		Visible   bool    `json:"visible"`
		Up        bool    `json:"up"`
		Outcome   string  `json:"outcome"`
		Error     string  `json:"error,omitempty"`
		Wait      float64 `json:"wait,omitempty"`
		AsAfter   int     `json:"as_after,omitempty"`
	}
	rows := []row{}
	for i, err := range b.outcomes {
		item := b.items[i]
		r := row{EventID: item.EventID, ArticleID: item.ArticleID, Version: item.Article.Version, Visible: item.Article.Visible, Up: item.Article.Up}
		later, isDeferred := errors.AsType[deferred](err)
		_, gone := errors.AsType[Gone](err)
		switch {
		case errors.Is(err, ErrNotTried):
			continue
		case err == nil:
			r.Outcome = "done"
		case errors.Is(err, errExpired):
			r.Outcome = "skipped"
		case !isOutage(err):
			r.Outcome = "refused"
		case b.stopped && !gone:
			r.Outcome = "interrupted"
		case isDeferred:
			r.Outcome, r.Wait, r.AsAfter = "deferred", later.wait.Seconds(), later.asAfter
		case b.maxAttempts > 0 && item.Attempts+1 >= b.maxAttempts && !gone:
			r.Outcome = "refused"
		default:
			r.Outcome = "outage"
		}
		if err != nil {
			r.Error = pg.Text(err.Error())
		}
		if told, ok := errors.AsType[SlowDown](err); ok {
			r.Wait = told.Wait.Seconds()
		}
		rows = append(rows, r)
	}
	text, err := json.Marshal(rows)
	return string(text), err
}

// settle records the outcomes and ends the lease. It does so even for a poller that is stopping or
// no longer leads: only that one knows that it may have written something stale.
func (o *Outbox) settle(ctx context.Context, b *lease) (engine.Result, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	b.renewal.release(b.Leased)
	rows, err := pg.Select[struct {
		Refused  int             `db:"refused"`
		Expired  int             `db:"expired"`
		Lateness pq.Float64Array `db:"lateness"`
	}](ctx, o.db, limits, settleScript, b)
	if err != nil {
		o.unsettled = b
		return engine.Result{}, fmt.Errorf("record a batch of deliveries: %w", err)
	}
	o.unsettled = nil
	return engine.Result{Done: len(rows[0].Lateness), Failed: rows[0].Refused, Expired: rows[0].Expired, Lateness: rows[0].Lateness}, nil
}
