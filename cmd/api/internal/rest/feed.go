package rest

import (
	"cmp"
	"context"

	"github.com/presstime/presstime/cmd/api/internal/access"
	"github.com/presstime/presstime/pkg/news"
)

type feedRequest struct {
	ChannelID string `query:"channelId" doc:"Default: all channels."`
	news.PageRequest
}

type switchRequest[B any] struct {
	ByID
	Body B
}

type switched struct {
	ID   news.ID `json:"id"`
	Live bool    `json:"live" doc:"Whether readers can see it now. A date to come still hides one that is up."`
}

func (s *server) addFeed() {
	handle(s, route{"GET /v1/articles", "list-articles", access.Anyone, "What readers may see, newest first", 0},
		func(ctx context.Context, in *feedRequest) (news.Page[news.Article], error) {
			return s.desk.Feed(ctx, in.ChannelID, in.PageRequest)
		})
	handle(s, route{"GET /v1/articles/{id}", "get-article", access.Anyone, "One article, by its articleId", 0},
		func(ctx context.Context, in *ByID) (news.Article, error) { return s.desk.Article(ctx, in.id) })
	handle(s, route{"POST /v1/articles/{id}/down", "down-article", access.Editor, "Take an article down, also one that has no news", 0},
		func(ctx context.Context, in *switchRequest[*withdrawal]) (switched, error) {
			return s.switchArticle(ctx, in.id, news.Down, cmp.Or(in.Body, &withdrawal{}).Reason)
		})
	handle(s, route{"POST /v1/articles/{id}/up", "up-article", access.Editor, "Put an article back up, whatever the status of any news", 0},
		func(ctx context.Context, in *switchRequest[*noFields]) (switched, error) {
			return s.switchArticle(ctx, in.id, news.Up, "")
		})
}

func (s *server) switchArticle(ctx context.Context, id news.ID, step news.Step, reason string) (switched, error) {
	live, err := s.desk.SwitchArticle(ctx, actor(ctx), id, step, reason)
	return switched{id, live}, err
}
