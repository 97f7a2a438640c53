package article

import (
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	ownShape   = regexp.MustCompile(`(?:^|/)(article/\d{4}/\d\d/\d\d/(0|-?[1-9]\d*)\.html)$`)
	datedShape = regexp.MustCompile(`\d{4}/\d\d/\d\d/(-?\d+)\.html$`) // ours, and that of leadnews
	number     = regexp.MustCompile(`\d+`)
)

// OwnPage returns the article whose page a path of Presstime's own shape is.
func OwnPage(path string) (id int64, ok bool) {
	match := ownShape.FindStringSubmatch(path)
	if match == nil || match[1] != path {
		return 0, false
	}
	id, err := strconv.ParseInt(match[2], 10, 64)
	return id, err == nil
}

// PathOf returns the path that an article's address would have in the store that readers reach at base, or "" if
// it can have none. It is certain if the address is below base. Otherwise only the page being there shows it.
func PathOf(address, base string, id int64) (found string, certain bool) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return "", false
	}
	site, err := url.Parse(base)
	if err != nil {
		return "", false
	}
	root := strings.TrimRight(site.Path, "/") + "/"
	found, below := strings.CutPrefix("/"+strings.TrimLeft(u.Path, "/"), root)
	own := ownShape.FindStringSubmatch(u.Path)
	// With no base_url, nothing says that the store is what serves the addresses of another program.
	certain = below && strings.EqualFold(u.Host, site.Host) && (base != "" || own != nil && own[1] == found)
	switch {
	case certain:
	case own != nil:
		found = own[1]
	case !below, u.Host != "" && !slices.Contains(number.FindAllString(path.Base(found), -1), strconv.FormatInt(id, 10)):
		return "", false
	}
	if !mayBePage(found, id) {
		return "", false
	}
	return found, certain
}

// NamesOneArticle is true of a path that has an article's id in such a way that no other article can take it.
func NamesOneArticle(path string) bool { return datedShape.MatchString(path) }

// mayBePage keeps a wrong static_url from costing the site a file that is not this article's page.
func mayBePage(name string, id int64) bool {
	if dated := datedShape.FindStringSubmatch(name); dated != nil && dated[1] != strconv.FormatInt(id, 10) {
		return false
	}
	return fs.ValidPath(name) && !strings.Contains("/"+name, "/.") && !strings.ContainsRune(name, 0) &&
		slices.Contains([]string{".html", ".htm", ".shtml"}, strings.ToLower(path.Ext(name))) && !strings.HasPrefix(name, "index.")
}

// PagePath is where the site at base keeps the page of an article that has had these addresses, so
// that links to it go on working. It is "" if none of them says.
func PagePath(addresses []string, base string, id int64) string {
	for _, address := range addresses {
		found, certain := PathOf(address, base, id)
		hostless := !strings.Contains(base, "//") // readers put a host of their own before it
		if _, own := OwnPage(found); found != "" && (certain || own || hostless) {
			return found
		}
	}
	return ""
}
