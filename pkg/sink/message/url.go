package message

import (
	"bytes"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	inPath place = iota
	inQuery
)

var urlSyntax = syntax{
	after: func(at place, text []byte) place {
		if bytes.ContainsRune(text, '?') {
			return inQuery
		}
		return at
	},
	escape: func(at place, value any) (string, error) {
		if path, ok := value.(escapedPath); ok && at == inPath {
			return string(path), nil
		}
		text, err := asText(value)
		if err == nil && text == "" && at == inPath {
			err = errors.New("is empty, so the path would name something else")
		}
		return strings.ReplaceAll(url.QueryEscape(text), "+", "%20"), err
	},
}

// escapedPath keeps its slashes in the path of a URL.
type escapedPath string

// pathOf is the function path: that of an address, without its first slash.
func pathOf(value any) (escapedPath, error) {
	address, _ := value.(string)
	u, err := url.Parse(address)
	if err != nil || strings.Trim(u.Path, "/") == "" {
		return "", valueError{errors.New("path was given no address of a page")}
	}
	return escapedPath(strings.TrimLeft(u.EscapedPath(), "/")), nil
}

var wholeHost = regexp.MustCompile(`^[^/?#]*//[^/?#]+[/?]`)

// URL is a template whose actions are all in its path or its query.
type URL struct {
	*Template

	Start string // the text before the first action
}

// ParseURL refuses a template in which an event could choose the host.
func ParseURL(name, text string) (URL, error) {
	start, _, _ := strings.Cut(text, "{{")
	t, err := parseAs(urlSyntax, name, text, eventFields)
	if err == nil && !t.Constant && !wholeHost.MatchString(start) {
		err = errors.New("can use the event only after the / that ends its host, as in https://cache.example.com/{{path .data.url}}")
	}
	return URL{t, start}, err
}

// Fill refuses a value that would lead out of the template's path.
func (t URL) Fill(event Event) (string, error) {
	text, err := t.Template.Fill(event)
	if err != nil || t.Constant {
		return text, err
	}
	u, err := url.Parse(text)
	if err != nil || slices.ContainsFunc(strings.Split(u.Path, "/"), func(segment string) bool { return segment == "." || segment == ".." }) {
		return "", errors.New(t.parsed.Name() + " is no URL once it is filled in, or has . or .. in its path")
	}
	return text, nil
}
