package search

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/presstime/presstime/pkg/delivery"
)

// maxBulkBytes is well under the 10 MiB that small hosted clusters allow.
const maxBulkBytes = 5 << 20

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

type action struct {
	Index       string `json:"_index"`
	ID          string `json:"_id"`
	Version     int64  `json:"version"`
	VersionType string `json:"version_type"`
}

// encode returns an item's lines of a _bulk request.
func (s *sink) encode(item delivery.Item) ([]byte, error) {
	a := item.Article
	do := action{Index: s.cfg.Index, ID: strconv.FormatInt(a.ID, 10), Version: a.Version, VersionType: "external"}
	if item.Type == delivery.Resync {
		do.VersionType = "external_gte" // to replace a document of the same version
	}
	var lines bytes.Buffer
	out := json.NewEncoder(&lines)
	if !a.Visible {
		err := out.Encode(map[string]action{"delete": do})
		return lines.Bytes(), err
	}
	if s.staticBase != nil {
		a.StaticURL = a.URL(*s.staticBase)
	}
	err := errors.Join(out.Encode(map[string]action{"index": do}), out.Encode(document{
		ID: a.ID, Title: a.Title, Content: delivery.PlainText(a.Blocks()), AuthorID: a.AuthorID, AuthorName: a.AuthorName,
		PublishTime: a.PublishTime.UTC().Format("2006-01-02T15:04:05.000Z"), Layout: a.Layout, Images: a.Images, StaticURL: a.StaticURL,
	}))
	return lines.Bytes(), err
}

func (s *sink) Send(ctx context.Context, items []delivery.Item) []error {
	if err := s.ensureIndex(ctx); err != nil {
		return delivery.All(len(items), err)
	}
	actions := make([][]byte, len(items))
	for i, item := range items {
		var err error
		if actions[i], err = s.encode(item); err != nil {
			return delivery.All(len(items), err)
		}
	}
	return s.bulk(ctx, actions)
}

// bulk sends actions, in halves if they are too much for one request.
func (s *sink) bulk(ctx context.Context, actions [][]byte) []error {
	if delivery.Expired(ctx) {
		return delivery.All(len(actions), delivery.ErrNotTried)
	}
	if body := bytes.Join(actions, nil); len(body) <= maxBulkBytes || len(actions) == 1 {
		got := s.call(ctx, http.MethodPost, "_bulk", "application/x-ndjson", body)
		switch {
		case got.err == nil:
			return outcomes(got.body, len(actions))
		case got.status != http.StatusRequestEntityTooLarge:
			return delivery.All(len(actions), got.err)
		case len(actions) == 1:
			return []error{delivery.Refuse(got.err)}
		}
	}
	half := len(actions) / 2
	return append(s.bulk(ctx, actions[:half]), s.bulk(ctx, actions[half:])...)
}

type result struct {
	Status int   `json:"status"`
	Error  cause `json:"error"`
}

// outcomes reads the answer to a _bulk request, which is a success even if every item failed.
func outcomes(body []byte, n int) []error {
	var got struct {
		Items []struct{ Index, Delete *result }
	}
	if err := json.Unmarshal(body, &got); err != nil || len(got.Items) != n {
		return delivery.All(n, errors.New("the answer to _bulk is not that of a search engine: check the url"))
	}
	errs := delivery.All(n, errors.New("the answer to _bulk says nothing of this document"))
	for i, item := range got.Items {
		if item.Index != nil {
			errs[i] = item.Index.outcome()
		} else if item.Delete != nil && item.Delete.Status == http.StatusNotFound {
			errs[i] = nil // it was not there
		} else if item.Delete != nil {
			errs[i] = item.Delete.outcome()
		}
	}
	return errs
}

func (r result) outcome() error {
	if r.Status/100 == 2 || r.Status == http.StatusConflict { // the index has this version, or a newer one
		return nil
	}
	err := fmt.Errorf("HTTP %d %s", r.Status, r.Error)
	// The engines answer 400 to these states of an index too.
	ofIndex := r.Error.Type == "index_closed_exception" || r.Error.Type == "validation_exception" || strings.Contains(r.Error.Reason, "no write index")
	if delivery.StatusRefuses(r.Status) && !ofIndex {
		return delivery.Refuse(err)
	}
	return err
}
