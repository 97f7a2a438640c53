package schema

import "slices"

// The names of the layouts.
const (
	AP = "ap" // bylines are in ap_author, and an article needs its author and channel
	WM = "wm" // bylines are the accounts in wm_user, and an article needs neither
)

// Layout is the generation of leadnews that an installation has. The zero Layout is no articles.
type Layout struct {
	Name         string `db:"layout"`
	ChannelTable string `db:"channel_table"`
}

// HasArticles reports whether there are business tables at all.
func (l Layout) HasArticles() bool { return l.Name != "" }

// AuthorTable is the table of bylines.
func (l Layout) AuthorTable() string {
	if l.Name == WM {
		return "wm_user"
	}
	return "ap_author"
}

// UserColumn is the column of AuthorTable that wm_news.user_id matches.
func (l Layout) UserColumn() string {
	if l.Name == WM {
		return "id"
	}
	return "wm_user_id"
}

// WrittenTables are the business tables into which Presstime inserts rows.
func (l Layout) WrittenTables() []string {
	var names []string
	for _, s := range l.shapes() {
		if !s.readOnly {
			names = append(names, s.name)
		}
	}
	return names
}

// guessLayout names the layout of a database that has not been given one.
func (c catalog) guessLayout() string {
	if c["wm_channel"] != nil && c["ap_channel"] == nil {
		return WM
	}
	return AP
}

// fitLayout fits the layout of that name to the database. The stored channel table is kept while it exists.
func (c catalog) fitLayout(name string, stored Layout) Layout {
	switch {
	case name == "":
		return Layout{}
	case name == WM:
		return Layout{WM, "wm_channel"}
	case stored.Name == AP && (c[stored.ChannelTable] != nil || c["ap_channel"] == nil && c["ad_channel"] == nil):
		return stored
	case c["ap_channel"] == nil && c["ad_channel"] != nil:
		return Layout{AP, "ad_channel"}
	}
	return Layout{AP, "ap_channel"}
}

// everyTable has the names of the business tables of all layouts.
func everyTable() []string {
	var names []string
	for _, l := range []Layout{{AP, "ap_channel"}, {AP, "ad_channel"}, {WM, "wm_channel"}} {
		for _, s := range l.shapes() {
			names = append(names, s.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
