package console

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/presstime/presstime/pkg/keyset"
	"github.com/presstime/presstime/pkg/news"
)

// tab is a part of the list of articles.
type tab struct {
	Key, Label, Empty string
	statuses          []int
}

var tabs = []tab{
	{"", "All", "No articles yet. Write one here, send one to POST /v1/news, or insert a row into wm_news.", nil},
	{"review", "In review", "Nothing is waiting for review.", []int{1, 3}},
	{"approved", "Approved", "Nothing is waiting to go out. Approve an article, and it waits here for its time.", []int{4, 8}},
	{"published", "Published", "Nothing has been published yet.", []int{9}},
	{"drafts", "Drafts", "There are no drafts.", []int{0}},
	{"rejected", "Rejected", "Nothing has been rejected.", []int{2}},
}

type articlesPage struct {
	keyset.Page[news.News]

	Tabs     []tab
	Tab      tab
	Narrowed bool
}

func (c *console) articles(v *visit) (err error) {
	search := strings.TrimSpace(v.Typed("q"))
	if id, notID := news.ParseID("q", search); notID == nil {
		// A year in a headline looks like an id too, so only a long number is taken for one.
		if _, err := c.desk.Get(v.r.Context(), id); len(search) > 4 && !errors.Is(err, news.ErrNotFound) {
			http.Redirect(v.w, v.r, "/news/"+id.String(), http.StatusSeeOther)
			return nil
		}
	}
	page := articlesPage{Tabs: tabs, Tab: tabs[max(slices.IndexFunc(tabs, func(t tab) bool { return t.Key == v.Typed("show") }), 0)]}
	filter := news.Filter{Statuses: page.Tab.statuses, Title: search, From: v.Typed("from"), Until: v.Typed("until")}
	page.Narrowed = filter.Title+filter.From+filter.Until != ""
	if page.Page, err = c.desk.List(v.r.Context(), filter, keyset.Request{Limit: 30, Cursor: v.Typed("cursor")}); err != nil {
		return err
	}
	show(v, "articles", "Articles", page)
	return nil
}
