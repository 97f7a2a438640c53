package rest

import (
	"context"

	"github.com/presstime/presstime/cmd/api/internal/access"
	"github.com/presstime/presstime/pkg/keyset"
	"github.com/presstime/presstime/pkg/news"
)

type feedRequest struct {
	ChannelID string `query:"channelId" doc:"Default: all channels."`
	keyset.Request
}

func (s *server) addFeed() {
	handle(s, route{"GET /v1/articles", "list-articles", access.Anyone, "What readers may see, newest first", 0},
		func(ctx context.Context, in *feedRequest) (keyset.Page[news.Article], error) {
			return s.desk.Feed(ctx, in.ChannelID, in.Request)
		})
	handle(s, route{"GET /v1/articles/{id}", "get-article", access.Anyone, "One article, by its articleId", 0},
		func(ctx context.Context, in *ByID) (news.Article, error) { return s.desk.Article(ctx, in.id) })
}
