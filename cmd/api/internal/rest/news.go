package rest

import (
	"context"
	"net/http"

	"github.com/presstime/presstime/cmd/api/internal/access"
	"github.com/presstime/presstime/pkg/news"
	"github.com/presstime/presstime/pkg/ops"
)

// Extras are the fields that a draft may do without.
type Extras struct {
	Labels       optional[labelText]   `json:"labels,omitzero" required:"false" doc:"Text, or a list that is joined with commas."`
	Images       optional[news.Images] `json:"images,omitzero" required:"false" doc:"0, 1 or 3 covers, each an http or https address, or a path."`
	PublishTime  optional[*string]     `json:"publishTime,omitzero" required:"false" example:"2030-03-05 09:00" doc:"A time, or now. With no offset, it is in the installation's zone. Null means as soon as it is approved."`
	TakedownTime optional[*string]     `json:"takedownTime,omitzero" required:"false" doc:"When it comes down. Null means never."`
}

func (e Extras) fields() news.Fields {
	return news.Fields{Labels: textField(e.Labels), Images: e.Images.field(), PublishTime: e.PublishTime.field(), TakedownTime: e.TakedownTime.field()}
}

type draft struct {
	UserID    idText      `json:"userId" doc:"The writer: the userId of an author."`
	ChannelID idText      `json:"channelId"`
	Title     string      `json:"title"`
	Content   news.Blocks `json:"content" nullable:"false"`
	Extras
}

type changes struct {
	UserID    optional[idText]      `json:"userId,omitzero" required:"false"`
	ChannelID optional[idText]      `json:"channelId,omitzero" required:"false"`
	Title     optional[string]      `json:"title,omitzero" required:"false"`
	Content   optional[news.Blocks] `json:"content,omitzero" required:"false" nullable:"false"`
	Extras
	Dating
}

// Dating is how a correction is dated.
type Dating struct {
	KeepDate optional[bool] `json:"keepDate,omitzero" required:"false" doc:"For a correction: it goes out at its publishTime, and the article keeps its date. It holds until the correction is published."`
}

// Conditional is the id of a news or release to change, and the version of it that the client has read.
type Conditional struct {
	ByID

	IfMatch string `header:"If-Match" doc:"The ETag that you read. If it has changed since, nothing is done, and the answer is 412."`
}

// tagged is a response about one news or release.
type tagged[T any] struct {
	ETag string `header:"ETag"`
	Body T
}

func withETag(n news.News, err error) (*tagged[news.News], error) {
	return &tagged[news.News]{n.ETag, n}, err
}

type createRequest struct {
	Key  string `header:"Idempotency-Key" doc:"A repeat with the same key, token and body returns the first one's news. Kept for 24 hours at least."`
	Body draft
}

type created struct {
	Location string `header:"Location"`
	ETag     string `header:"ETag"`
	Body     news.News
}

type editRequest struct {
	Conditional
	Body changes
}

type listRequest struct {
	news.Filter
	news.PageRequest
}

// newsDetail is a news with all that has happened to it.
type newsDetail struct {
	ops.Standing

	StillPublicAt []string `json:"stillPublicAt" nullable:"false" doc:"If readers may not see it, the pages and search sinks that have yet to remove it."`

	Jobs     []ops.Work   `json:"jobs" nullable:"false" doc:"Its pending publish and takedown, and its latest deliveries."`
	Timeline []news.Entry `json:"timeline" nullable:"false" doc:"Who did what, oldest first."`
}

func (s *server) addNews() {
	register(s, route{"POST /v1/news", "create-news", access.Editor, "Create a draft", http.StatusCreated},
		func(ctx context.Context, in *createRequest) (*created, error) {
			f := in.Body.fields()
			f.UserID, f.ChannelID = news.Some(string(in.Body.UserID)), news.Some(string(in.Body.ChannelID))
			f.Title, f.Content = news.Some(in.Body.Title), news.Some(in.Body.Content)
			n, err := s.desk.Create(ctx, actor(ctx), in.Key, f)
			return &created{"/v1/news/" + n.ID.String(), n.ETag, n}, err
		})
	handle(s, route{"GET /v1/news", "list-news", access.Viewer, "List news, highest id first", 0},
		func(ctx context.Context, in *listRequest) (news.Page[ops.Standing], error) {
			page, err := s.desk.List(ctx, in.Filter, in.PageRequest)
			if err != nil {
				return news.Page[ops.Standing]{}, err
			}
			items, err := s.standings(ctx, page.Items...)
			return news.Page[ops.Standing]{Items: items, NextCursor: page.NextCursor}, err
		})
	register(s, route{"GET /v1/news/{id}", "get-news", access.Viewer, "Get one news, with its jobs and timeline", 0},
		func(ctx context.Context, in *ByID) (*tagged[newsDetail], error) {
			detail, err := s.detail(ctx, in.id)
			return &tagged[newsDetail]{detail.ETag, detail}, err
		})
	register(s, route{"PATCH /v1/news/{id}", "edit-news", access.Editor, "Change some fields; approved or published content goes back for review", 0},
		func(ctx context.Context, in *editRequest) (*tagged[news.News], error) {
			f := in.Body.fields()
			f.UserID, f.ChannelID = textField(in.Body.UserID), textField(in.Body.ChannelID)
			f.Title, f.Content, f.KeepDate = in.Body.Title.field(), in.Body.Content.field(), in.Body.KeepDate.field()
			return withETag(s.desk.IfMatch(in.IfMatch).Edit(ctx, actor(ctx), in.id, f))
		})
}

func (s *server) standings(ctx context.Context, list ...news.News) ([]ops.Standing, error) {
	pulse, err := s.board.Pulse(ctx, "")
	if err != nil {
		return nil, err
	}
	return s.board.Standings(ctx, pulse, list...)
}

func (s *server) detail(ctx context.Context, id news.ID) (detail newsDetail, err error) {
	n, err := s.desk.Get(ctx, id)
	if err != nil {
		return detail, err
	}
	standings, err := s.standings(ctx, n)
	if err != nil {
		return detail, err
	}
	detail.Standing, detail.StillPublicAt = standings[0], []string{}
	for _, removal := range detail.Public {
		detail.StillPublicAt = append(detail.StillPublicAt, removal.Kind.Name())
	}
	if detail.Jobs, err = s.board.WorkOf(ctx, id); err != nil {
		return detail, err
	}
	detail.Timeline, err = s.desk.Timeline(ctx, id)
	return detail, err
}
