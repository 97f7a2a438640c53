package delivery

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The types of article events.
const (
	Published = "article.published"
	Up        = "article.up"
	// Resync asks one sink to write an article's state again. It never reaches a sink of Events.
	Resync = "article.resync"
)

// Item is one event on its way to one sink.
type Item struct {
	EventID   int64     `db:"event_id"`
	Type      string    `db:"type"`
	At        time.Time `db:"at"`
	Data      string    `db:"data"` // JSON
	ArticleID *int64    `db:"article_id"`
	Article   Article   `db:"article"`
}

// ID is the same in every attempt, so that a receiver can drop repeats.
func (i Item) ID() string { return "evt_" + strconv.FormatInt(i.EventID, 10) }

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

	// Visible is whether readers may see it: it exists, and is neither down nor deleted.
	Visible bool `db:"visible"`
	// Up is Visible, but ignores an is_down that a lagging consumer may have set on a published article.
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
}

// Path is where its page is, below a pages sink's folder and address.
func (a Article) Path() string {
	return fmt.Sprintf("article/%s/%d.html", a.FirstPublishTime.Format("2006/01/02"), a.ID)
}

// URL is the address of its page on the site at base.
func (a Article) URL(base string) string { return strings.TrimRight(base, "/") + "/" + a.Path() }
