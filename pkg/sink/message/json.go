package message

import (
	"encoding/json"
	"errors"
	"text/template/parse"
)

const (
	betweenValues place = iota
	inString
	afterBackslash
)

var jsonSyntax = syntax{
	after: func(at place, text []byte) place {
		for _, c := range text {
			switch {
			case at == afterBackslash, at == betweenValues && c == '"':
				at = inString
			case at == inString && c == '"':
				at = betweenValues
			case at == inString && c == '\\':
				at = afterBackslash
			}
		}
		return at
	},
	escape: func(at place, value any) (string, error) {
		switch at {
		case betweenValues:
			return asJSON(value)
		case afterBackslash:
			return "", errors.New("cannot follow a backslash")
		}
		text, err := asText(value)
		if err != nil {
			return "", err
		}
		quoted, _ := asJSON(text) // a string always can be
		return quoted[1 : len(quoted)-1], nil
	},
}

var errNotJSON = errors.New(`must be JSON, such as {"text": "{{.type}} happened", "data": {{.data}}}`)

// JSON is a template in which an action is a whole JSON value or, between quotes, a part of a string.
type JSON struct{ *Template }

// ParseJSON refuses a template that can be seen to give no JSON. One with blocks shows that only when it is filled in.
func ParseJSON(name, text string) (JSON, error) {
	t, err := parseAs(jsonSyntax, name, text, eventFields)
	if err != nil {
		return JSON{}, err
	}
	var sample []byte
	for _, node := range t.parsed.Root.Nodes {
		switch n := node.(type) {
		case *parse.TextNode:
			sample = append(sample, n.Text...)
		case *parse.ActionNode:
			if len(n.Pipe.Decl) == 0 {
				sample = append(sample, '0')
			}
		default:
			return JSON{t}, nil
		}
	}
	if !json.Valid(sample) {
		return JSON{}, errNotJSON
	}
	return JSON{t}, nil
}

// Fill returns valid JSON, or an error.
func (t JSON) Fill(event Event) ([]byte, error) {
	text, err := t.Template.Fill(event)
	if err == nil && !json.Valid([]byte(text)) {
		err = errors.New(t.parsed.Name() + " is not JSON once it is filled in")
	}
	return []byte(text), err
}
