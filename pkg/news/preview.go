package news

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/presstime/presstime/pkg/article"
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
func (d *Desk) Preview(ctx context.Context, id ID) ([]byte, error) {
	var rows []article.Article
	if err := d.db.SelectContext(ctx, &rows, previewSQL, id); err != nil {
		return nil, fmt.Errorf("read the news to preview: %w", err)
	}
	if len(rows) == 0 {
		return nil, ErrNotFound
	}
	a := rows[0].In(d.db.Zone)
	design, err := d.Design(ctx)
	if err != nil {
		return nil, err
	}
	rendered, err := render(ctx, design, a)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, ConflictError("the template of the pages sink fails on this article: " + err.Error())
	}
	return rendered, nil
}

// Design is that of the site's pages, as a poller has stored it. With no pages sink it is the built-in one.
func (d *Desk) Design(ctx context.Context) (design article.Design, err error) {
	var stored []byte
	if err := d.db.GetContext(ctx, &stored, `SELECT coalesce((SELECT design FROM presstime.kind WHERE design IS NOT NULL ORDER BY kind LIMIT 1), '{}')`); err != nil {
		return design, fmt.Errorf("read the design of the pages: %w", err)
	}
	err = json.Unmarshal(stored, &design)
	return design, err
}

func render(ctx context.Context, design article.Design, a article.Article) ([]byte, error) {
	renderer, err := article.NewRenderer(design)
	if err != nil {
		return nil, err
	}
	rendered, err := renderer.Render(ctx, a)
	if err != nil {
		return nil, err
	}
	head := `<meta name="robots" content="noindex">`
	if strings.Contains(design.BaseURL, "//") { // images and style sheets that are paths are the site's
		head += `<base href="` + html.EscapeString(a.URL(design.BaseURL)) + `">`
	}
	return slices.Insert(rendered, len(doctype.Find(rendered)), []byte(head)...), nil
}
