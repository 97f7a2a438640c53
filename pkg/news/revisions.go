package news

import (
	"context"
	"fmt"
	"time"

	"github.com/presstime/presstime/pkg/article"
)

// Revision is a version of an article that readers had.
type Revision struct {
	Number       int        `db:"number" json:"number" doc:"1 is what was first published."`
	ReplacedTime time.Time  `db:"replaced_at" json:"replacedTime" doc:"When the next version was published."`
	PublishTime  *time.Time `db:"publish_time" json:"publishTime" doc:"The date that it had."`
	Title        string     `db:"title" json:"title"`
	AuthorName   string     `db:"author_name" json:"authorName"`
	ChannelName  string     `db:"channel_name" json:"channelName"`
	Labels       string     `db:"labels" json:"labels"`
	Images       Images     `db:"images" json:"images" nullable:"false"`
	Content      Blocks     `db:"content" json:"content" nullable:"false"`
}

const (
	wording = `coalesce(title, '') AS title, coalesce(author_name, '') AS author_name, coalesce(channel_name, '') AS channel_name,
		coalesce(labels, '') AS labels, images, presstime.finite(presstime.instant(publish_time)) AS publish_time`
	articleOfNews   = `(SELECT article_id FROM wm_news WHERE id = $1::bigint)`
	revisionsOfNews = ` FROM presstime.revision WHERE article_id = ` + articleOfNews

	revisionsPageBytes = 4 << 20
)

// Revisions returns a page of the earlier versions of a news's article, newest first. A page of large ones is short.
func (d *Desk) Revisions(ctx context.Context, id ID, request PageRequest) (Page[Revision], error) {
	return d.revisions(ctx, id, request, true)
}

// RevisionTitles is Revisions without their content.
func (d *Desk) RevisionTitles(ctx context.Context, id ID, request PageRequest) (Page[Revision], error) {
	return d.revisions(ctx, id, request, false)
}

func (d *Desk) revisions(ctx context.Context, id ID, request PageRequest, withContent bool) (page Page[Revision], err error) {
	from, err := StartPage[int](request)
	if err != nil {
		return page, err
	}
	type row struct {
		Revision
		Fit
	}
	var rows []row
	listed := `SELECT number, replaced_at, CASE WHEN $4 THEN content END AS content, ` + wording + revisionsOfNews +
		` AND (number < $2::bigint) IS NOT FALSE ORDER BY number DESC LIMIT $3`
	if err := d.db.SelectContext(ctx, &rows, fittingQuery(listed, "number DESC", textBytes, revisionsPageBytes), id, from.After, from.Fetch, withContent); err != nil {
		return page, fmt.Errorf("list the revisions: %w", err)
	}
	if len(rows) == 0 {
		if err := d.requireNews(ctx, id); err != nil {
			return page, err
		}
	}
	return cutFitting(rows, from, func(r row) Revision { return r.Revision }, func(r Revision) int { return r.Number })
}

// Revision returns one.
func (d *Desk) Revision(ctx context.Context, id ID, number int) (Revision, error) {
	var rows []Revision
	if err := d.db.SelectContext(ctx, &rows, `SELECT number, replaced_at, content, `+wording+revisionsOfNews+` AND number = $2::bigint`, id, number); err != nil {
		return Revision{}, fmt.Errorf("read the revision: %w", err)
	}
	if len(rows) == 0 {
		return Revision{}, NotFoundError(fmt.Sprintf("the news %s has no revision %d", id, number))
	}
	return rows[0], nil
}

// Published returns the version that was published last, with no number. It is false if the news has no article.
func (d *Desk) Published(ctx context.Context, id ID) (Revision, bool, error) {
	var rows []Revision
	if err := d.db.SelectContext(ctx, &rows, `
		SELECT (SELECT content FROM ap_article_content WHERE article_id = a.id) AS content, `+wording+`
		FROM ap_article a WHERE a.id = `+articleOfNews, id); err != nil || len(rows) == 0 {
		return Revision{}, false, err
	}
	return rows[0], true, nil
}

// HasForeignBlocks reports whether the body of a news has blocks that news.Blocks leaves out, such as a video.
func (d *Desk) HasForeignBlocks(ctx context.Context, n News) (bool, error) {
	var content string
	err := d.db.GetContext(ctx, &content, `SELECT coalesce((SELECT content::text FROM wm_news WHERE id = $1::bigint), '')`, n.ID)
	return article.CountBlocks(content) > len(n.Content), err
}
