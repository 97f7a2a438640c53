package rest

import (
	"context"
	"net/http"

	"github.com/presstime/presstime/cmd/api/internal/access"
	"github.com/presstime/presstime/pkg/news"
)

// Lists are the news of a release, by id.
type Lists struct {
	Publish  []idText `json:"publish,omitempty" nullable:"false"`
	TakeDown []idText `json:"takeDown,omitempty" nullable:"false"`
}

type newRelease struct {
	Name string `json:"name"`
	At   string `json:"at" example:"2030-03-05 09:00" doc:"A time, or now. With no offset, it is in the installation's zone."`
	Lists
}

type releaseChanges struct {
	Name *string `json:"name,omitempty"`
	At   *string `json:"at,omitempty"`
	Lists
}

type leavers struct {
	News []idText `json:"news" nullable:"false"`
}

type releaseRequest[B any] struct {
	Conditional
	Body B
}

type releasesRequest struct {
	news.ReleaseFilter
	news.PageRequest
}

type createdRelease struct {
	Location string `header:"Location"`
	ETag     string `header:"ETag"`
	Body     news.Release
}

// addReleaseStep adds a route that changes a release, and answers with it.
func addReleaseStep[B any](s *server, pattern, name, summary string, change func(context.Context, *news.Desk, news.ID, B) error) {
	register(s, route{pattern, name, access.Editor, summary, 0}, func(ctx context.Context, in *releaseRequest[B]) (*tagged[news.Release], error) {
		if err := change(ctx, s.desk.IfMatch(in.IfMatch), in.id, in.Body); err != nil {
			return nil, err
		}
		return s.release(ctx, &in.ByID)
	})
}

func (s *server) release(ctx context.Context, in *ByID) (*tagged[news.Release], error) {
	release, err := s.desk.Release(ctx, in.id)
	return &tagged[news.Release]{release.ETag, release}, err
}

func (s *server) addReleases() {
	register(s, route{"POST /v1/releases", "create-release", access.Editor, "Have up to 10,000 news go out or come down in one commit", http.StatusCreated},
		func(ctx context.Context, in *struct{ Body newRelease }) (*createdRelease, error) {
			b := in.Body
			id, err := s.desk.CreateRelease(ctx, actor(ctx), news.Plan{Name: &b.Name, At: &b.At, Publish: texts(b.Publish), TakeDown: texts(b.TakeDown)})
			if err != nil {
				return nil, err
			}
			release, err := s.desk.Release(ctx, id)
			return &createdRelease{"/v1/releases/" + id.String(), release.ETag, release}, err
		})
	handle(s, route{"GET /v1/releases", "list-releases", access.Viewer, "List releases, highest id first", 0},
		func(ctx context.Context, in *releasesRequest) (news.Page[news.Release], error) {
			return s.desk.Releases(ctx, in.ReleaseFilter, in.PageRequest)
		})
	register(s, route{"GET /v1/releases/{id}", "get-release", access.Viewer, "Get a release, with the members that would stop it", 0}, s.release)

	addReleaseStep(s, "PATCH /v1/releases/{id}", "change-release", "Move or rename a release, or replace a list",
		func(ctx context.Context, desk *news.Desk, id news.ID, b releaseChanges) error {
			return desk.ChangeRelease(ctx, actor(ctx), id, news.Plan{Name: b.Name, At: b.At, Publish: texts(b.Publish), TakeDown: texts(b.TakeDown)})
		})
	addReleaseStep(s, "POST /v1/releases/{id}/add", "add-to-release", "Add news to a release",
		func(ctx context.Context, desk *news.Desk, id news.ID, b Lists) error {
			return desk.AddToRelease(ctx, actor(ctx), id, texts(b.Publish), texts(b.TakeDown))
		})
	addReleaseStep(s, "POST /v1/releases/{id}/remove", "remove-from-release", "Take news out; what was approved goes back for review",
		func(ctx context.Context, desk *news.Desk, id news.ID, b leavers) error {
			return desk.RemoveFromRelease(ctx, actor(ctx), id, texts(b.News))
		})
	addReleaseStep(s, "POST /v1/releases/{id}/cancel", "cancel-release", "Cancel a release; what was approved goes back for review",
		func(ctx context.Context, desk *news.Desk, id news.ID, _ *noFields) error {
			return desk.CancelRelease(ctx, actor(ctx), id)
		})
}
