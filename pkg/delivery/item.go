package delivery

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/article"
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
	EventID   int64           `db:"event_id"`
	Nonce     string          `db:"nonce"` // the random part of ID, if it has one
	Type      string          `db:"type"`
	At        time.Time       `db:"at"`
	Data      string          `db:"data"` // JSON
	ArticleID *int64          `db:"article_id"`
	Article   article.Article `db:"article"`

	// News is the article that it is about, for chat and mail alone.
	News *News `db:"-"`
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
