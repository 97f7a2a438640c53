package rest

import (
	"context"
	"net/http"

	"github.com/presstime/presstime/cmd/api/internal/access"
	"github.com/presstime/presstime/pkg/news"
	"github.com/presstime/presstime/pkg/schema"
)

type newAuthor struct {
	UserID idText `json:"userId" doc:"News with this userId gets this byline."`
	Name   string `json:"name"`
}

type newChannel struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

func (s *server) addDirectory() {
	handle(s, route{"GET /v1/authors", "list-authors", access.Viewer, "List authors", 0},
		func(ctx context.Context, in *news.PageRequest) (news.Page[news.Author], error) {
			return s.desk.Authors(ctx, *in)
		})
	handle(s, route{"POST /v1/authors", "create-author", access.Editor, "Give a user a byline", http.StatusCreated},
		func(ctx context.Context, in *struct{ Body newAuthor }) (news.Author, error) {
			return s.desk.AddAuthor(ctx, actor(ctx), string(in.Body.UserID), in.Body.Name)
		})
	if s.board.Layout.Name == schema.WM { // the route stays only to say why it refuses
		s.api.OpenAPI().Paths["/v1/authors"].Post = nil
	}
	handle(s, route{"GET /v1/channels", "list-channels", access.Viewer, "List channels", 0},
		func(ctx context.Context, in *news.PageRequest) (news.Page[news.Channel], error) {
			return s.desk.Channels(ctx, *in)
		})
	handle(s, route{"POST /v1/channels", "create-channel", access.Editor, "Add a channel", http.StatusCreated},
		func(ctx context.Context, in *struct{ Body newChannel }) (news.Channel, error) {
			return s.desk.AddChannel(ctx, actor(ctx), in.Body.Name, in.Body.Description)
		})
}
