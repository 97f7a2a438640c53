package ops

import (
	"cmp"
	"context"
	"time"

	"github.com/presstime/presstime/pkg/keyset"
	"github.com/presstime/presstime/pkg/news"
)

// Job is a row of presstime.jobs.
type Job struct {
	Kind          string     `db:"kind" json:"kind"`
	Key           string     `db:"key" json:"key"`
	State         string     `db:"state" json:"state" doc:"scheduled, due, retrying or failed; a delivery of one news may also be done."`
	DueAt         *time.Time `db:"due_at" json:"dueAt"`
	Attempts      int        `db:"attempts" json:"attempts"`
	NextAttemptAt *time.Time `db:"next_attempt_at" json:"nextAttemptAt"`
	LastError     *string    `db:"last_error" json:"lastError"`
}

// Done is a row of presstime.history.
type Done struct {
	Kind            string    `db:"kind" json:"kind"`
	Key             string    `db:"key" json:"key"`
	DueAt           time.Time `db:"due_at" json:"dueAt"`
	DoneAt          time.Time `db:"done_at" json:"doneAt"`
	LatenessSeconds float64   `db:"lateness_seconds" json:"latenessSeconds"`
	Poller          string    `db:"poller" json:"poller"`
	Outcome         string    `db:"outcome" json:"outcome"`
}

// Match narrows jobs or history. An empty field lets all through.
type Match struct {
	Kind string `query:"kind" doc:"publish, takedown, deadline:NAME, schedule:NAME or deliver:SINK."`
	Key  string `query:"key" doc:"For publish and takedown, the news id."`
}

// place is a row's place in either list.
type place struct {
	At   time.Time `json:"at,omitzero"`
	Kind string    `json:"kind"`
	Key  string    `json:"key"`
}

// Literal is the time for SQL.
func (p place) Literal() string { return literal(p.At) }

type listParams struct {
	keyset.Position[place]
	Match

	State string
}

var (
	jobsQuery    = load[Job, listParams]("jobs")
	historyQuery = load[Done, listParams]("history")
)

// Jobs returns a page of the work not yet done, by kind and key, which no retry or reschedule changes.
func (b *Board) Jobs(ctx context.Context, match Match, state string, request keyset.Request) (keyset.Page[Job], error) {
	return list(ctx, b, jobsQuery, listParams{Match: match, State: state}, request, func(j Job) place { return place{Kind: j.Kind, Key: j.Key} })
}

// History returns a page of the work done, newest first.
func (b *Board) History(ctx context.Context, match Match, request keyset.Request) (keyset.Page[Done], error) {
	return list(ctx, b, historyQuery, listParams{Match: match}, request, func(d Done) place { return place{d.DoneAt.UTC(), d.Kind, d.Key} })
}

func list[R any](ctx context.Context, b *Board, q query[R, listParams], params listParams, request keyset.Request, key func(R) place) (page keyset.Page[R], err error) {
	params.Position, err = keyset.Start[place](request)
	if err = cmp.Or(err, checkName("kind", params.Kind), checkName("key", params.Key)); err != nil {
		return page, err
	}
	rows, err := q.run(ctx, b, params)
	if err != nil {
		return page, err
	}
	return keyset.Cut(rows, params.Position, key)
}

func checkName(field, name string) error { return news.CheckText(field, name, 2000) }
