package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/presstime/presstime/pkg/article"
	"github.com/presstime/presstime/pkg/delivery"
)

// noIndex stands for the write index of an alias that has none.
const noIndex = "_none"

// encoding bounds the bodies that all search sinks are making documents of. No share is held while an engine is awaited.
var encoding = article.NewBudget(4 << 20)

type document struct {
	ID          int64  `json:"id,string"`
	Title       string `json:"title"`
	Content     string `json:"content"`
	AuthorID    *int64 `json:"authorId,string"`
	AuthorName  string `json:"authorName"`
	PublishTime string `json:"publishTime"`
	Layout      int    `json:"layout"`
	Images      string `json:"images"`
	StaticURL   string `json:"staticUrl"`
}

// document is nil for an article that readers may not see.
func (s *sink) document(a article.Article) *document {
	if !a.Visible {
		return nil
	}
	if s.staticBase != nil {
		a.StaticURL = a.URL(*s.staticBase)
	}
	return &document{
		ID: a.ID, Title: a.Title, Content: plainText(a.Content), AuthorID: a.AuthorID, AuthorName: a.AuthorName,
		PublishTime: a.PublishTime.UTC().Format("2006-01-02T15:04:05.000Z"), Layout: a.Layout, Images: a.Images, StaticURL: a.StaticURL,
	}
}

// plainText has a line for each paragraph.
func plainText(content string) string {
	var text strings.Builder
	for block := range article.Paragraphs(content) {
		if !block.IsImage {
			text.WriteString(block.Value)
			text.WriteByte('\n')
		}
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func documentID(a article.Article) string { return strconv.FormatInt(a.ID, 10) }

func (s *sink) cluster() string { return strings.ToLower(s.url.Host) + "/" }

// Locate sets aside the documents in an index that the sink no longer has, and finds the page that a document is to name.
func (s *sink) Locate(_ context.Context, items []delivery.Item) []error {
	for _, item := range items {
		a := item.Article
		a.Copy.MoveTo(s.cluster()+s.cfg.Index, func(store, index string) string {
			cluster, _ := path.Split(store)
			return cluster + place{Index: index, ID: documentID(a)}.address()
		})
		if s.staticBase != nil {
			a.Copy.Page = delivery.PagePath(a.Copy.URLs, *s.staticBase, a.ID)
		}
	}
	return delivery.All(len(items), nil)
}

func (s *sink) Send(ctx context.Context, items []delivery.Item) []error {
	if err := s.ensureIndex(ctx); err != nil {
		return delivery.All(len(items), err)
	}
	articles, operations := make([]article.Article, len(items)), make([]operation, len(items))
	for i, item := range items {
		a := item.Article
		a.Copy = cmp.Or(a.Copy, &article.Copy{})
		// An equal version passes, as is_down and dates change with no new one.
		do := action{place{Index: s.cfg.Index, ID: documentID(a)}, max(a.Version, a.Copy.LeastVersion), "external_gte"}
		share, err := encoding.Take(ctx, int64(len(a.Content)))
		if err != nil {
			return delivery.All(len(items), delivery.ErrNotTried)
		}
		operations[i], err = encode(do, s.document(a))
		if share.Release(); err != nil {
			return delivery.All(len(items), err)
		}
		articles[i] = a
	}
	written := s.bulk(ctx, operations)
	for i, r := range written {
		if a := articles[i]; r.err == nil && a.Visible {
			a.Copy.Paths = article.AddMissing(a.Copy.Paths, cmp.Or(r.index, s.cfg.Index))
		}
	}
	err := s.clearOtherIndices(ctx, articles, written)
	if err == nil {
		err = s.dropGone(ctx, articles)
	}
	outcomes := make([]error, len(items))
	for i, r := range written {
		outcomes[i] = cmp.Or(r.err, err)
	}
	return outcomes
}

// clearOtherIndices deletes each article from the indices behind an alias, but for the one that took its write.
// It looks first, as an index that has been rolled over may be read-only.
func (s *sink) clearOtherIndices(ctx context.Context, articles []article.Article, written []result) error {
	behind := indices{s.cfg.Index: ""}
	if slices.ContainsFunc(written, func(r result) bool { return r.err == nil && cmp.Or(r.index, s.cfg.Index) != s.cfg.Index }) {
		var err error
		if behind, err = s.indices(ctx); err != nil && !errors.Is(err, errMayNotLook) {
			return err
		}
	}
	var places []place
	var owners []int
	for i, r := range written {
		a := articles[i]
		if r.err != nil {
			continue
		}
		if behind == nil && r.absent && len(a.Copy.Paths) == 0 {
			written[i].err = delivery.Refuse(fmt.Errorf("the article may be in another index behind %s: %w", s.cfg.Index, errMayNotLook))
		}
		names := behind.names()
		if !a.Visible || behind == nil {
			names = article.AddMissing(names, a.Copy.Paths...)
		}
		for _, index := range names {
			if index != cmp.Or(r.index, s.cfg.Index) && index != s.cfg.Index {
				places, owners = append(places, place{index, documentID(a), behind[index]}), append(owners, i)
			}
		}
	}
	found, err := s.get(ctx, places, false)
	if err != nil {
		return err
	}
	var deletes []operation
	var deleters []int
	for n, doc := range found {
		// A closed index shows its documents again when it is opened. That holds up a removal, but no other write.
		if doc.absent() || doc.Error.closedIndex() && articles[owners[n]].Visible {
			continue
		}
		op, err := encode(action{place: places[n]}, nil)
		if err != nil {
			return err
		}
		deletes, deleters = append(deletes, op), append(deleters, owners[n])
	}
	if len(deletes) > 0 {
		for n, r := range s.bulk(ctx, deletes) {
			written[deleters[n]].err = cmp.Or(written[deleters[n]].err, r.err)
		}
	}
	return nil
}

// dropGone forgets the documents of hidden articles in former indices that are no longer there.
func (s *sink) dropGone(ctx context.Context, articles []article.Article) error {
	var places []place
	for _, a := range articles {
		for _, address := range a.Copy.Unreached {
			within, here := strings.CutPrefix(address, s.cluster())
			if index, ok := strings.CutSuffix(within, place{ID: documentID(a)}.address()); ok && here && !a.Visible {
				places = append(places, place{Index: index, ID: documentID(a)})
			}
		}
	}
	found, err := s.get(ctx, places, false)
	gone := map[string]bool{}
	for n, doc := range found {
		gone[s.cluster()+places[n].address()] = doc.absent()
	}
	for _, a := range articles {
		a.Copy.Unreached = slices.DeleteFunc(a.Copy.Unreached, func(address string) bool { return gone[address] })
	}
	return err
}
