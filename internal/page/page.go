// Package page renders an article as HTML, for the pages sink and for previews.
package page

import (
	"bytes"
	"cmp"
	_ "embed"
	"html/template"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/presstime/presstime/pkg/delivery"
)

const descriptionRunes = 140

//go:embed article.html
var builtIn string

// page is what a template is given. Operators' templates depend on these names.
type page struct {
	ID, Title, Author, Channel string
	SiteName, URL              string
	Lang                       string // zh, ar, he or en
	Dir                        string // ltr or rtl
	Description                string
	PublishTime                time.Time
	UpdatedTime                *time.Time // nil unless it has been published again
	Version                    int64
	Labels                     []string
	Covers                     []string
	Image                      string   // for link previews: the first cover, or else the first in the body
	Lead                       []string // the covers that the body does not show
	Blocks                     []delivery.Block
}

// Design is how the pages of a site look.
type Design struct {
	BaseURL     string `json:"baseUrl"`
	ImagePrefix string `json:"imagePrefix"`
	SiteName    string `json:"siteName"`
	Name        string `json:"name"`     // of the template, for its errors; "" is the built-in one
	Template    string `json:"template"` // its text
}

// Renderer makes the pages of one design.
type Renderer struct {
	cfg      Design
	template *template.Template
}

// NewRenderer checks the template.
func NewRenderer(cfg Design) (*Renderer, error) {
	text := builtIn
	if cfg.Name != "" {
		text = cfg.Template
	}
	parsed, err := template.New(cmp.Or(cfg.Name, "article.html")).Parse(text)
	if err != nil {
		return nil, err
	}
	// A wrong field, and HTML that cannot be escaped safely, show only when their branch is run.
	r := &Renderer{cfg: cfg, template: parsed}
	for _, sample := range []delivery.Article{{
		Title: "Title", AuthorName: "Author", ChannelName: "Channel", Labels: "label", Images: "a.jpg,b.jpg,c.jpg", UpdatedTime: &time.Time{},
		Content: `[{"type": "text", "value": "Text"}, {"type": "image", "value": "d.jpg"}]`,
	}, {Title: "标题"}} {
		if _, err := r.Render(sample); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Render returns the page of an article.
func (r *Renderer) Render(a delivery.Article) ([]byte, error) {
	p := page{
		ID: strconv.FormatInt(a.ID, 10), Title: a.Title, Author: a.AuthorName, Channel: a.ChannelName,
		SiteName: r.cfg.SiteName, URL: a.URL(r.cfg.BaseURL), PublishTime: a.PublishTime, UpdatedTime: a.UpdatedTime, Version: a.Version,
	}
	for label := range strings.FieldsFuncSeq(a.Labels, func(c rune) bool { return c == ',' || c == '，' }) {
		if label = strings.TrimSpace(label); label != "" {
			p.Labels = append(p.Labels, label)
		}
	}
	var inBody []string
	for _, block := range a.Blocks() {
		if block.Image = r.cfg.imageURL(block.Image); block.Image != "" {
			inBody = append(inBody, block.Image)
		}
		if block != (delivery.Block{}) {
			p.Blocks = append(p.Blocks, block)
		}
	}
	for written := range strings.SplitSeq(a.Images, ",") {
		if cover := r.cfg.imageURL(written); cover != "" {
			p.Covers = append(p.Covers, cover)
			if !slices.Contains(inBody, cover) {
				p.Lead = append(p.Lead, cover)
			}
		}
	}
	if images := slices.Concat(p.Covers, inBody); len(images) > 0 {
		p.Image = absolute(images[0], p.URL)
	}
	p.Description = describe(p.Blocks)
	if p.Lang, p.Dir = language(p.Title+p.Description), "ltr"; p.Lang == "ar" || p.Lang == "he" {
		p.Dir = "rtl"
	}

	var html bytes.Buffer
	err := r.template.Execute(&html, p)
	return html.Bytes(), err
}

// imageURL returns an address that can only fetch from the web, or "" if written is anything else.
func (d Design) imageURL(written string) string {
	written = strings.TrimSpace(written)
	// A stray % is a fault to url.Parse, but not to a browser.
	u, err := url.Parse(strings.ReplaceAll(written, "%", "%25"))
	switch {
	case written == "" || err != nil:
		return ""
	case u.Host != "" && (u.Scheme == "http" || u.Scheme == "https" || u.Scheme == ""):
		return written
	case u.Scheme != "":
		return ""
	}
	return strings.TrimRight(d.ImagePrefix, "/") + "/" + strings.TrimLeft(written, `/\`)
}

// Image is the full address of an image as it was written, or "" if its host is not known.
func (d Design) Image(written string) string { return d.OnSite(d.imageURL(written)) }

// OnSite is the full address of a path on the site, or "" if its host is not known.
func (d Design) OnSite(address string) string {
	address = absolute(address, d.BaseURL)
	if lower := strings.ToLower(address); strings.HasPrefix(lower, "http") || strings.HasPrefix(lower, "//") {
		return address
	}
	return ""
}

// absolute completes an address with that of its page, as link previews fetch no relative one.
func absolute(address, page string) string {
	if base, err := url.Parse(page); err == nil && strings.HasPrefix(address, "/") {
		if full, err := base.Parse(address); err == nil {
			return full.String()
		}
	}
	return address
}

// describe returns the beginning of the text.
func describe(blocks []delivery.Block) string {
	text, runes := strings.ReplaceAll(delivery.PlainText(blocks), "\n", " "), 0
	for i := range text {
		if runes++; runes > descriptionRunes {
			return text[:i] + "…"
		}
	}
	return text
}

// language goes by the script. It is Chinese if a fifth of the letters are: one character does the work of several letters.
func language(text string) string {
	count := func(script *unicode.RangeTable) (n int) {
		for _, c := range text {
			if unicode.IsLetter(c) && unicode.Is(script, c) {
				n++
			}
		}
		return n
	}
	switch letters := count(unicode.Letter); {
	case letters == 0:
	case 5*count(unicode.Han) >= letters:
		return "zh"
	case 2*count(unicode.Arabic) > letters:
		return "ar"
	case 2*count(unicode.Hebrew) > letters:
		return "he"
	}
	return "en"
}
