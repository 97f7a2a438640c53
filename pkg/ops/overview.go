package ops

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/news"
)

// Pulse is what every page needs to know.
type Pulse struct {
	Now                         time.Time // by the database's clock
	AtWork                      bool      `db:"at_work"`
	Paused, Failing, Unattended Kinds
	Drained                     time.Time // when publishing last had nothing left that was due
	SignedOut                   bool      `db:"signed_out"`
}

// Kinds is an array of them in SQL.
type Kinds []engine.Kind

// Scan implements sql.Scanner.
func (k *Kinds) Scan(column any) error {
	var texts pq.StringArray
	err := texts.Scan(column)
	for _, text := range texts {
		*k = append(*k, engine.Kind(text))
	}
	return err
}

// Pulse reads the pulse, for the console with the visitor's session.
func (b *Board) Pulse(ctx context.Context, session string) (Pulse, error) {
	var pulse Pulse
	if err := b.db.GetContext(ctx, &pulse, `
		SELECT now(), EXISTS (SELECT FROM presstime.pollers WHERE role <> 'standby') AS at_work,
		       ARRAY(SELECT kind FROM presstime.kind WHERE presstime.is_paused(kind)) AS paused,
		       ARRAY(SELECT kind FROM presstime.kind WHERE last_error IS NOT NULL) AS failing,
		       ARRAY(SELECT kind FROM presstime.unattended_kinds) AS unattended,
		       presstime.finite(coalesce((SELECT drained_at FROM presstime.kind WHERE kind = 'publish'), 'epoch')) AS drained,
		       EXISTS (SELECT FROM presstime.signed_out WHERE session = $1) AS signed_out`, digest(session)); err != nil {
		return pulse, fmt.Errorf("read presstime.pollers: %w", err)
	}
	return pulse, nil
}

// Minute is the work of one minute, of all kinds.
type Minute struct {
	Start time.Time
	Done  int64
	Worst float64 // lateness, in seconds
}

// Published is an article that has gone out.
type Published struct {
	ID       news.ID
	Title    string
	At       time.Time
	Lateness float64 // in seconds
}

var (
	minutesQuery = load[Minute, struct{}]("minutes")
	latestQuery  = load[Published, int]("latest")
)

// LastHour returns its minutes, oldest first.
func (b *Board) LastHour(ctx context.Context) ([]Minute, error) {
	return minutesQuery.run(ctx, b, struct{}{})
}

// LatestPublished returns the articles that went out last, newest first.
func (b *Board) LatestPublished(ctx context.Context, count int) ([]Published, error) {
	if !b.Layout.HasArticles() {
		return nil, nil
	}
	return latestQuery.run(ctx, b, count)
}
