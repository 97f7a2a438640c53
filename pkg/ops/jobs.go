package ops

import (
	"cmp"
	"context"
	"math"
	"strconv"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/news"
)

// jobCursor is a job's position in the list, which is in order of family, id, kind and key.
type jobCursor struct {
	Kind engine.Kind `json:"kind"`
	Key  string      `json:"key"`
}

// family is the kinds that one part of the view jobs has.
type family struct {
	name       engine.Family
	view       string
	query      query[Job, jobsParams]
	hasIDs     bool // its keys are ids; otherwise the view's id is 0
	ofArticles bool
}

// releaseJobs reads the view jobs, which a role that was granted its rights before there were releases can do.
const releaseJobs = `(SELECT *, (CASE kind WHEN 'release' THEN key END)::bigint AS id FROM presstime.jobs WHERE kind = 'release') job`

var (
	jobsQuery = load[Job, jobsParams]("jobs")

	families = []family{
		{name: engine.Deadline, view: "presstime.deadline_jobs", query: jobsQuery},
		{name: engine.Deliver, view: "presstime.delivery_jobs", query: jobsQuery, hasIDs: true},
		{name: engine.Publish, query: load[Job, jobsParams]("publish_jobs"), hasIDs: true, ofArticles: true},
		{name: engine.Release, view: releaseJobs, query: jobsQuery, hasIDs: true, ofArticles: true},
		{name: engine.Schedule, view: "presstime.schedule_jobs", query: jobsQuery},
		{name: engine.Takedown, view: "presstime.takedown_jobs", query: jobsQuery, hasIDs: true, ofArticles: true},
	}
)

// id is the view's id for a key, as text.
func (f family) id(key string) string {
	var id int64
	if f.hasIDs {
		id, _ = strconv.ParseInt(key, 10, 64)
	}
	return strconv.FormatInt(id, 10)
}

type jobsParams struct {
	Match
	View, State    string
	After          jobCursor
	KeyID, AfterID string
	Limit          int
}

// Jobs returns a page of the work not yet done, in an order that no retry or reschedule changes.
func (b *Board) Jobs(ctx context.Context, match Match, state string, request news.PageRequest) (page news.Page[Job], err error) {
	from, err := news.StartPage[jobCursor](request)
	if err = cmp.Or(err, match.check()); err != nil {
		return page, err
	}
	after := *cmp.Or(from.After, &jobCursor{})
	rows := []Job{}
	for _, f := range families {
		if len(rows) == from.Fetch || f.name < after.Kind.Family() ||
			match.Kind != "" && f.name != match.Kind.Family() || f.ofArticles && !b.Layout.HasArticles() {
			continue
		}
		params := jobsParams{Match: match, View: f.view, State: state, KeyID: f.id(match.Key), Limit: from.Fetch - len(rows)}
		if params.AfterID = strconv.FormatInt(math.MinInt64, 10); f.name == after.Kind.Family() {
			params.After, params.AfterID = after, f.id(after.Key)
		}
		found, err := f.query.run(ctx, b, params)
		if err != nil {
			return page, err
		}
		rows = append(rows, found...)
	}
	return news.CutPage(rows, from, func(j Job) jobCursor { return jobCursor{j.Kind, j.Key} })
}
