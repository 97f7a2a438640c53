package delivery

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/presstime/presstime/internal/copies"
	"github.com/presstime/presstime/internal/sending"
)

// The types of article events.
const (
	Published = "article.published"
	Up        = "article.up"
	Updated   = "article.updated"
	// Resync asks a sink to write an article's state again. It never reaches a sink of Events.
	Resync = "article.resync"
)

// Item is one event on its way to one sink.
type Item struct {
	EventID   int64     `db:"event_id"`
	Nonce     string    `db:"nonce"` // the random part of ID, if it has one
	Type      string    `db:"type"`
	At        time.Time `db:"at"`
	Data      string    `db:"data"` // JSON
	ArticleID *int64    `db:"article_id"`
	Article   Article   `db:"article"`

	// News is the article that it is about, for chat and mail alone.
	News *sending.News `db:"-"`
}

// ID is the same in every attempt, so that a receiver can drop repeats. No other event has it, in any installation.
func (i Item) ID() string {
	return strings.TrimSuffix("evt_"+strconv.FormatInt(i.EventID, 10)+"_"+i.Nonce, "_")
}

// Body is the event as JSON.
func (i Item) Body() ([]byte, error) {
	return json.Marshal(struct {
		Type      string          `json:"type"`
		Timestamp time.Time       `json:"timestamp"`
		Data      json.RawMessage `json:"data"`
	}{i.Type, i.At.UTC(), json.RawMessage(i.Data)})
}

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
	Copy *copies.Record `db:"-"`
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
