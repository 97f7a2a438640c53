package delivery

import (
	"context"
	_ "embed"
	"fmt"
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
			e.Endings, e.Lengths = Union(e.Endings, strings.Map(lower, form)), append(e.Lengths, utf8.RuneCountInString(form))
		}
	}
	slices.Sort(e.Lengths)
	e.Lengths = slices.Compact(e.Lengths)
	return e
}

// sharedPaths returns the pages of a hidden article that another article may name too.
func (j *job) sharedPaths() []string {
	if j.Visible {
		return nil
	}
	return slices.DeleteFunc(Union(slices.Clone(j.Copy.Paths), j.Copy.CededPaths...), article.NamesOneArticle)
}

// findHeirs returns the Heirs of a batch that has been located.
func (o *Outbox) findHeirs(ctx context.Context, folders Folders, all jobs) (map[string]article.Article, error) {
	heirs := map[string]article.Article{}
	if o.opts.Design == nil {
		return heirs, nil
	}
	var paths []string
	for _, j := range all {
		paths = Union(paths, j.sharedPaths()...)
	}
	if len(paths) == 0 {
		return heirs, nil
	}
	candidates, err := pg.Select[int64](ctx, o.db, limits, heirsScript, endingsOf(paths))
	if err != nil {
		return nil, fmt.Errorf("look for articles that share a page: %w", err)
	}
	for some := range slices.Chunk(candidates, o.opts.BatchSize) {
		if err := o.readArticles(ctx, folders, selection{Articles: some, Bodies: true}, func(others jobs) error {
			for _, other := range others {
				for _, path := range other.Copy.Paths {
					if _, taken := heirs[path]; other.Visible && !taken && slices.Contains(paths, path) {
						heirs[path] = other.Article
					}
				}
			}
			return nil
		}); err != nil {
			return nil, err
		}
		if len(heirs) == len(paths) {
			break
		}
	}
	return heirs, nil
}

// heirsOrFail gives an error only to the removals that may have heirs, so that it holds up no other delivery.
func (o *Outbox) heirsOrFail(ctx context.Context, folders Folders, all jobs) map[string]article.Article {
	heirs, err := o.findHeirs(ctx, folders, all)
	if err != nil {
		all.where(func(j *job) bool { return len(j.sharedPaths()) > 0 }).set(err)
	}
	return heirs
}

// confirmHeirs leaves a removal to be done again if its heirs have changed. Their own deliveries do not wait for
// this batch, which may have undone one. It has to search again, as any article may have taken the path meanwhile.
func (o *Outbox) confirmHeirs(ctx context.Context, batch Batch, sent jobs) {
	heirs := o.heirsOrFail(ctx, batch.Folders, sent)
	for _, j := range sent.with(nil) {
		for _, path := range j.sharedPaths() {
			if before, now := batch.Heirs[path], heirs[path]; before.ID != now.ID || before.Version != now.Version {
				j.outcome = ErrNotTried
			}
		}
	}
}
