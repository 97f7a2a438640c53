package delivery

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/article"
	"github.com/presstime/presstime/pkg/pg"
)

var (
	//go:embed copies.sql
	copiesSQL    string
	copiesScript = pg.NewScript[copiesParams](byKey + copiesSQL)
)

type copiesParams struct{ Kind, Rows string }

// keeper is a sink of Copies that says where it puts them, and can read them back. None of this changes the destination.
// Its calls may overlap.
type keeper interface {
	// Locate brings the Copy of each item's article up to date, before Send. It returns an outcome for each.
	Locate(ctx context.Context, items []Item) []error

	// Compare returns how the destination differs from articles that have been located.
	Compare(ctx context.Context, articles []article.Article) ([]Finding, error)

	// List calls found with each page or document of Presstime's own shape, until that fails.
	List(ctx context.Context, found func(Entry) error) error
}

// copyRow is a row of presstime.copy.
type copyRow struct {
	ArticleID int64          `db:"-" json:"article_id"`
	Store     string         `db:"store" json:"store"`
	Paths     pq.StringArray `db:"paths" json:"paths"`
	Unreached pq.StringArray `db:"unreached" json:"unreached"`
	AppearsAt *time.Time     `db:"appears_at" json:"appears_at"` // only if it has yet to be stored
}

// record is what a sink is given of an item's row.
func (item loaded) record() *article.Copy {
	notItsOwn := func(url string) bool { return strings.TrimSpace(url) == "" || slices.Contains(item.CededURLs, url) }
	return &article.Copy{
		Store: item.Stored.Store, Paths: slices.Clone(item.Stored.Paths),
		Unreached: slices.DeleteFunc(slices.Clone(item.Stored.Unreached), notItsOwn),
		URLs:      slices.DeleteFunc(article.AddMissing([]string{item.Article.StaticURL}, item.FormerURLs...), notItsOwn),
		Ceded:     item.CededURLs,
	}
}

// storeCopies writes the records that have changed.
func (o *Outbox) storeCopies(ctx context.Context, items []loaded) error {
	changed := map[int64]copyRow{}
	for _, item := range items {
		c, was := item.Article.Copy, item.Stored
		moved := c.Store != was.Store && len(was.Paths) > 0
		if moved || was.AppearsAt != nil || !slices.Equal(c.Paths, was.Paths) || !slices.Equal(c.Unreached, was.Unreached) {
			changed[item.Article.ID] = copyRow{item.Article.ID, c.Store, slices.Clone(c.Paths), slices.Clone(c.Unreached), was.AppearsAt}
		}
	}
	if len(changed) == 0 {
		return nil
	}
	rows, err := json.Marshal(slices.Collect(maps.Values(changed)))
	if err != nil {
		return err
	}
	if _, err := pg.Select[int](ctx, o.db, limits, copiesScript, copiesParams{string(o.kind), string(rows)}); err != nil {
		return fmt.Errorf("store where articles are: %w", err)
	}
	for i, item := range items {
		if row, ok := changed[item.Article.ID]; ok {
			row.AppearsAt = nil
			items[i].Stored = row
		}
	}
	return nil
}

// sendCopies stores where each article goes before it is written, so that no crash leaves a page that nothing leads to.
func (o *Outbox) sendCopies(ctx context.Context, b *lease) error {
	folders, err := o.requireFolder(ctx)
	if err != nil {
		b.replace(ErrNotTried, err)
		return nil
	}
	ctx = WithFolders(ctx, folders)
	if k, ok := o.sink.(keeper); ok {
		o.send(ctx, b, k.Locate, ErrNotTried)
	} else {
		b.outcomes = All(len(b.items), nil)
	}
	if err := o.storeCopies(ctx, b.items); err != nil {
		b.outcomes = All(len(b.items), ErrNotTried)
		return err
	}
	b.failShared(o.findHeirs(ctx, b.items))
	o.send(ctx, b, o.sink.Send, nil)
	b.failShared(o.confirmHeirs(ctx, b))
	if slices.Contains(b.outcomes, nil) {
		b.replace(nil, o.confirmFolder(ctx))
	}
	if err := o.storeCopies(ctx, b.items); err != nil {
		b.replace(nil, err)
		return err
	}
	return nil
}

// resendConflicts reads again the articles that met a higher version. What is read after that version was seen is
// at least as new, so it may take its place.
func (o *Outbox) resendConflicts(ctx context.Context, b *lease) error {
	again := *b
	again.Leased = nil
	at := map[int64]int{} // by event id
	for i, outcome := range b.outcomes {
		if _, ok := errors.AsType[Conflict](outcome); ok {
			again.Leased, at[b.items[i].EventID] = append(again.Leased, strconv.FormatInt(b.items[i].EventID, 10)), i
		}
	}
	if len(at) == 0 {
		return nil
	}
	if err := o.load(ctx, &again); err != nil {
		return err
	}
	for _, item := range again.items {
		conflict, _ := errors.AsType[Conflict](b.outcomes[at[item.EventID]])
		item.Article.Copy.LeastVersion = conflict.Version
	}
	err := o.sendCopies(ctx, &again)
	for n, item := range again.items {
		b.items[at[item.EventID]], b.outcomes[at[item.EventID]] = item, again.outcomes[n]
	}
	return err
}

// unreached returns the addresses at which a hidden article may still be shown, and for which this sink answers.
// For those of static_url that is the sink that sets it, unless another one reaches them.
func (o *Outbox) unreached(a article.Article) []string {
	if a.Visible || a.Copy == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(a.Copy.Unreached), func(address string) bool {
		reaches := func(base string) bool {
			_, certain := PathOf(address, base, a.ID)
			return certain
		}
		return slices.Contains(a.Copy.URLs, address) &&
			(o.cfg.StaticBase == nil || o.cfg.OtherBases != nil && slices.ContainsFunc(*o.cfg.OtherBases, reaches))
	})
}

// refuseUnreached parks the removals that are not whole, which keeps them in the view still_public.
func (o *Outbox) refuseUnreached(b *lease) {
	for i, item := range b.items {
		if left := o.unreached(item.Article); b.outcomes[i] == nil && len(left) > 0 {
			b.outcomes[i] = Refuse(fmt.Errorf("the article may still be at %s, which this sink cannot reach: "+
				"remove it there, then call presstime.forget_addresses with that address", strings.Join(left, " and ")))
		}
	}
}
