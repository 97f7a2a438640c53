package console

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/presstime/presstime/pkg/news"
)

// The versions that have no number.
const (
	publishedVersion = "published"
	pendingVersion   = "pending"
)

type revisionsPage struct {
	news.News

	Seen     snapshot
	Versions []version // newest first
	Older    string    // the cursor of the revisions that are not listed
	From, To string
	Changes  []change
	Since    []change // that kept a restore from being made
}

type version struct {
	Key, Label, Title, Note string
	Restorable              bool
}

func (c *console) revisions(v *visit) error { return c.showRevisions(v, false) }

func (c *console) showRevisions(v *visit, stale bool) (err error) {
	var page revisionsPage
	if page.News, err = c.news(v); err != nil {
		return err
	}
	if page.Seen = v.snapshot(page.News); stale {
		page.Since = v.seen().changesTo(page.Seen)
	}
	ctx := v.r.Context()
	if page.Status != news.Published {
		page.Versions = append(page.Versions, version{Key: pendingVersion, Label: "Not yet published", Title: page.Title, Note: sentence(page.StatusName)})
	}
	published, exists, err := c.desk.Published(ctx, page.ID)
	if err != nil {
		return err
	}
	if exists {
		page.Versions = append(page.Versions, version{Key: publishedVersion, Label: "Published last", Title: published.Title})
	}
	revisions, err := c.desk.RevisionTitles(ctx, page.ID, news.PageRequest{Limit: 50, Cursor: v.Typed("cursor")})
	if err != nil {
		return err
	}
	for _, r := range revisions.Items {
		page.Versions = append(page.Versions, version{strconv.Itoa(r.Number), fmt.Sprintf("Revision %d", r.Number), r.Title, "Replaced " + v.When(r.ReplacedTime) + ".", true})
	}
	if page.Older = revisions.NextCursor; len(page.Versions) > 1 {
		page.From, page.To = cmp.Or(v.Typed("from"), page.Versions[1].Key), cmp.Or(v.Typed("to"), page.Versions[0].Key)
		read := func(key string) (snapshot, error) {
			switch key {
			case pendingVersion:
				return wordingOf(page.News), nil
			case publishedVersion:
				return wording(published), nil
			}
			number, _ := strconv.Atoi(key) // no revision has the number 0
			r, err := c.desk.Revision(ctx, page.ID, number)
			return wording(r), err
		}
		from, fromErr := read(page.From)
		to, err := read(page.To)
		if err = cmp.Or(fromErr, err); err != nil {
			return err
		}
		page.Changes = from.changesTo(to)
	}
	show(v, "revisions", "Versions of "+headline(page.Title), page)
	return nil
}

func (c *console) restore(v *visit) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	number, _ := strconv.Atoi(v.Typed("number"))
	if _, err = c.desk.IfMatch(v.Typed("version")).Restore(v.r.Context(), v.User.Name, id, number); err == nil {
		return v.goTo("/news/"+id.String(), "restore")
	}
	if c.isRefusal(v, err) {
		return c.showRevisions(v, errors.Is(err, news.ErrChanged))
	}
	return err
}
