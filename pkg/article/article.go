package article

import (
	"fmt"
	"net/url"
	"strings"
	"time"
)

// Article is an article as it was when its batch was read. Times are in the installation's zone.
type Article struct {
	ID      int64 `db:"id"`
	Version int64 `db:"version"`

	// Visible is whether readers may see it: it is in the view presstime.visible_articles.
	Visible bool `db:"visible"`
	// Up is whether its editors have it up, whatever a lagging consumer has written to is_down.
	Up bool `db:"up"`

	Title            string    `db:"title"`
	AuthorID         *int64    `db:"author_id"`
	AuthorName       string    `db:"author_name"`
	ChannelName      string    `db:"channel_name"`
	Layout           int       `db:"layout"`
	Images           string    `db:"images"` // joined with commas
	Labels           string    `db:"labels"`
	StaticURL        string    `db:"static_url"`
	Content          string    `db:"content"`
	PublishTime      time.Time `db:"publish_time"`
	FirstPublishTime time.Time `db:"first_publish_time"`

	// UpdatedTime is when it was last published again, if it has been.
	UpdatedTime *time.Time `db:"updated_time"`

	// Copy is where a sink of Copies has it.
	Copy *Copy `db:"-"`
	// Heirs are, by path, the visible articles that share a page with this hidden one.
	Heirs map[string]Article `db:"-"`
}

// Path is where its page is, below a pages sink's folder and address.
func (a Article) Path() string {
	if a.Copy != nil && a.Copy.Page != "" {
		return a.Copy.Page
	}
	return fmt.Sprintf("article/%s/%d.html", a.FirstPublishTime.Format("2006/01/02"), a.ID)
}

// URL is the address of its page on the site at base.
func (a Article) URL(base string) string {
	return strings.TrimRight(base, "/") + (&url.URL{Path: "/" + a.Path()}).EscapedPath()
}

// PageBlock is a paragraph or an image. Exactly one of its fields is set.
type PageBlock struct {
	Text  string
	Image string // as it was written: not yet safe to use as an address
}

// Blocks reads the content: a JSON array of text and image blocks, or else plain text. Each line
// of text is a paragraph. Blank blocks, and those of other types, are left out.
func (a Article) Blocks() []PageBlock {
	var blocks []PageBlock
	for block := range Paragraphs(a.Content) {
		if block.IsImage {
			blocks = append(blocks, PageBlock{Image: block.Value})
		} else {
			blocks = append(blocks, PageBlock{Text: block.Value})
		}
	}
	return blocks
}
