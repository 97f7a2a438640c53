package rest

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/presstime/presstime/cmd/api/internal/access"
	"github.com/presstime/presstime/pkg/news"
)

type newLink struct {
	ExpiresIn *int64 `json:"expiresIn,omitempty" minimum:"1" maximum:"7776000" doc:"Seconds, up to 90 days. Default: 7 days."`
}

type shareRequest struct {
	ByID
	Body *newLink
}

type revokeRequest struct {
	ByID

	Link string `path:"linkId"`
}

func (s *server) addPreviews() {
	register(s, route{"GET /v1/news/{id}/preview", "preview-news", access.Viewer, "The news as readers will see it, in HTML", 0},
		func(ctx context.Context, in *ByID) (*huma.StreamResponse, error) {
			html, err := s.desk.Preview(ctx, in.id)
			return &huma.StreamResponse{Body: func(out huma.Context) {
				for name, value := range news.PreviewHeaders {
					out.SetHeader(name, value)
				}
				_, _ = out.BodyWriter().Write(html)
			}}, err
		})
	handle(s, route{"POST /v1/news/{id}/preview-links", "create-preview-link", access.Editor, "Make a link to the preview that needs no token", http.StatusCreated},
		func(ctx context.Context, in *shareRequest) (news.Link, error) {
			life := news.DefaultLinkLife
			if in.Body != nil && in.Body.ExpiresIn != nil {
				life = time.Duration(*in.Body.ExpiresIn) * time.Second
			}
			return s.desk.Share(ctx, caller(ctx).AsEditor(), in.id, life)
		})
	handle(s, route{"GET /v1/news/{id}/preview-links", "list-preview-links", access.Editor, "The preview links that have not ended", 0},
		func(ctx context.Context, in *ByID) (news.Page[news.Link], error) {
			links, err := s.desk.Links(ctx, in.id)
			return news.Page[news.Link]{Items: links}, err
		})
	register(s, route{"DELETE /v1/news/{id}/preview-links/{linkId}", "revoke-preview-link", access.Editor, "Revoke a preview link", http.StatusNoContent},
		func(ctx context.Context, in *revokeRequest) (*struct{}, error) {
			link, err := news.ParseID("linkId", in.Link)
			if err == nil {
				err = s.desk.Revoke(ctx, actor(ctx), in.id, link)
			}
			return &struct{}{}, err
		})
}
