package rest

import (
	"cmp"
	"context"

	"github.com/presstime/presstime/cmd/api/internal/access"
	"github.com/presstime/presstime/pkg/news"
)

// stepRequest has a body that may be left out if B is a pointer.
type stepRequest[B any] struct {
	ByID
	Body B
}

type approval struct {
	Automatic bool `json:"automatic,omitempty" doc:"A program's approval: status 8, not 4."`
}

type rejection struct {
	Reason string `json:"reason"`
}

type withdrawal struct {
	Reason string `json:"reason,omitempty" doc:"Why, for the timeline. Readers and sinks are not told."`
}

type newTime struct {
	PublishTime  string            `json:"publishTime" example:"2030-03-05 09:00" doc:"A time, or now. With no offset, it is in the installation's zone."`
	TakedownTime optional[*string] `json:"takedownTime,omitzero" required:"false" doc:"Moves the takedown too. Null cancels it."`
}

func stepRoute(step news.Step, summary string) route {
	return route{"POST /v1/news/{id}/" + string(step), string(step) + "-news", access.Editor, summary, 0}
}

func (s *server) addSteps() {
	plain := func(r route, take func(context.Context, string, news.ID) (news.News, error)) {
		handle(s, r, func(ctx context.Context, in *stepRequest[*noFields]) (news.News, error) {
			return take(ctx, actor(ctx), in.id)
		})
	}
	plain(stepRoute(news.Submit, "Send for review, from status 0 or 2"), s.desk.Submit)
	plain(stepRoute(news.Up, "Put back up, at status 9"), s.desk.Up)

	handle(s, stepRoute(news.Down, "Take down, whenever there is an article"),
		func(ctx context.Context, in *stepRequest[*withdrawal]) (news.News, error) {
			return s.desk.DownWithReason(ctx, actor(ctx), in.id, cmp.Or(in.Body, &withdrawal{}).Reason)
		})
	handle(s, stepRoute(news.Approve, "Approve, from status 1 or 3"),
		func(ctx context.Context, in *stepRequest[*approval]) (news.News, error) {
			return s.desk.Approve(ctx, actor(ctx), in.id, in.Body != nil && in.Body.Automatic)
		})
	handle(s, stepRoute(news.Reject, "Reject, from status 1, 3, 4 or 8"),
		func(ctx context.Context, in *stepRequest[rejection]) (news.News, error) {
			return s.desk.Reject(ctx, actor(ctx), in.id, in.Body.Reason)
		})
	handle(s, stepRoute(news.Reschedule, "Move the publish time, at any status but 9"),
		func(ctx context.Context, in *stepRequest[newTime]) (news.News, error) {
			return s.desk.Reschedule(ctx, actor(ctx), in.id, in.Body.PublishTime, in.Body.TakedownTime.field())
		})
}
