package ops

import (
	"context"
	"slices"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/news"
)

// lateAfter is how long work may wait before it is late, as for a kind in presstime.dashboard.
const lateAfter = 5 * time.Second

// State is where a news stands.
type State string

// The states.
const (
	Draft           State = "draft"
	InReview        State = "in-review"
	Missed          State = "missed"
	Rejected        State = "rejected"
	NotQueued       State = "not-queued" // its status is none of Presstime's
	InRelease       State = "in-release"
	WillFail        State = "will-fail"
	Scheduled       State = "scheduled"
	GoingOut        State = "going-out"
	Overdue         State = "overdue"
	Retrying        State = "retrying"
	Failed          State = "failed"
	Live            State = "live"
	PartlyLive      State = "partly-live" // a sink has yet to get it
	TakedownOverdue State = "takedown-overdue"
	StillPublic     State = "still-public"
	Down            State = "down"
	Hidden          State = "hidden" // by another application
)

// Standing is a news with its state, and the pending work that decides it.
type Standing struct {
	news.News

	State State `json:"state" enum:"draft,in-review,missed,rejected,not-queued,in-release,will-fail,scheduled,going-out,overdue,retrying,failed,live,partly-live,takedown-overdue,still-public,down,hidden" doc:"Where it stands, as the console shows it."`

	// Workflow is the state of its latest text. It differs from State if the published one needs attention first.
	Workflow          State  `json:"-"`
	Publish, Takedown *Work  `json:"-"`
	Sinks             []Work `json:"-"` // the delivery of each sink that is furthest behind
	Public            []Work `json:"-"` // the same, of those that have yet to remove it
}

type pendingWork struct {
	Work

	NewsID  news.ID `db:"news_id"`
	Removal bool    // of an article that is still public
}

var pendingQuery = load[pendingWork, []string]("pending")

// Standings is the one place that decides the state of a news.
func (b *Board) Standings(ctx context.Context, pulse Pulse, list ...news.News) ([]Standing, error) {
	standings, ids := make([]Standing, len(list)), make([]string, len(list))
	byID := map[news.ID]*Standing{}
	for i, n := range list {
		standings[i].News, ids[i], byID[n.ID] = n, n.ID.String(), &standings[i]
	}
	if len(list) == 0 {
		return standings, nil
	}
	pending, err := pendingQuery.run(ctx, b, ids)
	if err != nil {
		return nil, err
	}
	for _, p := range pending {
		switch s := byID[p.NewsID]; {
		case p.Kind == engine.Publish:
			s.Publish = &p.Work
		case p.Kind == engine.Takedown:
			s.Takedown = &p.Work
		case p.Removal:
			s.Public = append(s.Public, p.Work)
		default:
			s.Sinks = append(s.Sinks, p.Work)
		}
	}
	for i := range standings {
		s := &standings[i]
		s.Workflow = s.workflow(pulse)
		switch s.State = s.Workflow; {
		case s.Live && s.Takedown != nil && pulse.IsLate(*s.Takedown), s.Live && s.Release != nil && s.Release.TakeDown && pulse.Now.Sub(s.Release.At) > lateAfter:
			s.State = TakedownOverdue
		case !s.Live && (len(s.Public) > 0 || s.URL != ""): // a sink clears the address when it has removed the page
			s.State = StillPublic
		}
	}
	return standings, nil
}

func (s Standing) workflow(pulse Pulse) State {
	switch {
	case s.Status == news.Published && s.Live && len(s.Sinks) > 0:
		return PartlyLive
	case s.Status == news.Published && s.Live:
		return Live
	case s.Status == news.Published && s.Down:
		return Down
	case s.Status == news.Published:
		return Hidden
	case s.Status == news.Draft:
		return Draft
	case s.Status == news.Rejected:
		return Rejected
	case s.Missed && s.PublishTime != nil:
		return Missed
	case s.Allows(news.Approve):
		return InReview
	case !s.Status.Queued():
		return NotQueued
	case s.Publish != nil && s.Publish.State == "failed":
		return Failed
	case s.Publish != nil && s.Publish.State == "retrying":
		return Retrying
	case len(s.Lacks) > 0:
		return WillFail
	case s.Held() && pulse.Now.Sub(s.Release.At) > lateAfter:
		return Overdue
	case s.Held():
		return InRelease
	case s.Publish == nil: // it went out while this was being read
		return GoingOut
	case s.Publish.State == "scheduled":
		return Scheduled
	// News that is approved after its time, or has none, is late only once the queue has stood still.
	case pulse.Holds(engine.Publish) || pulse.Now.Sub(pulse.Drained) > lateAfter && (s.PublishTime == nil || pulse.IsLate(*s.Publish)):
		return Overdue
	}
	return GoingOut
}

// Holds reports whether no job of a kind is being done.
func (p Pulse) Holds(kind engine.Kind) bool {
	return slices.Contains(p.Unattended, kind) || slices.Contains(p.Paused, kind) || slices.Contains(p.Failing, kind)
}

// IsLate reports whether a pending job should have been done by now, or will not be.
func (p Pulse) IsLate(w Work) bool {
	return w.Troubled() || w.State == "due" && (p.Holds(w.Kind) || p.Now.Sub(*w.DueAt) > lateAfter)
}
