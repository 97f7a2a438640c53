package newsroom

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/presstime/presstime/internal/page"
	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/news"
)

// PreviewHeaders go with every preview. The sandbox gives the page an origin of its own and no script, whatever
// its template has; and with no referrer, the host of an image does not learn a shared link.
var PreviewHeaders = map[string]string{
	"Content-Type":            "text/html; charset=utf-8",
	"Content-Security-Policy": "sandbox; script-src 'none'; object-src 'none'; form-action 'none'; frame-ancestors 'none'",
	"Referrer-Policy":         "no-referrer",
	"X-Robots-Tag":            "noindex, nofollow",
	"Cache-Control":           "no-store",
}

var (
	//go:embed preview.sql
	previewSQL string

	doctype = regexp.MustCompile(`(?is)^(.*?<!doctype[^>]*>)?`)
)

// Preview renders a news through the template of the site's pages sink, or the built-in one.
func (r *Room) Preview(ctx context.Context, id news.ID) ([]byte, error) {
	var rows []struct {
		delivery.Article

		Design string
	}
	if err := r.db.SelectContext(ctx, &rows, previewSQL, id); err != nil {
		return nil, fmt.Errorf("read the news to preview: %w", err)
	}
	if len(rows) == 0 {
		return nil, news.ErrNotFound
	}
	a := rows[0].Article
	a.PublishTime, a.FirstPublishTime = a.PublishTime.In(r.db.Zone), a.FirstPublishTime.In(r.db.Zone)
	if a.UpdatedTime != nil {
		a.UpdatedTime = new(a.UpdatedTime.In(r.db.Zone))
	}
	rendered, err := render(rows[0].Design, a)
	if err != nil {
		return nil, news.ConflictError("the template of the pages sink fails on this article: " + err.Error())
	}
	return rendered, nil
}

func render(stored string, a delivery.Article) ([]byte, error) {
	var design page.Design
	if err := json.Unmarshal([]byte(stored), &design); err != nil {
		return nil, err
	}
	renderer, err := page.NewRenderer(design)
	if err != nil {
		return nil, err
	}
	rendered, err := renderer.Render(a)
	if err != nil {
		return nil, err
	}
	head := `<meta name="robots" content="noindex">`
	if strings.Contains(design.BaseURL, "//") { // images and style sheets that are paths are the site's
		head += `<base href="` + html.EscapeString(a.URL(design.BaseURL)) + `">`
	}
	return slices.Insert(rendered, len(doctype.Find(rendered)), []byte(head)...), nil
}
