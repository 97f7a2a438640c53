package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
func (s *sink) document(item delivery.Item) *document {
	if !item.Visible {
		return nil
	}
	a := item.Article
	if s.site != nil {
		a.StaticURL = a.URL(s.site.Base)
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

func documentID(item delivery.Item) string { return strconv.FormatInt(item.Article.ID, 10) }

func (s *sink) cluster() string { return strings.ToLower(s.url.Host) + "/" }

// Locate sets aside the documents in an index that the sink no longer has, and finds the page that a document is to name.
func (s *sink) Locate(_ context.Context, batch delivery.Batch) []error {
	for _, item := range batch.Items {
		item.Copy.MoveTo(s.cluster()+s.cfg.Index, func(store, index string) string {
			cluster, _ := path.Split(store)
			return cluster + place{Index: index, ID: documentID(item)}.address()
		})
		if s.site != nil {
			item.Copy.Page = article.PagePath(item.Copy.URLs, s.site.Base, item.Article.ID)
		}
	}
	return batch.All(nil)
}

func (s *sink) Send(ctx context.Context, batch delivery.Batch) []error {
	if err := s.ensureIndex(ctx); err != nil {
		return batch.All(err)
	}
	items, operations := batch.Items, make([]operation, len(batch.Items))
	for i, item := range items {
		a := item.Article
		// An equal version passes, as is_down and dates change with no new one.
		do := action{place{Index: s.cfg.Index, ID: documentID(item)}, max(a.Version, item.Copy.LeastVersion), "external_gte"}
		share, err := encoding.Take(ctx, int64(len(a.Content)))
		if err != nil {
			return batch.All(delivery.ErrNotTried)
		}
		operations[i], err = encode(do, s.document(item))
		if share.Release(); err != nil {
			return batch.All(err)
		}
	}
	written := s.bulk(ctx, batch, operations)
	for i, r := range written {
		if item := items[i]; r.err == nil && item.Visible {
			item.Copy.Paths = delivery.Union(item.Copy.Paths, cmp.Or(r.index, s.cfg.Index))
		}
	}
	var takedownErr error // which is no reason to hold up the others
	err := s.clearOtherIndices(ctx, batch, written)
	if err == nil {
		takedownErr = s.clearRouted(ctx, batch, written)
	}
	if err == nil && takedownErr == nil {
		takedownErr = s.dropGone(ctx, items)
	}
	outcomes := make([]error, len(items))
	for i, r := range written {
		if outcomes[i] = cmp.Or(r.err, err); !items[i].Visible {
			outcomes[i] = cmp.Or(outcomes[i], takedownErr)
		}
	}
	return outcomes
}

// clearOtherIndices deletes each article from the indices behind an alias, but for the one that took its write.
// It looks first, as an index that has been rolled over may be read-only.
func (s *sink) clearOtherIndices(ctx context.Context, batch delivery.Batch, written []result) error {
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
		item := batch.Items[i]
		if r.err != nil {
			continue
		}
		if behind == nil && r.absent && len(item.Copy.Paths) == 0 {
			written[i].err = delivery.Refuse(fmt.Errorf("the article may be in another index behind %s: %w", s.cfg.Index, errMayNotLook))
		}
		names := behind.names()
		if !item.Visible || behind == nil {
			names = delivery.Union(names, item.Copy.Paths...)
		}
		for _, index := range names {
			if index != cmp.Or(r.index, s.cfg.Index) && index != s.cfg.Index {
				places, owners = append(places, place{index, documentID(item), behind[index]}), append(owners, i)
			}
		}
	}
	found, err := s.get(ctx, places, false)
	if err != nil {
		for _, i := range owners {
			written[i].err = cmp.Or(written[i].err, err)
		}
	}
	var removals []removal
	for n, doc := range found {
		// A closed index shows its documents again when it is opened. That holds up a removal, but no other write.
		if doc.absent() || doc.Error.closedIndex() && batch.Items[owners[n]].Visible {
			continue
		}
		removals = append(removals, removal{places[n], &written[owners[n]]})
	}
	return s.remove(ctx, batch, removals)
}

// clearRouted deletes the documents of hidden articles that another program has routed to another shard than their id's.
func (s *sink) clearRouted(ctx context.Context, batch delivery.Batch, written []result) error {
	hidden := map[string]*result{}
	for i, item := range batch.Items {
		if !item.Visible && written[i].err == nil {
			hidden[documentID(item)] = &written[i]
		}
	}
	if len(hidden) == 0 {
		return nil
	}
	places, err := s.routed(ctx, slices.Collect(maps.Keys(hidden)))
	if err != nil {
		return err
	}
	var removals []removal
	for _, p := range places {
		if r, asked := hidden[p.ID]; asked {
			removals = append(removals, removal{p, r})
		}
	}
	return s.remove(ctx, batch, removals)
}

// removal is a further document of an article. If it cannot be deleted, the article's result says so.
type removal struct {
	place
	result *result
}

func (s *sink) remove(ctx context.Context, batch delivery.Batch, removals []removal) (err error) {
	if len(removals) == 0 {
		return nil
	}
	deletes := make([]operation, len(removals))
	for n, r := range removals {
		if deletes[n], err = encode(action{place: r.place}, nil); err != nil {
			return err
		}
	}
	for n, deleted := range s.bulk(ctx, batch, deletes) {
		removals[n].result.err = cmp.Or(removals[n].result.err, deleted.err)
	}
	return nil
}

// dropGone forgets the documents of hidden articles in former indices that are no longer there.
func (s *sink) dropGone(ctx context.Context, items []delivery.Item) error {
	var places []place
	for _, item := range items {
		for _, address := range item.Copy.Unreached {
			within, here := strings.CutPrefix(address, s.cluster())
			if index, ok := strings.CutSuffix(within, place{ID: documentID(item)}.address()); ok && here && !item.Visible {
				places = append(places, place{Index: index, ID: documentID(item)})
			}
		}
	}
	found, err := s.get(ctx, places, false)
	gone := map[string]bool{}
	for n, doc := range found {
		gone[s.cluster()+places[n].address()] = doc.absent()
	}
	for _, item := range items {
		item.Copy.Unreached = slices.DeleteFunc(item.Copy.Unreached, func(address string) bool { return gone[address] })
	}
	return err
}
