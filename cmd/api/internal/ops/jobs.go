package ops

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/presstime/presstime/pkg/keyset"
	"github.com/presstime/presstime/pkg/news"
)

// jobPlace is a job's place in the list, which is in order of family, id, kind and key.
type jobPlace struct {
	Kind string `json:"kind"`
	Key  string `json:"key"`
}

// ID is the key, in a family whose keys are ids.
func (p jobPlace) ID() int64 {
	id, _ := strconv.ParseInt(p.Key, 10, 64)
	return id
}

func familyOf(kind string) string {
	family, _, _ := strings.Cut(kind, ":")
	return family
}

type jobsParams struct {
	keyset.Position[jobPlace]
	Match

	State    string
	Articles bool // the installation has them
}

// Reads reports whether the page can have jobs of a family.
func (p jobsParams) Reads(family string) bool {
	if !p.Articles && (family == "publish" || family == "takedown") {
		return false
	}
	return (p.Kind == "" || p.Kind == family || strings.HasPrefix(p.Kind, family+":") && family != "publish" && family != "takedown") &&
		(p.After == nil || familyOf(p.After.Kind) <= family) &&
		(p.Key == "" || family == "deadline" || p.Key == strconv.FormatInt(p.KeyID(), 10))
}

// Within is the cursor, if that lies in the family.
func (p jobsParams) Within(family string) *jobPlace {
	if p.After == nil || familyOf(p.After.Kind) != family {
		return nil
	}
	return p.After
}

// KeyID is the key asked for, as an id.
func (p jobsParams) KeyID() int64 { return jobPlace{Key: p.Key}.ID() }

// Troubled reports whether the state asked for is that of a job that has failed.
func (p jobsParams) Troubled() bool { return p.State == "retrying" || p.State == "failed" }

// Queued is the statuses of news that waits to be published.
func (jobsParams) Queued() []news.Status { return []news.Status{news.Approved, news.AutoApproved} }

var jobsQuery = load[Job, jobsParams]("jobs")

// Jobs returns a page of the work not yet done, in an order that no retry or reschedule changes.
func (b *Board) Jobs(ctx context.Context, match Match, state string, request keyset.Request) (page keyset.Page[Job], err error) {
	from, err := keyset.Start[jobPlace](request)
	if err = cmp.Or(err, match.check()); err != nil {
		return page, err
	}
	rows, err := jobsQuery.run(ctx, b, jobsParams{from, match, state, b.Layout.HasArticles()})
	if err != nil {
		return page, err
	}
	return keyset.Cut(rows, from, func(j Job) jobPlace { return jobPlace{j.Kind, j.Key} })
}
