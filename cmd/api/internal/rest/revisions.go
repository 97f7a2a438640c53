package rest

import (
	"context"
	"net/http"

	"github.com/presstime/presstime/cmd/api/internal/access"
	"github.com/presstime/presstime/pkg/news"
)

type revisionsRequest struct {
	ByID
	news.PageRequest
}

type restoreRequest struct {
	Conditional

	Number int `path:"number"`
	Body   *noFields
}

func (s *server) addRevisions() {
	handle(s, route{"GET /v1/news/{id}/revisions", "list-revisions", access.Viewer, "The versions that corrections have replaced, newest first", 0},
		func(ctx context.Context, in *revisionsRequest) (news.Page[news.Revision], error) {
			return s.desk.Revisions(ctx, in.id, in.PageRequest)
		})
	register(s, route{"DELETE /v1/news/{id}/revisions", "erase-revisions", access.Operator, "Erase the earlier versions, for good", http.StatusNoContent},
		func(ctx context.Context, in *ByID) (*struct{}, error) {
			return nil, s.desk.EraseRevisions(ctx, actor(ctx), in.id)
		})
	register(s, route{"POST /v1/news/{id}/revisions/{number}/restore", "restore-revision", access.Editor, "Make a draft of an earlier version", 0},
		func(ctx context.Context, in *restoreRequest) (*tagged[news.News], error) {
			return withETag(s.desk.IfMatch(in.IfMatch).Restore(ctx, actor(ctx), in.id, in.Number))
		})
}
