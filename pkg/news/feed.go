package news

import (
	"context"
	"fmt"
	"time"

	"github.com/presstime/presstime/pkg/pg"
)

// Article is a published article as readers see it.
type Article struct {
	ID          ID         `db:"id" json:"id"`
	Title       string     `db:"title" json:"title"`
	AuthorID    *ID        `db:"author_id" json:"authorId"`
	AuthorName  string     `db:"author_name" json:"authorName"`
	ChannelID   *ID        `db:"channel_id" json:"channelId"`
	ChannelName string     `db:"channel_name" json:"channelName"`
	Labels      string     `db:"labels" json:"labels"`
	Images      Images     `db:"images" json:"images" nullable:"false"`
	PublishTime *time.Time `db:"publish_time" json:"publishTime"`
	UpdatedTime *time.Time `db:"updated_time" json:"updatedTime" doc:"When it was last corrected. Null if it never was."`
	Likes       int64      `db:"likes" json:"likes"`
	Comments    int64      `db:"comments" json:"comments"`
	Views       int64      `db:"views" json:"views"`
	URL         Address    `db:"url" json:"url,omitempty" doc:"Its static page, once there is one."`
	Content     Blocks     `db:"content" json:"content,omitzero" required:"false" doc:"Left out of lists."`
}

// feedKey is an article's place in the feed.
type feedKey struct {
	Time time.Time `json:"t,omitzero"`
	ID   ID        `json:"id"`
}

// Literal is the time for SQL. Articles with none come last.
func (k feedKey) Literal() string {
	if k.Time.UTC().Year() <= 1 {
		return "-infinity"
	}
	return k.Time.UTC().Format("2006-01-02 15:04:05.999999Z")
}

type feedParams struct {
	Position[feedKey]

	ChannelID *ID
}

type feedRow struct {
	Article
	Fit

	RowNumber int `db:"row_number"`
}

var (
	feedScript    = pageScript[feedParams]("feed.sql", "row_number")
	articleScript = script[ID]("article.sql")
)

// Feed returns a page of what readers may see, newest first, of one channel or with none of all.
func (d *Desk) Feed(ctx context.Context, channelID string, request PageRequest) (page Page[Article], err error) {
	var params feedParams
	if params.Position, err = StartPage[feedKey](request); err != nil {
		return page, err
	}
	if params.ChannelID, err = optionalID("channelId", channelID); err != nil {
		return page, err
	}
	rows, err := pg.Select[feedRow](ctx, d.db, limits, feedScript, params)
	if err != nil {
		return page, fmt.Errorf("read the feed: %w", err)
	}
	return cutFitting(rows, params.Position, func(r feedRow) Article { return r.Article }, func(a Article) feedKey {
		if a.PublishTime == nil {
			return feedKey{ID: a.ID}
		}
		return feedKey{a.PublishTime.UTC(), a.ID}
	})
}

// Article returns an article with its content, if readers may see it.
func (d *Desk) Article(ctx context.Context, id ID) (Article, error) {
	rows, err := pg.Select[Article](ctx, d.db, limits, articleScript, id)
	if err != nil {
		return Article{}, fmt.Errorf("read the article: %w", err)
	}
	if len(rows) == 0 {
		return Article{}, ErrNotFound
	}
	return rows[0], nil
}
