package delivery

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/presstime/presstime/pkg/article"
	"github.com/presstime/presstime/pkg/pg"
)

var (
	//go:embed heirs.sql
	heirsSQL    string
	heirsScript = pg.NewScript[endings](heirsSQL)
)

// endings are how addresses that lead to some paths can end, with ASCII letters in lower case.
type endings struct {
	Endings []string
	Lengths []int
}

func endingsOf(paths []string) (e endings) {
	lower := func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}
	for _, path := range paths {
		for _, form := range []string{path, (&url.URL{Path: path}).EscapedPath()} {
			e.Endings, e.Lengths = article.AddMissing(e.Endings, strings.Map(lower, form)), append(e.Lengths, utf8.RuneCountInString(form))
		}
	}
	slices.Sort(e.Lengths)
	e.Lengths = slices.Compact(e.Lengths)
	return e
}

// sharedPaths returns the pages of a hidden article that another article may name too.
func sharedPaths(a article.Article) []string {
	if a.Visible {
		return nil
	}
	return slices.DeleteFunc(article.AddMissing(slices.Clone(a.Copy.Paths), a.Copy.CededPaths...), NamesOneArticle)
}

// findHeirs sets the Heirs of articles that have been located.
func (o *Outbox) findHeirs(ctx context.Context, items []loaded) error {
	k, ok := o.sink.(keeper)
	if _, keepsPages := o.sink.(folderKeeper); !ok || !keepsPages {
		return nil
	}
	var paths []string
	for _, item := range items {
		paths = article.AddMissing(paths, sharedPaths(item.Article)...)
	}
	if len(paths) == 0 {
		return nil
	}
	ids, err := pg.Select[int64](ctx, o.db, limits, heirsScript, endingsOf(paths))
	if err != nil {
		return fmt.Errorf("look for articles that share a page: %w", err)
	}
	heirs := map[string]article.Article{}
	for some := range slices.Chunk(ids, o.traits.Batch) {
		if err := o.locate(ctx, k, some, true, func(others []loaded) error {
			for _, other := range others {
				for _, path := range other.Article.Copy.Paths {
					if _, taken := heirs[path]; other.Article.Visible && !taken && slices.Contains(paths, path) {
						heirs[path] = other.Article
					}
				}
			}
			return nil
		}); err != nil {
			return err
		}
		if len(heirs) == len(paths) {
			break
		}
	}
	for i, item := range items {
		own := map[string]article.Article{}
		for _, path := range sharedPaths(item.Article) {
			if heir, ok := heirs[path]; ok {
				own[path] = heir
			}
		}
		items[i].Article.Heirs = own
	}
	return nil
}

// confirmHeirs leaves a removal to be done again if its heirs have changed. Their own deliveries do not wait for
// this batch, which may have undone one.
func (o *Outbox) confirmHeirs(ctx context.Context, b *lease) error {
	now := slices.Clone(b.items)
	if err := o.findHeirs(ctx, now); err != nil {
		return err
	}
	same := func(a, b article.Article) bool { return a.ID == b.ID && a.Version == b.Version }
	for i, item := range b.items {
		if b.outcomes[i] == nil && !maps.EqualFunc(item.Article.Heirs, now[i].Article.Heirs, same) {
			b.outcomes[i] = ErrNotTried
		}
	}
	return nil
}

// failShared gives an error to the removals that may have heirs, so that it holds up no other delivery.
func (b *lease) failShared(err error) {
	for i, item := range b.items {
		if err != nil && b.outcomes[i] == nil && len(sharedPaths(item.Article)) > 0 {
			b.outcomes[i] = err
		}
	}
}
