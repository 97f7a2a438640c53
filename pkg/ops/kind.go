package ops

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/news"
	"github.com/presstime/presstime/pkg/schema"
)

// Ref names a job.
type Ref struct {
	Kind engine.Kind
	Key  string
}

// Subject is what a job is about, as far as that is known.
type Subject struct {
	Ref `db:"-"`

	NewsID *news.ID `db:"news_id"`
	Title  string   // of its news or release
	Event  string   // for a delivery, the type
}

type subjectsParams struct {
	schema.Layout

	Kinds, Keys []string
}

var subjectsQuery = load[Subject, subjectsParams]("subjects")

// Subjects looks jobs up.
func (b *Board) Subjects(ctx context.Context, refs []Ref) (map[Ref]Subject, error) {
	params := subjectsParams{Layout: b.Layout}
	for _, ref := range refs {
		params.Kinds, params.Keys = append(params.Kinds, string(ref.Kind)), append(params.Keys, ref.Key)
	}
	rows, err := subjectsQuery.run(ctx, b, params)
	subjects := map[Ref]Subject{}
	for i, subject := range rows {
		subject.Ref = refs[i]
		subjects[refs[i]] = subject
	}
	return subjects, err
}

type troubledParams struct {
	news.Position[string]

	Kind  engine.Kind
	Cause string
}

var troubledQuery = load[Job, troubledParams]("troubled")

// Troubled returns a page of a kind's jobs in trouble: all, or those with the id of a Cause.
func (b *Board) Troubled(ctx context.Context, kind engine.Kind, cause string, request news.PageRequest) (page news.Page[Job], err error) {
	from, err := news.StartPage[string](request)
	if err = cmp.Or(err, checkName("cause", cause)); err != nil {
		return page, err
	}
	rows, err := troubledQuery.run(ctx, b, troubledParams{from, kind, cause})
	if err != nil {
		return page, err
	}
	return news.CutPage(rows, from, func(j Job) string { return j.Key })
}

// Sink is what a sink has registered.
type Sink struct {
	Events      pq.StringArray // patterns, with * for any text
	KeepsCopies bool           `db:"keeps_copies"`
}

// Sink reads that of a kind.
func (b *Board) Sink(ctx context.Context, kind engine.Kind) (sink Sink, err error) {
	if err := b.db.GetContext(ctx, &sink, `
		SELECT ARRAY(SELECT translate(pattern, E'%\\', '*') FROM unnest(events) pattern) AS events, keeps_copies
		FROM presstime.kind WHERE kind = $1`, kind); err != nil {
		return sink, fmt.Errorf("read the sink: %w", err)
	}
	return sink, nil
}
