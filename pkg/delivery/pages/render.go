package pages

import (
	"bytes"
	_ "embed"
	"html/template"
	"net/url"
	"os"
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
	Lang                       string // zh or en
	Description                string
	PublishTime                time.Time
	Version                    int64
	Labels                     []string
	Covers                     []string
	Image                      string   // for link previews: the first cover, or else the first in the body
	Lead                       []string // the covers that the body does not show
	Blocks                     []delivery.Block
}

type renderer struct {
	cfg      Config
	template *template.Template
}

func newRenderer(cfg Config) (*renderer, error) {
	name, text := "article.html", builtIn
	if cfg.Template != "" {
		file, err := os.ReadFile(cfg.Template)
		if err != nil {
			return nil, err
		}
		name, text = cfg.Template, string(file)
	}
	parsed, err := template.New(name).Parse(text)
	if err != nil {
		return nil, err
	}
	// A wrong field, and HTML that cannot be escaped safely, show only when their branch is run.
	r := &renderer{cfg: cfg, template: parsed}
	for _, sample := range []delivery.Article{{
		Title: "Title", AuthorName: "Author", ChannelName: "Channel", Labels: "label", Images: "a.jpg,b.jpg,c.jpg",
		Content: `[{"type": "text", "value": "Text"}, {"type": "image", "value": "d.jpg"}]`,
	}, {Title: "标题"}} {
		if _, err := r.render(sample); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *renderer) render(a delivery.Article) ([]byte, error) {
	p := page{
		ID: strconv.FormatInt(a.ID, 10), Title: a.Title, Author: a.AuthorName, Channel: a.ChannelName,
		SiteName: r.cfg.SiteName, URL: a.URL(r.cfg.BaseURL), PublishTime: a.PublishTime, Version: a.Version,
	}
	for label := range strings.FieldsFuncSeq(a.Labels, func(c rune) bool { return c == ',' || c == '，' }) {
		if label = strings.TrimSpace(label); label != "" {
			p.Labels = append(p.Labels, label)
		}
	}
	var inBody []string
	for _, block := range a.Blocks() {
		if block.Image = r.imageURL(block.Image); block.Image != "" {
			inBody = append(inBody, block.Image)
		}
		if block != (delivery.Block{}) {
			p.Blocks = append(p.Blocks, block)
		}
	}
	for written := range strings.SplitSeq(a.Images, ",") {
		if cover := r.imageURL(written); cover != "" {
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
	p.Lang = language(p.Title + p.Description)

	var html bytes.Buffer
	err := r.template.Execute(&html, p)
	return html.Bytes(), err
}

// imageURL returns an address that can only fetch from the web, or "" if written is anything else.
func (r *renderer) imageURL(written string) string {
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
	return strings.TrimRight(r.cfg.ImagePrefix, "/") + "/" + strings.TrimLeft(written, `/\`)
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

// language is Chinese if a fifth of the letters are: one character does the work of several letters.
func language(text string) string {
	han, letters := 0, 0
	for _, c := range text {
		if unicode.IsLetter(c) {
			letters++
		}
		if unicode.Is(unicode.Han, c) {
			han++
		}
	}
	if han > 0 && 5*han >= letters {
		return "zh"
	}
	return "en"
}
