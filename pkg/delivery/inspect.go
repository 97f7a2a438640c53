package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/presstime/presstime/pkg/article"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

var (
	errNoCopies = errors.New("only a pages or search sink can be rebuilt")

	nextIDsScript = pg.NewScript[idRange](byKey + `
		(SELECT id::bigint FROM ap_article WHERE id >= '{{.From}}'::bigint ORDER BY ap_article.id LIMIT {{.Size}})
		UNION
		(SELECT article_id FROM presstime.article WHERE article_id >= '{{.From}}'::bigint ORDER BY article_id LIMIT {{.Size}})
		ORDER BY 1 LIMIT {{.Size}}`)
)

type idRange struct {
	From int64
	Size int
}

// Inspect reads the destination, and reports each way in which it differs from the database. It changes neither.
func (o *Outbox) Inspect(ctx context.Context, report func(Finding)) error {
	k, ok := o.sink.(keeper)
	if !ok {
		return errNoCopies
	}
	folders, err := o.folders(ctx)
	if err != nil {
		return err
	}
	folders.Present.Mark = "" // it reads the folder that a resync would adopt
	ctx = WithFolders(ctx, folders)
	reported := map[string]bool{}
	once := func(f Finding) {
		if !reported[f.Address] {
			reported[f.Address] = true
			report(f)
		}
	}
	if err := o.eachBatchOfArticles(ctx, func(ids []int64) error {
		return o.locate(ctx, k, ids, true, func(items []loaded) error { return o.compare(ctx, k, items, once) })
	}); err != nil {
		return err
	}
	return o.eachBatchOfStrays(ctx, k, func(_ []loaded, strays []Finding) error {
		for _, f := range strays {
			once(f)
		}
		return nil
	})
}

func (o *Outbox) compare(ctx context.Context, k keeper, items []loaded, report func(Finding)) error {
	if err := o.findHeirs(ctx, items); err != nil {
		return err
	}
	var articles []article.Article
	for _, item := range items {
		articles = append(articles, item.Article)
	}
	findings, err := k.Compare(ctx, articles)
	if err != nil {
		return err
	}
	for _, item := range items {
		for _, f := range findings {
			if f.ArticleID == item.Article.ID {
				f.NewsID, f.Unrecorded = item.NewsID, f.Fault == Missing && len(item.Stored.Paths)+len(item.Article.Copy.URLs) == 0
				report(f)
			}
		}
		for _, address := range o.unreached(item.Article) {
			report(Finding{Fault: Extra, ArticleID: item.Article.ID, NewsID: item.NewsID, Address: address})
		}
	}
	return nil
}

// Prune removes the pages or documents of Presstime's own shape that have no visible article. They go through the
// queue as any removal does, so an article that is published meanwhile keeps its own.
func (o *Outbox) Prune(ctx context.Context, removed func(Finding), report func(engine.Result)) error {
	k, ok := o.sink.(keeper)
	if !ok {
		return errNoCopies
	}
	folders, err := o.requireFolder(ctx)
	if err != nil {
		return err
	}
	ctx = WithFolders(ctx, folders)
	var pruned []Finding
	if err := o.eachBatchOfStrays(ctx, k, func(items []loaded, strays []Finding) error {
		if err := o.storeCopies(ctx, items); err != nil {
			return err
		}
		var ids []int64
		for _, item := range items {
			ids = append(ids, item.Article.ID)
		}
		pruned = append(pruned, slices.DeleteFunc(strays, func(f Finding) bool { return f.Fault != Extra })...)
		return o.resyncArticles(ctx, ids, report)
	}); err != nil {
		return err
	}
	if err := o.finishQueue(ctx, report); err != nil || len(pruned) == 0 {
		return err
	}
	return o.confirmPruned(ctx, k, pruned, removed)
}

// confirmPruned lists the destination again. What another program put there may not be where a removal looks.
func (o *Outbox) confirmPruned(ctx context.Context, k keeper, pruned []Finding, removed func(Finding)) error {
	still := map[string]bool{}
	if err := o.eachBatchOfStrays(ctx, k, func(_ []loaded, strays []Finding) error {
		for _, f := range strays {
			still[f.Address] = true
		}
		return nil
	}); err != nil {
		return err
	}
	var left []string
	for _, f := range pruned {
		if still[f.Address] {
			left = append(left, f.Address)
		} else {
			removed(f)
		}
	}
	if len(left) > 0 {
		return fmt.Errorf("%d are still there, such as %q", len(left), left[0])
	}
	return nil
}

// eachBatchOfArticles goes through the ids of ap_article, and those of articles that were deleted.
func (o *Outbox) eachBatchOfArticles(ctx context.Context, use func(ids []int64) error) error {
	for from := int64(math.MinInt64); ; {
		ids, err := pg.Select[int64](ctx, o.db, limits, nextIDsScript, idRange{from, o.traits.Batch})
		if err != nil {
			return fmt.Errorf("list the articles: %w", err)
		}
		if len(ids) == 0 {
			return nil
		}
		last := ids[len(ids)-1]
		if err := use(ids); err != nil || last == math.MaxInt64 {
			return err
		}
		from = last + 1
	}
}

// eachBatchOfStrays finds what the destination has of hidden articles, and of visible ones where they are not known
// to be. use gets those articles, with the paths added to their records.
func (o *Outbox) eachBatchOfStrays(ctx context.Context, k keeper, use func([]loaded, []Finding) error) error {
	entries := map[int64][]Entry{}
	flush := func() error {
		defer clear(entries)
		return o.locate(ctx, k, slices.Sorted(maps.Keys(entries)), false, func(items []loaded) error {
			var affected []loaded
			var strays []Finding
			for _, item := range items {
				if found := addStrays(item, entries[item.Article.ID]); len(found) > 0 {
					affected, strays = append(affected, item), append(strays, found...)
				}
			}
			if len(strays) == 0 {
				return nil
			}
			return use(affected, strays)
		})
	}
	if err := k.List(ctx, func(entry Entry) error {
		if entries[entry.ArticleID] = append(entries[entry.ArticleID], entry); len(entries) < o.traits.Batch {
			return nil
		}
		return flush()
	}); err != nil {
		return err
	}
	return flush()
}

func addStrays(item loaded, entries []Entry) (strays []Finding) {
	a := item.Article
	for _, entry := range entries {
		if a.Visible && (entry.Path == "" || slices.Contains(a.Copy.Paths, entry.Path)) {
			continue
		}
		stray := Finding{Fault: Extra, ArticleID: a.ID, NewsID: item.NewsID, Address: entry.Address}
		if a.Visible {
			stray.Fault = Stale
		}
		if strays = append(strays, stray); entry.Path != "" {
			a.Copy.Paths = article.AddMissing(a.Copy.Paths, entry.Path)
		}
	}
	return strays
}

// locate reads articles, whose ids must be in order, and has the sink say where they are. Large bodies come a few at a time.
func (o *Outbox) locate(ctx context.Context, k keeper, ids []int64, bodies bool, use func([]loaded) error) error {
	for len(ids) > 0 {
		b := o.newLease()
		b.Bodies, b.ArticleIDs = bodies, idTexts(ids)
		if err := o.load(ctx, b); err != nil {
			return err
		}
		for slices.Contains(b.outcomes, ErrNotTried) {
			o.send(ctx, b, k.Locate, ErrNotTried)
			if i := slices.IndexFunc(b.outcomes, isOutage); i >= 0 || ctx.Err() != nil {
				return cmp.Or(ctx.Err(), b.outcomes[max(i, 0)])
			}
		}
		if err := use(b.items); err != nil {
			return err
		}
		ids = ids[len(b.items):]
	}
	return nil
}

func idTexts(ids []int64) []string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.FormatInt(id, 10)
	}
	return texts
}
