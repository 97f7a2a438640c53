package delivery

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

var (
	//go:embed copy.sql
	copySQL    string
	copyScript = pg.NewScript[copyParams](byKey + copySQL)
)

type copyParams struct {
	queue
	Rows string // in JSON
}

// Copy is where one sink has one article. The outbox reads it with the article, the sink adds
// to it, and the outbox stores it in presstime.copy.
type Copy struct {
	Store     string   // the folder, bucket or index
	Paths     []string // in the store: pages, or the indices behind an alias
	Unreached []string // addresses outside the store

	// These last for one batch.
	URLs         []string // the article's static_url, then those that it had
	Ceded        []string // addresses that it had, and another article has now
	CededPaths   []string // the pages at those, which may still show it
	Page         string   // the path that static_url is to name; empty is the one for the article's date
	LeastVersion int64    // that of a Conflict, after which the article was read again
}

// MoveTo notes the sink's store. What it put in another is no longer its to change: a copy of the
// database that is given a folder of its own must not remove the pages of the original.
func (c *Copy) MoveTo(store string, address func(store, path string) string) {
	if c.Store == store {
		return
	}
	for _, path := range c.Paths {
		c.Unreached = Union(c.Unreached, address(c.Store, path))
	}
	c.Store, c.Paths = store, nil
}

// Union appends those of more that the list lacks. It never changes the list that it is given.
func Union(list []string, more ...string) []string {
	for _, text := range more {
		if !slices.Contains(list, text) {
			list = append(slices.Clip(list), text)
		}
	}
	return list
}

// copyRow is a row of presstime.copy.
type copyRow struct {
	ArticleID int64          `db:"-" json:"article_id"`
	Store     string         `db:"store" json:"store"`
	Paths     pq.StringArray `db:"paths" json:"paths"`
	Unreached pq.StringArray `db:"unreached" json:"unreached"`
	AppearsAt *time.Time     `db:"appears_at" json:"appears_at"` // only if it has yet to be stored
}

// storedCopy is what a sink is given of the job's row.
func (j *job) storedCopy() *Copy {
	notItsOwn := func(url string) bool { return strings.TrimSpace(url) == "" || slices.Contains(j.CededURLs, url) }
	return &Copy{
		Store: j.Stored.Store, Paths: slices.Clone(j.Stored.Paths),
		Unreached: slices.DeleteFunc(slices.Clone(j.Stored.Unreached), notItsOwn),
		URLs:      slices.DeleteFunc(Union([]string{j.Article.StaticURL}, j.FormerURLs...), notItsOwn),
		Ceded:     j.CededURLs,
	}
}

// storeCopies writes the copies that have changed. No two jobs may be of one article.
func (o *Outbox) storeCopies(ctx context.Context, all jobs) error {
	var changed jobs
	var rows []copyRow
	for _, j := range all {
		c, was := j.Copy, j.Stored
		moved := c.Store != was.Store && len(was.Paths) > 0
		if moved || was.AppearsAt != nil || !slices.Equal(c.Paths, was.Paths) || !slices.Equal(c.Unreached, was.Unreached) {
			changed = append(changed, j)
			rows = append(rows, copyRow{j.Article.ID, c.Store, slices.Clone(c.Paths), slices.Clone(c.Unreached), was.AppearsAt})
		}
	}
	if len(rows) == 0 {
		return nil
	}
	text, err := json.Marshal(rows)
	if err != nil {
		return err
	}
	if _, err := pg.Select[int](ctx, o.db, limits, copyScript, copyParams{o.queue(), string(text)}); err != nil {
		return fmt.Errorf("store where articles are: %w", err)
	}
	for i, j := range changed {
		j.Stored = rows[i]
		j.Stored.AppearsAt = nil
	}
	return nil
}
